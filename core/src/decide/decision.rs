//! What goes into a decision and what comes out of it.

use crate::Error;
use crate::decide::Job;
use crate::log::fact::{Fact, Pause, Subject};
use crate::log::{Actor, IdempotencyKey, NewValues, Values};
use crate::run::Run;
use crate::secrets::Secrets;
use crate::time::Timestamp;
use crate::workflow::Definition;

/// Everything that a decision may consult besides the run's state.
#[derive(Clone, Copy)]
pub struct DecisionContext<'a> {
    pub actor: &'a Actor,
    pub key: Option<&'a IdempotencyKey>,
    pub now: Timestamp,
    pub definition: &'a Definition,
    pub values: &'a dyn Values,
    /// What the deciding process knows to be secret, and so must not record.
    pub secrets: &'a Secrets,
}

/// Facts to record together, and what follows from them.
#[derive(Clone, Debug, Default)]
pub struct Decision {
    pub facts: Vec<Fact>,
    /// New values that the facts refer to.
    pub new_values: NewValues,
    pub consequence: Option<Consequence>,
}

/// What a decision asks of whoever records its facts.
#[derive(Clone, Debug)]
pub enum Consequence {
    /// The facts record a refusal, which the caller is to get.
    Refuse(Error),
    /// Start this once the facts are durable.
    Start(Box<Job>),
    /// Every finished run of the session is to be paused, so that it sends nothing more.
    PauseFinishedRuns(Pause),
    /// The next step calls this action, and the owner has no such function.
    MissingAction(String),
}

impl Decision {
    pub(crate) fn record(&mut self, fact: impl Into<Fact>) {
        self.facts.push(fact.into());
    }

    /// Queues a message. A decision can queue only one, since the next number comes from `run`.
    pub(crate) fn queue(&mut self, run: &Run, subject: Subject) {
        self.record(Fact::MessageQueued { message: run.outbox.issued + 1, subject });
    }
}

impl<F: Into<Fact>> From<F> for Decision {
    fn from(fact: F) -> Self {
        Self { facts: vec![fact.into()], ..Self::default() }
    }
}
