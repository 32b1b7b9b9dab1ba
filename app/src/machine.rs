//! What an [`App`](crate::App) needs from the world besides its store.

use std::path::PathBuf;

use midrun_core::Result;
use midrun_core::log::SessionId;
use midrun_core::secrets::Variables;
use midrun_core::time::Timestamp;
use midrun_runtime::{lock_and_reap, session_lock};
use midrun_store::Reader;

/// The real one is the local machine. The simulator supplies its own.
pub trait Machine: Send + Sync {
    fn now(&self) -> Timestamp;

    /// Random bits for a new ID.
    fn entropy(&self) -> Result<u64>;

    /// Whether the session has a live owner.
    fn is_owned(&self, session: &SessionId) -> bool;

    /// The environment of the session's owner, as far as it can be seen.
    fn owners_variables(&self, reader: &Reader, session: &SessionId) -> Result<Variables>;

    /// Kills whatever a dead owner of the session left running. It does nothing, and says `false`, if
    /// the session has a live owner. It is called inside a write transaction.
    fn clear_session(&self, session: &SessionId) -> Result<bool>;
}

pub struct LocalMachine {
    /// The folder of the store's locks.
    pub locks: PathBuf,
}

impl Machine for LocalMachine {
    fn now(&self) -> Timestamp {
        midrun_runtime::now()
    }

    fn entropy(&self) -> Result<u64> {
        midrun_runtime::entropy()
    }

    fn is_owned(&self, session: &SessionId) -> bool {
        session_lock::is_owned(&self.locks, session)
    }

    fn owners_variables(&self, reader: &Reader, session: &SessionId) -> Result<Variables> {
        midrun_runtime::owners_variables(reader, session)
    }

    fn clear_session(&self, session: &SessionId) -> Result<bool> {
        let Some(lock) = lock_and_reap(&self.locks, session)? else { return Ok(false) };
        lock.release();
        Ok(true)
    }
}
