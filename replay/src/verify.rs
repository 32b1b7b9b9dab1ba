//! Verifies a store: its log, and then its projections against a fresh fold.

use std::collections::BTreeSet;

use midrun_core::actor::Caller;
use midrun_core::chain::{self, Head};
use midrun_core::command::not_for_models;
use midrun_core::event::Record;
use midrun_core::fact::Fact;
use midrun_core::id::RunId;
use midrun_core::payload::check_value;
use midrun_core::time::Timestamp;
use midrun_core::{Code, Error, Hash, Result};
use midrun_projections::Summary;
use midrun_store::{Loaded, Reader, Store, Stream, Tables};

use crate::index::Index;
use crate::lineage::Lineage;
use crate::replay::{Replay, Vault};
use crate::{Inquiry, Report};

const PROGRESS_STEP: u64 = 1024;

impl Vault for Reader {
    fn check(&self, hash: Hash) -> Result<()> {
        self.blob(hash, |stored| check_value(hash, stored).map(drop))
    }
}

/// Verifies one run, and returns the state that its checked events fold to.
pub fn verify_run(reader: &Reader, id: &RunId) -> Result<Loaded> {
    let Checked { stream, replay, projections, .. } =
        check(reader, reader.tables(id)?, &Inquiry::default(), &mut Lineage::default())?;
    projections?;
    Ok(Loaded::new(
        stream,
        replay.state.ok_or_else(|| Error::corrupt(format!("{id} has no events")))?,
    ))
}

/// Verifies a run or the whole store, and reports every stream that is damaged.
pub fn verify_store(reader: &Reader, inquiry: &Inquiry<'_>) -> Result<Report> {
    Survey::new(reader, inquiry, true).run().map(|survey| survey.report)
}

/// Makes the projections again, if the log verifies.
pub fn rebuild(
    store: &mut Store,
    caller: &Caller,
    now: Timestamp,
    inquiry: &Inquiry<'_>,
) -> Result<Report> {
    not_for_models(&caller.actor, "rebuild the store")
        .map_err(|error| error.and(caller.explanation()))?;
    let Survey { report, index, seen, .. } = Survey::new(store.reader(), inquiry, false).run()?;
    report
        .verdict()
        .map_err(|error| error.with_hint("the log itself is damaged, so nothing was rebuilt"))?;
    store.write(now, |transaction| transaction.drop_stray_projections())?;
    for id in &seen {
        let abandoned = index.live(id).ok().and_then(|entry| entry.abandoned);
        store.write(now, |transaction| transaction.reproject(id, abandoned))?;
    }
    Ok(report)
}

struct Survey<'a> {
    reader: &'a Reader,
    inquiry: &'a Inquiry<'a>,
    /// Whether faults in the projections count.
    projections: bool,
    report: Report,
    index: Index,
    lineage: Lineage,
    seen: BTreeSet<RunId>,
}

impl<'a> Survey<'a> {
    fn new(reader: &'a Reader, inquiry: &'a Inquiry<'a>, projections: bool) -> Self {
        let (report, index, lineage, seen) = Default::default();
        Self { reader, inquiry, projections, report, index, lineage, seen }
    }

    fn run(mut self) -> Result<Self> {
        let reader = self.reader;
        if let Some(run) = self.inquiry.run {
            for id in self.runs_to_follow(run)? {
                self.stream(&id, reader.tables(&id), false)?;
            }
            return Ok(self);
        }
        let (tables, names) =
            reader.consistently(|| Ok((reader.tables(&RunId::INDEX), reader.stream_names()?)))?;
        let index = self.stream(&RunId::INDEX, tables, false)?;
        let indexed = index.is_some();
        self.index = index.unwrap_or_default();
        for id in names.iter().filter(|id| **id != RunId::INDEX) {
            self.stream(id, reader.tables(id), indexed)?;
        }
        for id in self.index.live_runs().filter(|id| !self.seen.contains(*id)) {
            self.report.note::<()>(
                Some(id),
                Err(Error::corrupt(format!("{id} is in the index stream, but is gone"))),
            )?;
        }
        for fault in reader.strays(self.projections)? {
            self.report.note::<()>(None, Err(fault))?;
        }
        self.inquiry
            .anchor
            .iter()
            .try_for_each(|anchor| anchor.miss(&self.seen, &self.index, &mut self.report))?;
        Ok(self)
    }

    /// The run and, for an audit, the surviving runs that it was restarted from, oldest first.
    fn runs_to_follow(&mut self, run: &RunId) -> Result<Vec<RunId>> {
        let line = match self.reader.restart_line(run) {
            Ok(line) if self.inquiry.audit => line,
            _ => return Ok(vec![run.clone()]),
        };
        let first = self.reader.record(&line[0], 1).map(|record| record.event.fact);
        if matches!(first, Ok(Fact::RunCreated(creation)) if creation.origin.as_ref().is_some_and(|it| it.restart))
        {
            // Only the index can say whether the missing parent was pruned, or never was.
            self.stream(&RunId::INDEX, self.reader.tables(&RunId::INDEX), false)?;
        }
        Ok(line.into_iter().map(|stream| stream.id).collect())
    }

