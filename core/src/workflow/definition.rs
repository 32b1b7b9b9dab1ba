//! A workflow with all its includes: what a run records, and the only thing it consults afterwards.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{Body, Node, Workflow};
use crate::id::NodePath;
use crate::{Error, Result};

/// Each file appears once, after those that it includes. The root is last.
#[derive(Debug)]
pub struct Definition {
    recorded: Value,
    parts: Vec<Part>,
}

/// One file of a definition.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Part {
    /// The part that each `include` node mounts.
    pub(super) includes: BTreeMap<String, usize>,
    pub workflow: Workflow,
}

impl Definition {
    pub(super) fn new(recorded: Value, parts: Vec<Part>) -> Self {
        Self { recorded, parts }
    }

    /// Reads what a run recorded. It is not checked again: a later release cannot veto old history.
    pub fn from_recorded(recorded: Value) -> Result<Self> {
        let parts = Vec::<Part>::deserialize(&recorded).map_err(|error| {
            Error::corrupt(format!("the recorded definition is unreadable: {error}"))
        })?;
        let whole = |(index, part): (usize, &Part)| {
            part.workflow.nodes.iter().all(|(name, node)| match node.bodies().next() {
                Some(Body::Include(_)) => part.includes.get(name).is_some_and(|&at| at < index),
                body => body.is_some(),
            })
        };
        if parts.is_empty() || !parts.iter().enumerate().all(whole) {
            return Err(Error::corrupt("the recorded definition is incomplete"));
        }
        Ok(Self { recorded, parts })
    }

    pub fn recorded(&self) -> &Value {
        &self.recorded
    }

    pub fn root(&self) -> &Workflow {
        &self.root_part().workflow
    }

    fn root_part(&self) -> &Part {
        self.parts.last().expect("a definition has a root")
    }

    /// The workflow that the `include` node at `mount` runs, or the root for an empty path.
    pub fn mounted(&self, mount: &str) -> Result<&Workflow> {
        self.part_index(mount)
            .map(|index| &self.parts[index].workflow)
            .ok_or_else(|| Error::corrupt(format!("the definition includes nothing at `{mount}`")))
    }

    /// A node as it was written.
    pub fn recorded_node(&self, path: &NodePath) -> Option<&Value> {
        self.recorded[self.part_index(path.mount())?]["workflow"]["nodes"].get(path.name())
    }

    fn part_index(&self, mount: &str) -> Option<usize> {
        let root = self.parts.len() - 1;
        mount
            .split_terminator('/')
            .try_fold(root, |index, name| self.parts[index].includes.get(name).copied())
    }

    pub fn node(&self, path: &NodePath) -> Result<&Node> {
        let node = self.mounted(path.mount())?.nodes.get(path.name());
        node.ok_or_else(|| Error::corrupt(format!("the definition has no node `{path}`")))
    }
}

impl Workflow {
    /// The nodes that can be reached, breadth first from the start.
    pub fn reachable(&self) -> Vec<(&str, &Node)> {
        let mut seen = std::collections::BTreeSet::from([self.start.as_str()]);
        let mut order =
            Vec::from_iter(self.nodes.get(&self.start).map(|it| (self.start.as_str(), it)));
        let mut next = 0;
        while let Some(&(_, node)) = order.get(next) {
            let fresh = node.edges().filter(|(_, to)| seen.insert(to));
            order.extend(fresh.filter_map(|(_, to)| Some((to, self.nodes.get(to)?))));
            next += 1;
        }
        order
    }

    /// Fills in the input's defaults and checks it.
    pub fn admit(&self, mut input: Value) -> Result<Value> {
        crate::limits::DEPTH.check(crate::json::depth(&input))?;
        if let Some(schema) = &self.input {
            schema.fill_defaults(&mut input)?;
            schema.validate(&input).map_err(|flaws| {
                Error::new(
                    crate::Code::InvalidInput,
                    format!("the input does not fit `{}`: {flaws}", self.name),
                )
                .with_hint(format!("its schema is {}", crate::json::sketch(&schema.source, 600)))
            })?;
        }
        Ok(input)
    }
}
