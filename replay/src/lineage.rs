//! Follows what a restart inherited back to the run that it came from.

use std::collections::HashMap;

use midrun_core::actor::{Actor, ActorType};
use midrun_core::command::not_for_models;
use midrun_core::fact::{Creation, End, Progress};
use midrun_core::id::RunId;
use midrun_core::json::to_canonical;
use midrun_core::payload::Stash;
use midrun_core::run::Run;
use midrun_core::{Error, Hash, Result, launch};

use crate::index::Index;

/// What is known of the runs that came before the one being audited.
#[derive(Default)]
pub struct Lineage {
    runs: HashMap<RunId, Known>,
    /// The index has been read, so a run that is not in `runs` never existed before this one.
    is_complete: bool,
}

enum Known {
    Restarted(Box<Legacy>),
    NotRestarted,
    Pruned,
    Damaged,
}

/// What a run passes on to its restart.
struct Legacy {
    heir: RunId,
    definition: Hash,
    settings: Option<Hash>,
    input: Hash,
    /// The work that `--continue` keeps, where that is allowed.
    progress: Option<Hash>,
    was_cancelled_by_other: bool,
}

impl Lineage {
    pub fn learn(&mut self, index: &Index) {
        self.runs.extend(index.pruned_runs().map(|run| (run.clone(), Known::Pruned)));
        self.is_complete = true;
    }

    /// Notes a run that has been audited. There is no `state` if it failed.
    pub fn note(&mut self, id: &RunId, state: Option<&Run>) {
        let known = match state {
            Some(run) => {
                Legacy::of(run).map_or(Known::NotRestarted, |it| Known::Restarted(Box::new(it)))
            }
            None => Known::Damaged,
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
            Some(Known::Restarted(legacy)) if legacy.heir == *id => {
                return legacy.check(creation, actor).map(|()| None);
            }
            Some(Known::Restarted(_) | Known::NotRestarted) => {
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
            Some(Known::Pruned) => "has been pruned",
            Some(Known::Damaged) => "is damaged",
        };
        Ok(Some(format!("what it inherited from {parent}, which {why}")))
    }
}

impl Legacy {
    fn of(run: &Run) -> Option<Self> {
        let heir = run.restarted_as.clone()?;
        let ended = run.ended.as_ref()?;
        let progress = match ended.ending.status {
            End::Completed => None,
            _ => launch::progress(run, &mut Stash::default()).ok(),
        };
        Some(Self {
            heir,
            definition: run.definition,
            settings: run.root().binding().map(|binding| binding.hash),
            input: digest(&run.root().input),
            progress: progress.as_ref().map(digest::<Progress>),
            was_cancelled_by_other: ended.ending.status == End::Cancelled
                && ended.by != ActorType::Session,
        })
    }

    fn check(&self, creation: &Creation, actor: &Actor) -> Result<()> {
        if self.was_cancelled_by_other {
            not_for_models(actor, "restart a run that someone else cancelled")?;
        }
        let kept_work = creation.progress.as_ref().map(digest);
        let parts = [
            ("definition", creation.definition == self.definition),
            ("initial settings", creation.settings == self.settings),
            ("input", digest(&creation.input) == self.input),
            ("finished work", kept_work.is_none() || kept_work == self.progress),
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
