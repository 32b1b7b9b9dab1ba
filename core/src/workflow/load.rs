//! Reads and checks a workflow and everything that it includes.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use super::source::Source;
use super::{Body, Definition, Part, check, shape};
use crate::json::child;
use crate::workflow::problem::Problems;
use crate::{Code, Diagnostic, Error, Result, limits, text};

/// A workflow file as it was saved.
#[derive(Clone, Debug)]
pub struct File {
    /// The same for every way of reaching this file.
    pub identity: String,
    /// What diagnostics call it.
    pub label: String,
    pub bytes: Vec<u8>,
}

/// Finds the workflows that `include` nodes name.
pub trait Finder {
    fn find(&self, reference: &str, from: &File) -> Result<File>;
}

/// The definition of `root`, or an `invalid-workflow` error with every problem that was found.
pub fn load(root: &File, finder: &dyn Finder) -> Result<Definition> {
    let mut loader = Loader {
        finder,
        stack: vec![],
        done: HashMap::new(),
        parts: vec![],
        recorded: vec![],
        diagnostics: vec![],
    };
    loader.load_file(root)?;
    let Loader { parts, recorded, mut diagnostics, .. } = loader;
    if diagnostics.is_empty() {
        return Ok(Definition::new(recorded.into(), parts));
    }
    diagnostics.sort();
    diagnostics.dedup();
    let count = text::count(diagnostics.len() as u64, "problem");
    Err(Error::new(Code::InvalidWorkflow, format!("{} has {count}", root.label))
        .with_diagnostics(diagnostics))
}

struct Loader<'a> {
    finder: &'a dyn Finder,
    /// The identities and labels of the files being loaded, outermost first.
    stack: Vec<(String, String)>,
    done: HashMap<String, Option<Loaded>>,
    parts: Vec<Part>,
    recorded: Vec<Value>,
    diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Copy)]
struct Loaded {
    index: usize,
    /// How many includes nest below it.
    height: usize,
}

impl Loader<'_> {
    /// `None` is a file too broken to go on with, whose diagnostics say why.
    fn load_file(&mut self, file: &File) -> Result<Option<Loaded>> {
        if let Some(&loaded) = self.done.get(&file.identity) {
            return Ok(loaded);
        }
        limits::WORKFLOW_FILE.check(file.bytes.len()).map_err(|error| error.at(&file.label))?;
        let text = text::decode(&file.bytes, Code::InvalidWorkflow)
            .map_err(|error| error.at(&file.label))?;
        let loaded = match Source::read(&file.label, &text) {
            Ok((source, data)) => {
                let mut problems = Problems::default();
                self.stack.push((file.identity.clone(), file.label.clone()));
                let loaded = self.load_part(file, &data, &mut problems);
                self.stack.pop();
                let shown = problems.0.into_iter().take(100);
                self.diagnostics.extend(shown.map(|problem| source.locate(problem)));
                loaded
            }
            Err(diagnostic) => {
                self.diagnostics.push(*diagnostic);
                None
            }
        };
        self.done.insert(file.identity.clone(), loaded);
        Ok(loaded)
    }

    fn load_part(&mut self, file: &File, data: &Value, problems: &mut Problems) -> Option<Loaded> {
        let workflow = shape::read(data, problems)?;
        let mut includes = BTreeMap::new();
        let mut height = 0;
        for (name, node) in &workflow.nodes {
            let Some(Body::Include(include)) = node.bodies().next() else { continue };
            match self.load_include(&include.workflow, file) {
                Ok(None) => {}
                Ok(Some(loaded)) => {
                    includes.insert(name.clone(), loaded.index);
                    height = height.max(loaded.height + 1);
                }
                Err(error) => {
                    let at = child("/nodes", name) + "/include/workflow";
                    problems.at_value(&at, error.message(), error.hint());
                }
            }
        }
        let children = |name: &str| includes.get(name).map(|&index| &self.parts[index].workflow);
        check::workflow(&workflow, &children, problems);
        self.recorded.push(json!({"includes": includes, "workflow": data}));
        self.parts.push(Part { includes, workflow });
        Some(Loaded { index: self.parts.len() - 1, height })
    }

    fn load_include(&mut self, reference: &str, from: &File) -> Result<Option<Loaded>> {
        let file = self.finder.find(reference, from)?;
        if let Some(first) = self.stack.iter().position(|(identity, _)| *identity == file.identity)
        {
            let labels = self.stack[first..].iter().map(|(_, label)| label.as_str());
            let cycle = labels.chain([file.label.as_str()]).collect::<Vec<_>>().join(" → ");
            return Err(Error::new(Code::InvalidWorkflow, format!("include cycle: {cycle}"))
                .with_hint("repeat work with an edge back to an earlier node instead"));
        }
        // A file that was loaded before is not walked again, but its includes still count.
        let below = match self.done.get(&file.identity) {
            Some(Some(loaded)) => loaded.height,
            _ => 0,
        };
        limits::INCLUDE_DEPTH.check(self.stack.len() + below)?;
        self.load_file(&file)
    }
}
