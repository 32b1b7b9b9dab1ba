//! An open store. The other files of this crate each add a group of operations to it.

use std::path::Path;
use std::sync::Arc;

use midrun_core::Result;
use midrun_core::decide::Evidence;
use midrun_core::log::{RunId, SessionId};
use midrun_core::run::Run;
use midrun_core::secrets::is_set;
use midrun_core::workflow::{Definition, missing_secrets};
use midrun_runtime::{Config, ancestor_session};
use midrun_store::{Loaded, Store};

use crate::machine::LocalMachine;
use crate::{Machine, Person};

pub struct App {
    pub(crate) store: Store,
    pub(crate) machine: Arc<dyn Machine>,
    pub(crate) config: Arc<dyn Config>,
    pub(crate) person: Option<Arc<dyn Person>>,
    /// The run whose owner's secrets the store has been told of.
    knows_secrets_of: Option<RunId>,
}

impl App {
    /// Opens the store at `path`, creating it if there is none.
    pub fn open(path: &Path, config: Arc<dyn Config>) -> Result<Self> {
        Ok(Self::local(Store::open(path)?, config))
    }

    /// Opens the store at `path`, if there is one.
    pub fn open_existing(path: &Path, config: Arc<dyn Config>) -> Result<Option<Self>> {
        Ok(Store::open_existing(path)?.map(|store| Self::local(store, config)))
    }

    pub fn with_machine(store: Store, machine: Arc<dyn Machine>, config: Arc<dyn Config>) -> Self {
        Self { store, machine, config, person: None, knows_secrets_of: None }
    }

    /// Gives it a way to ask its caller, if that is a person, to confirm or sign.
    #[must_use]
    pub fn asking(self, person: Arc<dyn Person>) -> Self {
        Self { person: Some(person), ..self }
    }

    /// A second connection to the same store.
    pub fn reopen(&self) -> Result<Self> {
        self.opener()()
    }

    /// A function that makes more connections to the same store, and does not need this one.
    pub fn opener(&self) -> impl Fn() -> Result<Self> + Send + Sync + use<> {
        let path = self.store.path().unwrap_or(Path::new("")).to_owned();
        let config = self.config.clone();
        move || Self::open(&path, config.clone())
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

    /// The secrets that steps of the run require, and that this process does not have.
    pub fn missing_secrets(&mut self, id: &RunId) -> Result<Vec<String>> {
        let definition = self.store.workflow(id)?.definition;
        let missing =
            missing_secrets(definition.secrets(), |name| is_set(self.store.variables(), name));
        Ok(missing.into_iter().map(str::to_owned).collect())
    }

    /// Has what is written to a run checked for its owner's secrets, as well as for this process's.
    pub(crate) fn learn_secrets_of_run(&mut self, id: &RunId) -> Result<()> {
        if self.knows_secrets_of.as_ref() != Some(id) {
            self.learn_secrets_of_session(&self.store.reader().summary(id)?.session)?;
            self.knows_secrets_of = Some(id.clone());
        }
        Ok(())
    }

    pub(crate) fn learn_secrets_of_session(&mut self, session: &SessionId) -> Result<()> {
        self.knows_secrets_of = None;
        self.store
            .set_owners_variables(self.machine.owners_variables(self.store.reader(), session)?);
        Ok(())
    }

    fn local(mut store: Store, config: Arc<dyn Config>) -> Self {
        store.set_variables(Arc::new(midrun_runtime::variables()));
        let locks = store.locks().unwrap_or_default();
        Self::with_machine(store, Arc::new(LocalMachine { locks }), config)
    }
}
