//! The table of sessions: taking one, leaving it, and noticing that another owner has taken it.

use midrun_core::log::SessionId;
use midrun_core::{Code, Error, Result};
use rusqlite::params;

use crate::{Holder, Lease, Reader, Transaction};

impl Transaction<'_> {
    /// Raises the session's epoch. The caller holds the session's lock.
    pub fn take_session(&mut self, session: &SessionId, holder: Holder) -> Result<Lease> {
        self.cache.lease = None;
        let owned = "SELECT count(*) FROM sessions WHERE name = ?1 AND owner NOTNULL";
        let after_crash = self.reader.number(owned, [session.as_str()])? > 0;
        // Pruning deletes a session's row. If the next row counted from 1 again, an owner that was
        // replaced long ago could find that its epoch is the current one.
        let sql = "INSERT INTO sessions VALUES (?1, 1 + (random() & 0xFFFFFFFFFFFF), ?2)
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
            ));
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
