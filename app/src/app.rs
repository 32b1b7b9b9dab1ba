//! An open store. The other files of this crate each add a group of operations to it.

use std::path::Path;
use std::sync::Arc;

use midrun_core::Result;
use midrun_core::decide::Evidence;
use midrun_core::log::{RunId, SessionId};
use midrun_core::run::Run;
use midrun_core::workflow::Definition;
use midrun_runtime::ancestor_session;
use midrun_store::{Loaded, Store};

use crate::Machine;
use crate::machine::LocalMachine;

pub struct App {
    pub(crate) store: Store,
    pub(crate) machine: Arc<dyn Machine>,
}

impl App {
    /// Opens the store at `path`, creating it if there is none.
    pub fn open(path: &Path) -> Result<Self> {
        Store::open(path).map(Self::local)
    }

    /// Opens the store at `path`, if there is one.
    pub fn open_existing(path: &Path) -> Result<Option<Self>> {
        Ok(Store::open_existing(path)?.map(Self::local))
    }

    pub fn with_machine(store: Store, machine: Arc<dyn Machine>) -> Self {
        Self { store, machine }
    }

    /// A second connection to the same store.
    pub fn reopen(&self) -> Result<Self> {
        Self::open(self.store.path().unwrap_or(Path::new("")))
    }

    /// Adds this process's ancestry to what its entry point has observed.
    pub fn evidence(&self, observed: Evidence) -> Result<Evidence> {
        let locks = self.store.locks().unwrap_or_default();
        Ok(Evidence { ancestor: ancestor_session(self.store.reader(), &locks)?, ..observed })
    }

    /// Whether the session has a live owner.
    pub fn is_owned(&self, session: &SessionId) -> bool {
        self.machine.is_owned(session)
    }

    /// The current state of a run.
    pub fn run(&mut self, id: &RunId) -> Result<&Run> {
        self.store.load(id).map(Loaded::run)
    }

    /// The workflow that a run recorded.
    pub fn definition(&mut self, id: &RunId) -> Result<Definition> {
        let hash = self.run(id)?.definition;
        self.store.reader().definition(hash)
    }

    /// Verifies a run from its first event, and makes that the state which this connection acts on.
    pub(crate) fn verify_and_trust(&mut self, id: &RunId) -> Result<Loaded> {
        let verified = midrun_replay::verify_run(self.store.reader(), id)?;
        self.store.trust(verified.clone());
        Ok(verified)
    }

    fn local(store: Store) -> Self {
        let locks = store.locks().unwrap_or_default();
        Self::with_machine(store, Arc::new(LocalMachine { locks }))
    }
}
