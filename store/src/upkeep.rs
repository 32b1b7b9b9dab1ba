//! Abandoning, pruning and rebuilding.

use std::collections::HashSet;

use midrun_core::decide::upkeep::DamagedRun;
use midrun_core::decide::{Caller, upkeep};
use midrun_core::log::chain::Head;
use midrun_core::log::fact::Fact;
use midrun_core::log::{RunId, hashes_in};
use midrun_core::time::Timestamp;
use midrun_core::{Code, Error, Hash, Result};
use midrun_projections::{Projection, Pruned, Summary};

use crate::sqlite_error::explain;
use crate::transaction::FirstEvent;
use crate::{Store, Transaction};

impl Transaction<'_> {
    /// Cancels a run whose own stream cannot be trusted with another event.
    pub fn abandon(&mut self, id: &RunId, caller: &Caller) -> Result<()> {
        let stream = self.reader.stream(id)?;
        let summary = self.reader.summary(id)?;
        let run = DamagedRun {
            id,
            session: &summary.session,
            phase: summary.phase,
            is_open: summary.open,
        };
        let fact = upkeep::abandon(run, &caller.actor).map_err(|error| caller.explain(error))?;
        self.cache.runs.remove(id);
        self.append_to_index(caller, FirstEvent::default(), fact)?;
        // Its events cannot be trusted to say whether anyone steered it.
        let stands = Fact::DecisionStands { run: id.clone(), workflow: summary.workflow.clone() };
        self.append_to_index(caller, FirstEvent::default(), stands)?;
        self.reader.save_summary(&stream, &summary.abandon(self.now))
    }

    /// Describes a run that may be pruned: it has ended, and has nothing left to send.
    pub fn prunable(&mut self, id: &RunId) -> Result<Pruned> {
        let stream = self.reader.stream(id)?;
        let summary = self.reader.summary(id)?;
        // What is deleted cannot be rebuilt, so the row is not taken at its word.
        if summary.abandoned && self.abandoned_at(id)? != summary.ended {
            let fault = Error::corrupt(
                "the table of runs says that it was abandoned, and the log does not",
            );
            return Err(fault.at(id).in_projection());
        }
        if !summary.abandoned {
            upkeep::check_prunable(self.run(id)?)?;
        }
        self.cache.runs.remove(id);
        Ok(Pruned { run_id: summary.id, workflow: summary.workflow, events: stream.head.length })
    }

    /// Leaves a tombstone for each run, deletes its stream, and drops the values that nothing uses.
    pub fn prune(&mut self, ids: &[RunId], caller: &Caller) -> Result<Vec<Pruned>> {
        let mut pruned = Vec::new();
        for id in ids {
            pruned.push(self.prunable(id)?);
            let stream = self.reader.stream(id)?;
            // The tombstone goes first, so that no position is ever used twice.
            let Head { hash: head, length } = stream.head;
            self.append_to_index(
                caller,
                FirstEvent::default(),
                Fact::RunPruned { head, length, run: id.clone() },
            )?;
            self.reader.execute("DELETE FROM streams WHERE key = ?1", [stream.key])?;
            self.reader.execute("DELETE FROM events WHERE stream = ?1", [stream.key])?;
            self.reader.drop_projections(&stream)?;
        }
        self.drop_unused_values()?;
        self.reader.execute(
            "DELETE FROM sessions WHERE owner ISNULL AND name NOT IN (SELECT session FROM runs)",
            [],
        )?;
        Ok(pruned)
    }

    fn abandoned_at(&self, id: &RunId) -> Result<Option<Timestamp>> {
        let mut found = None;
        self.reader.latest(&self.reader.stream(&RunId::INDEX)?, &["run-abandoned"], |record| {
            if matches!(&record.event.fact, Fact::RunAbandoned { run } if run == id) {
                found = Some(record.event.at);
            }
            found.is_none()
        })?;
        Ok(found)
    }

    /// The table of uses only proposes what can go. A value stays if any event still holds its hash.
    fn drop_unused_values(&self) -> Result<()> {
        let sql = "SELECT hash FROM blobs
            WHERE hash NOT IN (SELECT hash FROM uses WHERE stream IN (SELECT key FROM streams))";
        let mut unused =
            HashSet::<Hash>::from_iter(self.reader.all(sql, [], |row| row.get(0).map(Hash))?);
        if unused.is_empty() {
            return Ok(());
        }
        // The events are searched as text, so that those which cannot be parsed keep their values too.
        self.reader.each("SELECT body FROM events WHERE stream > 0", [], |row| {
            for hash in hashes_in(row.get_ref(0)?.as_bytes()?) {
                unused.remove(&hash);
            }
            Ok(Ok(()))
        })?;
        for hash in unused {
            self.reader.execute("DELETE FROM blobs WHERE hash = ?1", [hash.0])?;
        }
        Ok(())
    }

    /// Makes a stream's projections again from its events. `abandoned` is when the index says so.
    pub fn reproject(&mut self, id: &RunId, abandoned: Option<Timestamp>) -> Result<()> {
        let reader = self.reader;
        let mut state = None;
        let stream = reader.stream(id)?;
        self.cache.runs.remove(id);
        reader.drop_projections(&stream)?;
        reader.follow(&stream, &mut Head::default(), stream.head.length, |record, _| {
            if *id != RunId::INDEX {
                Projection::fold(&mut state, &record, reader)?;
            }
            reader.index(&stream, &record.event)
        })?;
        let Some(projection) = state else { return Ok(()) };
        let mut summary = Summary::of(&projection.run);
        if let Some(at) = abandoned {
            summary = summary.abandon(at);
        }
        reader.save_summary(&stream, &summary)?;
        reader.save_snapshot(&stream, &projection)
    }

    /// Drops the projections of streams that do not exist.
    pub fn drop_stray_projections(&mut self) -> Result<()> {
        for table in crate::tables::PROJECTIONS {
            let sql = format!("DELETE FROM {table} WHERE stream NOT IN (SELECT key FROM streams)");
            self.reader.execute(&sql, [])?;
        }
        self.reader.execute("REINDEX runs", []).map(drop)
    }
}

impl Store {
    /// Gives the space of deleted rows back, and leaves no copy of them in the file.
    pub fn shrink(&self) -> Result<()> {
        self.reader.connection.execute_batch("VACUUM").map_err(explain)?;
        // The old pages stay in the file until the write-ahead log has been copied over them.
        match self.reader.number("PRAGMA wal_checkpoint(TRUNCATE)", [])? {
            0 => Ok(()),
            _ => {
                Err(Error::new(Code::Busy, "another process is still reading the store as it was"))
            }
        }
    }
}
