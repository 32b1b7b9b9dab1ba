//! Verifying, auditing, exporting and anchoring.

use std::collections::BTreeMap;
use std::io::Write;

use midrun_core::Result;
use midrun_core::keys::Keyring;
use midrun_core::log::RunId;
use midrun_core::log::chain::Head;
use midrun_store::Filter;

use crate::{Anchor, App, VerifyOptions, VerifyReport};

impl App {
    /// How many events a run has, or the whole store.
    pub fn event_count(&self, run: Option<&RunId>) -> Result<u64> {
        let reader = self.store.reader();
        match run {
            Some(run) => Ok(reader.stream(run)?.head.length),
            None => reader.event_count(),
        }
    }

    /// Verifies or audits a run or the whole store, and reports every stream that is damaged.
    pub fn verify(&self, options: &VerifyOptions<'_>) -> Result<VerifyReport> {
        if let Some(run) = options.run {
            // Asking for a run that does not exist is a mistake, and no sign of damage.
            self.store.reader().stream(run)?;
        }
        midrun_replay::verify_store(self.store.reader(), options)
    }

    /// Writes a run or the whole store as JSON Lines. `progress` is told of each batch of events.
    pub fn export(
        &self,
        run: Option<&RunId>,
        out: &mut dyn Write,
        progress: &dyn Fn(u64),
    ) -> Result<()> {
        midrun_replay::export(self.store.reader(), run, out, progress)
    }

    /// The heads of the open runs that an owner would run, given these keys.
    pub fn sound_open_runs(&self, keyring: &Keyring) -> Result<BTreeMap<RunId, Head>> {
        let reader = self.store.reader();
        let mut heads = BTreeMap::new();
        for run in reader.runs(Filter { open: true, ..Filter::default() })? {
            if let Ok(sound) = midrun_replay::check_to_run(reader, &run.id, keyring) {
                heads.insert(run.id, sound.stream.head);
            }
        }
        Ok(heads)
    }

    /// The heads of one run or of the whole store, at one moment.
    pub fn anchor(&self, run: Option<&RunId>) -> Result<Anchor> {
        Anchor::take(self.store.reader(), run)
    }
}
