//! What the tool needs from the interface that offers it.

use std::sync::Arc;

use midrun_core::Result;
use midrun_core::log::Actor;
use midrun_core::workflow::Definition;
use midrun_projections::StatusView;
use serde::Serialize;

pub trait ToolSurface {
    /// The workflows that can be started by name.
    fn list_workflows(&self) -> Result<Vec<Listing>>;

    /// Reads and checks a workflow, which `actor` has given by name or path.
    fn load_workflow(&self, reference: &str, actor: &Actor) -> Result<Arc<Definition>>;

    /// The folder that a new run works in.
    fn folder(&self) -> Result<String>;

    /// A status as plain text.
    fn describe(&self, status: &StatusView) -> String;
}

/// A workflow that can be started by name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Listing {
    /// What to call it.
    pub name: String,
    /// Its file, or `built-in`.
    pub source: String,
    /// What it says that it does.
    pub description: Option<String>,
    /// The schema of its input.
    pub input: Option<serde_json::Value>,
    /// Why it cannot be started.
    pub error: Option<String>,
}
