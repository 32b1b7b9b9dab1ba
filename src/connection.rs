//! The connection that a [`Midrun`](crate::Midrun)'s clones share.
//!
//! A store waits for locks and for the disk, so it is only ever used on tokio's blocking threads.

use std::sync::{Arc, Mutex, PoisonError};

use midrun_app::App;

use crate::{Error, Result};

#[derive(Clone)]
pub struct Connection {
    app: Arc<Mutex<App>>,
    open_another: Arc<dyn Fn() -> Result<App> + Send + Sync>,
}

impl Connection {
    pub fn new(app: App) -> Self {
        Self { open_another: Arc::new(app.opener()), app: Arc::new(Mutex::new(app)) }
    }

    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut App) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let app = self.app.clone();
        // A transaction that panics rolls itself back, so the connection is still sound.
        blocking(move || work(&mut app.lock().unwrap_or_else(PoisonError::into_inner))).await
    }

    /// Does long or urgent work on a connection of its own, so that neither waits for the other.
    pub async fn with_another<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut App) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let open = self.open_another.clone();
        blocking(move || work(&mut open()?)).await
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
