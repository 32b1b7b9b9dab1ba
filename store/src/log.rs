//! Reading streams, events and values.

use std::ops::RangeInclusive;
use std::sync::Arc;

use midrun_core::decide::Call;
use midrun_core::log::chain::Head;
use midrun_core::log::fact::Fact;
use midrun_core::log::{
    ErasedBy, Event, IdempotencyKey, KeyedRequest, Record, RunId, Values, chain, check_value,
    read_value,
};
use midrun_core::text::clip;
use midrun_core::{Advice, Code, Error, Hash, Result};
use rusqlite::params;
use serde_json::Value;

use crate::Reader;

/// Long scans read this many events at a time, so that no read holds up the write-ahead log.
const BATCH: u64 = 4096;

/// A stream, and where its table says that it ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stream {
    pub key: u64,
    pub id: RunId,
    pub head: Head,
}

/// An event as it is stored. Nothing about it has been checked.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    pub position: i64,
    pub number: u64,
    pub kind: &'a [u8],
    pub hash: &'a [u8],
    pub body: &'a [u8],
}

/// An event that has been checked, with its stored bytes.
pub struct StoredRecord {
    pub record: Record,
    pub body: Vec<u8>,
    pub erased_by: ErasedBy,
}

impl<'a> Row<'a> {
    const COLUMNS: &'static str = "SELECT position, number, type, hash, body FROM events";

    fn read(row: &'a rusqlite::Row<'_>) -> rusqlite::Result<Self> {
        let bytes = |index| Ok::<_, rusqlite::Error>(row.get_ref(index)?.as_bytes()?);
        Ok(Self {
            position: row.get(0)?,
            number: row.get(1)?,
            kind: bytes(2)?,
            hash: bytes(3)?,
            body: bytes(4)?,
        })
    }

    /// Checks the row as the next link after `head`, and its columns against its event.
    pub fn follow(
        &self,
        stream: &RunId,
        head: &mut Head,
        reader: &Reader,
    ) -> Result<(Record, ErasedBy)> {
        let expected = head.length + 1;
        let at = |error| chain::at(error, stream, expected);
        if self.number != expected {
            return Err(at(Error::mismatch("the next event", expected, self.number)));
        }
        let (record, erased_by) =
            head.follow(stream, self.hash().map_err(at)?, self.body, reader)?;
        match record.event.fact.kind() {
            kind if kind.as_bytes() == self.kind => Ok((record, erased_by)),
            kind => Err(at(Error::mismatch(
                "its `type` column",
                kind,
                String::from_utf8_lossy(self.kind),
            ))),
        }
    }

    pub fn hash(&self) -> Result<Hash> {
        self.hash
            .try_into()
            .map(Hash)
            .map_err(|_| Error::mismatch("the size of its hash", 32, self.hash.len()))
    }

    /// The event, for showing. Its link is not checked.
    fn record(&self) -> Result<Record> {
        let record =
            chain::read(self.body).and_then(|event| Ok(Record { hash: self.hash()?, event }));
        record.map_err(|error| error.at(format_args!("event {}", self.number)))
    }
}

impl Reader {
    pub fn stream(&self, id: &RunId) -> Result<Stream> {
        let found = self.first(
            "SELECT key, name, length, head FROM streams WHERE name = ?1",
            [id.as_str()],
            stream,
        );
        found.map_err(|error| error.at(id))?.ok_or_else(|| {
            Error::new(Code::NotFound, format!("there is no run `{}`", clip(id.as_str(), 60)))
                .with_hint(Advice::SeeRuns)
        })
    }

    /// One run's stream, or else every stream in order of creation, at one moment.
    pub fn streams(&self, run: Option<&RunId>) -> Result<Vec<Stream>> {
        match run {
            Some(run) => Ok(vec![self.stream(run)?]),
            None => {
                self.all("SELECT key, name, length, head FROM streams ORDER BY key", [], stream)
            }
        }
    }

    /// The names of all streams: the index, then each run in order of creation.
    pub fn stream_names(&self) -> Result<Vec<RunId>> {
        self.all("SELECT name FROM streams ORDER BY key", [], |row| {
            Ok(String::from_utf8_lossy(row.get_ref(0)?.as_bytes()?).as_ref().into())
        })
    }

