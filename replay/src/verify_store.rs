//! Verifies a store: each of its streams, and that none is missing or left over.

use std::collections::BTreeSet;

use midrun_core::log::RunId;
use midrun_core::log::fact::Fact;
use midrun_core::{Code, Error, Result};
use midrun_store::{Loaded, Reader, Stream, Tables};

use crate::index::Index;
use crate::lineage::Lineage;
use crate::stored_stream::SoundStream;
use crate::{VerifyOptions, VerifyReport};

/// Verifies one run, and returns the state that its checked events fold to.
pub fn verify_run(reader: &Reader, id: &RunId) -> Result<Loaded> {
    let options = VerifyOptions::default();
    SoundStream::check(reader, reader.tables(id)?, &options, &mut Lineage::default())?.into_loaded()
}

/// Verifies a run or the whole store, and reports every stream that is damaged.
pub fn verify_store(reader: &Reader, options: &VerifyOptions<'_>) -> Result<VerifyReport> {
    Ok(examine_store(reader, options, Coverage::LogAndProjections)?.report)
}

/// Which faults count as damage.
#[derive(Clone, Copy, PartialEq)]
pub enum Coverage {
    LogOnly,
    LogAndProjections,
}

#[derive(Default)]
pub struct Findings {
    pub report: VerifyReport,
    /// Empty unless the whole store was examined and its index stream is sound.
    pub index: Index,
    /// Every stream that was examined, sound or not.
    pub streams: BTreeSet<RunId>,
}

pub fn examine_store(
    reader: &Reader,
    options: &VerifyOptions<'_>,
    coverage: Coverage,
) -> Result<Findings> {
    let mut verifier = StoreVerifier {
        reader,
        options,
        coverage,
        has_index: false,
        lineage: Lineage::default(),
        findings: Findings::default(),
    };
    match options.run {
        Some(run) => verifier.check_run(run)?,
        None => verifier.check_everything()?,
    }
    Ok(verifier.findings)
}

struct StoreVerifier<'a> {
    reader: &'a Reader,
    options: &'a VerifyOptions<'a>,
    coverage: Coverage,
    /// Whether `findings` holds a sound index to check each run against.
    has_index: bool,
    lineage: Lineage,
    findings: Findings,
}

impl StoreVerifier<'_> {
    /// Checks the run. An audit first checks the surviving runs that it was restarted from.
    fn check_run(&mut self, run: &RunId) -> Result<()> {
        let reader = self.reader;
        let line = match reader.restart_line(run) {
            Ok(line) if self.options.audit => line,
            _ => {
                self.check_stream(run, reader.tables(run))?;
                return Ok(());
            }
        };
        if self.is_restart(&line[0]) {
            // Only the index can say whether the missing parent was pruned, or never was.
            self.check_stream(&RunId::INDEX, reader.tables(&RunId::INDEX))?;
        }
        for stream in line {
            self.check_stream(&stream.id, reader.tables(&stream.id))?;
        }
        Ok(())
    }

    fn is_restart(&self, stream: &Stream) -> bool {
        match self.reader.record(stream, 1).map(|record| record.event.fact) {
            Ok(Fact::RunCreated(creation)) => creation.origin.is_some_and(|origin| origin.restart),
            _ => false,
        }
    }

    fn check_everything(&mut self) -> Result<()> {
        let reader = self.reader;
        let (index_tables, names) =
            reader.consistently(|| Ok((reader.tables(&RunId::INDEX), reader.stream_names()?)))?;
        if let Some(index) = self.check_stream(&RunId::INDEX, index_tables)? {
            self.findings.index = index;
            self.has_index = true;
        }
        for id in names.iter().filter(|id| **id != RunId::INDEX) {
            self.check_stream(id, reader.tables(id))?;
        }

        let Findings { report, index, streams } = &mut self.findings;
        for id in index.live_runs().filter(|id| !streams.contains(*id)) {
            let fault = Error::corrupt(format!("{id} is in the index stream, but is gone"));
            report.note_fault(Some(id), fault)?;
        }
        for fault in reader.strays(self.coverage == Coverage::LogAndProjections)? {
            report.note_fault(None, fault)?;
        }
        if let Some(anchor) = self.options.anchor {
            anchor.check_absent_streams(streams, index, report)?;
        }
        Ok(())
    }

    /// Checks a stream and notes the result. Returns what it folds to as an index, if its log is sound.
    fn check_stream(&mut self, id: &RunId, tables: Result<Tables>) -> Result<Option<Index>> {
        self.findings.streams.insert(id.clone());
        let SoundStream { stream, replay, projections, .. } = match self.check_log(tables) {
            Ok(sound) => sound,
            Err(fault) => {
                self.lineage.note_damaged(id);
                if !self.was_pruned_meanwhile(id) {
                    self.findings.report.note_fault(Some(id), fault)?;
                }
                return Ok(None);
            }
        };
        if self.coverage == Coverage::LogAndProjections {
            self.findings.report.note(Some(id), projections)?;
        }
        if *id == RunId::INDEX {
            self.lineage.learn(&replay.index);
        }
        replay.count_as_sound(stream.head, &mut self.findings.report);
        Ok(Some(replay.index))
    }

    fn check_log(&mut self, tables: Result<Tables>) -> Result<SoundStream> {
        let mut sound = SoundStream::check(self.reader, tables?, self.options, &mut self.lineage)?;
        if self.has_index {
            sound.check_indexed(&self.findings.index)?;
        }
        Ok(sound)
    }

    /// Verifying holds no lock, so a run can be pruned while it is being read.
    fn was_pruned_meanwhile(&self, id: &RunId) -> bool {
        let is_gone = self.reader.stream(id).is_err_and(|error| error.code() == Code::NotFound);
        is_gone && self.has_tombstone(id).unwrap_or(false)
    }

    fn has_tombstone(&self, id: &RunId) -> Result<bool> {
        let mut found = false;
        self.reader.latest(&self.reader.stream(&RunId::INDEX)?, &["run-pruned"], |record| {
            found = matches!(&record.event.fact, Fact::RunPruned { run, .. } if run == id);
            !found
        })?;
        Ok(found)
    }
}
