//! A workflow that has passed its checks.

use std::sync::Arc;

use midrun_core::workflow::{Definition, File, Finder, load};

use crate::{Hash, Result};

/// A checked workflow with everything that it includes. Cloning it is cheap.
#[derive(Clone, Debug)]
pub struct Workflow(Arc<Definition>);

impl Workflow {
    /// The name that its runs are listed under.
    pub fn name(&self) -> &str {
        &self.0.root().name
    }

    /// The data that a run records.
    #[doc(hidden)]
    pub fn definition(&self) -> &Arc<Definition> {
        &self.0
    }

    /// The hash of its content, with its includes.
    pub fn hash(&self) -> Hash {
        self.0.hash()
    }

    pub(crate) fn check(file: &File, finder: &dyn Finder) -> Result<Self> {
        Ok(Self(Arc::new(load(file, finder)?)))
    }
}
