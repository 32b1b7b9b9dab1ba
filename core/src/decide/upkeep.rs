//! Who may look after the store, and which runs may be pruned or abandoned.

use crate::decide::deny_to_models;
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
        let what = match self {
            Self::Prune => "prune runs",
            Self::Rebuild => "rebuild the store",
            Self::Restore => "restore the store",
        };
        deny_to_models(actor, what)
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
        deny_to_models(actor, "cancel another session's run")?;
    }
    if !run.is_open {
        return Err(Error::new(
            Code::RunFinished,
            format!("{} has ended: it is {}", run.id, run.phase),
        ));
    }
    Ok(Fact::RunAbandoned { run: run.id.clone() })
}