    /// Checks a stream and notes the result. Returns what it folds to as an index, if its log is sound.
    fn stream(
        &mut self,
        id: &RunId,
        tables: Result<Tables>,
        indexed: bool,
    ) -> Result<Option<Index>> {
        self.seen.insert(id.clone());
        let checked =
            tables.and_then(|tables| check(self.reader, tables, self.inquiry, &mut self.lineage));
        let checked = checked
            .and_then(|checked| if indexed { checked.against(&self.index) } else { Ok(checked) });
        if checked.is_err() {
            self.lineage.note(id, None);
        }
        if checked.is_err() && self.was_pruned_meanwhile(id) {
            return Ok(None);
        }
        let Some(Checked { stream, replay, projections, .. }) =
            self.report.note(Some(id), checked)?
        else {
            return Ok(None);
        };
        if self.projections {
            self.report.note(Some(id), projections)?;
        }
        if *id == RunId::INDEX {
            self.lineage.learn(&replay.index);
        }
        self.report.add_doubts(&replay);
        self.report.runs += u64::from(*id != RunId::INDEX);
        self.report.events += stream.head.length;
        self.report.anchored += u64::from(replay.is_anchored());
        Ok(Some(replay.index))
    }

    fn was_pruned_meanwhile(&self, id: &RunId) -> bool {
        let has_tombstone = || {
            let mut found = false;
            self.reader.latest(&self.reader.stream(&RunId::INDEX)?, &["run-pruned"], |record| {
                found = matches!(&record.event.fact, Fact::RunPruned { run, .. } if run == id);
                !found
            })?;
            Ok(found)
        };
        self.reader.stream(id).is_err_and(|error| error.code() == Code::NotFound)
            && has_tombstone() == Ok::<_, Error>(true)
    }
}

/// A stream whose log is sound.
struct Checked {
    stream: Stream,
    replay: Replay,
    /// When the table of runs says that it was abandoned.
    abandoned: Option<Timestamp>,
    /// The first fault in its projections.
    projections: Result<()>,
}

impl Checked {
    fn against(mut self, index: &Index) -> Result<Self> {
        let (id, entry) = (&self.stream.id, index.live(&self.stream.id)?);
        self.replay.check_indexed(index)?;
        if entry.key != self.stream.key {
            return Err(Error::mismatch("its key", entry.key, self.stream.key).at(id));
        }
        if entry.abandoned != self.abandoned {
            let fault = Error::corrupt(
                "the table of runs and the index stream disagree on whether it was abandoned",
            );
            self.projections = self.projections.and(Err(fault.at(id).in_projection()));
        }
        Ok(self)
    }
}

fn check(
    reader: &Reader,
    tables: Tables,
    inquiry: &Inquiry<'_>,
    lineage: &mut Lineage,
) -> Result<Checked> {
    let Tables { stream, last_number, requests, summary, snapshot } = tables;
    let (id, mut replay) = (&stream.id, Replay::new(&stream.id, inquiry));
    let (mut head, mut position, mut keyed) = (Head::default(), i64::MIN, 0);
    let (snapshot, mut projections) =
        snapshot.map_or_else(|error| (None, Err(error)), |it| (it, Ok(())));
    let read = reader.scan(&stream, 1..=stream.head.length, |row| {
        let record = row.follow(id, &mut head)?;
        let at = |error| chain::at(error, id, row.number);
        if std::mem::replace(&mut position, row.position) >= row.position {
            return Err(at(Error::corrupt("its position is before that of the event before it")));
        }
        keyed += i64::from(record.event.request.is_some());
        if projections.is_ok() {
            projections =
                check_lookups(reader, &stream, &record).map_err(|error| at(error).in_projection());
        }
        replay.accept(record, row.body.len(), reader, lineage)?;
        if snapshot.as_ref().is_some_and(|it| {
            it.head.length == row.number && Some(&it.projection) != replay.state.as_ref()
        }) {
            projections =
                Err(at(Error::corrupt("the snapshot after it differs from a fresh fold"))
                    .in_projection());
        }
        if row.number % PROGRESS_STEP == 0 {
            inquiry.advance(PROGRESS_STEP);
        }
        Ok(())
    });
    inquiry.advance(head.length % PROGRESS_STEP);
    replay.finish(read.and_then(|()| head.ends_at(id, stream.head)), lineage)?;
    if last_number.cast_unsigned() != head.length {
        let error = Error::mismatch("the number of its last event", head.length, last_number);
        return Err(chain::at(error, id, head.length + 1));
    }
    if keyed != requests {
        projections = projections
            .and(Err(Error::mismatch("its request IDs", keyed, requests).at(id).in_projection()));
    }
    let abandoned =
        summary.as_ref().ok().filter(|stored| stored.abandoned).and_then(|stored| stored.ended);
    if let Some(state) = &replay.state {
        let fresh = abandoned.into_iter().fold(Summary::of(&state.run), Summary::abandon);
        projections = projections
            .and(summary.and_then(|stored| fresh.check(&stored).map_err(|error| error.at(id))));
    }
    Ok(Checked { stream, replay, abandoned, projections })
}

/// The rows by which an event's request ID is found, and its values are spared from pruning.
fn check_lookups(reader: &Reader, stream: &Stream, Record { event, .. }: &Record) -> Result<()> {
    if let Some(request) = &event.request
        && reader.request(stream, &request.id)? != Some(event.number)
    {
        return Err(Error::corrupt("the table of requests does not lead to it"));
    }
    event.fact.values().into_iter().try_for_each(|hash| match reader.is_used_by(stream, hash)? {
        true => Ok(()),
        false => Err(Error::corrupt(format!("the table of uses omits its value {hash}"))),
    })
}
