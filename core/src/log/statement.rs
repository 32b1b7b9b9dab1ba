//! What a person signs.

use serde::{Deserialize, Serialize};

use crate::Hash;
use crate::log::fact::Host;
use crate::log::head::Head;
use crate::log::{FollowUpId, Patch, Payload, RequestId, RunId, ScopeId, Text};

/// A statement, and an SSH signature of its canonical JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signature {
    /// As `ssh-keygen -Y sign -n midrun` writes it.
    pub ssh: String,
    /// What was signed.
    pub statement: Statement,
}

/// An act, tied to one run and to the history that its author saw.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Statement {
    pub act: Act,
    pub definition: Hash,
    pub head: Head,
    pub run: RunId,
}

/// Something that only a person may do. Each names a number or an ID that doing it uses up, so a
/// signature of it is good only once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Act {
    /// `change` is the number that the change gets.
    Change {
        change: u64,
        patch: Patch,
        scope: ScopeId,
    },
    Answer {
        answer: Option<Payload>,
        note: Option<String>,
        question: Text,
        request: RequestId,
    },
    RemoveFollowUp {
        id: FollowUpId,
    },
    /// Lets the run go on with a workflow or an agent that a model chose. `pause` is the number of
    /// the event that paused it.
    Accept {
        host: Host,
        pause: u64,
    },
    /// `redaction` is a digest of what is replaced, so a second use would change nothing.
    Redact {
        redaction: Hash,
    },
}
