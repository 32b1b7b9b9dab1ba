//! Replays one stream whose links are being checked, wherever its events come from.

use std::num::NonZeroUsize;

use lru::LruCache;
use midrun_core::log::chain::Head;
use midrun_core::log::fact::Fact;
use midrun_core::log::{Record, RunId, Values, chain};
use midrun_core::{Error, Hash, Result};
use midrun_projections::Projection;

use crate::auditor::Auditor;
use crate::index::Index;
use crate::lineage::Lineage;
use crate::settings_check::SettingsCheck;
use crate::{Unchecked, VerifyOptions, VerifyReport};

/// How many checked values a replay remembers, so as not to check them again.
const REMEMBERED_VALUES: NonZeroUsize = NonZeroUsize::new(1 << 16).unwrap();

/// A value store that can vouch for an entry without parsing it.
pub trait CheckedValues: Values {
    fn check(&self, hash: Hash) -> Result<()>;
}

pub struct Replay {
    pub id: RunId,
    pub state: Option<Projection>,
    /// Filled only by the index stream.
    pub index: Index,
    /// The hash of the first event.
    first: Option<Hash>,
    length: u64,
    /// The head that the anchor recorded for this stream.
    anchored: Option<Head>,
    checked: LruCache<Hash, ()>,
    settings: SettingsCheck,
    auditor: Option<Auditor>,
}

impl Replay {
    pub fn new(id: &RunId, options: &VerifyOptions<'_>) -> Self {
        Self {
            id: id.clone(),
            state: None,
            index: Index::default(),
            first: None,
            length: 0,
            anchored: options.anchor.and_then(|anchor| anchor.streams.get(id).copied()),
            checked: LruCache::sparse(REMEMBERED_VALUES),
            settings: SettingsCheck::default(),
            auditor: options
                .audit
                .then(|| Auditor::new(options.keyring.cloned().unwrap_or_default())),
        }
    }

    /// Adds this stream, which ends at `head`, to the report, with what its audit had to leave open.
    pub fn count_as_sound(&self, head: Head, report: &mut VerifyReport) {
        report.events += head.length;
        if self.id != RunId::INDEX {
            report.runs += 1;
        }
        if self.anchored.is_some() {
            report.anchored += 1;
        }
        let Some(auditor) = &self.auditor else { return };
        report.unjudged += auditor.unjudged;
        report.signed.extend(auditor.signed.iter().cloned());
        if let Some(what) = &auditor.unchecked {
            report.unchecked.push(Unchecked { run: self.id.clone(), what: what.clone() });
        }
    }

    /// Takes the next event, whose link has been checked and which was stored in `bytes` bytes.
    pub fn accept(
        &mut self,
        record: Record,
        bytes: usize,
        values: &impl CheckedValues,
        lineage: &Lineage,
    ) -> Result<()> {
        self.length = record.event.number;
        self.first.get_or_insert(record.hash);
        self.examine(&record, values, lineage)
            .map_err(|error| chain::at(error, &self.id, self.length))?;
        if self.id != RunId::INDEX {
            Projection::fold(&mut self.state, &record, values)?;
        }
        if let Fact::SettingsChanged(change) = record.event.fact {
            self.settings.push(self.length, change, bytes);
        }
        Ok(())
    }

    fn examine(
        &mut self,
        record: &Record,
        values: &impl CheckedValues,
        lineage: &Lineage,
    ) -> Result<()> {
        let Record { hash, event } = record;
        if let Some(anchored) = self.anchored
            && anchored.length == event.number
            && anchored.hash != *hash
        {
            return Err(Error::mismatch("its hash in the anchor", anchored.hash, hash));
        }
        for hash in event.fact.values() {
            self.checked.try_get_or_insert(hash, || values.check(hash))?;
        }
        let run = self.state.as_ref().map(|state| &state.run);
        if let (Some(run), Fact::SettingsChanged(change)) = (run, &event.fact) {
            self.settings.remember_value(run, &change.scope);
        }
        if self.id == RunId::INDEX {
            self.index.evolve(event)?;
        }
        if let Some(auditor) = &mut self.auditor {
            auditor.judge(run, record, values, lineage)?;
        }
        Ok(())
    }

    /// Ends the replay, given how reading went. Of several faults, the earliest is reported.
    pub fn finish(&mut self, read: Result<()>, lineage: &mut Lineage) -> Result<()> {
        let finished = self.first_fault(read);
        let Some(auditor) = self.auditor.as_ref().filter(|_| self.id != RunId::INDEX) else {
            return finished;
        };
        let Some(Projection { run, .. }) = &self.state else {
            lineage.note_damaged(&self.id);
            return finished;
        };
        finished
            .and_then(|()| auditor.check_vouched(run))
            .inspect(|()| lineage.note(run, self.unvouched()))
            .inspect_err(|_| lineage.note_damaged(&self.id))
    }

    /// The first thing that an audit's keys should vouch for and do not, even if that is excused.
    pub fn unvouched(&self) -> Option<&Error> {
        self.auditor.as_ref()?.unvouched.as_ref()
    }

    fn first_fault(&mut self, read: Result<()>) -> Result<()> {
        // Only accepted changes were pushed, so any fault among them comes before one in reading.
        if let Some((number, error)) = std::mem::take(&mut self.settings).finish() {
            return Err(chain::at(error, &self.id, number));
        }
        read?;
        if let Some(anchored) = self.anchored
            && anchored.length > self.length
        {
            let error =
                Error::mismatch("the anchor", anchored, format!("only {} events", self.length));
            return Err(chain::at(error, &self.id, self.length + 1));
        }
        Ok(())
    }

    /// Checks that this is the run which the index stream recorded.
    pub fn check_indexed(&self, index: &Index) -> Result<()> {
        let indexed = index.live(&self.id)?.first;
        let first = self.first.unwrap_or_default();
        if indexed != first {
            let error = Error::mismatch("its hash in the index", indexed, first);
            return Err(chain::at(error, &self.id, 1));
        }
        Ok(())
    }
}
