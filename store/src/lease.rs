//! Who owns a session.

use midrun_core::log::SessionId;
use serde::{Deserialize, Serialize};

/// A process, told apart from a later one with the same ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub started: u64,
}

/// The process that took a session last. Only the session's lock says whether it is still alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holder {
    pub owner: Process,
    /// The agent that it is connected to.
    pub serves: Option<Process>,
}

/// The right to act as a session's owner, until another owner takes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lease {
    pub session: SessionId,
    /// The owner before this one died, and did not leave.
    pub after_crash: bool,
    /// It rises each time that the session is taken, so an earlier owner's lease no longer matches.
    pub(crate) epoch: i64,
}
