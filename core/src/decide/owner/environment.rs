//! What a run may need from its owner's machine.

use crate::Hash;
use crate::log::fact::Host;

/// What an owner has to hand, which a step may need before it can start.
pub trait Environment {
    fn has_action(&self, name: &str) -> bool;
    fn has_folder(&self, path: &str) -> bool;
    /// Whether the variable is set, and is not blank.
    fn has_variable(&self, name: &str) -> bool;
    /// Whether this owner may run the definition although a model chose it.
    fn trusts_workflow(&self, definition: Hash) -> bool;
    /// The same for an agent command.
    fn trusts_agent(&self, host: &Host) -> bool;
}

impl std::fmt::Debug for dyn Environment + '_ {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Environment")
    }
}

/// An environment that lacks nothing, for an audit or a simulation.
pub struct CompleteEnvironment;

impl Environment for CompleteEnvironment {
    fn has_action(&self, _: &str) -> bool {
        true
    }

    fn has_folder(&self, _: &str) -> bool {
        true
    }

    fn has_variable(&self, _: &str) -> bool {
        true
    }

    fn trusts_workflow(&self, _: Hash) -> bool {
        true
    }

    fn trusts_agent(&self, _: &Host) -> bool {
        true
    }
}
