//! What can be derived from a run's state.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Cursor, Run, Stage};
use crate::fact::{End, Place, Subject, Task, words};
use crate::id::NodePath;
use crate::limits;
use crate::time::{Millis, Timestamp};

words! {
    /// A run's status as far as its events tell. Whether an active run has an owner is not in them.
    Phase { Active, Paused, Waiting, Completed, Failed, TimedOut, Cancelled, }

    /// Where a run stands.
    Status {
        /// It has work and a live owner.
        Running,
        /// It has work and no live owner.
        Parked,
        /// It is held until someone resumes it.
        Paused,
        /// It is at a checkpoint.
        Waiting,
        /// It succeeded.
        Completed,
        /// A failure had no edge to follow.
        Failed,
        /// A timeout had no edge to follow.
        TimedOut,
        /// Someone cancelled it.
        Cancelled,
    }
}

impl Phase {
    pub fn is_terminal(self) -> bool {
        self >= Self::Completed
    }

    pub fn status(self, owned: bool) -> Status {
        match self {
            Self::Active if owned => Status::Running,
            Self::Active => Status::Parked,
            Self::Paused => Status::Paused,
            Self::Waiting => Status::Waiting,
            Self::Completed => Status::Completed,
            Self::Failed => Status::Failed,
            Self::TimedOut => Status::TimedOut,
            Self::Cancelled => Status::Cancelled,
        }
    }
}

/// Active time that an owner should be measuring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clock {
    /// The attempt that is being timed, or none for the closing turn or a follow-up's.
    pub attempt: Option<u64>,
    /// How long it may run from when it starts, if there is a limit.
    pub left: Option<Millis>,
}

impl Run {
    pub fn phase(&self) -> Phase {
        match self.ended.as_ref().map(|ended| ended.ending.status) {
            Some(End::Completed) => Phase::Completed,
            Some(End::Failed) => Phase::Failed,
            Some(End::TimedOut) => Phase::TimedOut,
            Some(End::Cancelled) => Phase::Cancelled,
            None if self.hold.is_some() || self.uncertain().is_some() => Phase::Paused,
            None => match self.attempt().map(|attempt| &attempt.task) {
                Some(Task::Checkpoint { .. }) => Phase::Waiting,
                _ => Phase::Active,
            },
        }
    }

    /// Whether an owner has, or may come to have, something to do for it.
    pub fn is_open(&self) -> bool {
        let outbox = &self.outbox;
        self.ended.is_none()
            || outbox.flight.is_some()
            || !outbox.pending.is_empty()
            || outbox.unsent().next().is_some()
    }

    /// Whether a send is in doubt until someone retries or skips it.
    pub fn doubted(&self) -> Option<u64> {
        let flight = self.outbox.flight.as_ref().filter(|flight| flight.stage == Stage::Doubted);
        flight.map(|flight| flight.message.number)
    }

    /// The node that the run is in, or was last in.
    pub fn node(&self) -> Option<&NodePath> {
        match &self.cursor {
            Cursor::In(attempt) => Some(&attempt.step.node),
            Cursor::At(Place::Again(step) | Place::Uncertain(step)) => Some(&step.node),
            Cursor::At(Place::After { node, .. }) => Some(node),
            Cursor::At(Place::Start) => self.frame().entry.as_ref().map(|step| &step.node),
        }
    }

    /// When the checkpoint that the run waits at stops waiting.
    pub fn deadline(&self) -> Option<Timestamp> {
        match self.attempt()?.task {
            Task::Checkpoint { deadline, .. } => deadline,
            _ => None,
        }
    }

    /// An agent step's clock runs once the agent has been told, and stops during a pause.
    pub fn clock(&self) -> Option<Clock> {
        let turn = self.outbox.flight.as_ref().filter(|flight| flight.stage == Stage::InTurn);
        if let Some(flight) = turn {
            match flight.message.subject {
                Subject::Closing => {
                    return Some(Clock { attempt: None, left: Some(limits::CLOSING_TURN) });
                }
                Subject::FollowUp { .. } => {
                    return Some(Clock { attempt: None, left: Some(limits::AGENT_TIMEOUT) });
                }
                _ => {}
            }
            if let Some(outlived) = &flight.outlived {
                return Some(Clock {
                    attempt: flight.message.subject.attempt(),
                    left: outlived.time_left,
                });
            }
        }
        let attempt = self.attempt()?;
        let runs = match attempt.task {
            Task::Job { .. } => true,
            Task::Agent { .. } => turn.is_some() || (attempt.briefed && self.hold.is_none()),
            _ => false,
        };
        runs.then(|| Clock { attempt: Some(attempt.step.attempt), left: self.time_left() })
    }

    pub(super) fn time_left(&self) -> Option<Millis> {
        let attempt = self.attempt()?;
        match attempt.task {
            Task::Agent { timeout, .. } | Task::Job { timeout, .. } => {
                Some(timeout?.minus(attempt.spent))
            }
            _ => None,
        }
    }
}
