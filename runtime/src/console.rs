//! Shows an owner's work to its observer, on a thread of its own.
//!
//! An observer prints, and printing blocks while nobody reads. The owner must go on obeying meanwhile.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use midrun_core::{Error, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

/// How many pieces may wait to be shown before whatever makes them has to wait too.
const BACKLOG: usize = 16;
/// How long an owner that has been told to leave still waits for its reader.
const LAST_WAIT: Duration = Duration::from_millis(500);

type Showing = Box<dyn FnOnce() + Send>;

#[derive(Clone)]
pub struct Console {
    queue: Sender<Showing>,
    room: Arc<Semaphore>,
}

/// A place in the console's backlog, which is given back when this is dropped.
pub type Room = OwnedSemaphorePermit;

impl Console {
    pub fn start() -> Result<Self> {
        let (queue, showings): (_, Receiver<Showing>) = mpsc::channel();
        let thread = std::thread::Builder::new().name("midrun-console".into());
        thread
            .spawn(move || showings.into_iter().for_each(|show| show()))
            .map_err(|error| Error::io("start a thread", error))?;
        Ok(Self { queue, room: Arc::new(Semaphore::new(BACKLOG)) })
    }

    /// Waits until the reader is not far behind.
    pub async fn room(&self) -> Room {
        self.room.clone().acquire_owned().await.expect("the semaphore is never closed")
    }

    /// Has `show` called after everything that was queued before it. This never waits.
    pub fn queue(&self, room: Option<Room>, show: impl FnOnce() + Send + 'static) {
        // If an observer has panicked, there is nobody left to show anything to.
        let _ = self.queue.send(Box::new(move || {
            show();
            drop(room);
        }));
    }

    /// Waits until everything has been shown. After `park` it waits only briefly.
    pub fn flush(&self, park: &CancellationToken) {
        let (reached, end) = mpsc::channel::<()>();
        self.queue(None, move || drop(reached));
        while end.recv_timeout(LAST_WAIT) == Err(RecvTimeoutError::Timeout) && !park.is_cancelled()
        {
        }
    }
}
