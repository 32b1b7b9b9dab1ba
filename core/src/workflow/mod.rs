//! Workflow files: their shape, how they are read and checked, and the definition that a run records.

mod check;
mod definition;
mod file;
mod load;
mod problem;
pub mod schema;
mod script;
mod secret;
pub mod settings;
mod shape;
mod source;
pub mod template;

pub use definition::{Definition, Part};
pub use file::{Action, Agent, Body, Checkpoint, Edge, Include, Node, Shell, Timeout, Workflow};
pub use load::{File, Finder, load};
pub(crate) use script::{interpreter, shell_of};
pub use secret::{Secret, missing_secrets};
pub use shape::json_schema;
