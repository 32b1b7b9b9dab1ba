//! What to check, and what was found.

use midrun_core::id::RunId;
use midrun_core::text::count;
use midrun_core::{Code, Error, Result};
use serde::Serialize;

use crate::Anchor;
use crate::replay::Replay;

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
    /// How many events an audit could not judge, because an earlier release's rules decided them.
    pub unjudged: u64,
    /// What else an audit could not check.
    pub unchecked: Vec<Unchecked>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Unchecked {
    #[serde(rename = "runId")]
    pub run: RunId,
    pub what: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Damage {
    #[serde(rename = "runId")]
    pub stream: Option<RunId>,
    pub message: String,
    pub hint: String,
    pub code: Code,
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
            Err(error) if is_damage(&error) => {
                let (message, hint) = (error.message().into(), error.hint().into());
                self.damaged.push(Damage {
                    stream: stream.cloned(),
                    message,
                    hint,
                    code: error.code(),
                });
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    /// Notes what the audit of a sound stream had to leave open.
    pub(crate) fn add_doubts(&mut self, replay: &Replay) {
        let Some(auditor) = &replay.auditor else { return };
        self.unjudged += auditor.unjudged;
        self.unchecked.extend(
            auditor.unchecked.clone().map(|what| Unchecked { run: replay.id.clone(), what }),
        );
    }

    /// The error that sums up the damage, if there is any.
    pub fn verdict(&self) -> Result<()> {
        let Some(first) = self.damaged.first() else { return Ok(()) };
        // A store that only a later release can read is not thereby damaged.
        let is_all_newer = self.damaged.iter().all(|it| it.code == Code::UnsupportedStore);
        let code = if is_all_newer { Code::UnsupportedStore } else { Code::Corrupt };
        let error = Error::new(code, &first.message).with_hint(&first.hint);
        Err(match self.damaged.len() as u64 - 1 {
            0 => error,
            more => error.and(format_args!("And {}", count(more, "more fault"))),
        })
    }
}

/// Whether the error is about one stream's data, so that the others can still be checked.
fn is_damage(error: &Error) -> bool {
    matches!(
        error.code(),
        Code::Corrupt | Code::NotFound | Code::StaleProjection | Code::UnsupportedStore
    )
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
