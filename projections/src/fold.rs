//! What the store keeps beside the log, and can always rebuild from it.

use std::collections::VecDeque;

use midrun_core::log::fact::Fact;
use midrun_core::log::{Record, RunId, SessionId, Values};
use midrun_core::run::{Phase, Run};
use midrun_core::secrets::has_been_erased;
use midrun_core::time::Timestamp;
use midrun_core::{Error, Hash, Result};
use serde::{Deserialize, Serialize};

/// How many changes, refusals and steps a status shows.
const RECENT: usize = 5;

/// A run's state, and the numbers of the events that a status shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Projection {
    pub run: Run,
    changes: VecDeque<u64>,
    refusals: VecDeque<u64>,
    steps: VecDeque<u64>,
}

impl Projection {
    /// Raise this when the serialised form changes. Snapshots of another layout are then ignored.
    pub const LAYOUT: u32 = 4;

    /// Folds one more record into `state`, which is empty before the first.
    pub fn fold<'a>(
        state: &'a mut Option<Self>,
        record: &Record,
        values: &dyn Values,
    ) -> Result<&'a mut Self> {
        match state {
            Some(projection) => {
                projection.evolve(record, values)?;
                Ok(projection)
            }
            None => Ok(state.insert(Self::begin(record, values)?)),
        }
    }

    pub fn begin(record: &Record, values: &dyn Values) -> Result<Self> {
        Ok(Self {
            run: Run::begin(record, values)?,
            changes: VecDeque::new(),
            refusals: VecDeque::new(),
            steps: VecDeque::new(),
        })
    }

    pub fn evolve(&mut self, record: &Record, values: &dyn Values) -> Result<()> {
        self.run.evolve(record, values)?;
        let recent = match record.event.fact {
            Fact::SettingsChanged(_) => &mut self.changes,
            Fact::ChangeRefused { .. } => &mut self.refusals,
            Fact::StepFinished(_) | Fact::StepStopped { .. } => &mut self.steps,
            _ => return Ok(()),
        };
        if recent.len() == RECENT {
            recent.pop_front();
        }
        recent.push_back(record.event.number);
        Ok(())
    }

    /// The events that [`StatusView`](crate::StatusView) needs.
    pub fn recent(&self) -> impl Iterator<Item = u64> {
        self.changes.iter().chain(&self.refusals).chain(&self.steps).copied()
    }

    /// Checks that the patches have rebuilt the value whose hash was recorded.
    pub fn check_settings(&self) -> Result<()> {
        for (_, scope) in self.run.scopes() {
            let found = Hash::of_value(&scope.value);
            // Verifying tells whether a redaction accounts for settings that hold its mask.
            if found != scope.hash && !has_been_erased(&scope.value) {
                return Err(Error::mismatch("the hash of its settings", scope.hash, found));
            }
        }
        Ok(())
    }
}

/// What runs are found and listed by. It changes rarely, so most commits leave it alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Summary {
    pub id: RunId,
    pub workflow: String,
    pub session: SessionId,
    pub folder: String,
    pub created: Timestamp,
    pub ended: Option<Timestamp>,
    pub phase: Phase,
    /// It is unfinished, or has messages to send.
    pub open: bool,
    /// It failed verification and was cancelled in the index stream.
    pub abandoned: bool,
}

impl Summary {
    pub fn of(run: &Run) -> Self {
        Self {
            id: run.id.clone(),
            workflow: run.workflow.clone(),
            session: run.conversation.session.clone(),
            folder: run.folder.clone(),
            created: run.created,
            ended: run.ended.as_ref().map(|ended| ended.at),
            phase: run.phase(),
            open: run.is_open(),
            abandoned: false,
        }
    }

    /// The summary once the run has been abandoned `at` that time.
    pub fn abandon(self, at: Timestamp) -> Self {
        Self { ended: Some(at), phase: Phase::Cancelled, open: false, abandoned: true, ..self }
    }

    /// Whether it still describes `run`, without building a new one to compare.
    pub fn describes(&self, run: &Run) -> bool {
        self.phase == run.phase()
            && self.open == run.is_open()
            && self.session == run.conversation.session
            && self.folder == run.folder
    }

    /// Checks a stored row against this fresh one.
    pub fn check(&self, stored: &Self) -> Result<()> {
        if self == stored {
            return Ok(());
        }
        let expected = serde_json::json!(self);
        let found = serde_json::json!(stored);
        let mut columns = expected.as_object().into_iter().flatten();
        let (name, expected) =
            columns.find(|(name, value)| found[name] != **value).expect("they differ");
        Err(Error::mismatch(&format!("`{name}` in the table of runs"), expected, &found[name])
            .in_projection())
    }
}
