//! The text that an agent or a person is sent, and how an agent's reply is read.

mod compose;
pub mod reply;

pub use compose::{MessageKind, Outgoing, compose};
