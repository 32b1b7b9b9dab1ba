//! Replays one stream whose links are being checked, wherever its events come from.

use std::num::NonZeroUsize;

use lru::LruCache;
use midrun_core::log::chain::Head;
use midrun_core::log::fact::Fact;
use midrun_core::log::{ErasedBy, Record, RunId, Values, chain};
use midrun_core::{Error, Hash, Result};
use midrun_projections::Projection;

use crate::auditor::Auditor;
use crate::erasures::Erasures;
use crate::index::Index;
use crate::lineage::Lineage;
use crate::settings_check::{PendingChange, SettingsCheck};
use crate::{Unchecked, VerifyOptions, VerifyReport};

/// How many checked values a replay remembers, so as not to check them again.
const REMEMBERED_VALUES: NonZeroUsize = NonZeroUsize::new(1 << 16).unwrap();

/// A value store that can vouch for an entry without parsing it.
pub trait CheckedValues: Values {
    fn check(&self, hash: Hash) -> Result<ErasedBy>;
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
    checked: LruCache<Hash, ErasedBy>,
    erasures: Erasures,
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
            erasures: Erasures::default(),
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
        if let Some(redacted) = self.erasures.report(&self.id) {
            report.unjudged += redacted.events.len() as u64;
            report.redacted.push(redacted);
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
        (record, erased_by): (Record, ErasedBy),
        bytes: usize,
        values: &impl CheckedValues,
        lineage: &Lineage,
    ) -> Result<()> {
        self.length = record.event.number;
        self.first.get_or_insert(record.hash);
        self.check_data(&record, erased_by, values)
            .and_then(|()| self.examine(&record, values, lineage))
            .map_err(|error| chain::at(error, &self.id, self.length))?;
        if self.id != RunId::INDEX {
            Projection::fold(&mut self.state, &record, values)?;
        }
        let is_redacted = self.erasures.cover(&record.event);
        if let Fact::SettingsChanged(change) = record.event.fact {
            self.settings.push(PendingChange { number: self.length, change, is_redacted }, bytes);
        }
        Ok(())
    }

    /// Checks the values that the event names, and notes whatever has been erased from it or from them.
    fn check_data(
        &mut self,
        record: &Record,
        erased_by: ErasedBy,
        values: &impl CheckedValues,
    ) -> Result<()> {
        let event = &record.event;
        let is_replaced = erased_by.is_some();
        let mut redactions = Vec::from_iter(erased_by);
        for hash in event.fact.values() {
            redactions.extend(self.checked.try_get_or_insert(hash, || values.check(hash))?.clone());
        }
        for redaction in &redactions {
            if self.erasures.note(event, redaction)
                && let Some(auditor) = &mut self.auditor
            {
                auditor.judge_redaction(event, redaction)?;
            }
        }
        if is_replaced {
            self.erasures.note_replaced(event)?;
        }
        self.erasures.check_link(record)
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
        let run = self.state.as_ref().map(|state| &state.run);
        if let (Some(run), Fact::SettingsChanged(change)) = (run, &event.fact) {
            self.settings.remember_value(run, &change.scope);
        }
        if self.id == RunId::INDEX {
            self.index.evolve(event)?;
        }
        if let Some(auditor) = &mut self.auditor {
            auditor.judge(run, record, values, lineage, &mut self.erasures)?;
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
        if let Some(Projection { run, .. }) = &self.state {
            self.erasures.check_end(run, self.length)?;
        }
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
