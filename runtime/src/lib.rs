//! A session's owner, with its processes and its agents.
//!
//! [`Driver`](driver::Driver) is the owner's logic with the world left out: reports go in, a transaction
//! commits, and effects come out. [`Owner`] gives it real processes and a real clock.

mod action;
mod agent;
mod ancestry;
mod config;
mod console;
pub mod driver;
mod jobs;
mod observer;
mod owner;
mod owners_variables;
mod process;
mod real_environment;
mod resources;
pub mod session_lock;
mod setup;
mod step_secrets;
mod system;
mod workers;

pub use action::{ActionCall, ActionFn, Actions, ProgressReporter};
pub use agent::{AgentLink, AgentRequest};
pub use ancestry::ancestor_session;
pub use config::Config;
pub use observer::{Channel, Observer, OwnerEvent};
pub use owner::Owner;
pub use owners_variables::owners_variables;
pub use process::{is_marked, lock_and_reap, reap};
pub use real_environment::{OwnChoice, Trust};
pub use setup::Setup;
pub use system::{entropy, now, variables};
pub use tokio_util::sync::CancellationToken;
