//! The facts about a step: which it is, what it was asked to do, and how it ended.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;
use strum::Display;

use crate::Hash;
use crate::log::{NodePath, Payload, ScopeId, Text};
use crate::time::{Millis, Timestamp};

/// One attempt at a node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// Counts all of the run's attempts from 1.
    pub attempt: u64,
    pub kind: NodeKind,
    pub node: NodePath,
    /// The frozen settings, if the node's workflow has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<Binding>,
    /// Counts arrivals at the node from 1. Starting over keeps the number.
    pub visit: u64,
}

/// What a step that takes time is doing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Task {
    Agent {
        /// The folder to work in, relative to the run's. Empty means the run's own.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        cwd: String,
        prompt: Text,
        /// The innermost open scope and a summary of its value, as the step message shows them.
        shown: Option<(Binding, Payload)>,
        timeout: Option<Millis>,
    },
    /// A shell or action step.
    Job {
        repeatable: bool,
        timeout: Option<Millis>,
    },
    Checkpoint {
        deadline: Option<Timestamp>,
        prompt: Text,
    },
    Include {
        /// The folder of the steps inside it, relative to the run's. Empty means the run's own.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        cwd: String,
        input: Payload,
        settings: Option<Hash>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Finish {
    /// The case of a route, checkpoint or include. A route that took `default` has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub case: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Present if the step is a route that read settings: the nodes that it also read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reads: Option<Vec<SmolStr>>,
    pub result: StepResult,
    pub step: Step,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StepResult {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Payload>,
}

/// One version of a scope's value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Binding {
    pub change: u64,
    pub hash: Hash,
    pub scope: ScopeId,
}

/// The kinds of node.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[allow(missing_docs, reason = "each is the workflow key of the same name")]
pub enum NodeKind {
    Agent,
    Shell,
    Action,
    Compute,
    Route,
    Notify,
    Checkpoint,
    Include,
    Fail,
}

impl NodeKind {
    /// Whether a step of this kind acts on the world outside the log.
    pub fn is_effectful(self) -> bool {
        matches!(self, Self::Agent | Self::Shell | Self::Action)
    }

    /// Whether a step of this kind starts and ends in one event.
    pub fn is_pure(self) -> bool {
        matches!(self, Self::Compute | Self::Route | Self::Notify | Self::Fail)
    }
}

/// How a step ended.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    /// It succeeded.
    Ok,
    /// It failed.
    Failed,
    /// Its time ran out.
    TimedOut,
    /// It was uncertain, and someone chose to go on without it.
    Skipped,
}

/// Why an attempt ended with no result.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum StopCause {
    /// Its owner left in good order.
    Parked,
    /// Its owner died.
    Crashed,
    /// A change overturned the route that led to it.
    Withdrawn,
    /// Its run was cancelled.
    Cancelled,
}

impl Task {
    pub(super) fn values(&self) -> Vec<Hash> {
        match self {
            Self::Agent { prompt, shown, .. } => {
                let summary = shown.as_ref().map(|(_, summary)| summary);
                Payload::hashes(prompt.0.iter().chain(summary))
            }
            Self::Checkpoint { prompt, .. } => Payload::hashes(&prompt.0),
            Self::Include { input, settings, .. } => {
                [*settings, input.hash()].into_iter().flatten().collect()
            }
            Self::Job { .. } => Vec::new(),
        }
    }
}

impl StepResult {
    pub fn ok(output: Option<Payload>) -> Self {
        Self { error: None, outcome: Outcome::Ok, output }
    }

    /// A failure or timeout, whose reason is cut to what is recorded.
    pub fn error(outcome: Outcome, reason: &str) -> Self {
        let error = Some(crate::text::clip(reason, crate::limits::REASON_BYTES).into());
        Self { error, outcome, output: None }
    }
}

impl Finish {
    pub fn new(step: Step, result: StepResult) -> Self {
        Self { case: None, note: None, reads: None, result, step }
    }
}
