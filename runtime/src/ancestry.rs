//! Which live session, if any, a process descends from.

use std::path::Path;

use midrun_core::Result;
use midrun_core::id::SessionId;
use midrun_store::Reader;

use crate::lock;
use crate::process::{Child, Processes};

/// The session of the nearest ancestor that owns one, is the agent that an owner serves, or was
/// started by an owner. The last finds a step's orphans too. An owner is not judged by its own session.
pub fn ancestor_session(reader: &Reader, locks: &Path) -> Result<Option<SessionId>> {
    let own = std::process::id();
    let holders = reader.holders()?.into_iter().filter(|(_, holder)| holder.owner.pid != own);
    let live: Vec<_> = holders
        .filter_map(|(session, holder)| Some((lock::inspect(locks, &session)?, session, holder)))
        .collect();
    if live.is_empty() {
        return Ok(None);
    }
    let mut processes = Processes::new()?;
    Ok(processes.lineage(own).into_iter().find_map(|(process, leader)| {
        let found = live.iter().find(|(children, _, holder)| {
            let started = || Child::list(children).any(|child| Some(child.process.pid) == leader);
            holder.owner == process || holder.serves == Some(process) || started()
        });
        found.map(|(_, session, _)| session.clone())
    }))
}
