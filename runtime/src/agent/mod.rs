//! One adapter for each kind of agent, behind one interface.
//!
//! An adapter only carries messages and reports what became of them. What the rules may expect of
//! each kind is in [`Host::abilities`].

mod command;
mod connected;
mod interface;
mod person;

use std::sync::Arc;

use command::CommandAgent;
use connected::ConnectedAgent;
pub use connected::{AgentLink, AgentRequest};
pub use interface::Agent;
use midrun_core::log::fact::Host;
use person::Person;

use crate::resources::Resources;

/// The adapter for a message. An owner that serves a connected agent sends everything there.
pub fn adapter(
    resources: &Arc<Resources>,
    link: Option<&AgentLink>,
    host: &Host,
    starts_turn: bool,
) -> Box<dyn Agent> {
    let resources = resources.clone();
    match (link, host) {
        (Some(link), _) => Box::new(ConnectedAgent { resources, link: link.clone() }),
        (None, Host::Command(command)) if starts_turn => {
            Box::new(CommandAgent { resources, command: command.clone() })
        }
        (None, Host::Command(_) | Host::Terminal | Host::Connected) => {
            Box::new(Person { resources })
        }
    }
}
