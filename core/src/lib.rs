//! The rules of midrun, as pure functions.
//!
//! ```text
//! Command or Duty ─► decide ─► Facts ─► (the store appends them) ─► Run::evolve ─► session::next
//! ```
//!
//! Nothing here touches a file, a clock or a random source: times and IDs arrive as arguments, and
//! effects leave as values.

pub mod actor;
pub mod chain;
pub mod command;
pub mod decision;
pub mod duty;
pub mod error;
pub mod event;
pub mod fact;
pub mod hash;
pub mod id;
pub mod json;
pub mod launch;
pub mod limits;
pub mod message;
pub mod payload;
pub mod reply;
pub mod run;
pub mod schema;
mod script;
pub mod session;
pub mod settings;
pub mod template;
pub mod text;
pub mod time;
pub mod workflow;

pub use error::{Code, Error, Result};
pub use hash::Hash;

/// The version of the rules that runs are decided by, which each run records. Raise it whenever a
/// template, a schema or a command can give another result than before, and teach the audit how.
pub const RULES: u32 = 2;

/// The release that is recorded with each run.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
