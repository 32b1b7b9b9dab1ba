//! A pause that is in force, and how firm it is.

use serde::{Deserialize, Serialize};

use crate::log::fact::{Pause, PauseCause};
use crate::log::{Actor, ActorType, Event};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActivePause {
    pub cause: PauseCause,
    pub detail: Option<String>,
    pub by: Actor,
    /// The number of the event that began it.
    pub event: u64,
    /// Someone other than a model chose to stop the run, by this pause or by one that it covers.
    pub is_decision: bool,
    /// It is, or covers, the pause that the run began in.
    pub is_for_earlier_run: bool,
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
    pub(super) fn new(Pause { cause, detail }: &Pause, event: &Event) -> Self {
        let is_decision = match cause {
            PauseCause::Requested => !event.actor.is_model(),
            PauseCause::Aborted | PauseCause::StandingDecision => true,
            _ => false,
        };
        Self {
            cause: *cause,
            detail: detail.clone(),
            by: event.actor.clone(),
            event: event.number,
            is_decision,
            is_for_earlier_run: *cause == PauseCause::StandingDecision,
        }
    }

    pub fn lifted_by(&self) -> LiftedBy {
        match self.cause {
            PauseCause::Requested => match self.by.kind {
                ActorType::Session => LiftedBy::Anyone,
                ActorType::Controller | ActorType::Policy => LiftedBy::NoSession,
                ActorType::Human => LiftedBy::NoModel,
            },
            PauseCause::ProviderError | PauseCause::MissingFolder | PauseCause::MissingSecret => {
                LiftedBy::Anyone
            }
            PauseCause::TurnLost | PauseCause::CrashLoop => LiftedBy::NoSession,
            PauseCause::Aborted | PauseCause::StandingDecision => LiftedBy::NoModel,
            PauseCause::Untrusted => LiftedBy::OnlyPerson,
        }
    }

    /// A run shows one pause. The firmer covers the other, and lifting it lifts both.
    pub(super) fn with_later(self, later: Self) -> Self {
        let is_decision = self.is_decision || later.is_decision;
        let is_for_earlier_run = self.is_for_earlier_run || later.is_for_earlier_run;
        let gives_way =
            self.lifted_by() == LiftedBy::Anyone || later.lifted_by() > self.lifted_by();
        let shown = if gives_way { later } else { self };
        Self { is_decision, is_for_earlier_run, ..shown }
    }
}
