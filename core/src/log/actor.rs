//! Who recorded an event.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;
use strum::Display;

use crate::log::SessionId;

/// The kinds of actor that a workflow can grant authority to, and the engine itself.
#[derive(
    Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ActorType {
    /// A model, and any process that it or a workflow step started.
    Session,
    /// A person at a terminal.
    Human,
    /// A named program.
    Controller,
    /// The engine, acting on a saved rule.
    #[schemars(skip)]
    Policy,
}

/// What shows that a person made an event.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Proof {
    /// The command had a terminal, and no sign of an agent.
    Terminal,
    /// It was typed at midrun's own prompt or in a chat, or was shown and agreed to.
    Confirmed,
    /// It was signed with an SSH key.
    Signed,
}

/// The author of an event.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Actor {
    /// The variable by which a controller is known to be a coding agent, such as `GEMINI_CLI`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<SmolStr>,
    /// A session's ID, a controller's name or a person's login.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub name: SmolStr,
    /// Every person has one, except in events from release 0.1.0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
    /// What the workflow's rules go by.
    #[serde(rename = "type")]
    pub kind: ActorType,
}

impl Actor {
    /// The engine.
    pub const POLICY: Self =
        Self { agent: None, name: SmolStr::new_static(""), proof: None, kind: ActorType::Policy };

    /// The actor of this kind and name.
    pub fn new(kind: ActorType, name: &str) -> Self {
        Self { agent: None, name: name.into(), proof: None, kind }
    }

    /// Whether both are the same actor, however each was recognised.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.kind == other.kind && self.name == other.name
    }

    /// Whether it is a session, or a coding agent that belongs to none.
    pub fn is_model(&self) -> bool {
        self.kind == ActorType::Session || self.agent.is_some()
    }

    /// The actor's session, if it is one.
    pub fn session(&self) -> Option<SessionId> {
        (self.kind == ActorType::Session).then(|| self.name.as_str().into())
    }
}
