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

/// The author of an event.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Actor {
    /// A session's ID, a controller's name or a person's login.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub name: SmolStr,
    /// What the workflow's rules go by.
    #[serde(rename = "type")]
    pub kind: ActorType,
}

impl Actor {
    /// The engine.
    pub const POLICY: Self = Self { name: SmolStr::new_static(""), kind: ActorType::Policy };

    /// The actor of this kind and name.
    pub fn new(kind: ActorType, name: &str) -> Self {
        Self { name: name.into(), kind }
    }

    /// The actor's session, if it is one.
    pub fn session(&self) -> Option<SessionId> {
        (self.kind == ActorType::Session).then(|| self.name.as_str().into())
    }
}
