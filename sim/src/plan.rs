//! The shape of a generated workflow, which both the model and the real engine are given.

use fastrand::Rng;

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

impl Node {
    /// A node for a plan of this length.
    pub fn random(rng: &mut Rng, length: usize) -> Self {
        let kind = match rng.u8(..12) {
            0 | 1 => Kind::Agent,
            2 => Kind::Job { repeatable: rng.bool() },
            3 => Kind::Job { repeatable: false },
            4..7 => Kind::Route,
            7 => Kind::Checkpoint,
            8 => Kind::Include { scoped: rng.u8(..4) > 0 },
            9 => Kind::Compute,
            10 => Kind::Notify,
            _ => Kind::Broken,
        };
        let other = if rng.bool() { Some(rng.usize(..length)) } else { None };
        Self { kind, other }
    }
}

impl Plan {
    pub fn random(rng: &mut Rng) -> Self {
        let length = rng.usize(1..7);
        Self((0..length).map(|_| Node::random(rng, length)).collect())
    }

    /// The index of the `compute` node that follows them all.
    pub fn end(&self) -> usize {
        self.0.len()
    }

    pub fn kind(&self, index: usize) -> Kind {
        self.0[index].kind
    }

    /// Where a node's other way out leads. It wraps around, so that a plan stays valid when it shrinks.
    pub fn other(&self, index: usize) -> Option<usize> {
        self.0[index].other.map(|other| other % (self.end() + 1))
    }
}
