//! Pruning, rebuilding, backing up and restoring.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use midrun_core::decide::Caller;
use midrun_core::decide::upkeep::{self, Upkeep};
use midrun_core::keys::Keyring;
use midrun_core::log::RunId;
use midrun_core::text::count;
use midrun_core::time::Millis;
use midrun_core::{Advice, Code, Error, Result};
use midrun_projections::{Pruned, Summary};
use midrun_runtime::session_lock;
use midrun_store::{Filter, Store};

use crate::{App, VerifyOptions, VerifyReport};

/// Which runs to prune.
#[derive(Clone, Debug, Default)]
pub struct PruneRequest {
    /// Runs, by prefixes of their IDs.
    pub named: Vec<String>,
    /// Also every run that ended at least this long ago and has nothing left to send.
    pub older_than: Option<Millis>,
    /// Only say what would go.
    pub dry_run: bool,
}

impl App {
    /// Deletes finished runs, and leaves no copy of them in the file.
    pub fn prune(&mut self, caller: &Caller, request: &PruneRequest) -> Result<Vec<Pruned>> {
        check_allowed(Upkeep::Prune, caller)?;
        let ids = self.runs_to_prune(request)?;
        let now = self.machine.now();
        if request.dry_run {
            return self
                .store
                .write(now, |transaction| ids.iter().map(|id| transaction.prunable(id)).collect());
        }
        let pruned = self.store.write(now, |transaction| transaction.prune(&ids, caller))?;
        self.store.shrink().map_err(|error| {
            let runs = count(pruned.len() as u64, "run");
            error
                .at(format_args!("{runs} pruned, but the file still holds the text"))
                .with_hint(Advice::PruneAgain)
        })?;
        Ok(pruned)
    }

    /// Makes the projections again, if the log verifies. `progress` is told of each batch of events.
    pub fn rebuild(&mut self, caller: &Caller, progress: &dyn Fn(u64)) -> Result<VerifyReport> {
        check_allowed(Upkeep::Rebuild, caller)?;
        let options = VerifyOptions { progress: Some(progress), ..VerifyOptions::default() };
        midrun_replay::rebuild(&mut self.store, self.machine.now(), &options)
    }

    /// Copies the store to a new file, even while it is in use.
    pub fn backup(&self, destination: &Path) -> Result<()> {
        self.store.backup(destination)
    }

    fn runs_to_prune(&mut self, request: &PruneRequest) -> Result<Vec<RunId>> {
        let named: BTreeSet<RunId> =
            request.named.iter().map(|prefix| self.find(prefix)).collect::<Result<_>>()?;
        let now = self.machine.now();
        let is_old = |run: &Summary| match (run.ended, request.older_than) {
            (Some(ended), Some(age)) => !run.open && now.since(ended) >= age,
            _ => false,
        };
        let keyring = self.config.keyring()?;
        let mut ids = named.clone();
        // The newest comes first, so a restart has been decided on before its parent is.
        for run in self.store.reader().runs(Filter::default())? {
            if !named.contains(&run.id) && !is_old(&run) {
                continue;
            }
            match self.surviving_dependant(&run, &keyring, &ids)? {
                None => ids.insert(run.id),
                Some(child) if named.contains(&run.id) => {
                    return Err(upkeep::still_needed(&run.id, &child));
                }
                Some(_) => continue,
            };
        }
        Ok(ids.into_iter().collect())
    }

    /// The restart that needs `run`, unless that has gone or is `going`.
    fn surviving_dependant(
        &mut self,
        run: &Summary,
        keyring: &Keyring,
        going: &BTreeSet<RunId>,
    ) -> Result<Option<RunId>> {
        if run.abandoned {
            return Ok(None);
        }
        let child = upkeep::needed_by(self.run(&run.id)?, keyring).cloned();
        Ok(child
            .filter(|child| !going.contains(child) && self.store.reader().stream(child).is_ok()))
    }
}

/// Replaces the store at `target`, if `backup` verifies. Returns where the old store has been kept.
/// It needs no [`App`], since that store may be too damaged to open.
pub fn restore(backup: &Path, target: &Path, caller: &Caller) -> Result<Option<PathBuf>> {
    check_allowed(Upkeep::Restore, caller)?;
    let Some(backup) = Store::open_existing(backup)? else {
        return Err(Error::new(Code::NotFound, format!("{} holds no store", backup.display()))
            .with_hint(Advice::NameBackup));
    };
    midrun_replay::verify_store(backup.reader(), &VerifyOptions::default())?.verdict().map_err(
        |error| error.at("the backup").with_hint("nothing was changed. Choose another backup"),
    )?;
    if session_lock::any_owner(&Store::locks_of(target)) {
        return Err(Error::new(
            Code::SessionBusy,
            "a process is still running a workflow in this store",
        )
        .with_hint("stop it or close its agent first"));
    }
    backup.restore_to(target, midrun_runtime::now())
}

fn check_allowed(upkeep: Upkeep, caller: &Caller) -> Result<()> {
    upkeep.check_allowed(&caller.actor).map_err(|error| caller.explain(error))
}
