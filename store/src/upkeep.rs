//! Abandoning, pruning, rebuilding and copying.

use std::fs::{self, File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use midrun_core::actor::Caller;
use midrun_core::chain::Head;
use midrun_core::command::not_for_models;
use midrun_core::fact::Fact;
use midrun_core::id::RunId;
use midrun_core::time::Timestamp;
use midrun_core::{Code, Error, Result};
use midrun_projections::{Projection, Summary};
use serde::Serialize;

use crate::db::explain;
use crate::{Call, Store, Transaction};

/// A run that has been deleted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pruned {
    pub run_id: RunId,
    pub workflow: String,
    pub events: u64,
}

impl Transaction<'_> {
    /// Cancels a run whose own stream cannot be trusted with another event.
    pub fn abandon(&mut self, id: &RunId, call: Call<'_>) -> Result<()> {
        let (stream, summary) = (self.reader.stream(id)?, self.reader.summary(id)?);
        if call.caller.actor.session().is_some_and(|session| session != summary.session) {
            not_for_models(&call.caller.actor, "cancel another session's run")
                .map_err(|e| call.explain(e))?;
        }
        if !summary.open {
            return Err(Error::new(
                Code::RunFinished,
                format!("{id} has ended: it is {}", summary.phase),
            ));
        }
        self.cache.runs.remove(id);
        self.append_to_index(call.caller, None, Fact::RunAbandoned { run: id.clone() })?;
        self.reader.save_summary(&stream, &summary.abandon(self.now))
    }

    /// Describes a run that may be pruned: it has ended, and has nothing left to send.
    pub fn prunable(&mut self, id: &RunId) -> Result<Pruned> {
        let (stream, summary) = (self.reader.stream(id)?, self.reader.summary(id)?);
        // The row alone is not proof, so the state is folded too.
        if !summary.abandoned && self.run(id)?.is_open() {
            return Err(Error::new(
                Code::RunUnfinished,
                format!("{id} is unfinished or has messages to send"),
            )
            .with_hint("resume or cancel it, or remove its follow-ups"));
        }
        self.cache.runs.remove(id);
        Ok(Pruned { run_id: summary.id, workflow: summary.workflow, events: stream.head.length })
    }

    /// Leaves a tombstone for each run, deletes its stream, and drops the values that nothing uses.
    pub fn prune(&mut self, ids: &[RunId], caller: &Caller) -> Result<Vec<Pruned>> {
        not_for_models(&caller.actor, "prune runs")?;
        let mut pruned = Vec::new();
        for id in ids {
            pruned.push(self.prunable(id)?);
            let stream = self.reader.stream(id)?;
            // The tombstone goes first, so that no position is ever used twice.
            let Head { hash: head, length } = stream.head;
            self.append_to_index(caller, None, Fact::RunPruned { head, length, run: id.clone() })?;
            self.reader.execute("DELETE FROM streams WHERE key = ?1", [stream.key])?;
            self.reader.execute("DELETE FROM events WHERE stream = ?1", [stream.key])?;
            self.reader.drop_projections(&stream)?;
        }
        self.reader.execute("DELETE FROM blobs WHERE hash NOT IN (SELECT hash FROM uses)", [])?;
        self.reader.execute(
            "DELETE FROM sessions WHERE owner ISNULL AND name NOT IN (SELECT session FROM runs)",
            [],
        )?;
        Ok(pruned)
    }

    /// Makes a stream's projections again from its events. `abandoned` is when the index says so.
    pub fn reproject(&mut self, id: &RunId, abandoned: Option<Timestamp>) -> Result<()> {
        let (reader, mut state) = (self.reader, None);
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
        let summary = abandoned.into_iter().fold(Summary::of(&projection.run), Summary::abandon);
        reader.save_summary(&stream, &summary)?;
        reader.save_snapshot(&stream, &projection)
    }

    /// Drops the projections of streams that do not exist.
    pub fn drop_stray_projections(&mut self) -> Result<()> {
        crate::tables::PROJECTIONS.iter().try_for_each(|table| {
            let sql = format!("DELETE FROM {table} WHERE stream NOT IN (SELECT key FROM streams)");
            self.reader.execute(&sql, []).map(drop)
        })?;
        self.reader.execute("REINDEX runs", []).map(drop)
    }
}

impl Store {
    /// Gives the space of deleted rows back, and leaves no copy of them in the file.
    pub fn shrink(&self) -> Result<()> {
        self.reader
            .connection
            .execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
            .map_err(explain)
    }

    /// Copies one consistent state of the store to a new private file, without blocking writers.
    pub fn backup(&self, destination: &Path) -> Result<()> {
        let failed = |error| Error::io(format_args!("write {}", destination.display()), error);
        let absolute = std::path::absolute(destination).map_err(failed)?;
        let name = absolute
            .to_str()
            .ok_or_else(|| Error::new(Code::Usage, "the destination is not valid UTF-8"))?;
        OpenOptions::new().write(true).create_new(true).mode(0o600).open(destination).map_err(
            |error| {
                failed(error)
                    .with_hint("name a file that does not exist yet, in a folder that does")
            },
        )?;
        let copied = self.reader.execute("VACUUM INTO ?1", [name]);
        copied
            .and_then(|_| File::open(destination).and_then(|file| file.sync_all()).map_err(failed))
            .inspect_err(|_| {
                // Half a backup is worse than none, and the first error is the one to report.
                let _ = fs::remove_file(destination);
            })
    }
}
