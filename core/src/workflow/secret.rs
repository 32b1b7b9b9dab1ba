//! The environment variables that steps declare as secrets.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::{Body, Definition, Node};
use crate::secrets::{Secrets, Variables};

/// The name of a variable. With `?` after it, the step also runs without it.
#[derive(Debug, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    pub fn name(&self) -> &str {
        self.0.strip_suffix('?').unwrap_or(&self.0)
    }

    pub fn is_required(&self) -> bool {
        !self.0.ends_with('?')
    }
}

impl Node {
    pub fn secrets(&self) -> &[Secret] {
        self.body().secrets()
    }
}

impl<'a> Body<'a> {
    pub fn secrets(self) -> &'a [Secret] {
        match self {
            Self::Agent(agent) => &agent.secrets,
            Self::Shell(shell) => &shell.secrets,
            Self::Action(action) => &action.secrets,
            _ => &[],
        }
    }
}

impl Definition {
    /// What any step declares, in the root or in an include.
    pub fn secrets(&self) -> impl Iterator<Item = &Secret> {
        self.workflows().flat_map(|workflow| workflow.nodes.values()).flat_map(Node::secrets)
    }

    /// Which of the variables in these environments are secret in a run of this workflow.
    pub fn secrets_among(&self, environments: &[&Variables]) -> Secrets {
        let declared: BTreeSet<&str> = self.secrets().map(Secret::name).collect();
        Secrets::among(environments, |name| declared.contains(name))
    }

    /// The variables that a step must not get, since only others declare them. What is not a step,
    /// such as a closing turn, gets none.
    pub fn withheld_from(&self, node: Option<&Node>) -> BTreeSet<String> {
        let own = node.map(Node::secrets).unwrap_or_default();
        let is_own = |name: &str| own.iter().any(|secret| secret.name() == name);
        self.secrets().map(Secret::name).filter(|name| !is_own(name)).map(str::to_owned).collect()
    }
}

/// The names of the required `secrets` that are not set.
pub fn missing_secrets<'a>(
    secrets: impl IntoIterator<Item = &'a Secret>,
    is_set: impl Fn(&str) -> bool,
) -> BTreeSet<&'a str> {
    let required = secrets.into_iter().filter(|secret| secret.is_required());
    required.map(Secret::name).filter(|name| !is_set(name)).collect()
}
