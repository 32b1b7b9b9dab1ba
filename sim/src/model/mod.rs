//! What one session should do, written from the manual and as plainly as possible. It has no events,
//! hashes or frames, and uses nothing from `core`.
//!
//! Requests go to the session's latest run, while earlier runs may still have messages to send.
//! Nothing times out, and a message arrives as soon as it is sent.

mod requests;
mod run;
mod session;

pub use run::{FollowUpState, Run, Settings};
pub use session::{Agent, Message, Model, Reply, TurnEnd, TurnKind};
