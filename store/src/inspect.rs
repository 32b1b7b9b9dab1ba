//! What verification and export ask of the tables.

use midrun_core::log::{RunId, check_value};
use midrun_core::{Error, Hash, Result};
use midrun_projections::Summary;
use rusqlite::params;

use crate::{Reader, Snapshot, Stream};

/// What the tables said about a stream at one moment. Events never change, so the rest of a
/// verification can take its time.
pub struct Tables {
    pub stream: Stream,
    /// The highest event number that is stored.
    pub last_number: i64,
    pub requests: i64,
    /// The index stream has no summary, which makes this an error for it.
    pub summary: Result<Summary>,
    pub snapshot: Result<Option<Snapshot>>,
}

impl Reader {
    pub fn tables(&self, id: &RunId) -> Result<Tables> {
        self.consistently(|| {
            self.forget_values_if_rewritten()?;
            let stream = self.stream(id)?;
            Ok(Tables {
                last_number: self
                    .number("SELECT max(number) FROM events WHERE stream = ?1", [stream.key])?,
                requests: self
                    .number("SELECT count(*) FROM requests WHERE stream = ?1", [stream.key])?,
                summary: self.summary(id),
                snapshot: self.snapshot(&stream),
                stream,
            })
        })
    }

    /// Whether pruning another run would spare this value for `stream`.
    pub fn is_used_by(&self, stream: &Stream, hash: Hash) -> Result<bool> {
        Ok(self.number(
            "SELECT count(*) FROM uses WHERE stream = ?1 AND hash = ?2",
            params![stream.key, hash.0],
        )? > 0)
    }

    /// Visits the hash of each value in the store. No read is open while `visit` runs.
    pub fn each_value(&self, mut visit: impl FnMut(Hash) -> Result<()>) -> Result<()> {
        let mut after = Vec::new();
        loop {
            let sql = "SELECT hash FROM blobs WHERE hash > ?1 ORDER BY hash LIMIT 4096";
            let batch = self.all(sql, [&after], |row| row.get(0).map(Hash))?;
            let Some(last) = batch.last() else { return Ok(()) };
            after = last.0.to_vec();
            batch.into_iter().try_for_each(&mut visit)?;
        }
    }

    /// Faults that belong to no stream: rows that no stream owns, and broken indexes.
    pub fn strays(&self, projections: bool) -> Result<Vec<Error>> {
        // Hopping from one stream to the next reads a row per stream, not per event.
        let events = "WITH RECURSIVE keys(stream) AS (
                SELECT min(stream) FROM events UNION ALL
                SELECT (SELECT min(stream) FROM events WHERE stream > keys.stream) FROM keys WHERE stream NOTNULL)
            SELECT 'events has rows of stream ' || stream || ', which does not exist'
            FROM keys WHERE stream NOT IN (SELECT key FROM streams)";
        let unnumbered = "SELECT name || ' has an event numbered below 1' FROM streams
            WHERE EXISTS (SELECT 1 FROM events WHERE stream = key AND number < 1)";
        let runs = "SELECT 'runs has a row for stream ' || stream || ', which is not a run'
            FROM runs WHERE stream NOT IN (SELECT key FROM streams WHERE key > 0)";
        let mut faults = Vec::new();
        let mut queries = vec![events, unnumbered, "PRAGMA integrity_check(streams)"];
        if projections {
            queries.extend([runs, "PRAGMA integrity_check(runs)"]);
        }
        for sql in queries {
            let found: Vec<String> = self.all(sql, [], |row| row.get(0))?;
            faults.extend(found.into_iter().filter(|fault| fault != "ok").map(Error::corrupt));
        }
        self.each(
            "SELECT hash, body FROM blobs WHERE hash NOT IN (SELECT hash FROM uses)",
            [],
            |row| {
                let hash = row.get_ref(0)?.as_bytes()?;
                let body = row.get_ref(1)?.as_bytes()?;
                let is_sound = |hash| check_value(Hash(hash), Some(body), self).is_ok();
                if !hash.try_into().is_ok_and(is_sound) {
                    faults.push(Error::corrupt(
                        "a value that no stream uses does not match its hash",
                    ));
                }
                Ok(Ok(()))
            },
        )?;
        Ok(faults)
    }

    /// How many events the streams say that they have.
    pub fn event_count(&self) -> Result<u64> {
        let total =
            self.first("SELECT total(length) FROM streams", [], |row| row.get::<_, f64>(0))?;
        Ok(total.unwrap_or_default() as u64)
    }
}
