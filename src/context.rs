//! What an action is given.

use midrun_runtime::ActionCall;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{CancellationToken, Code, Error, NodePath, Result, RunId};

/// An action's view of its run, frozen when its step started. `S` is the type of the settings, and
/// `I` that of the node's `input`.
pub struct Context<S = Value, I = Value> {
    settings: S,
    input: I,
    call: ActionCall,
}

impl<S: DeserializeOwned, I: DeserializeOwned> Context<S, I> {
    pub(crate) fn new(call: ActionCall) -> Result<Self, String> {
        let settings = S::deserialize(&*call.settings)
            .map_err(|error| format!("its settings do not fit: {error}"))?;
        let input = I::deserialize(&call.input)
            .map_err(|error| format!("its input does not fit: {error}"))?;
        Ok(Self { settings, input, call })
    }
}

impl<S, I> Context<S, I> {
    /// The settings that this attempt is bound to. Later changes do not show here.
    pub fn settings(&self) -> &S {
        &self.settings
    }

    /// The change number of those settings, if the workflow has any.
    pub fn change_number(&self) -> Option<u64> {
        self.call.step.settings.as_ref().map(|binding| binding.change)
    }

    /// The node's `input`, evaluated.
    pub fn input(&self) -> &I {
        &self.input
    }

    /// The value of a [secret](crate::Node::secrets) that the node declares. An optional one may have none.
    pub fn secret(&self, name: &str) -> Option<&str> {
        self.call.secrets.get(name).map(String::as_str)
    }

    /// The run.
    pub fn run(&self) -> &RunId {
        &self.call.run
    }

    /// The node that called the action.
    pub fn node(&self) -> &NodePath {
        &self.call.step.node
    }

    /// The same for every attempt at this visit to this node, across crashes and continued restarts.
    /// Pass it as an idempotency key.
    pub fn effect_key(&self) -> &str {
        &self.call.effect_key
    }

    /// Fires when the step times out, the run is cancelled or its owner leaves. The action then has
    /// two seconds to return before it is dropped, and its result is not used.
    pub fn cancellation(&self) -> &CancellationToken {
        &self.call.cancelled
    }

    /// Reports progress. The latest value for each key shows in the run's status.
    pub fn progress(&self, key: &str, data: impl Serialize) -> Result<()> {
        self.call.progress.update(key, to_json(data, Code::InvalidOutput)?)
    }
}

/// A program's value as JSON that will survive being stored.
pub fn to_json(data: impl Serialize, code: Code) -> Result<Value> {
    let value = serde_json::to_value(data)
        .map_err(|error| Error::new(code, format!("not JSON: {error}")))?;
    midrun_core::json::normalise(value, code)
}
