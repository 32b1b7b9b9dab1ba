//! Following a run's events.

use std::collections::VecDeque;
use std::time::Duration;

use midrun_core::chain::Head;

use crate::{Midrun, Record, Result, RunId};

const POLL: Duration = Duration::from_millis(20);

/// A run's events in order, each checked against the chain.
pub struct Events {
    midrun: Midrun,
    run: RunId,
    head: Head,
    ready: VecDeque<Record>,
}

impl Events {
    pub(crate) fn new(midrun: Midrun, run: RunId) -> Self {
        Self { midrun, run, head: Head::default(), ready: VecDeque::new() }
    }

    /// Waits for the next event. There is none once the run has ended and has nothing left to send.
    ///
    /// No event is lost if the future is dropped, so it can be used in `select!`.
    pub async fn next(&mut self) -> Result<Option<Record>> {
        while self.ready.is_empty() {
            let (run, mut head) = (self.run.clone(), self.head);
            let read = self.midrun.connection.with(move |client| {
                let reader = client.store.reader();
                let (open, stream) = reader
                    .consistently(|| Ok((reader.summary(&run)?.open, reader.stream(&run)?)))?;
                let records = reader
                    .next_batch(&stream, &mut head)?
                    .into_iter()
                    .map(|(record, _)| record)
                    .collect();
                Ok((head, records, open))
            });
            let open;
            (self.head, self.ready, open) = read.await?;
            match (self.ready.is_empty(), open) {
                (true, true) => tokio::time::sleep(POLL).await,
                _ => break,
            }
        }
        Ok(self.ready.pop_front())
    }
}
