//! What can be asked of a run, and by whom.

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Who {
    /// The model of the run's own session.
    Model,
    /// Another session's model.
    Stranger,
    Human,
    Controller,
    /// A coding agent that belongs to no session.
    Agent,
}

/// Every command, with arguments that are sometimes wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    Change {
        edit: Edit,
        scope: Option<Scope>,
        expect: Option<u64>,
    },
    Queue {
        blank: bool,
    },
    Remove {
        order: u64,
    },
    /// A `stale` one names the attempt before.
    Submit {
        valid: bool,
        stale: bool,
    },
    Answer {
        yes: bool,
        stale: bool,
    },
    Update,
    Pause,
    /// `retry` says whether to retry or skip what is uncertain.
    Resume {
        retry: Option<bool>,
    },
    Cancel,
    Restart {
        keep_work: bool,
        requeue: bool,
    },
    Start {
        valid: bool,
    },
    /// Gives the run another agent command.
    Move,
    ChangeFolder,
    /// Moves the run into the other session.
    Adopt,
    Prune,
    /// Erases the text that [`Edit::Note`] writes.
    Redact,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    Lock(bool),
    /// Open to all, in both scopes.
    Note,
    Unruled,
    Missing,
    WrongType,
    /// An assignment that is not one.
    Malformed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Root,
    /// The include at this index, if there is one there.
    Mount(usize),
}

impl Who {
    /// Anyone but `Agent`, whom the reference model does not cover.
    pub fn random(rng: &mut Rng) -> Self {
        match rng.u8(..9) {
            0..3 => Self::Model,
            3..6 => Self::Human,
            6 | 7 => Self::Controller,
            _ => Self::Stranger,
        }
    }
}

impl Request {
    /// Any request but `Adopt`, `Prune` and `Redact`, which reach beyond one session's latest run.
    pub fn random(rng: &mut Rng) -> Self {
        let rarely = rng.u8(..6) == 0;
        match rng.u8(..40) {
            0..10 => Self::Change {
                edit: Edit::random(rng),
                scope: Scope::random(rng),
                expect: if rarely { Some(rng.u64(..3)) } else { None },
            },
            10..14 => Self::Queue { blank: rarely },
            14 | 15 => Self::Remove { order: rng.u64(1..4) },
            16..21 => Self::Submit { valid: rng.u8(..4) > 0, stale: rarely },
            21..26 => Self::Answer { yes: rng.bool(), stale: rarely },
            26 => Self::Update,
            27 | 28 => Self::Pause,
            29..34 => Self::Resume { retry: if rng.bool() { Some(rng.bool()) } else { None } },
            34 => Self::Cancel,
            35..38 => Self::Restart { keep_work: rng.bool(), requeue: rarely && rng.bool() },
            38 => Self::Start { valid: !rarely },
            _ if rng.bool() => Self::Move,
            _ => Self::ChangeFolder,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Change { .. } => "change",
            Self::Queue { .. } => "queue",
            Self::Remove { .. } => "remove",
            Self::Submit { .. } => "submit",
            Self::Answer { .. } => "answer",
            Self::Update => "update",
            Self::Pause => "pause",
            Self::Resume { .. } => "resume",
            Self::Cancel => "cancel",
            Self::Restart { .. } => "restart",
            Self::Start { .. } => "start",
            Self::Move | Self::ChangeFolder => "move",
            Self::Adopt => "adopt",
            Self::Prune => "prune",
            Self::Redact => "redact",
        }
    }
}

impl Edit {
    fn random(rng: &mut Rng) -> Self {
        match rng.u8(..8) {
            0..3 => Self::Lock(rng.bool()),
            3 => Self::Note,
            4 => Self::Unruled,
            5 => Self::Missing,
            6 => Self::WrongType,
            _ => Self::Malformed,
        }
    }
}

impl Scope {
    /// A change need not name its scope.
    fn random(rng: &mut Rng) -> Option<Self> {
        match rng.u8(..5) {
            0 | 1 => None,
            2 | 3 => Some(Self::Root),
            _ => Some(Self::Mount(rng.usize(..3))),
        }
    }
}
