//! A person, to whom messages are shown. They start no turns.

use std::sync::Arc;

use midrun_core::message::Outgoing;
use midrun_core::run::Run;

use crate::OwnerEvent;
use crate::agent::Agent;
use crate::driver::Report;
use crate::resources::{Resources, Stopper};
use crate::step_secrets::StepSecrets;

pub struct Person {
    pub resources: Arc<Resources>,
}

impl Agent for Person {
    fn send(&self, _: &Run, message: Outgoing, _: StepSecrets) -> Stopper {
        let resources = self.resources.clone();
        self.resources.console.queue(None, move |observer| {
            let id = message.id.clone();
            resources.report(match observer(OwnerEvent::Message(&message)) {
                Ok(()) => Report::Sent(id),
                Err(error) => {
                    let problem = Some(format!("the message could not be printed: {error}"));
                    Report::Unsent { id, problem }
                }
            });
        });
        Arc::new(|| {})
    }
}
