//! Generated workflows, and the requests that can be made of their runs.

use fastrand::Rng;
use midrun_core::workflow::{Definition, File, Finder, load};
use serde_json::{Value, json};

pub const MAX_STEPS: u64 = 14;

/// A node is named `n` and its index, and the first is the start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan(pub Vec<Node>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node {
    pub kind: Kind,
    /// The other way out: a route's case for `locked`, a checkpoint's for `no`, or else `on_failure`.
    /// The first way out is always the next node.
    pub other: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Agent,
    Job {
        repeatable: bool,
    },
    Compute,
    Notify,
    /// On `settings.locked`, which anyone may set and only a person may clear.
    Route,
    /// For a person or a controller.
    Checkpoint,
    /// A workflow whose one node is a checkpoint for anyone. It has settings if it is `scoped`.
    Include {
        scoped: bool,
    },
    /// A `compute` that cannot be evaluated.
    Broken,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Who {
    Model,
    /// Another session's model.
    Stranger,
    Human,
    Controller,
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

impl Plan {
    pub fn random(rng: &mut Rng) -> Self {
        use Kind::{Agent, Broken, Checkpoint, Compute, Include, Job, Notify, Route};
        let length = rng.usize(1..7);
        let node = |_| {
            let kinds = [
                Agent,
                Agent,
                Job { repeatable: rng.bool() },
                Job { repeatable: false },
                Route,
                Route,
                Route,
                Checkpoint,
                Include { scoped: rng.u8(..4) > 0 },
                Compute,
                Notify,
                Broken,
            ];
            Node {
                kind: kinds[rng.usize(..kinds.len())],
                other: rng.bool().then(|| rng.usize(..length)),
            }
        };
        Self((0..length).map(node).collect())
    }

    /// The index of the `compute` node that follows them all.
    pub fn end(&self) -> usize {
        self.0.len()
    }

    pub fn other(&self, index: usize) -> Option<usize> {
        self.0[index].other.map(|other| other % (self.end() + 1))
    }

    pub fn is_scoped(&self, index: usize) -> bool {
        self.0[index].kind == Kind::Include { scoped: true }
    }

    /// With `timed`, agents and jobs have timeouts, and checkpoints deadlines.
    pub fn definition(&self, timed: bool) -> Definition {
        let mut nodes = json!({format!("n{}", self.end()): {"compute": "settings"}});
        for (index, node) in self.0.iter().enumerate() {
            let name = |index: usize| format!("n{index}");
            let (next, other) = (name(index + 1), self.other(index).map(name));
            let second = other.clone().unwrap_or(name(self.end()));
            let mut body = match node.kind {
                Kind::Agent => {
                    json!({"agent": {"prompt": "{{ settings }}", "output": {"type": "integer"}}})
                }
                Kind::Job { repeatable } => {
                    json!({"action": {"call": "job", "input": "visits", "repeatable": repeatable}})
                }
                Kind::Compute => json!({"compute": "run.changeNumber ~ 'x' * 150"}),
                Kind::Notify => json!({"notify": "Hello."}),
                Kind::Broken => json!({"compute": "input.missing"}),
                Kind::Include { scoped } => {
                    json!({"include": {"workflow": if scoped { "scoped" } else { "bare" }}})
                }
                Kind::Route => {
                    json!({"route": "settings.locked", "cases": {"false": next, "true": second}})
                }
                Kind::Checkpoint => {
                    json!({"checkpoint": {"prompt": "Well?", "by": ["human", "controller"]}, "cases": {"yes": next, "no": second}})
                }
            };
            if body.get("cases").is_none() {
                (body["next"], body["on_failure"]) = (json!(next), json!(other));
            }
            match node.kind {
                Kind::Agent | Kind::Job { .. } if timed => {
                    (body["timeout"], body["on_timeout"]) = (json!("20m"), json!(other))
                }
                Kind::Checkpoint if timed => body["checkpoint"]["deadline"] = "30m".into(),
                _ => {}
            }
            if timed && node.kind == Kind::Checkpoint && other.is_some() {
                body["checkpoint"]["default"] = "no".into();
            }
            nodes[name(index)] = body;
        }
        let root = json!({"name": "root", "input": {"type": "object"}, "max_steps": MAX_STEPS, "settings": settings(), "start": "n0", "nodes": nodes});
        load(&file("root", &root), &Child).unwrap_or_else(|error| panic!("{error}"))
    }
}

impl Request {
    pub fn random(rng: &mut Rng) -> Self {
        let mut rarely = |one_in| rng.u8(..one_in) == 0;
        let (a, b, rare) = (rarely(2), rarely(2), rarely(6));
        match rng.u8(..40) {
            0..10 => {
                let edits = [
                    Edit::Lock(a),
                    Edit::Lock(a),
                    Edit::Lock(a),
                    Edit::Note,
                    Edit::Unruled,
                    Edit::Missing,
                    Edit::WrongType,
                    Edit::Malformed,
                ];
                let scopes = [
                    None,
                    None,
                    Some(Scope::Root),
                    Some(Scope::Root),
                    Some(Scope::Mount(rng.usize(..3))),
                ];
                Self::Change {
                    edit: edits[rng.usize(..edits.len())],
                    scope: scopes[rng.usize(..scopes.len())],
                    expect: rare.then(|| rng.u64(..3)),
                }
            }
            10..14 => Self::Queue { blank: rare },
            14 | 15 => Self::Remove { order: rng.u64(1..4) },
            16..21 => Self::Submit { valid: a || b, stale: rare },
            21..26 => Self::Answer { yes: a, stale: rare },
            26 => Self::Update,
            27 | 28 => Self::Pause,
            29..34 => Self::Resume { retry: a.then_some(b) },
            34 => Self::Cancel,
            35..38 => Self::Restart { keep_work: a, requeue: b && rare },
            38 => Self::Start { valid: !rare },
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
        }
    }
}

impl Who {
    pub fn random(rng: &mut Rng) -> Self {
        [
            Self::Model,
            Self::Model,
            Self::Model,
            Self::Human,
            Self::Human,
            Self::Human,
            Self::Controller,
            Self::Controller,
            Self::Stranger,
        ][rng.usize(..9)]
    }
}

fn settings() -> Value {
    let all = ["session", "human", "controller"];
    json!({
        "initial": {"locked": false, "note": 0, "unruled": 0},
        "schema": {"properties": {"locked": {"type": "boolean"}}},
        "rules": [{"path": "/locked", "replace": all}, {"path": "/note", "write": all}],
        "guards": [{"refuse": "actor.type != 'human' and before.locked and not after.locked"}],
    })
}

fn file(name: &str, data: &Value) -> File {
    File { identity: name.into(), label: name.into(), bytes: data.to_string().into() }
}

struct Child;

impl Finder for Child {
    fn find(&self, name: &str, _: &File) -> midrun_core::Result<File> {
        let ask =
            json!({"checkpoint": {"prompt": "Go on?", "by": ["session", "human", "controller"]}});
        let settings = (name == "scoped").then(settings);
        Ok(file(
            name,
            &json!({"name": name, "settings": settings, "start": "ask", "nodes": {"ask": ask}}),
        ))
    }
}
