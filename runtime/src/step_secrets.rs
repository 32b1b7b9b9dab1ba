//! What one step or turn may know of the owner's secrets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use midrun_core::Result;
use midrun_core::log::{NodePath, RunId};
use midrun_core::secrets::Secrets;
use midrun_store::{KnownWorkflow, Store};

pub struct StepSecrets {
    /// The values of those that it declares, where they are set.
    pub own: BTreeMap<String, String>,
    /// The variables that only other steps declare.
    pub withheld: BTreeSet<String>,
    /// What is masked in all that it prints.
    pub masked: Arc<Secrets>,
}

impl StepSecrets {
    /// A turn that is for no step has no `node`.
    pub fn of(store: &mut Store, run: &RunId, node: Option<&NodePath>) -> Result<Self> {
        let KnownWorkflow { definition, secrets } = store.workflow(run)?;
        let node = node.map(|path| definition.node(path)).transpose()?;
        let mut own = BTreeMap::new();
        for secret in node.into_iter().flat_map(|node| node.secrets()) {
            if let Some(value) = store.variables().get(secret.name()) {
                own.insert(secret.name().into(), String::from_utf8_lossy(value).into());
            }
        }
        Ok(Self { own, withheld: definition.withheld_from(node), masked: secrets })
    }
}
