//! What goes into a decision and what comes out of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use crate::Error;
use crate::actor::Actor;
use crate::fact::{Fact, Hold, Step, Subject};
use crate::id::{RequestKey, RunId};
use crate::payload::{Stash, Values};
use crate::run::Run;
use crate::time::Timestamp;
use crate::workflow::Definition;

/// Everything that a decision may consult besides the run's state.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub actor: &'a Actor,
    pub key: Option<&'a RequestKey>,
    pub now: Timestamp,
    pub definition: &'a Definition,
    pub values: &'a dyn Values,
}

/// Facts to record together, and what follows from them.
#[derive(Debug, Default)]
pub struct Decision {
    pub facts: Vec<Fact>,
    /// New values that the facts refer to.
    pub stash: Stash,
    pub sequel: Option<Sequel>,
}

#[derive(Debug)]
pub enum Sequel {
    /// The facts record a refusal, which the caller is to get.
    Refuse(Error),
    /// Start this once the facts are durable.
    Start(Box<Job>),
    /// Every finished run of the session is to hold its messages.
    HoldSession(Hold),
    /// The next step calls this action, and the owner has no such function.
    Lacks(String),
}

/// A shell or action step, with every template filled in.
#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub run: RunId,
    pub step: Step,
    pub effect_key: String,
    pub work: Work,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Work {
    Shell(ShellWork),
    Action { call: String, input: Value, settings: Arc<Value> },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ShellWork {
    pub argv: Vec<String>,
    /// Text to put in a temporary file, whose path is then the last argument.
    pub script_file: Option<String>,
    pub env: BTreeMap<String, String>,
    pub stdin: String,
    /// Relative to the run's folder.
    pub cwd: String,
    /// How much of stdout to keep.
    pub stdout_bytes: usize,
}

impl Decision {
    pub(crate) fn record(&mut self, fact: impl Into<Fact>) {
        self.facts.push(fact.into());
    }

    /// Queues the decision's one message.
    pub(crate) fn queue(&mut self, run: &Run, subject: Subject) {
        self.record(Fact::MessageQueued { message: run.outbox.issued + 1, subject });
    }
}

impl<F: Into<Fact>> From<F> for Decision {
    fn from(fact: F) -> Self {
        Self { facts: vec![fact.into()], ..Self::default() }
    }
}
