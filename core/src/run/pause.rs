//! A pause that is in force, and who may lift it.

use serde::{Deserialize, Serialize};

use crate::log::ActorType;
use crate::log::fact::PauseCause;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActivePause {
    pub cause: PauseCause,
    pub detail: Option<String>,
    pub by: ActorType,
}

impl ActivePause {
    /// A person or a controller may lift any pause. A model may lift one only if it asked for the
    /// pause itself, or if the agent's provider failed or the run's folder was missing.
    pub fn model_may_lift(&self) -> bool {
        match self.cause {
            PauseCause::Requested => self.by == ActorType::Session,
            PauseCause::ProviderError | PauseCause::MissingFolder => true,
            PauseCause::Aborted | PauseCause::TurnLost | PauseCause::CrashLoop => false,
        }
    }
}
