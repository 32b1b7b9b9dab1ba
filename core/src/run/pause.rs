//! A pause that is in force, and how firm it is.

use serde::{Deserialize, Serialize};

use crate::log::fact::PauseCause;
use crate::log::{Actor, ActorType};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActivePause {
    pub cause: PauseCause,
    pub detail: Option<String>,
    pub by: Actor,
    /// The number of the event that began it.
    pub event: u64,
}

/// Who may lift a pause. Each admits fewer than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LiftedBy {
    Anyone,
    NoSession,
    /// Neither a session nor a coding agent outside one.
    NoModel,
    OnlyPerson,
}

impl ActivePause {
    pub fn lifted_by(&self) -> LiftedBy {
        match self.cause {
            PauseCause::Requested => match self.by.kind {
                ActorType::Session => LiftedBy::Anyone,
                ActorType::Controller | ActorType::Policy => LiftedBy::NoSession,
                ActorType::Human => LiftedBy::NoModel,
            },
            PauseCause::ProviderError | PauseCause::MissingFolder => LiftedBy::Anyone,
            PauseCause::TurnLost | PauseCause::CrashLoop => LiftedBy::NoSession,
            PauseCause::Aborted | PauseCause::StandingDecision => LiftedBy::NoModel,
            PauseCause::Untrusted => LiftedBy::OnlyPerson,
        }
    }

    /// A later pause takes this one's place only if that lets nobody more lift it.
    pub(super) fn gives_way_to(&self, later: &Self) -> bool {
        self.lifted_by() == LiftedBy::Anyone || later.lifted_by() > self.lifted_by()
    }
}
