//! Evaluates a step's templates against its frozen view of the run.

use std::cell::RefCell;
use std::collections::BTreeMap;

use serde_json::{Value, json};
use smol_str::SmolStr;

use crate::fact::{Memory, Outcome, Step, StepResult};
use crate::payload::{Payload, Stash, Text, Values};
use crate::run::{Frame, Run};
use crate::template::{Budget, Computed, Expr, Names, Reads, Rendered, Shared, Template};
use crate::{Code, Error, Hash, Result};

/// What all the evaluation for one decision shares.
#[derive(Default)]
pub struct Evaluation {
    budget: Budget,
    /// Each stored value is loaded and converted once, however many templates read it.
    loaded: RefCell<BTreeMap<Hash, Shared>>,
}

/// What one step can see: only its own workflow.
pub struct View<'a> {
    pub run: &'a Run,
    pub frame: &'a Frame,
    pub nodes: &'a BTreeMap<SmolStr, Memory>,
    pub step: &'a Step,
    pub workflow: &'a crate::workflow::Workflow,
    pub values: &'a dyn Values,
    pub evaluation: &'a Evaluation,
}

impl View<'_> {
    pub fn evaluate(&self, expr: &Expr) -> Result<Value> {
        expr.evaluate(&self.names(expr.reads())?, &self.evaluation.budget).map_err(unusable)
    }

    pub fn compute(&self, computed: &Computed) -> Result<Value> {
        computed.evaluate(&|expr| self.evaluate(expr))
    }

    pub fn render(&self, template: &Template) -> Result<String> {
        self.rendered(template).map(|rendered| rendered.text)
    }

    pub fn text(&self, template: &Template, stash: &mut Stash) -> Result<Text> {
        self.rendered(template).map(|Rendered { text, insertions }| stash.text(&text, insertions))
    }

    fn rendered(&self, template: &Template) -> Result<Rendered> {
        template.render(&self.names(template.reads())?, &self.evaluation.budget).map_err(unusable)
    }

    /// Loads only what `reads` can reach, so a step's cost does not depend on outputs that it ignores.
    fn names(&self, reads: &Reads) -> Result<Names> {
        let mut names = Names::default();
        let scope = self.frame.scope.as_ref();
        if reads.uses("input") {
            names.insert("input", self.load(&self.frame.input)?);
        }
        if let Some(scope) = scope.filter(|_| reads.uses("settings")) {
            let mut loaded = self.evaluation.loaded.borrow_mut();
            names.insert(
                "settings",
                loaded.entry(scope.hash).or_insert_with(|| scope.value.clone().into()).clone(),
            );
        }
        if reads.uses("run") {
            let (id, change) = (scope.map(|it| &it.id), scope.map(|it| it.change));
            names.insert("run", json!({"id": self.run.id, "scopeId": id, "changeNumber": change}));
        }
        if reads.uses("visits") {
            let mut visits = Names::default();
            for name in self.workflow.nodes.keys().filter(|name| reads.reaches("visits", name)) {
                let before = self.nodes.get(name.as_str()).map_or(0, |memory| memory.visits);
                visits.insert(
                    name,
                    json!(if name == self.step.node.name() { self.step.visit } else { before }),
                );
            }
            names.nest("visits", visits);
        }
        let reached = |root| self.nodes.iter().filter(move |(name, _)| reads.reaches(root, name));
        if reads.uses("outputs") {
            let mut outputs = Names::default();
            for (name, output) in
                reached("outputs").filter_map(|(name, it)| Some((name, it.output.as_ref()?)))
            {
                outputs.insert(name, self.load(output)?);
            }
            names.nest("outputs", outputs);
        }
        if reads.uses("results") {
            let mut results = Names::default();
            for (name, result) in
                reached("results").filter_map(|(name, it)| Some((name, it.latest.as_ref()?)))
            {
                results.nest(name, self.result(result)?);
            }
            names.nest("results", results);
        }
        Ok(names)
    }

    fn result(&self, StepResult { error, outcome, output }: &StepResult) -> Result<Names> {
        let mut result = Names::default();
        result.insert("error", json!(error));
        result.insert("outcome", json!(outcome));
        match output {
            Some(output) => result.insert("output", self.load(output)?),
            None => result.insert("output", Value::Null),
        }
        Ok(result)
    }

    fn load(&self, payload: &Payload) -> Result<Shared> {
        let Payload::Stored { bytes, hash } = payload else {
            return Ok(payload.load(self.values)?.into());
        };
        let mut loaded = self.evaluation.loaded.borrow_mut();
        if !loaded.contains_key(hash) {
            self.evaluation.budget.charge_loading(*bytes).map_err(unusable)?;
            loaded.insert(*hash, self.values.value(*hash)?.into());
        }
        Ok(loaded[hash].clone())
    }
}

pub fn unusable(why: impl Into<String>) -> Error {
    Error::new(Code::InvalidOutput, why)
}

/// Makes an error the step's own failure, unless it is the store that failed.
pub fn failure(error: Error) -> Result<StepResult> {
    match error.code() {
        code if code.is_store_fault() => Err(error),
        _ => Ok(StepResult::error(Outcome::Failed, error.message())),
    }
}
