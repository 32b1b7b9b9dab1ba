//! Executing a run inside a program.

use std::path::PathBuf;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};

use midrun_core::fact::Host;
use midrun_runtime::{Actions, Client, Resumption, Setup, Sight};
use midrun_store::Call;

use crate::connection::blocking;
use crate::{CancellationToken, Midrun, Result, RunId, Settle, StatusView, Wait};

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

impl Resume {
    pub(crate) fn new(midrun: Midrun, run: RunId) -> Self {
        Self {
            midrun,
            run,
            how: Resumption::default(),
            folder: None,
            wait: Wait::default(),
            park: CancellationToken::new(),
        }
    }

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
        how.folder = folder.as_deref().map(crate::existing_folder).transpose()?;
        let _park_when_dropped = park.clone().drop_guard();
        let lacking = Arc::new(OnceLock::new());
        let (handler, lacks) = (midrun.on_message.clone(), lacking.clone());
        let setup = Setup {
            audience: handler.is_some(),
            observer: Arc::new(move |sight| {
                match (sight, &handler) {
                    (Sight::Message(message), Some(handler)) => handler(message),
                    (Sight::Lacks(action), _) => drop(lacks.set(action.to_owned())),
                    _ => {}
                }
                Ok(())
            }),
            commentary: false,
            wait,
            actions: Some(Actions {
                functions: midrun.actions.clone(),
                runtime: tokio::runtime::Handle::current(),
            }),
            link: None,
            binary: None,
            path: None,
        };
        let (store, caller, id) =
            (midrun.connection.with(|client| client.reopen()).await?, midrun.caller(), run.clone());
        blocking(move || {
            let owner = Client::new(store).resume(
                &id,
                Call { caller: &caller, key: None },
                &how,
                &setup,
            )?;
            owner.map_or(Ok(()), |owner| owner.block_on(&park))
        })
        .await?;
        let mut status = midrun.status(&run).await?;
        lacking.get().into_iter().for_each(|action| status.lack(action));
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
