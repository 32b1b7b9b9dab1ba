//! The index stream, folded: which runs there should be.

use std::collections::BTreeMap;

use midrun_core::log::chain::Head;
use midrun_core::log::fact::Fact;
use midrun_core::log::{Event, RunId};
use midrun_core::time::Timestamp;
use midrun_core::{Error, Hash, Result};

#[derive(Debug, Default)]
pub struct Index {
    runs: BTreeMap<RunId, Entry>,
    pub redactions: Vec<Event>,
}

#[derive(Debug)]
pub struct Entry {
    /// The number of its `run-indexed` event.
    pub key: u64,
    /// The hash of the run's first event.
    pub first: Hash,
    pub abandoned: Option<Timestamp>,
    /// Where the run ended when it was pruned.
    pruned: Option<Head>,
}

impl Index {
    pub fn evolve(&mut self, event: &Event) -> Result<()> {
        match &event.fact {
            Fact::RunIndexed { hash, run } => {
                let entry =
                    Entry { key: event.number, first: *hash, abandoned: None, pruned: None };
                if self.runs.insert(run.clone(), entry).is_some() {
                    return Err(Error::corrupt(format!("{run} is indexed twice")));
                }
            }
            Fact::RunAbandoned { run } => self.live_mut(run)?.abandoned = Some(event.at),
            Fact::RunPruned { head, length, run } => {
                self.live_mut(run)?.pruned = Some(Head { hash: *head, length: *length });
            }
            Fact::Redacted(_) => self.redactions.push(event.clone()),
            Fact::DecisionStands { .. } | Fact::DecisionsReleased { .. } => {}
            other => return Err(Error::corrupt(format!("{} has no place here", other.kind()))),
        }
        Ok(())
    }

    /// The entry of a run that should exist.
    pub fn live(&self, run: &RunId) -> Result<&Entry> {
        self.runs.get(run).filter(|entry| entry.pruned.is_none()).ok_or_else(|| unlisted(run))
    }

    pub fn live_runs(&self) -> impl Iterator<Item = &RunId> {
        self.runs.iter().filter(|(_, entry)| entry.pruned.is_none()).map(|(run, _)| run)
    }

    pub fn pruned_runs(&self) -> impl Iterator<Item = &RunId> {
        self.runs.iter().filter(|(_, entry)| entry.pruned.is_some()).map(|(run, _)| run)
    }

    pub fn tombstone(&self, run: &RunId) -> Option<Head> {
        self.runs.get(run)?.pruned
    }

    fn live_mut(&mut self, run: &RunId) -> Result<&mut Entry> {
        self.runs.get_mut(run).filter(|entry| entry.pruned.is_none()).ok_or_else(|| unlisted(run))
    }
}

fn unlisted(run: &RunId) -> Error {
    Error::corrupt(format!("{run} is not in the index stream, or was pruned"))
}
