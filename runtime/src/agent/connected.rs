//! A running agent, such as Pi, that is connected through the host protocol. Its reports reach the
//! owner through [`Owner::reporter`](crate::Owner::reporter).

use std::sync::Arc;
use std::sync::Once;

use midrun_core::log::MessageId;
use midrun_core::message::Outgoing;
use midrun_core::run::Run;

use crate::agent::Agent;
use crate::resources::{Resources, Stopper};
use crate::step_secrets::StepSecrets;

/// The way to a connected agent.
#[derive(Clone)]
pub struct AgentLink {
    /// The agent's process, whose descendants count as the session.
    pub pid: u32,
    /// Passes a request on. It may block.
    pub relay: Arc<dyn Fn(AgentRequest) + Send + Sync>,
}

#[derive(Clone, Debug)]
pub enum AgentRequest {
    Send(Outgoing),
    /// Report what the transcript shows of this message.
    Look(MessageId),
    /// Stop this message's turn.
    Abort(MessageId),
}

#[derive(Clone)]
pub struct ConnectedAgent {
    pub resources: Arc<Resources>,
    pub link: AgentLink,
}

impl Agent for ConnectedAgent {
    fn send(&self, _: &Run, message: Outgoing, _: StepSecrets) -> Stopper {
        let stopper = self.stopper(message.id.clone());
        self.request(AgentRequest::Send(message));
        stopper
    }

    fn look(&self, id: MessageId) -> Stopper {
        self.request(AgentRequest::Look(id.clone()));
        self.stopper(id)
    }
}

impl ConnectedAgent {
    fn request(&self, request: AgentRequest) {
        let relay = self.link.relay.clone();
        self.resources.console.queue(None, move |_| relay(request));
    }

    /// A timeout and the driver may both stop a turn, and the agent is told once.
    fn stopper(&self, id: MessageId) -> Stopper {
        let agent = self.clone();
        let once = Once::new();
        Arc::new(move || once.call_once(|| agent.request(AgentRequest::Abort(id.clone()))))
    }
}
