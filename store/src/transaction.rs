//! A write transaction: appending events and keeping their projections in step.

use midrun_core::decide::consent::Consent;
use midrun_core::decide::{Caller, standing};
use midrun_core::log::fact::Fact;
use midrun_core::log::{Event, FORMAT, KeyedRequest, NewValues, Record, RunId, check_value};
use midrun_core::run::Run;
use midrun_core::time::Timestamp;
use midrun_core::{Code, Result};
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
    is_discarded: bool,
    touched: Vec<Touched>,
    /// The values that it has added.
    pub(crate) saved_values: NewValues,
    /// How long the journal was when it began.
    journal_length: usize,
}

/// What only the first event of a call carries.
#[derive(Default)]
pub(crate) struct FirstEvent<'a> {
    pub request: Option<KeyedRequest>,
    pub consent: Option<&'a Consent>,
}

/// A run that a transaction has appended to.
struct Touched {
    run: RunId,
    /// Its head, summary and snapshot have been written since.
    is_flushed: bool,
}

impl<'a> Transaction<'a> {
    /// Takes charge of the transaction that has just begun on `reader`.
    pub(crate) fn begin(reader: &'a Reader, cache: &'a mut Cache, now: Timestamp) -> Result<Self> {
        let journal_length = cache.journal.as_ref().map_or(0, Vec::len);
        cache.long_results.keep_for(now);
        let transaction = Self {
            reader,
            cache,
            now,
            appended: false,
            is_discarded: false,
            touched: Vec::new(),
            saved_values: NewValues::default(),
            journal_length,
        };
        transaction.cache.observe(reader)?;
        Ok(transaction)
    }

    /// Has it undone when it ends, as after a trial.
    pub fn discard(&mut self) {
        self.is_discarded = true;
    }

    pub(crate) fn commit(mut self) -> Result<()> {
        if self.is_discarded {
            return Ok(());
        }
        self.reader.check_has_write_lock()?;
        self.flush()?;
        self.upgrade()?;
        self.reader.execute("COMMIT", [])?;
        self.touched.clear();
        self.cache.overtaken = false;
        Ok(())
    }

    /// Marks a store of an earlier format as this one's, along with the first event that is added to
    /// it. The tables are the same, and no event is rewritten.
    fn upgrade(&mut self) -> Result<()> {
        if self.appended && self.cache.format < FORMAT {
            self.reader.execute(&format!("PRAGMA user_version = {FORMAT}"), [])?;
            // The format is read again, since this transaction may yet fail.
            self.cache.data_version = None;
        }
        Ok(())
    }

    /// Whether it has added an event.
    pub fn has_appended(&self) -> bool {
        self.appended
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

    /// The current state of a run.
    pub fn run(&mut self, id: &RunId) -> Result<&Run> {
        let loaded = self.cache.refresh(self.reader, id)?;
        self.reader.check_has_write_lock()?;
        Ok(loaded.run())
    }

    /// The current states of several runs.
    pub fn runs(&mut self, ids: &[RunId]) -> Result<Vec<&Run>> {
        for id in ids {
            self.run(id)?;
        }
        Ok(ids.iter().map(|id| self.cache.runs[id].run()).collect())
    }

    /// Appends facts to a run that has been refreshed, and returns the first.
    pub(crate) fn append(
        &mut self,
        id: &RunId,
        caller: &Caller,
        mut extras: FirstEvent<'_>,
        facts: Vec<Fact>,
    ) -> Result<Option<Record>> {
        let mut first = None;
        for fact in facts {
            self.touch(id);
            let loaded =
                self.cache.runs.get_mut(id).expect("a run is refreshed before it is decided on");
            let note = standing::index_note(loaded.run(), loaded.stream.key, &fact, &caller.actor);
            let extras = std::mem::take(&mut extras);
            let (record, bytes) =
                insert(self.reader, &mut loaded.stream, caller, self.now, extras, fact)?;
            loaded.projection.evolve(&record, self.reader)?;
            loaded.tail_bytes += bytes;
            if let Some(journal) = &mut self.cache.journal {
                journal.push(record.clone());
            }
            first.get_or_insert(record);
            if let Some(note) = note {
                self.append_to_index(caller, FirstEvent::default(), note)?;
            }
        }
        Ok(first)
    }

    pub(crate) fn append_to_index(
        &mut self,
        caller: &Caller,
        extras: FirstEvent<'_>,
        fact: Fact,
    ) -> Result<()> {
        self.appended = true;
        let mut index = self.reader.stream(&RunId::INDEX)?;
        insert(self.reader, &mut index, caller, self.now, extras, fact)?;
        save_head(self.reader, &index)
    }

    /// Says whether one of them has been erased by a redaction. That one stays erased.
    pub(crate) fn save_values(&mut self, new_values: NewValues) -> Result<bool> {
        let mut any_is_erased = false;
        for (hash, body) in new_values.0 {
            let row = params![hash.0, body];
            if self.reader.execute("INSERT OR IGNORE INTO blobs VALUES (?1, ?2)", row)? == 1 {
                self.saved_values.0.insert(hash, body);
                continue;
            }
            match self.reader.blob(hash, |stored| Ok(check_value(hash, stored, self.reader)?.1)) {
                Ok(erased_by) => any_is_erased |= erased_by.is_some(),
                // The copy that is there has been damaged, and new events must not lean on it.
                Err(error) if error.code() == Code::Corrupt => {
                    self.reader.execute("UPDATE blobs SET body = ?2 WHERE hash = ?1", row)?;
                    self.saved_values.0.insert(hash, body);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(any_is_erased)
    }

    pub(crate) fn touch(&mut self, id: &RunId) {
        self.appended = true;
        match self.touched.iter_mut().find(|touched| touched.run == *id) {
            Some(touched) => touched.is_flushed = false,
            None => self.touched.push(Touched { run: id.clone(), is_flushed: false }),
        }
    }

    /// Writes each touched run's head, and its summary and snapshot if they are due.
    pub(crate) fn flush(&mut self) -> Result<()> {
        for touched in self.touched.iter_mut().filter(|touched| !touched.is_flushed) {
            touched.is_flushed = true;
            let Some(loaded) = self.cache.runs.get_mut(&touched.run) else { continue };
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
}

impl Drop for Transaction<'_> {
    /// Undoes whatever was not committed, on a panic too.
    fn drop(&mut self) {
        if !self.reader.connection.is_autocommit() {
            self.reader.roll_back();
        }
        if self.touched.is_empty() {
            return;
        }
        for touched in &self.touched {
            self.cache.runs.remove(&touched.run);
        }
        if let Some(journal) = &mut self.cache.journal {
            journal.truncate(self.journal_length);
        }
        self.cache.data_version = None;
    }
}

/// Adds the next link to `stream`, and returns it with its size.
pub(crate) fn insert(
    reader: &Reader,
    stream: &mut Stream,
    caller: &Caller,
    at: Timestamp,
    FirstEvent { request, consent }: FirstEvent<'_>,
    fact: Fact,
) -> Result<(Record, usize)> {
    let number = stream.head.length + 1;
    let kind = fact.kind();
    let mut actor = caller.actor.clone();
    if let Some(consent) = consent {
        actor.proof = Some(consent.proof());
    }
    let (record, body) = stream.head.seal(Event {
        actor,
        at,
        number,
        request,
        signature: consent.and_then(Consent::signature).map(Box::new),
        source: caller.source.clone(),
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
