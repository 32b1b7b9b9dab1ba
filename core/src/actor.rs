//! Who is acting, and how an entry point finds that out.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::id::SessionId;

/// The kinds of actor that a workflow can grant authority to, and the engine itself.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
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

impl fmt::Display for ActorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        crate::text::variant_name(self, f)
    }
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

/// An actor at an entry point.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    pub actor: Actor,
    /// The entry point, such as `cli`.
    pub source: SmolStr,
    /// Why the caller counts as this actor. Refusals quote it.
    pub because: &'static str,
}

/// What an entry point can observe about the process that it runs in.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// The live session whose owner, or whose agent, the process descends from.
    pub ancestor: Option<SessionId>,
    /// The session that its environment names.
    pub session: Option<SessionId>,
    /// The controller that its environment, or its program, names.
    pub controller: Option<String>,
    /// A person is at the entry point, and nothing marks it as automation.
    pub attended: bool,
    pub login: String,
}

impl Caller {
    /// The engine, acting for a session's owner.
    pub const OWNER: Self = Self {
        actor: Actor::POLICY,
        source: SmolStr::new_static("owner"),
        because: "it is the owner",
    };

    /// Ancestry comes first, because a process can change its environment and fake a terminal.
    pub fn classify(evidence: &Evidence, source: &str) -> Self {
        use ActorType::{Controller, Human, Session};
        let (kind, name, because) = match evidence {
            Evidence { ancestor: Some(session), .. } => {
                (Session, session.as_str(), "it was started by a running workflow or its agent")
            }
            Evidence { session: Some(session), .. } => {
                (Session, session.as_str(), "MIDRUN_SESSION or PI_SESSION_ID is set")
            }
            Evidence { controller: Some(name), .. } => {
                (Controller, name.as_str(), "it names itself as one")
            }
            Evidence { attended: true, login, .. } => {
                (Human, login.as_str(), "it is at a terminal")
            }
            _ => (Controller, "script", "it has no terminal, or CI or an agent's marker is set"),
        };
        Self { actor: Actor::new(kind, name), source: source.into(), because }
    }

    /// The sentence that ends every `not-permitted` refusal.
    pub fn explanation(&self) -> String {
        format!("The caller counts as a {} because {}", self.actor.kind, self.because)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_piece_of_evidence_outranks_the_next() {
        let mut evidence = Evidence {
            ancestor: Some("above".into()),
            session: Some("named".into()),
            controller: Some("bot".into()),
            attended: true,
            login: "ada".into(),
        };
        let actor = |evidence: &Evidence| Caller::classify(evidence, "cli").actor;
        assert_eq!(actor(&evidence), Actor::new(ActorType::Session, "above"));
        evidence.ancestor = None;
        assert_eq!(actor(&evidence), Actor::new(ActorType::Session, "named"));
        evidence.session = None;
        assert_eq!(actor(&evidence), Actor::new(ActorType::Controller, "bot"));
        evidence.controller = None;
        assert_eq!(actor(&evidence), Actor::new(ActorType::Human, "ada"));
        evidence.attended = false;
        assert_eq!(actor(&evidence), Actor::new(ActorType::Controller, "script"));
    }
}
