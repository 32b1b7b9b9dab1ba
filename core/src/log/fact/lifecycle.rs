//! The facts about a run's pauses and its end.

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::log::Payload;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pause {
    pub cause: PauseCause,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

/// Why a run was paused.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum PauseCause {
    /// Someone asked for it.
    Requested,
    /// The user stopped a turn.
    Aborted,
    /// The agent failed, or could not be started.
    ProviderError,
    /// A closing or follow-up turn was cut off, or ran out of time.
    TurnLost,
    /// One step has taken its owner down too often.
    CrashLoop,
    /// The run's folder is not there.
    MissingFolder,
    /// The next step needs a secret that its owner does not have.
    MissingSecret,
    /// A model started the run, and that could undo what someone decided about an earlier one.
    StandingDecision,
    /// A model chose a workflow or an agent command that the owner does not trust.
    Untrusted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ending {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Payload>,
    pub presentation: Presentation,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub status: End,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum End {
    Completed,
    Failed,
    TimedOut,
    Cancelled,
}

/// The state of a run's closing turn.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Presentation {
    /// There is no model to give one, or the run was cancelled.
    NotNeeded,
    /// It has not been given yet, or is going on.
    Pending,
    /// It was given.
    Settled,
    /// It ended in an error, an abort or a timeout.
    Unavailable,
}
