//! Abandoning, pruning and rebuilding.

use std::collections::HashSet;

use midrun_core::actor::Caller;
use midrun_core::chain::Head;
use midrun_core::command::not_for_models;
use midrun_core::fact::Fact;
use midrun_core::id::RunId;
use midrun_core::time::Timestamp;
use midrun_core::{Code, Error, Hash, Result};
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
        // What is deleted cannot be rebuilt, so the row is not taken at its word.
        if summary.abandoned && self.abandoned_at(id)? != summary.ended {
            let fault = Error::corrupt(
                "the table of runs says that it was abandoned, and the log does not",
            );
            return Err(fault.at(id).in_projection());
        }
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
            let is_it = matches!(&record.event.fact, Fact::RunAbandoned { run } if run == id);
            found = is_it.then_some(record.event.at);
            !is_it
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
        self.reader.each("SELECT body FROM events", [], |row| {
            let quoted = row.get_ref(0)?.as_bytes()?.split(|&byte| byte == b'"');
            for word in quoted.filter(|word| word.len() == 64) {
                if let Ok(hash) = String::from_utf8_lossy(word).parse() {
                    unused.remove(&hash);
                }
            }
            Ok(Ok(()))
        })?;
        unused.iter().try_for_each(|hash| {
            self.reader.execute("DELETE FROM blobs WHERE hash = ?1", [hash.0]).map(drop)
        })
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
