//! Replays one stream whose links are being checked, wherever its events come from.

use std::collections::HashSet;

use midrun_core::chain::{self, Head};
use midrun_core::event::Record;
use midrun_core::fact::Fact;
use midrun_core::id::RunId;
use midrun_core::payload::Values;
use midrun_core::{Error, Hash, Result};
use midrun_projections::Projection;

use crate::Inquiry;
use crate::audit::Auditor;
use crate::index::Index;
use crate::lineage::Lineage;
use crate::settings_check::SettingsCheck;

/// How many checked values a replay remembers before it forgets them all.
const REMEMBERED_VALUES: usize = 1 << 16;

/// A value store that can vouch for an entry without parsing it.
pub trait Vault: Values {
    fn check(&self, hash: Hash) -> Result<()>;
}

/// The values that have been checked lately.
#[derive(Default)]
struct Remembered(HashSet<Hash>);

impl Remembered {
    fn is_new(&mut self, hash: Hash) -> bool {
        if self.0.len() == REMEMBERED_VALUES {
            self.0.clear();
        }
        self.0.insert(hash)
    }
}

pub struct Replay {
    pub id: RunId,
    pub state: Option<Projection>,
    /// Filled only by the index stream.
    pub index: Index,
    pub first: Option<Hash>,
    length: u64,
    anchored: Option<Head>,
    checked: Remembered,
    settings: SettingsCheck,
    pub auditor: Option<Auditor>,
}

impl Replay {
    pub fn new(id: &RunId, inquiry: &Inquiry<'_>) -> Self {
        Self {
            id: id.clone(),
            state: None,
            index: Index::default(),
            first: None,
            length: 0,
            anchored: inquiry.anchor.and_then(|anchor| anchor.streams.get(id).copied()),
            checked: Remembered::default(),
            settings: SettingsCheck::default(),
            auditor: inquiry.audit.then(Auditor::default),
        }
    }

    pub fn is_anchored(&self) -> bool {
        self.anchored.is_some()
    }

    /// Takes the next event, whose link has been checked and which was stored in `bytes` bytes.
    pub fn accept(
        &mut self,
        record: Record,
        bytes: usize,
        vault: &impl Vault,
        lineage: &Lineage,
    ) -> Result<()> {
        self.length = record.event.number;
        self.first.get_or_insert(record.hash);
        self.examine(&record, vault, lineage)
            .map_err(|error| chain::at(error, &self.id, self.length))?;
        if self.id != RunId::INDEX {
            Projection::fold(&mut self.state, &record, vault)?;
        }
        if let Fact::SettingsChanged(change) = record.event.fact {
            self.settings.push(self.length, change, bytes);
        }
        Ok(())
    }

    fn examine(
        &mut self,
        Record { hash, event }: &Record,
        vault: &impl Vault,
        lineage: &Lineage,
    ) -> Result<()> {
        if let Some(anchored) =
            self.anchored.filter(|it| it.length == event.number && it.hash != *hash)
        {
            return Err(Error::mismatch("its hash in the anchor", anchored.hash, hash));
        }
        let mut unchecked = event.fact.values().into_iter().filter(|it| self.checked.is_new(*it));
        unchecked.try_for_each(|hash| vault.check(hash))?;
        let run = self.state.as_ref().map(|state| &state.run);
        if let (Some(run), Fact::SettingsChanged(change)) = (run, &event.fact) {
            self.settings.expect(run, &change.scope);
        }
        if self.id == RunId::INDEX {
            self.index.evolve(event)?;
        }
        self.auditor.iter_mut().try_for_each(|auditor| auditor.judge(run, event, vault, lineage))
    }

    /// Ends the replay, given how reading went. Of several faults, the earliest is reported.
    pub fn finish(&mut self, read: Result<()>, lineage: &mut Lineage) -> Result<()> {
        let finished = self.first_fault(read);
        if self.auditor.is_some() && self.id != RunId::INDEX {
            let sound = self.state.as_ref().filter(|_| finished.is_ok());
            lineage.note(&self.id, sound.map(|state| &state.run));
        }
        finished
    }

    fn first_fault(&mut self, read: Result<()>) -> Result<()> {
        // Only accepted changes were pushed, so any fault among them comes before one in reading.
        if let Some((number, error)) = std::mem::take(&mut self.settings).finish() {
            return Err(chain::at(error, &self.id, number));
        }
        read?;
        if let Some(anchored) = self.anchored.filter(|anchored| anchored.length > self.length) {
            let error = Error::mismatch(
                "the anchor",
                anchored,
                format_args!("only {} events", self.length),
            );
            return Err(chain::at(error, &self.id, self.length + 1));
        }
        Ok(())
    }

    /// Checks that this is the run which the index stream recorded.
    pub fn check_indexed(&self, index: &Index) -> Result<()> {
        match (index.live(&self.id)?.first, self.first.unwrap_or_default()) {
            (indexed, first) if indexed == first => Ok(()),
            (indexed, first) => Err(chain::at(
                Error::mismatch("its hash in the index", indexed, first),
                &self.id,
                1,
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_checked_again_only_after_many_others() {
        let (mut checked, hash) = (Remembered::default(), |n: usize| Hash::of(&n.to_le_bytes()));
        assert!(checked.is_new(hash(0)) && !checked.is_new(hash(0)));
        assert!((1..REMEMBERED_VALUES).chain([0]).all(|n| checked.is_new(hash(n))));
    }
}
