//! Who owns each session, and the epoch that fences out the owner before.

use midrun_core::id::SessionId;
use midrun_core::{Code, Error, Result};
use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::{Reader, Transaction};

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

/// The right to carry out a session's duties, until another owner takes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lease {
    pub session: SessionId,
    /// The owner before this one died, and did not leave.
    pub after_crash: bool,
    epoch: i64,
}

impl Transaction<'_> {
    /// Raises the session's epoch. The caller holds the session's lock.
    pub fn take_session(&mut self, session: &SessionId, holder: Holder) -> Result<Lease> {
        self.cache.lease = None;
        let owned = "SELECT count(*) FROM sessions WHERE name = ?1 AND owner NOTNULL";
        let after_crash = self.reader.number(owned, [session.as_str()])? > 0;
        let sql = "INSERT INTO sessions VALUES (?1, 1, ?2)
            ON CONFLICT DO UPDATE SET epoch = epoch + 1, owner = ?2 RETURNING epoch";
        let epoch = self
            .reader
            .number(sql, params![session.as_str(), midrun_core::json::to_canonical(&holder)])?;
        Ok(Lease { session: session.clone(), after_crash, epoch })
    }

    pub fn leave_session(&mut self, lease: &Lease) -> Result<()> {
        self.cache.lease = None;
        let sql = "UPDATE sessions SET owner = NULL WHERE name = ?1 AND epoch = ?2";
        self.reader.execute(sql, params![lease.session.as_str(), lease.epoch]).map(drop)
    }

    /// Fails if another owner has taken the session since.
    pub fn check_lease(&mut self, lease: &Lease) -> Result<()> {
        if self.cache.lease.as_ref() == Some(lease) {
            return Ok(());
        }
        let sql = "SELECT epoch FROM sessions WHERE name = ?1 AND owner NOTNULL";
        if self.reader.number(sql, [lease.session.as_str()])? != lease.epoch {
            return Err(Error::new(
                Code::SessionBusy,
                "another process has taken this session over",
            )
            .with_hint("`midrun status` shows where its run stands"));
        }
        self.cache.lease = Some(lease.clone());
        Ok(())
    }
}

impl Reader {
    /// The sessions whose last owner did not leave: it is alive, or it crashed.
    pub fn holders(&self) -> Result<Vec<(SessionId, Holder)>> {
        let rows = self.all("SELECT name, owner FROM sessions WHERE owner NOTNULL", [], |row| {
            let holder = serde_json::from_slice(row.get_ref(1)?.as_bytes()?).ok();
            Ok(row.get_ref(0)?.as_str().ok().map(SessionId::from).zip(holder))
        })?;
        Ok(rows.into_iter().flatten().collect())
    }
}
