//! Shows an owner's work to its observer, on a thread of its own.
//!
//! An observer prints, and printing blocks while nobody reads. The owner must go on obeying meanwhile.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use midrun_core::{Error, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::{Channel, Observer, OwnerEvent};

/// How many pieces may wait to be shown before whatever makes them has to wait too.
const BACKLOG: usize = 16;
/// How long an owner that has been told to leave still waits for its reader.
const LAST_WAIT: Duration = Duration::from_millis(500);

type Showing = Box<dyn FnOnce(&Observer) + Send>;

#[derive(Clone)]
pub struct Console {
    queue: Sender<Showing>,
    room: Arc<Semaphore>,
}

/// A place in the console's backlog, which is given back when this is dropped.
pub type Room = OwnedSemaphorePermit;

impl Console {
    pub fn start(observer: Observer) -> Result<Self> {
        let (queue, showings) = mpsc::channel::<Showing>();
        let show_each = move || {
            for show in showings {
                show(&observer);
            }
        };
        std::thread::Builder::new()
            .name("midrun-console".into())
            .spawn(show_each)
            .map_err(|error| Error::io("start a thread", error))?;
        Ok(Self { queue, room: Arc::new(Semaphore::new(BACKLOG)) })
    }

    /// Waits until the reader is not far behind.
    pub async fn room(&self) -> Room {
        self.room.clone().acquire_owned().await.expect("the semaphore is never closed")
    }

    /// Has `show` called after everything that was queued before it. This never waits.
    pub fn queue(&self, room: Option<Room>, show: impl FnOnce(&Observer) + Send + 'static) {
        // If an observer has panicked, there is nobody left to show anything to.
        let _ = self.queue.send(Box::new(move |observer| {
            show(observer);
            drop(room);
        }));
    }

    /// Shows what a child has printed. Output that cannot be shown is still captured.
    pub fn show_output(&self, room: Option<Room>, channel: Channel, bytes: Vec<u8>) {
        if !bytes.is_empty() {
            self.queue(room, move |observer| {
                let _ = observer(OwnerEvent::Output(channel, &bytes));
            });
        }
    }

    pub fn end_output(&self, channel: Channel) {
        self.queue(None, move |observer| {
            let _ = observer(OwnerEvent::Output(channel, &[]));
        });
    }

    /// Waits until everything has been shown. After `park` it waits only briefly.
    pub fn flush(&self, park: &CancellationToken) {
        let (reached_end, wait) = mpsc::channel::<()>();
        self.queue(None, move |_| drop(reached_end));
        while wait.recv_timeout(LAST_WAIT) == Err(RecvTimeoutError::Timeout) {
            if park.is_cancelled() {
                return;
            }
        }
    }
}
