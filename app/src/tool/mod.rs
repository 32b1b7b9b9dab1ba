//! The model's one tool. The `/workflow` commands that a person types in a chat are the same actions.

mod action;
mod definition;
mod handler;
mod surface;

pub use action::{Action, Update};
pub use definition::{description, parameters};
pub use handler::{ToolHandler, ToolReply};
pub use surface::{Listing, ToolSurface};
