//! Executing a run inside a program.

use std::path::PathBuf;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};

use midrun_app::{App, note_missing_action};
use midrun_core::decide::takeover::Resumption;
use midrun_core::log::fact::Host;
use midrun_projections::Detail;
use midrun_runtime::{Actions, Observer, OwnerEvent, Setup};

use crate::engine::MessageHandler;
use crate::{CancellationToken, Midrun, Result, RunId, Settle, StatusView, Wait, environment};

/// A run that is executed when this is awaited. If its session has a live owner already, it is left
/// to that owner, and its status is returned at once.
#[must_use = "nothing runs until this is awaited"]
pub struct Resume {
    midrun: Midrun,
    run: RunId,
    how: Resumption,
    folder: Option<PathBuf>,
    wait: Wait,
    park: CancellationToken,
}

impl Midrun {
    /// Verifies the run, lifts its pause, and executes it until it ends or must wait. Await the result
    /// for its status then. Dropping the future parks the run.
    pub fn resume(&self, run: &RunId) -> Resume {
        Resume {
            midrun: self.clone(),
            run: run.clone(),
            how: Resumption::default(),
            folder: None,
            wait: Wait::default(),
            park: CancellationToken::new(),
        }
    }
}

impl Resume {
    /// Sends the run's messages to this shell command, from now on.
    pub fn agent(mut self, command: &str) -> Self {
        self.how.host = Some(Host::Command(command.into()));
        self
    }

    /// Has the run work in this folder from now on, as after its project has been moved.
    pub fn folder(mut self, path: impl Into<PathBuf>) -> Self {
        self.folder = Some(path.into());
        self
    }

    /// Says what to do about a step or a send that a crash left uncertain.
    pub fn settle(mut self, settle: Settle) -> Self {
        self.how.settle = Some(settle);
        self
    }

    /// Says whether to stay while the run waits for an answer or a submission.
    pub fn wait(self, wait: Wait) -> Self {
        Self { wait, ..self }
    }

    /// Parks the run when `token` is cancelled. Unlike dropping the future, this lets you wait until
    /// its step has stopped.
    pub fn park_on(self, token: &CancellationToken) -> Self {
        Self { park: token.child_token(), ..self }
    }

    async fn execute(self) -> Result<StatusView> {
        let Self { midrun, run, mut how, folder, wait, park } = self;
        how.folder = folder.as_deref().map(environment::existing_folder).transpose()?;
        let _park_when_dropped = park.clone().drop_guard();
        let missing_action = Arc::new(OnceLock::new());
        let actions = Actions {
            functions: midrun.actions.clone(),
            runtime: tokio::runtime::Handle::current(),
        };
        let setup = Setup {
            has_reader: midrun.on_message.is_some(),
            wait,
            actions: Some(actions),
            ..Setup::new(observer(midrun.on_message.clone(), missing_action.clone()))
        };
        let caller = midrun.caller();
        let own = move |app: &mut App| {
            if let Some(owner) = app.resume(&run, caller.call(), &how, &setup)? {
                owner.block_on(&park)?;
            }
            app.fresh_status(&run, Detail::Full)
        };
        let mut status = midrun.connection.with_another(own).await?;
        if let Some(action) = missing_action.get() {
            note_missing_action(&mut status, action);
        }
        Ok(status)
    }
}

impl IntoFuture for Resume {
    type Output = Result<StatusView>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.execute())
    }
}

fn observer(on_message: Option<MessageHandler>, missing_action: Arc<OnceLock<String>>) -> Observer {
    Arc::new(move |event| {
        match (event, &on_message) {
            (OwnerEvent::Message(message), Some(handler)) => handler(message),
            (OwnerEvent::MissingAction(action), _) => {
                missing_action.get_or_init(|| action.to_owned());
            }
            _ => {}
        }
        Ok(())
    })
}
