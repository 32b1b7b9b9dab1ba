//! Which live session, if any, a process descends from.

use std::path::Path;

use midrun_core::Result;
use midrun_core::log::SessionId;
use midrun_store::Reader;

use crate::process::{Child, Processes};
use crate::session_lock;

/// The session of the nearest ancestor that owns one, is the agent that an owner serves, or was
/// started by an owner. The last finds a step's orphans too. An owner is not judged by its own session.
pub fn ancestor_session(reader: &Reader, locks: &Path) -> Result<Option<SessionId>> {
    let own_pid = std::process::id();
    let mut live = Vec::new();
    for (session, holder) in reader.holders()? {
        if holder.owner.pid != own_pid
            && let Some(children) = session_lock::children_of_owner(locks, &session)
        {
            live.push((session, holder, children));
        }
    }
    if live.is_empty() {
        return Ok(None);
    }
    for (process, leader) in Processes::new()?.lineage(own_pid) {
        for (session, holder, children) in &live {
            let is_owner_or_agent = holder.owner == process || holder.serves == Some(process);
            let is_under_child =
                Child::list(children).any(|child| Some(child.process.pid) == leader);
            if is_owner_or_agent || is_under_child {
                return Ok(Some(session.clone()));
            }
        }
    }
    Ok(None)
}
