//! An owner runs no code that a model chose, unless it trusts that code itself.
//!
//! Starting such a run in a session is refused already. But that is judged in the model's own process,
//! which can be pointed at any configuration, so the owner asks again.

use crate::decide::Decision;
use crate::decide::owner::Environment;
use crate::log::fact::{Fact, Pause, PauseCause};
use crate::run::Run;

pub fn decide(run: &Run, environment: &dyn Environment) -> Decision {
    if run.pause.as_ref().is_some_and(|pause| pause.cause == PauseCause::Untrusted) {
        return Decision::default();
    }
    let detail = if run.unvetted.agent && !environment.trusts_agent(&run.conversation.host) {
        "a model chose its agent command"
    } else if run.unvetted.workflow && !environment.trusts_workflow(run.definition) {
        "a model started it, and its workflow is not trusted"
    } else {
        return Decision::default();
    };
    Fact::Paused(Pause { cause: PauseCause::Untrusted, detail: Some(detail.into()) }).into()
}
