//! Who is calling: how what an entry point observes makes a caller a model, a person or a program.

use std::borrow::Cow;

use smol_str::SmolStr;

use crate::log::ActorType::{Controller, Human, Session};
use crate::log::{Actor, Proof, SessionId};
use crate::{Code, Error};

/// The variables that coding agents set for the commands that they run.
pub const AGENT_MARKERS: [&str; 10] = [
    "CLAUDECODE",
    "CLINE_ACTIVE",
    "CODEX_THREAD_ID",
    "CODEX_CI",
    "CODEX_SANDBOX",
    "COPILOT_CLI",
    "CURSOR_AGENT",
    "GEMINI_CLI",
    "OPENCODE",
    "AI_AGENT",
];

/// The session of a process that carries an owner's mark, and no other sign of where it came from.
const UNKNOWN_SESSION: &str = "unknown";

/// An actor at an entry point.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    pub actor: Actor,
    /// The entry point, such as `cli`.
    pub source: SmolStr,
    /// Why the caller counts as this actor. Refusals quote it.
    pub because: Cow<'static, str>,
}

/// What an entry point can observe about the process that it runs in.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// The live session whose owner, or whose agent, the process descends from.
    pub ancestor: Option<SessionId>,
    /// The session that its environment names.
    pub session: Option<SessionId>,
    /// It carries the mark that everything which an owner starts inherits.
    pub is_marked: bool,
    /// The first of the [`AGENT_MARKERS`] that is set.
    pub agent: Option<&'static str>,
    /// The controller that its environment, or its program, names.
    pub controller: Option<String>,
    /// What shows that a person is at the entry point, if anything does.
    pub person: Option<Proof>,
    /// The operating system's name for its user.
    pub login: String,
}

impl Caller {
    /// The engine, acting for a session's owner.
    pub const OWNER: Self = Self {
        actor: Actor::POLICY,
        source: SmolStr::new_static("owner"),
        because: Cow::Borrowed("it is the owner"),
    };

    /// Signs of a model come first, because a process can change its environment and fake a terminal.
    pub fn classify(evidence: &Evidence, source: &str) -> Self {
        let (actor, because) = match evidence {
            Evidence { ancestor: Some(session), .. } => (
                Actor::new(Session, session.as_str()),
                "it was started by a running workflow or its agent".into(),
            ),
            Evidence { session: Some(session), .. } => (
                Actor::new(Session, session.as_str()),
                "MIDRUN_SESSION or PI_SESSION_ID is set".into(),
            ),
            Evidence { is_marked: true, .. } => (
                Actor::new(Session, UNKNOWN_SESSION),
                "it carries the mark of a process that a workflow started, a finite RLIMIT_LOCKS. \
                 Every window of a tmux server that an agent started has that mark too"
                    .into(),
            ),
            Evidence { agent: Some(marker), controller, .. } => {
                let named = Actor::new(Controller, controller.as_deref().unwrap_or("script"));
                let because = format!("{marker} is set, which marks a coding agent");
                (Actor { agent: Some((*marker).into()), ..named }, because.into())
            }
            Evidence { controller: Some(name), .. } => {
                (Actor::new(Controller, name), "it names itself as one".into())
            }
            Evidence { person: Some(proof), login, .. } => (
                Actor { proof: Some(*proof), ..Actor::new(Human, login) },
                "it is at a terminal".into(),
            ),
            _ => (Actor::new(Controller, "script"), "it has no terminal, or CI is set".into()),
        };
        Self { actor, source: source.into(), because }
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
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_piece_of_evidence_outranks_the_next() {
        let mut evidence = Evidence {
            ancestor: Some("above".into()),
            session: Some("named".into()),
            is_marked: true,
            agent: Some("GEMINI_CLI"),
            controller: Some("bot".into()),
            person: Some(Proof::Terminal),
            login: "ada".into(),
        };
        let actor = |evidence: &Evidence| json!(Caller::classify(evidence, "cli").actor);
        assert_eq!(actor(&evidence), json!({"type": "session", "name": "above"}));
        evidence.ancestor = None;
        assert_eq!(actor(&evidence), json!({"type": "session", "name": "named"}));
        evidence.session = None;
        assert_eq!(actor(&evidence), json!({"type": "session", "name": "unknown"}));
        evidence.is_marked = false;
        assert_eq!(
            actor(&evidence),
            json!({"type": "controller", "name": "bot", "agent": "GEMINI_CLI"})
        );
        evidence.agent = None;
        assert_eq!(actor(&evidence), json!({"type": "controller", "name": "bot"}));
        evidence.controller = None;
        assert_eq!(actor(&evidence), json!({"type": "human", "name": "ada", "proof": "terminal"}));
        evidence.person = None;
        assert_eq!(actor(&evidence), json!({"type": "controller", "name": "script"}));
    }
}
