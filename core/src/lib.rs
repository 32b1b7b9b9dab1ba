//! The rules of midrun, as pure functions.
//!
//! ```text
//! a command ─► decide ─► facts ─► (the store appends them) ─► Run::evolve ─► the next state
//! ```
//!
//! | Module | Holds |
//! |---|---|
//! | [`log`] | The stored format: events, the facts in them, and their hash chain |
//! | [`run`] | The state of a run, and the reducer that builds it from events |
//! | [`decide`] | Every rule about what may happen next, and who may ask for it |
//! | [`workflow`] | Workflow files, with their settings, templates and schemas |
//! | [`keys`] | SSH keys, and checking their signatures |
//! | [`secrets`] | Finding and masking secrets |
//! | [`message`] | The text that an agent is sent, and how its reply is read |
//!
//! Nothing here opens a file or reads a clock or a random source. Times and IDs arrive as arguments,
//! and effects leave as values.

pub mod decide;
pub mod effort;
mod error;
pub mod json;
pub mod keys;
pub mod limits;
pub mod lines;
pub mod log;
pub mod message;
pub mod run;
pub mod secrets;
pub mod text;
pub mod time;
mod version;
pub mod workflow;

pub use error::{Advice, Code, Diagnostic, Error, Result};
pub use log::Hash;
pub use version::{RULES, VERSION};
