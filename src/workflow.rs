//! A workflow that has passed its checks.

use std::sync::Arc;

use midrun_core::workflow::{Definition, File, load};

use crate::{Builder, Catalog, Result};

/// A checked workflow with everything that it includes. Cloning it is cheap.
#[derive(Clone, Debug)]
pub struct Workflow(Arc<Definition>);

impl Workflow {
    /// Reads a workflow by path, or by name as the `midrun` command would from the current folder.
    ///
    /// ```
    /// let workflow = midrun::Workflow::load("monitor")?;
    /// assert_eq!(workflow.name(), "monitor");
    /// # Ok::<(), midrun::Error>(())
    /// ```
    pub fn load(reference: &str) -> Result<Self> {
        Catalog::here()?.load(reference)
    }

    /// Reads YAML or JSON text. Its includes are found from the current folder.
    pub fn parse(text: &str) -> Result<Self> {
        Self::check(
            &File { identity: String::new(), label: "<workflow>".into(), bytes: text.into() },
            &Catalog::here()?,
        )
    }

    /// Starts building a workflow in code.
    pub fn builder(name: &str) -> Builder {
        Builder::new(name)
    }

    /// The name that its runs are listed under.
    pub fn name(&self) -> &str {
        &self.0.root().name
    }

    /// The data that a run records.
    #[doc(hidden)]
    pub fn definition(&self) -> &Definition {
        &self.0
    }

    pub(crate) fn check(file: &File, catalog: &Catalog) -> Result<Self> {
        load(file, catalog).map(|definition| Self(Arc::new(definition)))
    }
}
