//! The first fact of a run.

use serde::{Deserialize, Serialize};

use crate::Hash;
use crate::log::fact::KeptWork;
use crate::log::{Actor, Payload, RunId, SessionId};

/// Everything that a run begins with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Creation {
    pub conversation: Conversation,
    pub definition: Hash,
    /// Where its commands run.
    pub folder: String,
    pub input: Payload,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// The finished work that a continued run inherits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<KeptWork>,
    /// The version of the [rules](crate::RULES) that it was created under. Absent means 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rules: Option<u32>,
    /// The root's initial settings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<Hash>,
    /// The public keys of which one must sign whatever only a person may do.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub signers: Vec<String>,
    #[serde(default, skip_serializing_if = "Unvetted::is_empty")]
    pub unvetted: Unvetted,
    pub version: String,
    pub workflow: String,
}

/// The code in a run that a model chose, and that no person has accepted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Unvetted {
    /// Its agent command.
    pub agent: bool,
    pub workflow: bool,
}

/// Where a run's messages go.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Conversation {
    pub host: Host,
    pub session: SessionId,
}

/// Who takes a run's messages. [`Host::abilities`] says what each kind can do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Host {
    /// A person. Messages are printed, and start no turns.
    Terminal,
    /// A shell command, run once per turn.
    Command(String),
    /// A live agent, such as Pi, on the host protocol. It keeps a transcript.
    Connected,
}

/// The run that this one was restarted from, or whose closing turn started it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Origin {
    /// How many closing turns in a row have launched a run, this one included.
    pub automatic: u32,
    pub restart: bool,
    pub run: RunId,
    /// Who started the first run of a line of restarts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub starter: Option<Actor>,
    /// Holds the run's workflow if it inherits settings that someone other than a model changed.
    pub steered: Vec<String>,
    /// The same for the settings of an included workflow.
    #[serde(default, rename = "steeredInclude", skip_serializing_if = "std::ops::Not::not")]
    pub steered_include: bool,
}

impl Unvetted {
    pub fn is_empty(&self) -> bool {
        !self.agent && !self.workflow
    }
}

impl Creation {
    pub(super) fn values(&self) -> Vec<Hash> {
        let mut hashes = vec![self.definition];
        hashes.extend(self.settings);
        hashes.extend(self.input.hash());
        if let Some(work) = &self.progress {
            hashes.extend(work.values());
        }
        hashes
    }
}
