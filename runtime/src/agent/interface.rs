//! What every adapter does.

use midrun_core::log::MessageId;
use midrun_core::message::Outgoing;
use midrun_core::run::Run;

use crate::resources::Stopper;
use crate::step_secrets::StepSecrets;

/// Neither method waits. Each returns the means to stop the turn that it concerns.
pub trait Agent {
    /// Delivers a message, and reports that it was sent or was not. If it starts a turn, the end of
    /// that is reported too.
    fn send(&self, run: &Run, message: Outgoing, secrets: StepSecrets) -> Stopper;

    /// Reports, as [`Self::send`] would have, on a message that an earlier owner was delivering.
    fn look(&self, id: MessageId) -> Stopper {
        unreachable!("only an agent that keeps a transcript is asked about message {id}")
    }
}
