//! An open store, and the actions that this program can perform.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use midrun_core::actor::{Caller, Evidence};
use midrun_projections::Detail;
use midrun_replay::Inquiry;
use midrun_runtime::{ActionFn, Client};
use midrun_store::{Call, NewRun};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::connection::{Connection, blocking};
use crate::context::to_json;
use crate::{
    Code, Context, Controller, Error, Events, Message, Result, Resume, RunId, StatusView, Workflow,
    surroundings,
};

pub type MessageHandler = Arc<dyn Fn(&Message) + Send + Sync>;

/// A store of runs. Clones share one connection. Its methods need a tokio runtime.
#[derive(Clone)]
pub struct Midrun {
    pub(crate) connection: Arc<Connection>,
    evidence: Arc<Evidence>,
    pub(crate) actions: Arc<HashMap<String, ActionFn>>,
    pub(crate) on_message: Option<MessageHandler>,
}

impl Midrun {
    /// Opens the store at `path`, creating it if there is none.
    ///
    /// A program that a model or a workflow step started acts as that session here, whatever it
    /// names its controllers.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let client = Client::open(path.as_ref())?;
        let evidence = Arc::new(client.evidence(surroundings::observe(false))?);
        Ok(Self {
            connection: Connection::new(client),
            evidence,
            actions: Arc::default(),
            on_message: None,
        })
    }

    /// Registers the function that `action` nodes call by `name`. An error or a panic in it fails that
    /// step only.
    #[must_use]
    pub fn action<S, I, O, E, F>(
        mut self,
        name: &str,
        function: impl Fn(Context<S, I>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        S: DeserializeOwned,
        I: DeserializeOwned,
        O: Serialize,
        E: Display,
        F: Future<Output = Result<O, E>> + Send + 'static,
    {
        let erased: ActionFn = Arc::new(move |call| {
            let running = Context::new(call).map(&function);
            Box::pin(async move {
                let output = running?.await.map_err(|error| format!("{error:#}"))?;
                serde_json::to_value(output)
                    .map_err(|error| format!("its result is not JSON: {error}"))
            })
        });
        Arc::make_mut(&mut self.actions).insert(name.into(), erased);
        self
    }

    /// Receives the notices, prompts and follow-ups of runs that have no agent command, in order. A
    /// message counts as sent when `handler` returns, and the run waits for that.
    ///
    /// Without a handler, follow-ups stay unsent until something else resumes the run.
    #[must_use]
    pub fn on_message(self, handler: impl Fn(&Message) + Send + Sync + 'static) -> Self {
        Self { on_message: Some(Arc::new(handler)), ..self }
    }

    /// A named actor that steers runs.
    pub fn controller(&self, name: &str) -> Controller {
        let evidence = Evidence { controller: Some(name.into()), ..(*self.evidence).clone() };
        Controller::new(self.clone(), Caller::classify(&evidence, "api"))
    }

    /// Saves a parked run in a new session, to run in the current folder.
    pub async fn create(&self, workflow: &Workflow, input: impl Serialize) -> Result<RunId> {
        let (workflow, input, caller) =
            (workflow.clone(), to_json(input, Code::InvalidInput)?, self.caller());
        self.connection
            .with(move |client| {
                let (definition, folder) = (workflow.definition(), surroundings::current_folder()?);
                let new = NewRun {
                    definition,
                    input,
                    overrides: None,
                    session: None,
                    host: None,
                    folder,
                };
                Ok(client.create(Call { caller: &caller, key: None }, new)?.run)
            })
            .await
    }

    /// Verifies the run, lifts its pause, and executes it until it ends or must wait. Await the result
    /// for its status then. Dropping the future parks the run.
    pub fn resume(&self, run: &RunId) -> Resume {
        Resume::new(self.clone(), run.clone())
    }

    /// Where the run stands, with its whole output and its prompts.
    pub async fn status(&self, run: &RunId) -> Result<StatusView> {
        let run = run.clone();
        self.connection.with(move |client| client.status(&run, Detail::Full)).await
    }

    /// The run's current root settings.
    pub async fn settings<S: DeserializeOwned>(&self, run: &RunId) -> Result<S> {
        let run = run.clone();
        let value = self
            .connection
            .with(move |client| Ok(client.store.load(&run)?.run().scope("root")?.1.value.clone()))
            .await?;
        S::deserialize(&*value).map_err(|error| {
            Error::new(Code::InvalidSettings, format!("the settings do not fit: {error}"))
        })
    }

    /// The run's events from its first, and then each new one, whichever process records it.
    pub fn subscribe(&self, run: &RunId) -> Events {
        Events::new(self.clone(), run.clone())
    }

    /// Checks every hash and projection of the run.
    pub async fn verify(&self, run: &RunId) -> Result<()> {
        self.inquire(run.clone(), false).await
    }

    /// Verifies the run, and judges its history again by its recorded workflow.
    pub async fn audit(&self, run: &RunId) -> Result<()> {
        self.inquire(run.clone(), true).await
    }

    async fn inquire(&self, run: RunId, audit: bool) -> Result<()> {
        // This can take long, so it gets a connection of its own.
        let store = self.connection.with(|client| client.reopen()).await?;
        blocking(move || {
            store.reader().stream(&run)?;
            midrun_replay::verify_store(
                store.reader(),
                &Inquiry { run: Some(&run), audit, ..Inquiry::default() },
            )?
            .verdict()
        })
        .await
    }

    pub(crate) fn caller(&self) -> Caller {
        Caller::classify(&self.evidence, "api")
    }
}
