//! A write transaction: appending events and keeping their projections in step.

use midrun_core::Result;
use midrun_core::actor::Caller;
use midrun_core::event::{Event, Record, Request};
use midrun_core::fact::Fact;
use midrun_core::id::RunId;
use midrun_core::payload::Stash;
use midrun_core::run::Run;
use midrun_core::time::Timestamp;
use midrun_projections::Summary;
use rusqlite::params;

use crate::cache::Cache;
use crate::{Reader, Stream};

/// A snapshot is saved once this much has been logged since the last: about sixty events. That
/// bounds what a cold reader folds, and spares most commits a large row.
const SNAPSHOT_AFTER_BYTES: usize = 24 << 10;

pub struct Transaction<'a> {
    pub(crate) reader: &'a Reader,
    pub(crate) cache: &'a mut Cache,
    pub(crate) now: Timestamp,
    /// It has added an event, which an earlier release might not be able to read.
    appended: bool,
    /// The runs that it has appended to, and whether their tables have yet to hear of it.
    pub(crate) touched: Vec<(RunId, bool)>,
    journal_length: usize,
}

impl<'a> Transaction<'a> {
    pub(crate) fn new(reader: &'a Reader, cache: &'a mut Cache, now: Timestamp) -> Self {
        let journal_length = cache.journal.as_ref().map_or(0, Vec::len);
        Self { reader, cache, now, appended: false, touched: Vec::new(), journal_length }
    }

    pub(crate) fn catch_up(&mut self) -> Result<()> {
        self.cache.observe(self.reader)
    }

    /// Marks a store of an earlier format as this one's, along with the first event that is added to
    /// it. The tables are the same, and no event is rewritten.
    pub(crate) fn upgrade(&mut self) -> Result<()> {
        if self.appended && self.cache.format < crate::FORMAT {
            self.reader.execute(&format!("PRAGMA user_version = {}", crate::FORMAT), [])?;
            // The format is read again, since this transaction may yet fail.
            self.cache.data_version = None;
        }
        Ok(())
    }

    /// Whether another connection has committed since this one last wrote.
    pub fn is_overtaken(&self) -> bool {
        self.cache.overtaken
    }

    pub fn reader(&self) -> &'a Reader {
        self.reader
    }

    /// Whether the run is in memory, so that [`Self::run`] will not turn to its snapshot.
    pub fn holds(&self, id: &RunId) -> bool {
        self.cache.runs.contains_key(id)
    }

    /// Whether [`Self::run`] has nothing to read.
    pub fn is_current(&self, id: &RunId) -> bool {
        self.cache.is_current(id)
    }

    /// The current state of a run.
    pub fn run(&mut self, id: &RunId) -> Result<&Run> {
        self.cache.refresh(self.reader, id).map(|loaded| &loaded.projection.run)
    }

    /// The current states of several runs.
    pub fn runs(&mut self, ids: &[RunId]) -> Result<Vec<&Run>> {
        ids.iter().try_for_each(|id| self.run(id).map(drop))?;
        Ok(ids.iter().map(|id| self.cache.runs[id].run()).collect())
    }

    /// Appends facts to a run that has been refreshed, and returns the first. Only that one carries
    /// the request ID.
    pub(crate) fn append(
        &mut self,
        id: &RunId,
        caller: &Caller,
        mut request: Option<Request>,
        facts: Vec<Fact>,
    ) -> Result<Option<Record>> {
        let mut first = None;
        for fact in facts {
            self.touch(id);
            let loaded =
                self.cache.runs.get_mut(id).expect("a run is refreshed before it is decided on");
            let (record, bytes) =
                insert(self.reader, &mut loaded.stream, caller, self.now, request.take(), fact)?;
            loaded.projection.evolve(&record, self.reader)?;
            loaded.tail_bytes += bytes;
            self.cache.journal.iter_mut().for_each(|journal| journal.push(record.clone()));
            first.get_or_insert(record);
        }
        Ok(first)
    }

    pub(crate) fn append_to_index(
        &mut self,
        caller: &Caller,
        request: Option<Request>,
        fact: Fact,
    ) -> Result<()> {
        self.appended = true;
        let mut index = self.reader.stream(&RunId::INDEX)?;
        insert(self.reader, &mut index, caller, self.now, request, fact)?;
        save_head(self.reader, &index)
    }

    pub(crate) fn store(&self, stash: &Stash) -> Result<()> {
        stash.0.iter().try_for_each(|(hash, body)| {
            // A copy that is already there may have been damaged, and new events must not lean on it.
            let sql = "INSERT INTO blobs VALUES (?1, ?2) ON CONFLICT DO UPDATE SET body = ?2 WHERE body != ?2";
            self.reader.execute(sql, params![hash.0, body]).map(drop)
        })
    }

    pub(crate) fn touch(&mut self, id: &RunId) {
        self.appended = true;
        match self.touched.iter_mut().find(|(touched, _)| touched == id) {
            Some((_, unflushed)) => *unflushed = true,
            None => self.touched.push((id.clone(), true)),
        }
    }

    /// Writes each touched run's head, and its summary and snapshot if they are due.
    pub(crate) fn flush(&mut self) -> Result<()> {
        for (id, unflushed) in self.touched.iter_mut().filter(|(_, unflushed)| *unflushed) {
            *unflushed = false;
            let Some(loaded) = self.cache.runs.get_mut(id) else { continue };
            save_head(self.reader, &loaded.stream)?;
            if !loaded.summary.describes(&loaded.projection.run) {
                loaded.summary = Summary::of(&loaded.projection.run);
                self.reader.save_summary(&loaded.stream, &loaded.summary)?;
            }
            if loaded.tail_bytes >= SNAPSHOT_AFTER_BYTES {
                self.reader.save_snapshot(&loaded.stream, &loaded.projection)?;
                loaded.tail_bytes = 0;
            }
        }
        Ok(())
    }

    pub(crate) fn finish(mut self, committed: bool) {
        if committed {
            self.touched.clear();
            self.cache.overtaken = false;
        }
    }
}

impl Drop for Transaction<'_> {
    /// Undoes whatever was not committed, on a panic too.
    fn drop(&mut self) {
        if !self.reader.connection.is_autocommit() {
            self.reader.roll_back();
        }
        if !self.touched.is_empty() {
            self.touched.iter().for_each(|(id, _)| drop(self.cache.runs.remove(id)));
            self.cache.journal.iter_mut().for_each(|journal| journal.truncate(self.journal_length));
            self.cache.data_version = None;
        }
    }
}

/// Adds the next link to `stream`, and returns it with its size.
pub(crate) fn insert(
    reader: &Reader,
    stream: &mut Stream,
    caller: &Caller,
    at: Timestamp,
    request: Option<Request>,
    fact: Fact,
) -> Result<(Record, usize)> {
    let (number, kind) = (stream.head.length + 1, fact.kind());
    let (actor, source) = (caller.actor.clone(), caller.source.clone());
    let (record, body) = stream.head.seal(Event {
        actor,
        at,
        number,
        request,
        source,
        stream: stream.id.clone(),
        fact,
    });
    let sql = "INSERT INTO events (stream, number, type, hash, body) VALUES (?1, ?2, ?3, ?4, ?5)";
    reader.execute(sql, params![stream.key, number, kind, record.hash.0, body])?;
    reader.index(stream, &record.event)?;
    Ok((record, body.len()))
}

fn save_head(reader: &Reader, stream: &Stream) -> Result<()> {
    let row = params![stream.key, stream.head.length, stream.head.hash.0];
    reader.execute("UPDATE streams SET length = ?2, head = ?3 WHERE key = ?1", row).map(drop)
}
