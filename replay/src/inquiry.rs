//! What to check, and what was found.

use midrun_core::id::RunId;
use midrun_core::text::count;
use midrun_core::{Code, Error, Result};
use serde::Serialize;

use crate::Anchor;

#[derive(Clone, Copy, Default)]
pub struct Inquiry<'a> {
    /// One run. Without it, everything.
    pub run: Option<&'a RunId>,
    /// Also judge history again by the recorded definitions.
    pub audit: bool,
    pub anchor: Option<&'a Anchor>,
    /// Told of work as it is done: events of a store, or bytes of a file.
    pub progress: Option<&'a dyn Fn(u64)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Report {
    pub runs: u64,
    pub events: u64,
    /// The first fault of each stream that has one, and any that belong to no stream.
    pub damaged: Vec<Damage>,
    /// Runs in the anchor that have since been pruned.
    pub pruned: Vec<RunId>,
    /// How many streams still hold the head that the anchor recorded.
    pub anchored: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Damage {
    #[serde(rename = "runId")]
    pub stream: Option<RunId>,
    pub message: String,
    pub hint: String,
}

impl Inquiry<'_> {
    pub(crate) fn advance(&self, amount: u64) {
        self.progress.iter().for_each(|progress| progress(amount));
    }
}

impl Report {
    /// Notes damage and goes on. Any other error ends the inquiry.
    pub(crate) fn note<T>(
        &mut self,
        stream: Option<&RunId>,
        result: Result<T>,
    ) -> Result<Option<T>> {
        match result {
            Err(error) if matches!(error.code(), Code::Corrupt | Code::NotFound) => {
                let (message, hint) = (error.message().into(), error.hint().into());
                self.damaged.push(Damage { stream: stream.cloned(), message, hint });
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    /// The `corrupt` error that sums up the damage, if there is any.
    pub fn verdict(&self) -> Result<()> {
        let Some(first) = self.damaged.first() else { return Ok(()) };

        let error = Error::corrupt(&first.message).with_hint(&first.hint);
        Err(match self.damaged.len() as u64 - 1 {
            0 => error,
            more => error.and(format_args!("And {}", count(more, "more fault"))),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damage_is_summed_up_and_any_other_error_is_passed_on() {
        let mut report = Report::default();
        for message in ["first", "second"] {
            assert_eq!(report.note::<()>(None, Err(Error::corrupt(message))), Ok(None));
        }
        assert!(report.note::<()>(None, Err(Error::new(Code::Busy, "later"))).is_err());
        assert_eq!(report.verdict().unwrap_err().message(), "first. And 1 more fault");
    }
}
