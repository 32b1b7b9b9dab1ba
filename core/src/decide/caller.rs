//! Who is calling: how what an entry point observes makes a caller a model, a person or a program.

use serde::Serialize;
use smol_str::SmolStr;

use crate::log::ActorType::{Controller, Human, Session};
use crate::log::{Actor, Event, IdempotencyKey, KeyedRequest, SessionId, check_name};
use crate::{Code, Error, Result};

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

    /// Adds to a `not-permitted` refusal how the caller was classified. Other errors stay as they are.
    pub fn explain(&self, error: Error) -> Error {
        if error.code() != Code::NotPermitted {
            return error;
        }
        error.and(format_args!(
            "The caller counts as a {} because {}",
            self.actor.kind, self.because
        ))
    }

    /// A call that has no idempotency key.
    pub fn call(&self) -> Call<'_> {
        Call { caller: self, key: None }
    }
}

/// Who is writing, and the key that makes the write safe to repeat.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    pub caller: &'a Caller,
    pub key: Option<&'a IdempotencyKey>,
}

impl Call<'_> {
    /// What the first event of this call records, if the call has a key.
    pub fn keyed_request(self, content: &impl Serialize) -> Result<Option<KeyedRequest>> {
        let Some(key) = self.key else { return Ok(None) };
        check_name("request ID", key.as_str())?;
        Ok(Some(KeyedRequest::new(key.clone(), content)))
    }

    /// A key may be used again only by the same actor, for the same content. `earlier` is the event
    /// that already carries the key of `request`.
    pub fn check_repeat(self, request: &KeyedRequest, earlier: &Event) -> Result<()> {
        let difference = if earlier.actor != self.caller.actor {
            "by another actor"
        } else if earlier.request.as_ref() != Some(request) {
            "with other content"
        } else {
            return Ok(());
        };
        let message = format!("the request ID `{}` was used {difference}", request.id);
        Err(Error::new(Code::RequestConflict, message)
            .with_hint("use a new request ID for a new request"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::log::ActorType;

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
