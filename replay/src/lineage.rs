//! Follows what a restart inherited back to the run that it came from.

use std::collections::HashMap;

use midrun_core::decide::deny_to_models;
use midrun_core::json::to_canonical;
use midrun_core::log::fact::{Creation, End, KeptWork};
use midrun_core::log::{Actor, ActorType, NewValues, RunId};
use midrun_core::run::Run;
use midrun_core::{Error, Hash, Result};

use crate::index::Index;

/// What is known of the runs that came before the one being audited.
#[derive(Default)]
pub struct Lineage {
    runs: HashMap<RunId, KnownRun>,
    /// The index has been read, so a run that is not in `runs` never existed before this one.
    is_complete: bool,
}

enum KnownRun {
    Restarted(Box<Inheritance>),
    NotRestarted,
    Pruned,
    Damaged,
}

/// What a run passes on to its restart.
struct Inheritance {
    restarted_as: RunId,
    definition: Hash,
    settings: Option<Hash>,
    input: Hash,
    /// The work that `--continue` keeps, where that is allowed.
    kept_work: Option<Hash>,
    was_cancelled_by_other: bool,
}

impl Lineage {
    /// Takes from a sound index which runs have been pruned.
    pub fn learn(&mut self, index: &Index) {
        self.runs.extend(index.pruned_runs().map(|run| (run.clone(), KnownRun::Pruned)));
        self.is_complete = true;
    }

    /// Notes a run that has been audited. There is no `state` if it failed.
    pub fn note(&mut self, id: &RunId, state: Option<&Run>) {
        let known = match state.map(Inheritance::of) {
            Some(Some(inheritance)) => KnownRun::Restarted(Box::new(inheritance)),
            Some(None) => KnownRun::NotRestarted,
            None => KnownRun::Damaged,
        };
        self.runs.insert(id.clone(), known);
    }

    /// Checks the first event of a restart against its parent. If that cannot be done, says why.
    pub fn check(
        &self,
        id: &RunId,
        parent: &RunId,
        creation: &Creation,
        actor: &Actor,
    ) -> Result<Option<String>> {
        let why = match self.runs.get(parent) {
            Some(KnownRun::Restarted(inheritance)) if inheritance.restarted_as == *id => {
                inheritance.check(creation, actor)?;
                return Ok(None);
            }
            Some(KnownRun::Restarted(_) | KnownRun::NotRestarted) => {
                return Err(Error::corrupt(format!(
                    "its parent, {parent}, was not restarted as this run"
                )));
            }
            None if self.is_complete => {
                return Err(Error::corrupt(format!(
                    "its parent, {parent}, did not exist before it"
                )));
            }
            None => "is not here",
            Some(KnownRun::Pruned) => "has been pruned",
            Some(KnownRun::Damaged) => "is damaged",
        };
        Ok(Some(format!("what it inherited from {parent}, which {why}")))
    }
}

impl Inheritance {
    fn of(run: &Run) -> Option<Self> {
        let restarted_as = run.restarted_as.clone()?;
        let ended = run.ended.as_ref()?;
        let kept_work = match ended.ending.status {
            End::Completed => None,
            _ => run.kept_work(&mut NewValues::default()).ok(),
        };
        Some(Self {
            restarted_as,
            definition: run.definition,
            settings: run.root().binding().map(|binding| binding.hash),
            input: digest(&run.root().input),
            kept_work: kept_work.as_ref().map(digest::<KeptWork>),
            was_cancelled_by_other: ended.ending.status == End::Cancelled
                && ended.by != ActorType::Session,
        })
    }

    fn check(&self, creation: &Creation, actor: &Actor) -> Result<()> {
        if self.was_cancelled_by_other {
            deny_to_models(actor, "restart a run that someone else cancelled")?;
        }
        let kept_work = creation.progress.as_ref().map(digest);
        let parts = [
            ("definition", creation.definition == self.definition),
            ("initial settings", creation.settings == self.settings),
            ("input", digest(&creation.input) == self.input),
            ("finished work", kept_work.is_none() || kept_work == self.kept_work),
        ];
        match parts.iter().find(|(_, is_same)| !is_same) {
            Some((part, _)) => {
                Err(Error::corrupt(format!("it differs from its parent in its {part}")))
            }
            None => Ok(()),
        }
    }
}

fn digest<T: serde::Serialize>(data: &T) -> Hash {
    Hash::of(to_canonical(data).as_bytes())
}
