//! The two checks of authority that hold whatever a workflow grants.

use crate::log::{Actor, ActorType};
use crate::run::Run;
use crate::{Code, Error, Result};

/// A model acts only on its own session's runs, and nobody acts as the engine.
pub fn check_access(run: &Run, actor: &Actor) -> Result<()> {
    let is_of_other_session = actor.session().is_some_and(|own| own != run.conversation.session);
    if is_of_other_session || actor.kind == ActorType::Policy {
        return Err(Error::new(
            Code::NotPermitted,
            format!("{} belongs to another session", run.id),
        )
        .with_hint("a model may act only on the runs of its own session"));
    }
    Ok(())
}

/// Refuses a model what only a person or a controller may do.
pub fn deny_to_models(actor: &Actor, what: &str) -> Result<()> {
    if actor.kind == ActorType::Session {
        return Err(Error::new(Code::NotPermitted, format!("a session may not {what}"))
            .with_hint("ask the user to do it"));
    }
    Ok(())
}
