//! The checks of authority that hold whatever a workflow grants.

use crate::log::{Actor, ActorType};
use crate::run::Run;
use crate::{Code, Error, Result};

/// A session acts only on its own runs and on those that it started, and nobody acts as the engine.
pub fn check_access(run: &Run, actor: &Actor) -> Result<()> {
    let is_of_other_session = actor.session().is_some_and(|own| {
        own != run.conversation.session && run.starting_session.as_ref() != Some(&own)
    });
    if is_of_other_session || actor.kind == ActorType::Policy {
        let message = format!("{} belongs to another session", run.id);
        return Err(Error::new(Code::NotPermitted, message)
            .with_hint("a model may act only on the runs of its own session"));
    }
    Ok(())
}

/// Refuses a session what only a person or a controller may do.
pub fn deny_to_sessions(actor: &Actor, what: &str) -> Result<()> {
    if actor.kind == ActorType::Session {
        return Err(refusal(format!("a session may not {what}")));
    }
    Ok(())
}

/// Refuses it also to a coding agent that counts as a controller.
pub fn deny_to_models(actor: &Actor, what: &str) -> Result<()> {
    deny_to_sessions(actor, what)?;
    if actor.is_model() {
        return Err(refusal(format!("an agent may not {what}")));
    }
    Ok(())
}

pub fn require_person(actor: &Actor, what: &str) -> Result<()> {
    if actor.kind != ActorType::Human {
        return Err(refusal(format!("only a person may {what}")));
    }
    Ok(())
}

fn refusal(message: String) -> Error {
    Error::new(Code::NotPermitted, message).with_hint("ask the user to do it").for_person()
}
