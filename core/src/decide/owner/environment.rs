//! What a step may need from its owner's machine.

/// What an owner has to hand, which a step may need before it can start.
pub trait Environment {
    fn has_action(&self, name: &str) -> bool;
    fn has_folder(&self, path: &str) -> bool;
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
}
