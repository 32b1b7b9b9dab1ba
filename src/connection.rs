//! The connection that a [`Midrun`](crate::Midrun)'s clones share, and which thread uses it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use midrun_core::actor::Caller;
use midrun_core::command::Command;
use midrun_core::id::RequestKey;
use midrun_runtime::Client;
use midrun_store::{Call, Committed};

use crate::{Code, Error, Result, RunId};

/// On a fast disk, a trip to another thread and back takes a third as long as a commit. So while
/// commits take less than this, one that has nothing to wait for is made on the caller's thread.
const BRIEF: Duration = Duration::from_millis(1);

pub struct Connection {
    client: Mutex<Client>,
    /// Whether the latest commit took less than [`BRIEF`].
    brisk: AtomicBool,
}

impl Connection {
    pub fn new(client: Client) -> Arc<Self> {
        Arc::new(Self { client: Mutex::new(client), brisk: AtomicBool::new(false) })
    }

    /// Uses the connection on a thread that may block.
    pub async fn with<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&mut Client) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let shared = self.clone();
        // A transaction that panics rolls itself back, so the connection is still sound.
        blocking(move || work(&mut shared.client.lock().unwrap_or_else(PoisonError::into_inner)))
            .await
    }

    pub async fn command(
        self: &Arc<Self>,
        run: RunId,
        caller: Arc<Caller>,
        key: RequestKey,
        command: Command,
    ) -> Result<Committed> {
        // A caller that loops must still let its thread's other tasks run.
        tokio::task::yield_now().await;
        if self.brisk.load(Relaxed)
            && let Ok(mut client) = self.client.try_lock()
        {
            let call = Call { caller: &caller, key: Some(&key) };
            match self.timed(|| client.try_command(&run, call, &command)) {
                Err(error) if error.code() == Code::Busy => {}
                result => return result,
            }
        }
        let shared = self.clone();
        self.with(move |client| {
            let call = Call { caller: &caller, key: Some(&key) };
            shared.timed(|| client.command(&run, call, &command))
        })
        .await
    }

    fn timed(&self, command: impl FnOnce() -> Result<Committed>) -> Result<Committed> {
        let began = Instant::now();
        let result = command();
        let brief = began.elapsed() < BRIEF;
        // A command that writes nothing is quick on any disk.
        if !brief || matches!(result, Ok(Committed { event: Some(_), repeated: false })) {
            self.brisk.store(brief, Relaxed);
        }
        result
    }
}

pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| match error.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(error) => Err(Error::io("reach the store", error)),
    })
}

#[cfg(test)]
mod tests {
    use midrun_store::Store;

    use super::*;

    #[test]
    fn a_command_that_writes_nothing_does_not_vouch_for_the_disk() {
        let connection = Connection::new(Client::new(Store::in_memory("brisk").unwrap()));
        let idle = Ok(Committed { event: None, repeated: false });
        for result in [idle, Err(Error::new(Code::StaleChangeNumber, "refused"))] {
            assert_eq!(connection.timed(|| result.clone()), result);
            assert!(!connection.brisk.load(Relaxed));
        }
    }
}
