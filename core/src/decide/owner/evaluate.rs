//! Evaluates a step's templates against its frozen view of the run.

use std::cell::RefCell;
use std::collections::BTreeMap;

use serde_json::{Value, json};
use smol_str::SmolStr;

use crate::log::fact::{Outcome, Step, StepResult};
use crate::log::{NewValues, Payload, Text, Values};
use crate::run::{Frame, NodeState, Run};
use crate::workflow::Workflow;
use crate::workflow::template::{Budget, Computed, Expr, Names, Reads, Rendered, Shared, Template};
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
    pub nodes: &'a BTreeMap<SmolStr, NodeState>,
    pub step: &'a Step,
    pub workflow: &'a Workflow,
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

    pub fn text(&self, template: &Template, new_values: &mut NewValues) -> Result<Text> {
        self.rendered(template)
            .map(|Rendered { text, insertions }| new_values.text(&text, insertions))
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
        if let Some(scope) = scope
            && reads.uses("settings")
        {
            let mut loaded = self.evaluation.loaded.borrow_mut();
            let settings = loaded.entry(scope.hash).or_insert_with(|| scope.value.clone().into());
            names.insert("settings", settings.clone());
        }
        if reads.uses("run") {
            names.insert("run", self.about_run());
        }
        if reads.uses("visits") {
            names.nest("visits", self.visits(reads));
        }
        if reads.uses("outputs") {
            names.nest("outputs", self.outputs(reads)?);
        }
        if reads.uses("results") {
            names.nest("results", self.results(reads)?);
        }
        Ok(names)
    }

    fn about_run(&self) -> Value {
        let scope = self.frame.scope.as_ref();
        let mut run = json!({
            "id": self.run.id,
            "scopeId": scope.map(|scope| &scope.id),
            "changeNumber": scope.map(|scope| scope.change),
        });
        // A step under the first rules may have recorded the whole of `run`, which an audit works out again.
        if self.run.rules > 1 {
            run["startedBy"] = json!(self.run.starter.kind);
            run["startedByModel"] = json!(self.run.starter.is_model());
        }
        run
    }

    /// The step's own visit is counted, although the run has not recorded it yet.
    fn visits(&self, reads: &Reads) -> Names {
        let mut visits = Names::default();
        for name in self.workflow.nodes.keys().filter(|name| reads.reaches("visits", name)) {
            let count = if name == self.step.node.name() {
                self.step.visit
            } else {
                self.nodes.get(name.as_str()).map_or(0, |node| node.visits)
            };
            visits.insert(name, json!(count));
        }
        visits
    }

    fn outputs(&self, reads: &Reads) -> Result<Names> {
        let mut outputs = Names::default();
        for (name, node) in self.nodes {
            if let Some(output) = &node.output
                && reads.reaches("outputs", name)
            {
                outputs.insert(name, self.load(output)?);
            }
        }
        Ok(outputs)
    }

    fn results(&self, reads: &Reads) -> Result<Names> {
        let mut results = Names::default();
        for (name, node) in self.nodes {
            if let Some(result) = &node.latest
                && reads.reaches("results", name)
            {
                results.nest(name, self.result(result)?);
            }
        }
        Ok(results)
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

/// An error of a template or an expression, which fails its step.
pub fn unusable(why: impl Into<String>) -> Error {
    Error::new(Code::InvalidOutput, why)
}

/// Makes an error the step's own failure, unless it is the store that failed.
pub fn failure(error: Error) -> Result<StepResult> {
    if error.code().is_store_fault() {
        return Err(error);
    }
    Ok(StepResult::error(Outcome::Failed, error.message()))
}
