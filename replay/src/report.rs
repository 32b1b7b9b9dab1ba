//! What a verification found.

use midrun_core::keys::{Key, fingerprint};
use midrun_core::log::{Actor, Record, RunId};
use midrun_core::text::count;
use midrun_core::time::Timestamp;
use midrun_core::{Advice, Code, Error, Result};
use midrun_projections::{Detail, Line};
use serde::Serialize;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct VerifyReport {
    pub runs: u64,
    pub events: u64,
    /// The first fault of each stream that has one, and any that belong to no stream.
    pub damaged: Vec<Damage>,
    /// Runs in the anchor that have since been pruned.
    pub pruned: Vec<RunId>,
    /// How many streams still hold the head that the anchor recorded.
    pub anchored: u64,
    /// How many events could not be judged, because they were redacted or because an earlier release's
    /// rules decided them.
    pub unjudged: u64,
    /// The runs that a text has been erased from.
    pub redacted: Vec<Redacted>,
    /// What else an audit could not check.
    pub unchecked: Vec<Unchecked>,
    /// What an audit's keys have signed.
    pub signed: Vec<SignedAct>,
}

/// Who allowed what.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SignedAct {
    #[serde(rename = "runId")]
    pub run: RunId,
    pub event: u64,
    pub at: Timestamp,
    /// The name that goes with the key.
    pub signer: String,
    pub fingerprint: String,
    pub what: String,
}

/// What a redaction has left unjudged in one run.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Redacted {
    #[serde(rename = "runId")]
    pub run: RunId,
    /// The events that were replaced, name a value that was, or cannot be judged without one.
    pub events: Vec<u64>,
    /// Who made the latest redaction of it, and when.
    pub by: Actor,
    pub at: Timestamp,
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
    /// What `hint` is the wording of.
    #[serde(skip)]
    pub advice: Advice,
}

impl SignedAct {
    pub(crate) fn new(record: &Record, key: &Key) -> Result<Self> {
        let Line { stream, number, at, label, summary, .. } = Line::of(record, Detail::Private);
        Ok(Self {
            run: stream,
            event: number,
            at,
            signer: key.name.clone(),
            fingerprint: fingerprint(&key.public)?,
            what: format!("{label} {summary}"),
        })
    }
}

impl VerifyReport {
    /// Gives the value of `result`, or notes its error as [`Self::note_fault`] does.
    pub(crate) fn note<T>(
        &mut self,
        stream: Option<&RunId>,
        result: Result<T>,
    ) -> Result<Option<T>> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(error) => {
                self.note_fault(stream, error)?;
                Ok(None)
            }
        }
    }

    /// Notes damage, so that verifying can go on. Any other error is passed on, and ends it.
    pub(crate) fn note_fault(&mut self, stream: Option<&RunId>, error: Error) -> Result<()> {
        if !is_damage(&error) {
            return Err(error);
        }
        self.damaged.push(Damage {
            stream: stream.cloned(),
            message: error.message().into(),
            hint: error.hint().into(),
            code: error.code(),
            advice: error.advice().clone(),
        });
        Ok(())
    }

    /// The error that sums up the damage, if there is any.
    pub fn verdict(&self) -> Result<()> {
        let Some(first) = self.damaged.first() else { return Ok(()) };
        // A store that only a later release can read is not thereby damaged.
        let is_all_newer = self.damaged.iter().all(|damage| damage.code == Code::UnsupportedStore);
        let code = if is_all_newer { Code::UnsupportedStore } else { Code::Corrupt };
        let error = Error::new(code, &first.message).with_hint(first.advice.clone());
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
        let mut report = VerifyReport::default();
        for message in ["first", "second"] {
            assert_eq!(report.note::<()>(None, Err(Error::corrupt(message))), Ok(None));
        }
        assert!(report.note::<()>(None, Err(Error::new(Code::Busy, "later"))).is_err());
        assert_eq!(report.verdict().unwrap_err().message(), "first. And 1 more fault");
    }
}
