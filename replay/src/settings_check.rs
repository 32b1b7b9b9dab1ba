//! Checks that each change's patch rebuilds the hash that it recorded.
//!
//! This is most of the work of verifying, so it goes in self-contained batches: a second thread takes
//! those that it has room for, and the reading thread does the rest.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, TrySendError, sync_channel};
use std::thread::{self, JoinHandle};

use midrun_core::json::Memo;
use midrun_core::log::ScopeId;
use midrun_core::log::fact::Change;
use midrun_core::run::Run;
use midrun_core::secrets::has_been_erased;
use midrun_core::{Error, Hash};
use serde_json::Value;

/// The size of a batch's events.
const BATCH_BYTES: usize = 128 << 10;

/// An event's number and what is wrong with it.
pub type Fault = (u64, Error);

#[derive(Default)]
pub struct SettingsCheck {
    batch: Batch,
    helper: Option<Helper>,
    fault: Option<Fault>,
}

/// A change that has not been checked yet.
pub struct PendingChange {
    /// The number of its event.
    pub number: u64,
    pub change: Change,
    /// Its run was redacted afterwards, so settings with something erased cannot have their old hash.
    pub is_redacted: bool,
}

/// The second thread. It stops at its first fault.
struct Helper {
    batches: SyncSender<Batch>,
    thread: JoinHandle<Option<Fault>>,
}

#[derive(Default)]
struct Batch {
    /// Each scope's value before its first change here.
    values: BTreeMap<ScopeId, (Arc<Value>, Memo)>,
    changes: Vec<PendingChange>,
    bytes: usize,
}

impl SettingsCheck {
    /// Call this before `run` evolves past a change to `scope`.
    pub fn remember_value(&mut self, run: &Run, scope: &ScopeId) {
        if let Some((_, open)) = run.scopes().find(|(_, open)| open.id == *scope) {
            let before = || (open.value.clone(), Memo::default());
            self.batch.values.entry(scope.clone()).or_insert_with(before);
        }
    }

    pub fn push(&mut self, change: PendingChange, bytes: usize) {
        self.batch.changes.push(change);
        self.batch.bytes += bytes;
        if self.batch.bytes < BATCH_BYTES {
            return;
        }
        let helper = self.helper.get_or_insert_with(Helper::spawn);
        let sent = helper.batches.try_send(std::mem::take(&mut self.batch));
        if let Err(TrySendError::Full(batch) | TrySendError::Disconnected(batch)) = sent
            && self.fault.is_none()
        {
            self.fault = batch.check();
        }
    }

    /// The earliest fault, once every change has been checked.
    pub fn finish(self) -> Option<Fault> {
        let own = self.fault.or_else(|| self.batch.check());
        let helped = self.helper.and_then(Helper::finish);
        [own, helped].into_iter().flatten().min_by_key(|(number, _)| *number)
    }
}

impl Helper {
    fn spawn() -> Self {
        let (sender, receiver) = sync_channel::<Batch>(2);
        let thread = thread::spawn(move || receiver.iter().find_map(Batch::check));
        Self { batches: sender, thread }
    }

    fn finish(self) -> Option<Fault> {
        // Closing the channel is what ends the thread.
        drop(self.batches);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Batch {
    fn check(mut self) -> Option<Fault> {
        let mut canonical = Vec::new();
        for PendingChange { number, change, is_redacted } in &self.changes {
            let Some((value, memo)) = self.values.get_mut(&change.scope) else { continue };
            let value = Arc::make_mut(value);
            for path in change.patch.written_paths() {
                memo.forget(path);
            }
            if let Err(error) = change.patch.replay(value) {
                return Some((*number, error));
            }
            canonical.clear();
            memo.write(value, &mut canonical);
            let found = Hash::of(&canonical);
            if found != change.after && !(*is_redacted && has_been_erased(value)) {
                let what = "the settings hash after its patch";
                return Some((*number, Error::mismatch(what, change.after, found)));
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    /// Checks 20 changes of this size, of which those in `wrong` record the wrong hash.
    fn first_fault(bytes: usize, wrong: &[u64]) -> Option<u64> {
        let mut check = SettingsCheck::default();
        for number in 1..=20 {
            let before = json!({"n": number - 1});
            let after = if wrong.contains(&number) { json!({}) } else { json!({"n": number}) };
            let change = json!({
                "after": Hash::of_value(&after),
                "before": Hash::of_value(&before),
                "change": number,
                "patch": [{"op": "replace", "path": "/n", "value": number}],
                "scope": "root",
            });
            check.batch.values.entry("root".into()).or_insert((before.into(), Memo::default()));
            let change = from_value(change).unwrap();
            check.push(PendingChange { number, change, is_redacted: false }, bytes);
        }
        check.finish().map(|(number, _)| number)
    }

    #[test]
    fn the_earliest_fault_is_found_however_the_changes_are_batched() {
        for bytes in [1, BATCH_BYTES / 3, BATCH_BYTES] {
            for wrong in [&[][..], &[1], &[20], &[7, 8, 19]] {
                assert_eq!(first_fault(bytes, wrong), wrong.first().copied(), "{bytes} {wrong:?}");
            }
        }
    }
}
