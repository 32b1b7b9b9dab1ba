//! Kills what a dead owner left running.

use std::path::Path;
use std::time::Duration;

use midrun_core::log::SessionId;
use midrun_core::{Error, Result};
use tracing::debug;

use crate::process::{Child, Processes, SessionNumber};
use crate::session_lock::SessionLock;

/// Kills the children that an owner has just died with, as it listed them. The watchdog calls this.
pub fn reap(children: &str) -> Result<()> {
    for child in Child::list(children) {
        Processes::new()?.end(child, SessionNumber::Current, Duration::ZERO);
    }
    Ok(())
}

/// Takes a session's lock unless it has a live owner, and kills any children that are listed in it.
pub fn lock_and_reap(locks: &Path, session: &SessionId) -> Result<Option<SessionLock>> {
    let failed = |error| Error::io("lock the session", error);
    let Some(lock) = SessionLock::acquire(locks, session).map_err(failed)? else { return Ok(None) };
    for child in Child::list(&lock.children().map_err(failed)?) {
        debug!(pid = child.process.pid, "ending what is left of a dead owner's child");
        Processes::new()?.end(child, SessionNumber::MaybeReused, Duration::ZERO);
    }
    lock.set_children("").map_err(failed)?;
    Ok(Some(lock))
}
