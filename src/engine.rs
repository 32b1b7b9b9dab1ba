//! An open store, and the actions that this program can perform.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use midrun_app::{App, Config, VerifyOptions};
use midrun_core::decide::launch::{NewRun, SessionChoice};
use midrun_core::decide::{Caller, Evidence};
use midrun_projections::Detail;
use midrun_runtime::ActionFn;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::connection::Connection;
use crate::context::to_json;
use crate::{
    Code, Context, Error, Message, Result, RunId, StatusView, UserConfig, Workflow, environment,
};

pub type MessageHandler = Arc<dyn Fn(&Message) + Send + Sync>;

/// A store of runs. Clones share one connection. Its methods need a tokio runtime.
#[derive(Clone)]
pub struct Midrun {
    pub(crate) connection: Connection,
    pub(crate) evidence: Arc<Evidence>,
    pub(crate) actions: Arc<HashMap<String, ActionFn>>,
    pub(crate) on_message: Option<MessageHandler>,
}

impl Midrun {
    /// Opens the store at `path`, creating it if there is none.
    ///
    /// A program that a model or a workflow step started acts as that session here, whatever it
    /// names its controllers.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let app = App::open(path.as_ref(), UserConfig::find())?;
        let evidence = Arc::new(app.evidence(environment::observe(false))?);
        Ok(Self {
            connection: Connection::new(app),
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

    /// Saves a parked run in a new session, to run in the current folder.
    pub async fn create(&self, workflow: &Workflow, input: impl Serialize) -> Result<RunId> {
        let workflow = workflow.clone();
        let input = to_json(input, Code::InvalidInput)?;
        let caller = self.caller();
        let create = move |app: &mut App| {
            let new = NewRun {
                definition: workflow.definition(),
                input,
                overrides: None,
                session: SessionChoice::ExecutedByCaller,
                host: None,
                folder: environment::current_folder()?,
            };
            app.create(caller.call(), &new)
        };
        Ok(self.connection.with(create).await?.run)
    }

    /// Where the run stands, with its whole output and its prompts.
    pub async fn status(&self, run: &RunId) -> Result<StatusView> {
        let run = run.clone();
        self.connection.with(move |app| app.status(&run, Detail::Full)).await
    }

    /// The run's current root settings.
    pub async fn settings<S: DeserializeOwned>(&self, run: &RunId) -> Result<S> {
        let run = run.clone();
        let value = self
            .connection
            .with(move |app| {
                let (_, root) = app.run(&run)?.scope("root")?;
                Ok(root.value.clone())
            })
            .await?;
        S::deserialize(&*value).map_err(|error| {
            Error::new(Code::InvalidSettings, format!("the settings do not fit: {error}"))
        })
    }

    /// Checks every hash and projection of the run.
    pub async fn verify(&self, run: &RunId) -> Result<()> {
        self.check_history(run.clone(), false).await
    }

    /// Verifies the run, and judges its history again by its recorded workflow.
    pub async fn audit(&self, run: &RunId) -> Result<()> {
        self.check_history(run.clone(), true).await
    }

    async fn check_history(&self, run: RunId, audit: bool) -> Result<()> {
        let check = move |app: &mut App| {
            let keyring = if audit { Some(Arc::new(UserConfig::find().keyring()?)) } else { None };
            let keyring = keyring.as_ref();
            app.verify(&VerifyOptions {
                run: Some(&run),
                audit,
                keyring,
                ..VerifyOptions::default()
            })
        };
        self.connection.with_another(check).await?.verdict()
    }

    pub(crate) fn caller(&self) -> Caller {
        Caller::classify(&self.evidence, "api")
    }
}
