//! What the model's tool gets from the process that offers it.

use std::sync::Arc;

use midrun::{Catalog, Listing, Result, StatusView, Workflow};
use midrun_app::tool::ToolSurface;
use midrun_core::workflow::Definition;

use crate::render;

/// Workflows are found, and runs work, in this process's folder.
pub struct CurrentFolder;

impl ToolSurface for CurrentFolder {
    fn list_workflows(&self) -> Result<Vec<Listing>> {
        Ok(Catalog::here()?.list())
    }

    fn load_workflow(&self, reference: &str) -> Result<Arc<Definition>> {
        Ok(Workflow::load(reference)?.definition().clone())
    }

    fn folder(&self) -> Result<String> {
        midrun::current_folder()
    }

    fn describe(&self, status: &StatusView) -> String {
        anstream::adapter::strip_str(&render::status(status)).to_string()
    }
}
