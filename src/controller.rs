//! Steering runs from a program.

use std::pin::Pin;
use std::sync::Arc;

use midrun_app::App;
use midrun_core::decide::command::{Command, Edit};
use midrun_core::decide::launch::Restart;
use midrun_core::decide::{Call, Caller, Evidence};
use midrun_core::log::{IdempotencyKey, Patch, check_name};
use midrun_projections::Committed;
use serde::Serialize;

use crate::connection::Connection;
use crate::context::to_json;
use crate::{ChangeReceipt, Code, FollowUpId, FollowUpReceipt, Midrun, RequestId, Result, RunId};

/// A named program acting on runs, with the authority that each workflow gives `controller`.
///
/// Every method takes a request `key`. Repeating a call with the same key and content returns the
/// first result and changes nothing, so a call whose outcome is unknown can always be made again.
#[derive(Clone)]
pub struct Controller {
    connection: Connection,
    caller: Arc<Caller>,
}

impl Midrun {
    /// A named actor that steers runs.
    pub fn controller(&self, name: &str) -> Controller {
        let evidence = Evidence { controller: Some(name.into()), ..(*self.evidence).clone() };
        Controller {
            connection: self.connection.clone(),
            caller: Arc::new(Caller::classify(&evidence, "api")),
        }
    }
}

impl Controller {
    /// Applies a JSON Patch to the run's settings. Await the result for the receipt.
    pub fn change_settings(&self, run: &RunId, key: &str, patch: impl Serialize) -> ChangeSettings {
        let patch = to_json(patch, Code::InvalidPatch).and_then(Patch::from_value);
        ChangeSettings {
            controller: self.clone(),
            run: run.clone(),
            key: key.into(),
            patch,
            scope: None,
            expect: None,
        }
    }

    /// Saves a prompt to be sent once the run has completed.
    pub async fn queue_follow_up(
        &self,
        run: &RunId,
        key: &str,
        prompt: &str,
    ) -> Result<FollowUpReceipt> {
        self.command(run, key, Command::QueueFollowUp { prompt: prompt.into() })
            .await?
            .receipt(FollowUpReceipt::of)
    }

    /// Removes an unsent follow-up that this controller queued.
    pub async fn remove_follow_up(&self, run: &RunId, key: &str, id: FollowUpId) -> Result<()> {
        self.command(run, key, Command::RemoveFollowUp { id: id.to_string() }).await.map(drop)
    }

    /// Answers a checkpoint whose `by` lists `controller`.
    pub async fn answer(
        &self,
        run: &RunId,
        key: &str,
        request: &RequestId,
        answer: impl Serialize,
    ) -> Result<()> {
        let answer = to_json(answer, Code::InvalidOutput)?;
        self.command(run, key, Command::Answer { request: request.clone(), answer, note: None })
            .await
            .map(drop)
    }

    /// Finishes an agent step.
    pub async fn submit(
        &self,
        run: &RunId,
        key: &str,
        request: &RequestId,
        output: impl Serialize,
    ) -> Result<()> {
        let output = to_json(output, Code::InvalidOutput)?;
        self.command(run, key, Command::Submit { request: request.clone(), output }).await.map(drop)
    }

    /// Lets the current step finish, and then holds the run.
    pub async fn pause(&self, run: &RunId, key: &str) -> Result<()> {
        self.command(run, key, Command::Pause).await.map(drop)
    }

    /// Ends the run, stops its step and cancels its follow-ups.
    pub async fn cancel(&self, run: &RunId, key: &str) -> Result<()> {
        let cancel = self.prepare(run, key, |app, run, call| app.cancel(run, call))?;
        self.connection.with_another(cancel).await.map(drop)
    }

    /// Saves a new run with a finished one's input, workflow and final root settings.
    pub async fn restart(&self, run: &RunId, key: &str) -> Result<RunId> {
        self.relaunch(run, key, Restart::default()).await
    }

    /// Like [`Self::restart`], but keeps finished work and begins at the step that failed.
    pub async fn continue_run(&self, run: &RunId, key: &str) -> Result<RunId> {
        self.relaunch(run, key, Restart { keep_work: true, ..Restart::default() }).await
    }

    async fn relaunch(&self, run: &RunId, key: &str, how: Restart) -> Result<RunId> {
        self.call(run, key, move |app, run, call| Ok(app.restart(run, call, how)?.run)).await
    }

    async fn command(&self, run: &RunId, key: &str, command: Command) -> Result<Committed> {
        self.call(run, key, move |app, run, call| app.command(run, call, &command)).await
    }

    async fn call<T: Send + 'static>(
        &self,
        run: &RunId,
        key: &str,
        work: impl FnOnce(&mut App, &RunId, Call<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.connection.with(self.prepare(run, key, work)?).await
    }

    /// Gives `work` this controller's call, in a form that another thread can run.
    fn prepare<T, F: FnOnce(&mut App, &RunId, Call<'_>) -> Result<T>>(
        &self,
        run: &RunId,
        key: &str,
        work: F,
    ) -> Result<impl FnOnce(&mut App) -> Result<T> + use<T, F>> {
        check_name("controller's name", &self.caller.actor.name)?;
        let caller = self.caller.clone();
        let run = run.clone();
        let key = IdempotencyKey::from(key);
        Ok(move |app: &mut App| work(app, &run, caller.keyed_call(Some(&key))))
    }
}

/// A change that is made when it is awaited.
#[must_use = "nothing changes until this is awaited"]
pub struct ChangeSettings {
    controller: Controller,
    run: RunId,
    key: IdempotencyKey,
    patch: Result<Patch>,
    scope: Option<String>,
    expect: Option<u64>,
}

impl ChangeSettings {
    /// Names the scope by ID, mount path or `root`. That is needed when several are open.
    pub fn scope(self, scope: impl std::fmt::Display) -> Self {
        Self { scope: Some(scope.to_string()), ..self }
    }

    /// Refuses the change unless the scope is still at this change number.
    pub fn expect(self, change_number: u64) -> Self {
        Self { expect: Some(change_number), ..self }
    }
}

impl IntoFuture for ChangeSettings {
    type Output = Result<ChangeReceipt>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { controller, run, key, patch, scope, expect } = self;
        Box::pin(async move {
            let change = Command::ChangeSettings { edit: Edit::Patch(patch?), scope, expect };
            controller.command(&run, key.as_str(), change).await?.receipt(ChangeReceipt::of)
        })
    }
}
