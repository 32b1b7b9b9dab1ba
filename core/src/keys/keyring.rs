//! The keys that speak for a person.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::log::RunId;
use crate::log::chain::Head;
use crate::run::Run;
use crate::time::Timestamp;
use crate::{Code, Error, Result};

/// The keys that a user has enrolled, or that an auditor was given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Keyring {
    pub keys: Vec<Key>,
    /// When the first key was added, or one was last removed. These keys cannot be expected to have
    /// signed in a run that had ended by then.
    pub since: Option<Timestamp>,
    /// The runs that were open and sound at such a moment, each with the history that it had then.
    pub accepted: BTreeMap<RunId, Head>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Key {
    /// Whose it is.
    pub name: String,
    pub public: String,
    /// The file to give to `ssh-keygen`. An auditor's keys have none.
    pub path: Option<PathBuf>,
}

impl Keyring {
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// Whether what only a person may do to this run must be signed.
    pub fn applies_to(&self, run: &Run) -> bool {
        !self.is_empty() || !run.signers.is_empty()
    }

    pub fn find(&self, public: &str) -> Option<&Key> {
        self.keys.iter().find(|key| key.public == public)
    }

    pub fn public_keys(&self) -> Vec<String> {
        self.keys.iter().map(|key| key.public.clone()).collect()
    }

    /// The keys that can sign for a run which recorded these `signers`. There are none only if nothing
    /// needs to be signed.
    pub fn usable_for(&self, signers: &[String]) -> Result<Vec<&Key>> {
        let is_usable = |key: &&Key| signers.is_empty() || signers.contains(&key.public);
        let usable: Vec<&Key> = self.keys.iter().filter(is_usable).collect();
        if usable.is_empty() && !signers.is_empty() {
            let message = "this must be signed, and none of the run's keys is enrolled here";
            return Err(Error::new(Code::NotPermitted, message)
                .with_hint("enrol one of them, or cancel the run and start a new one"));
        }
        Ok(usable)
    }
}
