//! One open workflow: the root, or an entry into an include.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use smol_str::SmolStr;

use crate::log::fact::{Binding, Step, StepResult};
use crate::log::{Payload, RunId, ScopeId, Values};
use crate::{Hash, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    /// The `include` step that opened it. The root has none.
    pub entry: Option<Step>,
    /// Counts the run's entries into this mount from 1.
    pub invocation: u64,
    pub input: Payload,
    /// The folder of its steps, relative to the run's. Empty means the run's own.
    pub cwd: String,
    pub scope: Option<Scope>,
    pub nodes: BTreeMap<SmolStr, NodeState>,
    /// The run's step count when it opened.
    pub steps_before: u64,
}

/// What templates can know about one node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeState {
    pub latest: Option<StepResult>,
    /// The output of the latest success.
    pub output: Option<Payload>,
    pub visits: u64,
}

/// A live settings value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    pub id: ScopeId,
    pub change: u64,
    pub hash: Hash,
    pub value: Arc<Value>,
}

impl Frame {
    pub(super) fn new(entry: Option<Step>, invocation: u64, input: Payload) -> Self {
        Self {
            entry,
            invocation,
            input,
            cwd: String::new(),
            scope: None,
            nodes: BTreeMap::new(),
            steps_before: 0,
        }
    }

    /// Opens the frame's scope at change 0.
    pub(super) fn with_settings(
        mut self,
        run: &RunId,
        initial: Option<Hash>,
        values: &dyn Values,
    ) -> Result<Self> {
        if let Some(hash) = initial {
            let id = ScopeId::new(run, self.mount(), self.invocation);
            self.scope = Some(Scope { id, change: 0, hash, value: values.value(hash)? });
        }
        Ok(self)
    }

    /// The path of its `include` node, which is empty for the root.
    pub fn mount(&self) -> &str {
        self.entry.as_ref().map_or("", |step| step.node.as_str())
    }

    /// What `--scope` calls it.
    pub fn label(&self) -> &str {
        self.entry.as_ref().map_or("root", |step| step.node.as_str())
    }

    pub fn binding(&self) -> Option<Binding> {
        self.scope.as_ref().map(Scope::binding)
    }

    pub fn visits(&self, node: &str) -> u64 {
        self.nodes.get(node).map_or(0, |state| state.visits)
    }
}

impl Scope {
    pub fn binding(&self) -> Binding {
        Binding { change: self.change, hash: self.hash, scope: self.id.clone() }
    }
}
