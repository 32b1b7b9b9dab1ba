//! Following a run's events.

use std::collections::VecDeque;

use midrun_app::{App, FEED_POLL, Feed, Polled};

use crate::connection::Connection;
use crate::{Midrun, Record, Result, RunId};

/// A run's events in order, each checked against the chain.
pub struct Events {
    connection: Connection,
    feed: Feed,
    ready: VecDeque<Record>,
}

impl Midrun {
    /// The run's events from its first, and then each new one, whichever process records it.
    pub fn subscribe(&self, run: &RunId) -> Events {
        Events {
            connection: self.connection.clone(),
            feed: Feed::of_run(run.clone()),
            ready: VecDeque::new(),
        }
    }
}

impl Events {
    /// Waits for the next event. There is none once the run has ended and has nothing left to send.
    ///
    /// No event is lost if the future is dropped, so it can be used in `select!`.
    pub async fn next(&mut self) -> Result<Option<Record>> {
        while self.ready.is_empty() {
            // A copy moves on, so that a dropped future leaves this feed where it was.
            let mut feed = self.feed.clone();
            let poll = move |app: &mut App| Ok((app.poll(&mut feed)?, feed));
            let (polled, feed) = self.connection.with(poll).await?;
            self.feed = feed;
            match polled {
                Polled::Events(records) => self.ready.extend(records),
                Polled::Quiet => tokio::time::sleep(FEED_POLL).await,
                Polled::Ended => break,
            }
        }
        Ok(self.ready.pop_front())
    }
}
