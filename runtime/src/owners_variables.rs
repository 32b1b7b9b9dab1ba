//! The environment of a session's owner, as another process of the same user sees it.
//!
//! A step's `midrun submit` must keep the owner's secrets out of the log too, although the step was
//! not given them.

use midrun_core::Result;
use midrun_core::log::SessionId;
use midrun_core::secrets::Variables;
use midrun_store::Reader;

use crate::process::Processes;

/// There are none if the session has no owner, or if a sandbox hides it.
pub fn owners_variables(reader: &Reader, session: &SessionId) -> Result<Variables> {
    match reader.holders()?.into_iter().find(|(owned, _)| owned == session) {
        Some((_, holder)) => Ok(Processes::new()?.variables(holder.owner)),
        None => Ok(Variables::new()),
    }
}
