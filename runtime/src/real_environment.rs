//! What a real owner has to hand, and what it trusts.

use std::path::Path;
use std::sync::Arc;

use midrun_core::Hash;
use midrun_core::decide::owner::Environment;
use midrun_core::log::fact::Host;
use midrun_core::secrets::{Variables, is_set};

use crate::{Actions, Config};

/// What an owner goes by when a model has chosen a run's code.
pub struct Trust {
    pub config: Arc<dyn Config>,
    pub own_choice: Option<OwnChoice>,
}

/// What a model asked this very process to execute. It could have run that code without midrun.
pub struct OwnChoice {
    pub definition: Hash,
    pub host: Host,
}

pub struct RealEnvironment {
    pub actions: Option<Actions>,
    pub variables: Arc<Variables>,
    pub trust: Trust,
}

impl Environment for RealEnvironment {
    fn has_action(&self, name: &str) -> bool {
        self.actions.as_ref().is_some_and(|actions| actions.functions.contains_key(name))
    }

    fn has_folder(&self, path: &str) -> bool {
        Path::new(path).is_dir()
    }

    fn has_variable(&self, name: &str) -> bool {
        is_set(&self.variables, name)
    }

    fn trusts_workflow(&self, definition: Hash) -> bool {
        let Trust { config, own_choice } = &self.trust;
        own_choice.as_ref().is_some_and(|own| own.definition == definition)
            || config.trusts(definition)
    }

    fn trusts_agent(&self, host: &Host) -> bool {
        self.trust.own_choice.as_ref().is_some_and(|own| own.host == *host)
    }
}
