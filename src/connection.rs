//! The connection that a [`Midrun`](crate::Midrun)'s clones share.
//!
//! A store waits for locks and for the disk, so it is only ever used on tokio's blocking threads.

use std::sync::{Arc, Mutex, PoisonError};

use midrun_app::App;

use crate::{Error, Result};

#[derive(Clone)]
pub struct Connection(Arc<Mutex<App>>);

impl Connection {
    pub fn new(app: App) -> Self {
        Self(Arc::new(Mutex::new(app)))
    }

    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut App) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let app = self.0.clone();
        // A transaction that panics rolls itself back, so the connection is still sound.
        blocking(move || work(&mut app.lock().unwrap_or_else(PoisonError::into_inner))).await
    }

    /// Does long work on a connection of its own, so that this one stays free.
    pub async fn with_another<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut App) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut another = self.with(|app| app.reopen()).await?;
        blocking(move || work(&mut another)).await
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        Err(error) => Err(Error::io("reach the store", error)),
    }
}
