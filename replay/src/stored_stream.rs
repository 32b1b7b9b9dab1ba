//! Checks one stream of a store: its log, and then its projections against a fresh fold.

use midrun_core::log::chain::{self, Head};
use midrun_core::log::{ErasedBy, Event, check_value};
use midrun_core::time::Timestamp;
use midrun_core::{Error, Hash, Result};
use midrun_projections::Summary;
use midrun_store::{Loaded, Reader, Stream, Tables};

use crate::VerifyOptions;
use crate::index::Index;
use crate::lineage::Lineage;
use crate::replay::{CheckedValues, Replay};

/// How many events are read between reports of progress.
const PROGRESS_STEP: u64 = 1024;

impl CheckedValues for Reader {
    fn check(&self, hash: Hash) -> Result<ErasedBy> {
        self.blob(hash, |stored| Ok(check_value(hash, stored, self)?.1))
    }
}

/// A stream whose log is sound.
pub struct SoundStream {
    pub stream: Stream,
    pub replay: Replay,
    /// The first fault in its projections.
    pub projections: Result<()>,
    /// When the table of runs says that it was abandoned.
    abandoned: Option<Timestamp>,
}

impl SoundStream {
    /// A fault in the log is an error. One in the projections is kept in the result, since a
    /// rebuild can mend it.
    pub fn check(
        reader: &Reader,
        tables: Tables,
        options: &VerifyOptions<'_>,
        lineage: &mut Lineage,
    ) -> Result<Self> {
        let Tables { stream, last_number, requests, summary, snapshot } = tables;
        let id = &stream.id;
        let mut projections = Ok(());
        let snapshot = snapshot.unwrap_or_else(|error| {
            projections = Err(error);
            None
        });

        let mut replay = Replay::new(id, options);
        let mut head = Head::default();
        let mut previous_position = i64::MIN;
        let mut keyed_events = 0;
        let read = reader.scan(&stream, 1..=stream.head.length, |row| {
            let (record, erased_by) = row.follow(id, &mut head, reader)?;
            let at = |error| chain::at(error, id, row.number);
            if row.position <= previous_position {
                return Err(at(Error::corrupt(
                    "its position is before that of the event before it",
                )));
            }
            previous_position = row.position;
            if record.event.request.is_some() {
                keyed_events += 1;
            }
            if projections.is_ok() {
                projections = check_lookups(reader, &stream, &record.event)
                    .map_err(|error| at(error).in_projection());
            }
            replay.accept((record, erased_by), row.body.len(), reader, lineage)?;
            if let Some(snapshot) = &snapshot
                && snapshot.head.length == row.number
                && Some(&snapshot.projection) != replay.state.as_ref()
            {
                let fault = Error::corrupt("the snapshot after it differs from a fresh fold");
                projections = Err(at(fault).in_projection());
            }
            if row.number % PROGRESS_STEP == 0 {
                options.report_progress(PROGRESS_STEP);
            }
            Ok(())
        });
        options.report_progress(head.length % PROGRESS_STEP);
        replay.finish(read.and_then(|()| head.ends_at(id, stream.head)), lineage)?;
        if last_number.cast_unsigned() != head.length {
            let error = Error::mismatch("the number of its last event", head.length, last_number);
            return Err(chain::at(error, id, head.length + 1));
        }

        let abandoned = match &summary {
            Ok(stored) if stored.abandoned => stored.ended,
            _ => None,
        };
        let mut sound = Self { stream, replay, projections, abandoned };
        if keyed_events != requests {
            let fault = Error::mismatch("its request IDs", keyed_events, requests);
            sound.note_projection_fault(fault.at(&sound.stream.id).in_projection());
        }
        if let Err(fault) = sound.check_summary(summary) {
            sound.note_projection_fault(fault);
        }
        Ok(sound)
    }

    /// The state that its events fold to, if its projections are sound too.
    pub fn into_loaded(self) -> Result<Loaded> {
        self.projections?;
        match self.replay.state {
            Some(state) => Ok(Loaded::new(self.stream, state)),
            None => Err(Error::corrupt(format!("{} has no events", self.stream.id))),
        }
    }

    /// Checks that this is the run which the index stream recorded.
    pub fn check_indexed(&mut self, index: &Index) -> Result<()> {
        let id = &self.stream.id;
        let entry = index.live(id)?;
        self.replay.check_indexed(index)?;
        if entry.key != self.stream.key {
            return Err(Error::mismatch("its key", entry.key, self.stream.key).at(id));
        }
        if entry.abandoned != self.abandoned {
            let fault = Error::corrupt(
                "the table of runs and the index stream disagree on whether it was abandoned",
            );
            self.note_projection_fault(fault.at(id).in_projection());
        }
        Ok(())
    }

    /// Checks the stream's row in the table of runs. The index stream has none.
    fn check_summary(&self, stored: Result<Summary>) -> Result<()> {
        let Some(state) = &self.replay.state else { return Ok(()) };
        let mut fresh = Summary::of(&state.run);
        if let Some(at) = self.abandoned {
            fresh = fresh.abandon(at);
        }
        fresh.check(&stored?).map_err(|error| error.at(&self.stream.id))
    }

    fn note_projection_fault(&mut self, fault: Error) {
        if self.projections.is_ok() {
            self.projections = Err(fault);
        }
    }
}

/// Checks the rows by which an event's request ID is found, and its values are spared from pruning.
fn check_lookups(reader: &Reader, stream: &Stream, event: &Event) -> Result<()> {
    if let Some(request) = &event.request
        && reader.request(stream, &request.id)? != Some(event.number)
    {
        return Err(Error::corrupt("the table of requests does not lead to it"));
    }
    for hash in event.fact.values() {
        if !reader.is_used_by(stream, hash)? {
            return Err(Error::corrupt(format!("the table of uses omits its value {hash}")));
        }
    }
    Ok(())
}
