//! A workflow with all its includes: what a run records, and the only thing it consults afterwards.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use super::{Body, Node, Workflow};
use crate::log::NodePath;
use crate::{Code, Error, Hash, Result, json, limits};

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

impl Part {
    /// Whether each node has a body, and each include mounts a part before this one, which is at
    /// `index`. That order rules out a cycle.
    fn is_complete(&self, index: usize) -> bool {
        self.workflow.nodes.iter().all(|(name, node)| match node.bodies().next() {
            Some(Body::Include(_)) => self.includes.get(name).is_some_and(|&child| child < index),
            Some(_) => true,
            None => false,
        })
    }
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
        let all_complete = parts.iter().enumerate().all(|(index, part)| part.is_complete(index));
        if parts.is_empty() || !all_complete {
            return Err(Error::corrupt("the recorded definition is incomplete"));
        }
        Ok(Self { recorded, parts })
    }

    pub fn recorded(&self) -> &Value {
        &self.recorded
    }

    pub fn hash(&self) -> Hash {
        Hash::of_value(&self.recorded)
    }

    pub fn root(&self) -> &Workflow {
        &self.root_part().workflow
    }

    pub(super) fn workflows(&self) -> impl Iterator<Item = &Workflow> {
        self.parts.iter().map(|part| &part.workflow)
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
        let Some(start) = self.nodes.get(&self.start) else { return Vec::new() };
        let mut seen = BTreeSet::from([self.start.as_str()]);
        let mut order = vec![(self.start.as_str(), start)];
        let mut next = 0;
        while let Some(&(_, node)) = order.get(next) {
            for (_, name) in node.edges() {
                if seen.insert(name)
                    && let Some(target) = self.nodes.get(name)
                {
                    order.push((name, target));
                }
            }
            next += 1;
        }
        order
    }

    /// Fills in the input's defaults and checks it.
    pub fn check_input(&self, mut input: Value) -> Result<Value> {
        limits::DEPTH.check(json::depth(&input))?;
        let Some(schema) = &self.input else { return Ok(input) };
        schema.fill_defaults(&mut input)?;
        if let Err(flaws) = schema.validate(&input) {
            let message = format!("the input does not fit `{}`: {flaws}", self.name);
            let hint = format!("its schema is {}", json::abbreviate(&schema.source, 600));
            return Err(Error::new(Code::InvalidInput, message).with_hint(hint));
        }
        Ok(input)
    }
}
