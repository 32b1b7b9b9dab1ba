//! What redactions have done to one run, as its events show it.

use std::collections::BTreeMap;
use std::sync::Arc;

use midrun_core::log::chain::Head;
use midrun_core::log::fact::Fact;
use midrun_core::log::{Event, Record, RunId};
use midrun_core::run::Run;
use midrun_core::secrets::has_been_erased;
use midrun_core::{Error, Result};

use crate::Redacted;

#[derive(Default)]
pub struct Erasures {
    /// The redactions that have been met, by their numbers in the index stream.
    redactions: BTreeMap<u64, Arc<Event>>,
    /// The heads that they say the run had.
    heads: Vec<Head>,
    /// The events that were replaced, name a value that was, or cannot be judged without one.
    unjudged: Vec<u64>,
    latest_replaced: Option<u64>,
}

impl Erasures {
    /// Notes that `redaction` replaced this event, or a value that it names. Says whether it is new.
    pub fn note(&mut self, event: &Event, redaction: &Arc<Event>) -> bool {
        self.leave_unjudged(event);
        let is_new = self.redactions.insert(redaction.number, redaction.clone()).is_none();
        if is_new
            && event.stream != RunId::INDEX
            && let Fact::Redacted(erased) = &redaction.fact
        {
            self.heads.extend(erased.runs.get(&event.stream));
        }
        is_new
    }

    /// Notes that the event itself is a replacement, which a redaction must allow for.
    pub fn note_replaced(&mut self, event: &Event) -> Result<()> {
        if !self.cover(event) || !has_been_erased(event) {
            return Err(Error::corrupt(
                "it was replaced, and not as a redaction would have done it",
            ));
        }
        self.latest_replaced = Some(event.number);
        Ok(())
    }

    /// Whether the latest event was replaced, or names a value that was.
    pub fn touch(&self, event: &Event) -> bool {
        self.unjudged.last() == Some(&event.number)
    }

    pub fn was_replaced(&self, event: &Event) -> bool {
        self.latest_replaced == Some(event.number)
    }

    pub fn leave_unjudged(&mut self, event: &Event) {
        if !self.touch(event) {
            self.unjudged.push(event.number);
        }
    }

    /// Whether the event is from before a redaction of its run, and so may follow from what has gone.
    pub fn cover(&self, event: &Event) -> bool {
        self.heads.iter().any(|head| event.number <= head.length)
    }

    /// A redaction excuses only the history that it names.
    pub fn check_link(&self, Record { hash, event }: &Record) -> Result<()> {
        match self.heads.iter().find(|head| head.length == event.number && head.hash != *hash) {
            Some(head) => Err(Error::mismatch("its hash in a redaction", head.hash, hash)),
            None => Ok(()),
        }
    }

    /// `run` is the state after all of its `length` events.
    pub fn check_end(&self, run: &Run, length: u64) -> Result<()> {
        if self.heads.iter().any(|head| head.length > length || run.is_open()) {
            return Err(Error::corrupt("a redaction says that it had finished").at(&run.id));
        }
        Ok(())
    }

    pub fn report(&self, run: &RunId) -> Option<Redacted> {
        let latest = self.redactions.values().next_back()?;
        let events = self.unjudged.clone();
        Some(Redacted { run: run.clone(), events, by: latest.actor.clone(), at: latest.at })
    }
}
