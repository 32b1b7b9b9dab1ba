//! The facts about messages and the turns that they start.

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::log::Text;

/// What a message is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Subject {
    Step {
        attempt: u64,
    },
    /// `problem` says why the last reply was no submission.
    Reminder {
        attempt: u64,
        problem: Option<String>,
    },
    /// A checkpoint's prompt. It is a notice: it starts no turn.
    Question {
        attempt: u64,
    },
    Notice(Text),
    Closing,
    FollowUp {
        order: u64,
    },
}

/// How an agent's turn ended.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum TurnEnd {
    /// The agent finished, and gave its final reply.
    Settled,
    /// Someone stopped it.
    Aborted,
    /// The agent or its provider failed.
    Error,
    /// A crash cut it off.
    Lost,
    TimedOut,
}

impl Subject {
    /// The attempt that the message asks to be carried out.
    pub fn attempt(&self) -> Option<u64> {
        match self {
            Self::Step { attempt }
            | Self::Reminder { attempt, .. }
            | Self::Question { attempt } => Some(*attempt),
            _ => None,
        }
    }

    pub fn is_notice(&self) -> bool {
        matches!(self, Self::Question { .. } | Self::Notice(_))
    }

    /// Whether it comes after the run: the closing message or a follow-up.
    pub fn follows_the_run(&self) -> bool {
        matches!(self, Self::Closing | Self::FollowUp { .. })
    }
}
