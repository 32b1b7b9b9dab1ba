//! The finished work that a continued run inherits, as its first event stores it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::Hash;
use crate::log::fact::{Outcome, Step, StepResult};
use crate::log::{NodePath, Payload, RunId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeptWork {
    /// The folder of the latest agent step, relative to the run's. Empty means the run's own.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cwd: String,
    pub attempts: u64,
    #[serde(rename = "choices")]
    pub routes: Vec<KeptRoute>,
    /// The run whose ID goes into effect keys.
    pub effects: RunId,
    /// The includes that are open, outermost first.
    pub includes: Vec<KeptInclude>,
    pub invocations: BTreeMap<NodePath, u64>,
    /// What the root's nodes have done.
    pub nodes: BTreeMap<SmolStr, KeptNode>,
    #[serde(rename = "place")]
    pub position: KeptPosition,
}

/// An included workflow that had not ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeptInclude {
    /// The folder of the steps inside it, relative to the run's. Empty means the run's own.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cwd: String,
    pub input: Payload,
    pub invocation: u64,
    pub nodes: BTreeMap<SmolStr, KeptNode>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<Hash>,
    pub step: Step,
}

/// Where the continued run takes up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum KeptPosition {
    /// Before the first node of the innermost open workflow.
    Start,
    /// After a step, and before the edge that its outcome and case pick.
    After { case: Option<String>, node: NodePath, outcome: Outcome },
    /// Before a step that is to start over.
    Again(Step),
    /// At an interrupted step, until someone retries or skips it.
    Uncertain(Step),
}

/// What one node has done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeptNode {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub latest: Option<StepResult>,
    /// The output of the latest success.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Payload>,
    pub visits: u64,
}

/// A route that read settings, and that a change can still overturn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeptRoute {
    pub case: Option<String>,
    pub outcome: Outcome,
    /// The nodes that it read, as they were then.
    pub saw: BTreeMap<SmolStr, KeptNode>,
    pub step: Step,
}

impl KeptWork {
    pub(super) fn values(&self) -> Vec<Hash> {
        let mut hashes = Vec::new();
        let mut nodes: Vec<&KeptNode> = self.nodes.values().collect();
        for route in &self.routes {
            nodes.extend(route.saw.values());
        }
        for include in &self.includes {
            hashes.extend(include.settings);
            hashes.extend(include.input.hash());
            nodes.extend(include.nodes.values());
        }
        for node in nodes {
            hashes.extend(Payload::hashes(&node.output));
            if let Some(latest) = &node.latest {
                hashes.extend(Payload::hashes(&latest.output));
            }
        }
        hashes
    }
}
