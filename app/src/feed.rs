//! Following what happens, whichever process records it.
//!
//! SQLite cannot say when another process has written. So a follower asks, and waits [`FEED_POLL`]
//! if there is nothing new.

use std::time::Duration;

use midrun_core::Result;
use midrun_core::log::chain::Head;
use midrun_core::log::{Record, RunId, SessionId};

use crate::App;

pub const FEED_POLL: Duration = Duration::from_millis(25);

/// How far a follower has read.
#[derive(Clone, Debug)]
pub struct Feed(Cursor);

#[derive(Clone, Debug)]
enum Cursor {
    Run { id: RunId, head: Head },
    Store { position: i64 },
}

pub enum Polled {
    /// The next events, in order. There is at least one.
    Events(Vec<Record>),
    /// There is nothing new yet.
    Quiet,
    /// The run has ended, has nothing left to send, and has been read to its end.
    Ended,
}

/// Changes whenever anything that a status shows may have changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Revision {
    position: i64,
    is_owned: bool,
}

impl Feed {
    /// A run's events from its first, each checked against the chain.
    pub fn of_run(id: RunId) -> Self {
        Self::of_run_after(id, Head::default())
    }

    pub(crate) fn of_run_after(id: RunId, head: Head) -> Self {
        Self(Cursor::Run { id, head })
    }
}

impl App {
    /// The events of every run, from now on.
    pub fn feed_of_store(&self) -> Result<Feed> {
        Ok(Feed(Cursor::Store { position: self.store.reader().position()? }))
    }

    /// Reads the next events, and moves the feed past them. No read stays open afterwards.
    pub fn poll(&self, feed: &mut Feed) -> Result<Polled> {
        let reader = self.store.reader();
        let mut is_open = true;
        let mut records = Vec::new();
        match &mut feed.0 {
            Cursor::Run { id, head } => {
                let stream = reader.consistently(|| {
                    is_open = reader.summary(id)?.open;
                    reader.stream(id)
                })?;
                records.extend(
                    reader.next_batch(&stream, head)?.into_iter().map(|stored| stored.record),
                );
            }
            Cursor::Store { position } => {
                for (next, record) in reader.after_position(*position)? {
                    *position = next;
                    records.push(record);
                }
            }
        }
        Ok(if !records.is_empty() {
            Polled::Events(records)
        } else if is_open {
            Polled::Quiet
        } else {
            Polled::Ended
        })
    }

    /// The revision of the store, for someone who shows this session's runs.
    pub fn revision(&self, session: &SessionId) -> Result<Revision> {
        Ok(Revision { position: self.store.reader().position()?, is_owned: self.is_owned(session) })
    }

    /// The same, for someone who shows this run. It may be damaged, or gone.
    pub fn revision_for_run(&self, id: &RunId) -> Result<Revision> {
        let reader = self.store.reader();
        let is_owned = reader.summary(id).is_ok_and(|summary| self.is_owned(&summary.session));
        Ok(Revision { position: reader.position()?, is_owned })
    }
}
