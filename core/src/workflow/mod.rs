//! Workflow files: their shape, how they are read and checked, and the definition that a run records.

mod check;
mod definition;
mod diagnostic;
mod file;
mod load;
mod shape;
mod source;

pub use definition::{Definition, Part};
pub use diagnostic::Diagnostic;
pub(crate) use file::present;
pub use file::{
    Action, Agent, Body, Checkpoint, Edge, Include, Node, NodeKind, Shell, Timeout, Workflow,
};
pub use load::{File, Finder, load};
pub use shape::json_schema;
