//! What the model's tool gets from the process that offers it.

use std::sync::Arc;

use midrun::{Actor, Catalog, Code, Error, Listing, Result, StatusView, Workflow};
use midrun_app::tool::ToolSurface;
use midrun_core::workflow::Definition;

use crate::render;
use crate::shadow::{shadow_advice, shadow_warning};

/// Workflows are found, and runs work, in this process's folder.
pub struct CurrentFolder;

impl ToolSurface for CurrentFolder {
    fn list_workflows(&self) -> Result<Vec<Listing>> {
        Ok(Catalog::here()?.list())
    }

    fn load_workflow(&self, reference: &str, actor: &Actor) -> Result<Arc<Definition>> {
        let definition = Workflow::load(reference)?.definition().clone();
        match shadow_warning(reference, &definition, actor)? {
            Some(warning) => {
                Err(Error::new(Code::NotPermitted, warning).with_hint(shadow_advice(reference)))
            }
            None => Ok(definition),
        }
    }

    fn folder(&self) -> Result<String> {
        midrun::current_folder()
    }

    fn describe(&self, status: &StatusView) -> String {
        anstream::adapter::strip_str(&render::status(status)).to_string()
    }
}
