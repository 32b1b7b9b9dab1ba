//! Replacing what held a secret, and finding the redaction that accounts for a replacement.

use std::cell::RefCell;
use std::sync::Arc;

use midrun_core::decide::Call;
use midrun_core::log::chain::Head;
use midrun_core::log::fact::{Fact, Redaction};
use midrun_core::log::{ErasedBy, Event, KnownReplacements, Replacements, RunId};
use midrun_core::{Error, Hash, Result};
use rusqlite::params;

use crate::sqlite_error::explain;
use crate::transaction::FirstEvent;
use crate::{Reader, Stream, Transaction};

/// Says whether a redaction may be believed.
pub type RedactionJudge = Box<dyn Fn(&Event) -> Result<()> + Send>;

/// Where an event or a value is stored.
#[derive(Clone, Debug)]
pub enum Place {
    Event { stream: Stream, number: u64 },
    Value(Hash),
}

/// The redactions in the index stream. They are read only when a hash does not match.
#[derive(Default)]
pub(crate) struct Redactions {
    /// What has been read, and the head that the index had then.
    known: RefCell<(Head, KnownReplacements)>,
    pub judge: Option<RedactionJudge>,
}

impl Redactions {
    /// What has been read may be from a transaction that was then undone.
    pub fn forget(&mut self) {
        self.known.take();
    }
}

impl Replacements for Reader {
    fn find(&self, kept: Hash, found: Hash) -> Result<ErasedBy> {
        let (read_at, known) = &mut *self.redactions.known.borrow_mut();
        if let Some(redaction) = known.find(kept, found)? {
            return Ok(Some(redaction));
        }
        let index = self.stream(&RunId::INDEX)?;
        if index.head != *read_at {
            self.latest(&index, &["redacted"], |record| {
                known.learn(&Arc::new(record.event));
                true
            })?;
            *read_at = index.head;
        }
        known.find(kept, found)
    }
}

impl Reader {
    pub fn redaction_count(&self) -> Result<usize> {
        let sql = "SELECT count(*) FROM events WHERE stream = 0 AND type = 'redacted'";
        Ok(self.first(sql, [], |row| row.get::<_, u32>(0))?.unwrap_or_default() as usize)
    }
}

impl Transaction<'_> {
    /// Records `redaction`, stores what `replacement` gives for each of the `places`, and makes the
    /// projections of its runs again.
    pub fn redact(
        &mut self,
        call: Call<'_>,
        redaction: &Redaction,
        places: &[Place],
        replacement: impl Fn(&Place) -> Result<String>,
    ) -> Result<()> {
        let extras = FirstEvent { request: None, consent: call.consent };
        self.append_to_index(call.caller, extras, Fact::Redacted(Box::new(redaction.clone())))?;

        // This changes the schema's version too, which tells other connections to forget what they hold.
        let connection = &self.reader.connection;
        let find_trigger = "SELECT sql FROM sqlite_schema WHERE name = 'events_never_change'";
        let trigger: Option<String> = self.reader.first(find_trigger, [], |row| row.get(0))?;
        connection.execute_batch("DROP TRIGGER IF EXISTS events_never_change").map_err(explain)?;
        for place in places {
            self.replace(place, &replacement(place)?)?;
        }
        connection.execute_batch(&trigger.unwrap_or_default()).map_err(explain)?;

        self.reader.forget_values_if_rewritten()?;
        for run in redaction.runs.keys() {
            self.reproject(run, None)?;
        }
        Ok(())
    }

    fn replace(&self, place: &Place, body: &str) -> Result<()> {
        let changed = match place {
            Place::Event { stream, number } => {
                let sql = "UPDATE events SET body = ?3 WHERE stream = ?1 AND number = ?2";
                self.reader.execute(sql, params![stream.key, number, body])?
            }
            Place::Value(hash) => self
                .reader
                .execute("UPDATE blobs SET body = ?2 WHERE hash = ?1", params![hash.0, body])?,
        };
        if changed == 1 { Ok(()) } else { Err(Error::corrupt("what was to be erased has gone")) }
    }
}
