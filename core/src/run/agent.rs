//! What each kind of agent can do. The rules ask these questions, and never which kind it is.

use crate::log::fact::Host;

/// What can be expected of whoever takes a run's messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Abilities {
    /// It is a model, so a step, a reminder, the closing message or a follow-up starts a turn.
    pub takes_turns: bool,
    /// It keeps a transcript, so it remembers earlier turns and can say after a crash whether a
    /// message arrived.
    pub keeps_transcript: bool,
    /// It has the `workflow` tool and its user has the `/workflow` commands. It submits through the
    /// tool, since what it says is meant for that user.
    pub has_tool: bool,
    /// The owner starts it for each turn, in the step's folder.
    pub is_started_by_owner: bool,
}

impl Host {
    pub fn abilities(&self) -> Abilities {
        match self {
            Self::Terminal => Abilities {
                takes_turns: false,
                keeps_transcript: false,
                has_tool: false,
                is_started_by_owner: false,
            },
            Self::Command(_) => Abilities {
                takes_turns: true,
                keeps_transcript: false,
                has_tool: false,
                is_started_by_owner: true,
            },
            Self::Connected => Abilities {
                takes_turns: true,
                keeps_transcript: true,
                has_tool: true,
                is_started_by_owner: false,
            },
        }
    }
}

impl Abilities {
    /// Whether it is a running program that has to connect to the owner, and can be busy.
    pub fn connects_to_owner(self) -> bool {
        self.takes_turns && !self.is_started_by_owner
    }
}