    /// Visits the stream's rows with these numbers, in order.
    pub fn scan(
        &self,
        stream: &Stream,
        numbers: RangeInclusive<u64>,
        mut visit: impl FnMut(Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let sql = format!(
            "{} WHERE stream = ?1 AND number BETWEEN ?2 AND ?3 ORDER BY number LIMIT {BATCH}",
            Row::COLUMNS
        );
        let (mut next, last) = numbers.into_inner();
        while next <= last {
            let mut seen = 0;
            self.each(&sql, [stream.key, next, last], |row| {
                let row = Row::read(row)?;
                next = row.number + 1;
                seen += 1;
                Ok(visit(row))
            })?;
            if seen < BATCH {
                break;
            }
        }
        Ok(())
    }

    /// Visits the checked events after `head`, up to event `last`, and moves `head` along.
    pub fn follow(
        &self,
        stream: &Stream,
        head: &mut Head,
        last: u64,
        mut visit: impl FnMut(Record, usize) -> Result<()>,
    ) -> Result<()> {
        self.scan(stream, head.length + 1..=last, |row| {
            visit(row.follow(&stream.id, head, self)?.0, row.body.len())
        })?;
        check_end(stream, *head, last)
    }

    /// Reads some of the checked events after `head`, with their stored bytes, and moves `head` along.
    /// There are none once the stream has been read as far as it reaches.
    ///
    /// Whatever may block, such as printing, must be done between batches. While a read is open, the
    /// write-ahead log cannot start over, and grows.
    pub fn next_batch(&self, stream: &Stream, head: &mut Head) -> Result<Vec<StoredRecord>> {
        let last = stream.head.length.min(head.length + 256);
        let mut batch = Vec::new();
        self.scan(stream, head.length + 1..=last, |row| {
            let (record, erased_by) = row.follow(&stream.id, head, self)?;
            batch.push(StoredRecord { record, body: row.body.to_vec(), erased_by });
            Ok(())
        })?;
        check_end(stream, *head, last)?;
        Ok(batch)
    }

    pub fn record(&self, stream: &Stream, number: u64) -> Result<Record> {
        let sql = format!("{} WHERE stream = ?1 AND number = ?2", Row::COLUMNS);
        let found =
            self.first(&sql, params![stream.key, number], |row| Ok(Row::read(row)?.record()))?;
        found
            .unwrap_or_else(|| Err(Error::corrupt(format!("event {number} is missing"))))
            .map_err(|e| e.at(&stream.id))
    }

    /// Visits events from the newest backwards for as long as `visit` is true. With `kinds`, it reads
    /// only those.
    pub fn latest(
        &self,
        stream: &Stream,
        kinds: &[&str],
        mut visit: impl FnMut(Record) -> bool,
    ) -> Result<()> {
        let sql = format!(
            "{} WHERE stream = ?1 AND number <= ?2 AND (?3 = '' OR instr(?3, type)) ORDER BY number DESC LIMIT ?4",
            Row::COLUMNS
        );
        // Most callers want a screenful, so the batches start small.
        let mut size = 64;
        let mut last = stream.head.length;
        let kinds = kinds.join(" ");
        loop {
            let rows = self.all(&sql, params![stream.key, last, kinds, size], |row| {
                Row::read(row).map(|row| (row.number, row.record()))
            })?;
            let exhausted = (rows.len() as u64) < size;
            for (number, record) in rows {
                last = number.saturating_sub(1);
                if !visit(record.map_err(|error| error.at(&stream.id))?) {
                    return Ok(());
                }
            }
            if exhausted {
                return Ok(());
            }
            size = BATCH.min(size * 2);
        }
    }

    /// The runs that `run` was restarted from and that are still in the store, oldest first, and
    /// then `run` itself.
    pub fn restart_line(&self, run: &RunId) -> Result<Vec<Stream>> {
        let mut line = vec![self.stream(run)?];
        while let Some(parent) = line.last().and_then(|child| self.restarted_from(child)) {
            line.push(parent);
        }
        line.reverse();
        Ok(line)
    }

    /// A first event that cannot be read is left for verification to report.
    fn restarted_from(&self, child: &Stream) -> Option<Stream> {
        let Fact::RunCreated(creation) = self.record(child, 1).ok()?.event.fact else {
            return None;
        };
        let parent = self.stream(&creation.origin.filter(|origin| origin.restart)?.run).ok()?;
        // Keys rise with age, so even a forged origin cannot lead round in a circle.
        (0 < parent.key && parent.key < child.key).then_some(parent)
    }

    /// The position of the newest event in the store.
    pub fn position(&self) -> Result<i64> {
        self.number("SELECT max(position) FROM events", [])
    }

    /// The next batch of events of any stream, in commit order, with their positions.
    pub fn after_position(&self, position: i64) -> Result<Vec<(i64, Record)>> {
        let sql = format!("{} WHERE position > ?1 ORDER BY position LIMIT {BATCH}", Row::COLUMNS);
        let rows = self.all(&sql, [position], |row| {
            Row::read(row).map(|row| Ok((row.position, row.record()?)))
        })?;
        rows.into_iter().collect()
    }

    /// The number of the event that carried this idempotency key.
    pub fn request(&self, stream: &Stream, id: &IdempotencyKey) -> Result<Option<u64>> {
        let sql = "SELECT number FROM requests WHERE stream = ?1 AND id = ?2";
        self.first(sql, params![stream.key, id.as_str()], |row| row.get(0))
    }

    /// The event that carried this idempotency key.
    pub fn keyed_event(&self, stream: &Stream, key: &IdempotencyKey) -> Result<Option<Event>> {
        let Some(number) = self.request(stream, key)? else { return Ok(None) };
        Ok(Some(self.record(stream, number)?.event))
    }

    /// The event of the earlier call that this one repeats. The inner error is the refusal of a key that
    /// was used for something else.
    pub fn repeated_event(
        &self,
        stream: &Stream,
        call: Call<'_>,
        request: &KeyedRequest,
    ) -> Result<Option<Result<Event>>> {
        let earlier = self.keyed_event(stream, &request.id)?;
        Ok(earlier.map(|earlier| call.check_repeat(request, &earlier).map(|()| earlier)))
    }

    /// Shows `read` the unchecked text of a stored value, if there is one.
    pub fn blob<T>(&self, hash: Hash, read: impl Fn(Option<&[u8]>) -> Result<T>) -> Result<T> {
        let found = self.first("SELECT body FROM blobs WHERE hash = ?1", [hash.0], |row| {
            Ok(read(Some(row.get_ref(0)?.as_bytes()?)))
        });
        found?.unwrap_or_else(|| read(None))
    }
}

impl Values for Reader {
    fn value(&self, hash: Hash) -> Result<Arc<Value>> {
        if let Some(value) = self.values.borrow_mut().get(hash) {
            return Ok(value);
        }
        let (value, bytes) = self.blob(hash, |stored| {
            let (text, erased_by) = check_value(hash, stored, self)?;
            if let Some((redaction, judge)) = erased_by.zip(self.redactions.judge.as_ref()) {
                judge(&redaction)?;
            }
            Ok((read_value(hash, text)?, text.len()))
        })?;
        self.values.borrow_mut().insert(hash, value.clone(), bytes);
        Ok(value)
    }
}

/// After reading as far as event `last`, checks that the stream ends where its table says. That can be
/// known only if the read was meant to reach the end, or found no more events before `last`.
fn check_end(stream: &Stream, reached: Head, last: u64) -> Result<()> {
    if last >= stream.head.length || reached.length < last {
        reached.ends_at(&stream.id, stream.head)?;
    }
    Ok(())
}

fn stream(row: &rusqlite::Row<'_>) -> rusqlite::Result<Stream> {
    let head = Head { length: row.get(2)?, hash: Hash(row.get(3)?) };
    Ok(Stream { key: row.get(0)?, id: row.get_ref(1)?.as_str()?.into(), head })
}
