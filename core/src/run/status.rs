//! What can be derived from a run's state.

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::limits;
use crate::log::NodePath;
use crate::log::fact::{End, NodeKind, Step, Subject, Task};
use crate::run::{InFlight, Position, Run};
use crate::time::{Millis, Timestamp};

/// A run's status as far as its events tell. Whether an active run has an owner is not in them.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Phase {
    Active,
    Paused,
    Waiting,
    Completed,
    Failed,
    TimedOut,
    Cancelled,
}

/// Where a run stands.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    /// It has work and a live owner.
    Running,
    /// It has work and no live owner.
    Parked,
    /// It is held until someone resumes it.
    Paused,
    /// It is at a checkpoint.
    Waiting,
    /// It succeeded.
    Completed,
    /// A failure had no edge to follow.
    Failed,
    /// A timeout had no edge to follow.
    TimedOut,
    /// Someone cancelled it.
    Cancelled,
}

impl Phase {
    pub fn is_terminal(self) -> bool {
        !matches!(self, Self::Active | Self::Paused | Self::Waiting)
    }

    pub fn status(self, owned: bool) -> Status {
        match self {
            Self::Active if owned => Status::Running,
            Self::Active => Status::Parked,
            Self::Paused => Status::Paused,
            Self::Waiting => Status::Waiting,
            Self::Completed => Status::Completed,
            Self::Failed => Status::Failed,
            Self::TimedOut => Status::TimedOut,
            Self::Cancelled => Status::Cancelled,
        }
    }
}

/// Active time that an owner should be measuring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clock {
    /// The attempt that is being timed, or none for the closing turn or a follow-up's.
    pub attempt: Option<u64>,
    /// How long it may run from when it starts, if there is a limit.
    pub left: Option<Millis>,
}

impl Run {
    pub fn phase(&self) -> Phase {
        match self.end() {
            Some(End::Completed) => Phase::Completed,
            Some(End::Failed) => Phase::Failed,
            Some(End::TimedOut) => Phase::TimedOut,
            Some(End::Cancelled) => Phase::Cancelled,
            None if self.pause.is_some() || self.uncertain().is_some() => Phase::Paused,
            None if self.checkpoint().is_some() => Phase::Waiting,
            None => Phase::Active,
        }
    }

    /// Whether an owner has, or may come to have, something to do for it.
    pub fn is_open(&self) -> bool {
        let outbox = &self.outbox;
        self.ended.is_none()
            || outbox.in_flight.is_some()
            || !outbox.pending.is_empty()
            || outbox.has_unsent()
    }

    /// The node that the run is in, or was last in.
    pub fn node(&self) -> Option<&NodePath> {
        match &self.position {
            Position::Start => self.frame().entry.as_ref().map(|step| &step.node),
            Position::In(attempt) => Some(&attempt.step.node),
            Position::After { node, .. } => Some(node),
            Position::Again(step) | Position::Uncertain(step) => Some(&step.node),
        }
    }

    /// The checkpoint that the run is at.
    pub fn checkpoint(&self) -> Option<&Step> {
        let step = &self.attempt()?.step;
        (step.kind == NodeKind::Checkpoint).then_some(step)
    }

    /// When the checkpoint that the run waits at stops waiting.
    pub fn deadline(&self) -> Option<Timestamp> {
        match self.attempt()?.task {
            Task::Checkpoint { deadline, .. } => deadline,
            _ => None,
        }
    }

    /// The step that waits for a person: a checkpoint, or an agent step of a run with no agent.
    pub fn step_awaiting_person(&self) -> Option<&Step> {
        let step = &self.attempt()?.step;
        let needs_person = match step.kind {
            NodeKind::Checkpoint => true,
            NodeKind::Agent => !self.agent().takes_turns,
            _ => false,
        };
        (needs_person && self.pause.is_none()).then_some(step)
    }

    pub fn starts_turn(&self, subject: &Subject) -> bool {
        self.agent().takes_turns && !subject.is_notice()
    }

    /// The closing message or follow-up whose turn is going on.
    pub fn turn_after_end(&self) -> Option<u64> {
        let message = &self.outbox.turn()?.message;
        message.subject.follows_the_run().then_some(message.number)
    }

    /// The message whose turn should be going on.
    pub fn wanted_turn(&self) -> Option<u64> {
        let in_flight = self.outbox.being_delivered()?;
        in_flight.is_wanted().then_some(in_flight.message.number)
    }

    /// The clock that should be running. An agent step's runs once the agent has been sent the step.
    /// During a pause it runs only until the agent's turn has ended.
    pub fn clock(&self) -> Option<Clock> {
        let turn = self.outbox.turn();
        if let Some(InFlight { message, step_ended, .. }) = turn {
            if message.subject == Subject::Closing {
                return Some(Clock { attempt: None, left: Some(limits::CLOSING_TURN) });
            }
            if let Subject::FollowUp { .. } = message.subject {
                return Some(Clock { attempt: None, left: Some(limits::AGENT_TIMEOUT) });
            }
            if let Some(ended) = step_ended {
                return Some(Clock { attempt: message.subject.attempt(), left: ended.time_left });
            }
        }
        let attempt = self.attempt()?;
        let is_running = match attempt.task {
            Task::Job { .. } => true,
            Task::Agent { .. } => turn.is_some() || (attempt.prompt_sent && self.pause.is_none()),
            Task::Checkpoint { .. } | Task::Include { .. } => false,
        };
        is_running.then(|| Clock { attempt: Some(attempt.step.attempt), left: self.time_left() })
    }

    pub(super) fn time_left(&self) -> Option<Millis> {
        let attempt = self.attempt()?;
        match attempt.task {
            Task::Agent { timeout, .. } | Task::Job { timeout, .. } => {
                Some(timeout?.minus(attempt.spent))
            }
            _ => None,
        }
    }
}
