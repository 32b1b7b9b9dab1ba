//! Who may look after the store, and which runs may be pruned or abandoned.

use crate::decide::{deny_to_models, deny_to_sessions};
use crate::keys::Keyring;
use crate::log::fact::Fact;
use crate::log::{Actor, RunId, SessionId};
use crate::run::{Phase, Run};
use crate::{Code, Error, Result};

/// What only a person or a controller may do to a store.
#[derive(Clone, Copy, Debug)]
pub enum Upkeep {
    Prune,
    Rebuild,
    Restore,
}

impl Upkeep {
    pub fn check_allowed(self, actor: &Actor) -> Result<()> {
        match self {
            Self::Prune => deny_to_sessions(actor, "prune runs"),
            Self::Rebuild => deny_to_sessions(actor, "rebuild the store"),
            // A backup can be from before a person's pause or change.
            Self::Restore => deny_to_models(actor, "restore the store"),
        }
    }
}

/// A run may be pruned once it has ended and has nothing left to send.
pub fn check_prunable(run: &Run) -> Result<()> {
    if run.is_open() {
        let message = format!("{} is unfinished or has messages to send", run.id);
        return Err(Error::new(Code::RunUnfinished, message)
            .with_hint("resume or cancel it, or remove its follow-ups"));
    }
    Ok(())
}

/// The restart that needs `run` for as long as it is in the store itself. With keys, what a restart
/// inherited is checked at its source.
pub fn needed_by<'a>(run: &'a Run, keyring: &Keyring) -> Option<&'a RunId> {
    run.restarted_as.as_ref().filter(|_| keyring.applies_to(run))
}

pub fn still_needed(run: &RunId, restart: &RunId) -> Error {
    let message = format!("{run} holds the signatures for what {restart} inherited");
    Error::new(Code::RunUnfinished, message).with_hint("prune both together")
}

/// What is known of a run whose own events cannot be trusted.
#[derive(Clone, Copy, Debug)]
pub struct DamagedRun<'a> {
    pub id: &'a RunId,
    pub session: &'a SessionId,
    pub phase: Phase,
    pub is_open: bool,
}

/// Cancels a damaged run. The fact goes in the index stream, since the run's own cannot take another.
pub fn abandon(run: DamagedRun<'_>, actor: &Actor) -> Result<Fact> {
    if actor.session().as_ref() != Some(run.session) {
        deny_to_sessions(actor, "cancel another session's run")?;
    }
    if !run.is_open {
        return Err(Error::new(
            Code::RunFinished,
            format!("{} has ended: it is {}", run.id, run.phase),
        ));
    }
    Ok(Fact::RunAbandoned { run: run.id.clone() })
}
