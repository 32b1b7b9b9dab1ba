//! Follows what a restart inherited back to the run that it came from.

use std::collections::HashMap;

use midrun_core::decide::deny_to_sessions;
use midrun_core::decide::launch::check_cancellation;
use midrun_core::json::to_canonical;
use midrun_core::log::fact::{Creation, End, KeptWork};
use midrun_core::log::{Actor, NewValues, RunId, SessionId};
use midrun_core::run::{Ended, Run};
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
    signers: Vec<String>,
    starting_session: Option<SessionId>,
    ended: Ended,
    unvouched: Option<Error>,
}

/// What came of following a restart to its parent.
pub enum Inherited {
    /// `unvouched` is the first thing in the parent that keys should vouch for, and do not.
    Checked { unvouched: Option<Error> },
    /// Says what could not be checked, and why.
    Unchecked(String),
}

impl Lineage {
    /// Takes from a sound index which runs have been pruned.
    pub fn learn(&mut self, index: &Index) {
        self.runs.extend(index.pruned_runs().map(|run| (run.clone(), KnownRun::Pruned)));
        self.is_complete = true;
    }

    /// Notes a run that has passed its audit.
    pub fn note(&mut self, run: &Run, unvouched: Option<&Error>) {
        let known = match Inheritance::of(run, unvouched) {
            Some(inheritance) => KnownRun::Restarted(Box::new(inheritance)),
            None => KnownRun::NotRestarted,
        };
        self.runs.insert(run.id.clone(), known);
    }

    pub fn note_damaged(&mut self, id: &RunId) {
        self.runs.insert(id.clone(), KnownRun::Damaged);
    }

    /// Checks the first event of a restart against its parent.
    pub fn check(
        &self,
        id: &RunId,
        parent: &RunId,
        creation: &Creation,
        actor: &Actor,
    ) -> Result<Inherited> {
        let why = match self.runs.get(parent) {
            Some(KnownRun::Restarted(inheritance)) if inheritance.restarted_as == *id => {
                inheritance.check(creation, actor)?;
                return Ok(Inherited::Checked { unvouched: inheritance.unvouched.clone() });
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
        Ok(Inherited::Unchecked(format!("what it inherited from {parent}, which {why}")))
    }
}

impl Inheritance {
    fn of(run: &Run, unvouched: Option<&Error>) -> Option<Self> {
        let restarted_as = run.restarted_as.clone()?;
        let ended = run.ended.as_ref()?;
        let kept_work = match ended.ending.status {
            End::Completed => None,
            _ => run.kept_work(&mut NewValues::default()).ok(),
        };
        Some(Self {
            restarted_as,
            definition: run.definition,
            // After a redaction, this differs from the hash that was recorded.
            settings: run.root().scope.as_ref().map(|scope| Hash::of_value(&scope.value)),
            input: digest(&run.root().input),
            kept_work: kept_work.as_ref().map(digest::<KeptWork>),
            signers: run.signers.clone(),
            starting_session: run.starting_session.clone(),
            ended: ended.clone(),
            unvouched: unvouched.cloned(),
        })
    }

    fn check(&self, creation: &Creation, actor: &Actor) -> Result<()> {
        check_cancellation(&self.ended, actor)?;
        let session = actor.session();
        if session.as_ref() != Some(&creation.conversation.session)
            && session != self.starting_session
        {
            deny_to_sessions(actor, "restart a run of another session")?;
        }
        let kept_work = creation.progress.as_ref().map(digest);
        let parts = [
            ("definition", creation.definition == self.definition),
            ("initial settings", creation.settings == self.settings),
            ("input", digest(&creation.input) == self.input),
            ("keys", creation.signers == self.signers),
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
