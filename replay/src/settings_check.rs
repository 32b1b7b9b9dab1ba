//! Checks that each change's patch rebuilds the hash that it recorded.
//!
//! This is most of the work of verifying, so it goes in self-contained batches: a second thread takes
//! those that it has room for, and the reading thread does the rest.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, TrySendError, sync_channel};
use std::thread::{self, JoinHandle};

use midrun_core::fact::Change;
use midrun_core::id::ScopeId;
use midrun_core::json::Memo;
use midrun_core::run::Run;
use midrun_core::{Error, Hash};
use serde_json::Value;

/// The size of a batch's events.
const BATCH_BYTES: usize = 128 << 10;

/// An event's number and what is wrong with it.
pub type Fault = (u64, Error);

#[derive(Default)]
pub struct SettingsCheck {
    batch: Batch,
    helper: Option<(SyncSender<Batch>, JoinHandle<Option<Fault>>)>,
    fault: Option<Fault>,
}

#[derive(Default)]
struct Batch {
    /// Each scope's value before its first change here.
    values: BTreeMap<ScopeId, (Arc<Value>, Memo)>,
    changes: Vec<(u64, Change)>,
    bytes: usize,
}

impl SettingsCheck {
    /// Call this before `run` evolves past a change to `scope`.
    pub fn expect(&mut self, run: &Run, scope: &ScopeId) {
        if let Some((_, open)) = run.scopes().find(|(_, open)| open.id == *scope) {
            let before = || (open.value.clone(), Memo::default());
            self.batch.values.entry(scope.clone()).or_insert_with(before);
        }
    }

    pub fn push(&mut self, number: u64, change: Change, bytes: usize) {
        self.batch.changes.push((number, change));
        self.batch.bytes += bytes;
        if self.batch.bytes < BATCH_BYTES {
            return;
        }
        let (sender, _) = self.helper.get_or_insert_with(|| {
            let (sender, batches) = sync_channel::<Batch>(2);
            (sender, thread::spawn(move || batches.iter().find_map(Batch::check)))
        });
        if let Err(TrySendError::Full(batch) | TrySendError::Disconnected(batch)) =
            sender.try_send(std::mem::take(&mut self.batch))
        {
            self.fault = self.fault.take().or_else(|| batch.check());
        }
    }

    /// The earliest fault, once every change has been checked.
    pub fn finish(self) -> Option<Fault> {
        let own = self.fault.or_else(|| self.batch.check());
        let helped = self.helper.and_then(|(sender, helper)| {
            drop(sender);
            helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        [own, helped].into_iter().flatten().min_by_key(|(number, _)| *number)
    }
}

impl Batch {
    fn check(mut self) -> Option<Fault> {
        let mut canonical = Vec::new();
        self.changes.iter().find_map(|(number, change)| {
            let (value, memo) = self.values.get_mut(&change.scope)?;
            let value = Arc::make_mut(value);
            change.patch.written_paths().for_each(|path| memo.forget(path));
            let rebuilt = change.patch.replay(value).and_then(|()| {
                canonical.clear();
                memo.write(value, &mut canonical);
                match Hash::of(&canonical) {
                    found if found == change.after => Ok(()),
                    found => Err(Error::mismatch(
                        "the settings hash after its patch",
                        change.after,
                        found,
                    )),
                }
            });
            rebuilt.err().map(|error| (*number, error))
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn no_more_than_a_batch_is_held_back() {
        let (hash, patch) = (Hash::default(), json!([{"op": "remove", "path": "/a"}]));
        let change =
            json!({"after": hash, "before": hash, "change": 1, "patch": patch, "scope": ""});
        let mut check = SettingsCheck::default();
        let held = [BATCH_BYTES - 1, 1, BATCH_BYTES + 1].map(|bytes| {
            check.push(1, from_value(change.clone()).unwrap(), bytes);
            check.batch.changes.len()
        });
        assert_eq!(held, [1, 0, 0]);
    }
}
