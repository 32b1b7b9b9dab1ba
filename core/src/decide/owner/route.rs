//! Routes, and taking them again when a change overturns them.

use smol_str::SmolStr;

use crate::decide::interruption::stop_attempt;
use crate::decide::owner::evaluate::{Evaluation, View, failure, unusable};
use crate::decide::{Decision, DecisionContext};
use crate::log::NewValues;
use crate::log::fact::{Fact, Finish, Step, StepResult, StopCause};
use crate::run::Run;
use crate::text::list;
use crate::workflow::template::Expr;
use crate::workflow::{Body, Node};
use crate::{Error, Result, json, limits};

pub fn take(
    view: &View<'_>,
    node: &Node,
    expr: &Expr,
    new_values: &mut NewValues,
) -> Result<Finish> {
    let (case, result) = match choose(view, node, expr) {
        Ok(text) => {
            let case = node.cases.contains_key(&text).then(|| text.clone());
            match new_values.keep(text.into(), limits::OUTPUT) {
                Ok(output) => (case, StepResult::ok(Some(output))),
                Err(error) => (case, failure(error)?),
            }
        }
        Err(error) => (None, failure(error)?),
    };
    Ok(Finish { case, reads: nodes_read(view, expr), ..Finish::new(view.step.clone(), result) })
}

/// If settings have moved so that a standing route now picks another case, withdraws what it led to
/// and records the new choice. The earliest such route wins, since the later ones follow from it.
pub fn reconsider(run: &Run, context: DecisionContext<'_>) -> Result<Option<Decision>> {
    let evaluation = &Evaluation::default();
    for route in &run.standing_routes {
        let depth = route.step.node.depth();
        let misplaced = || Error::corrupt(format!("`{}` is not an open route", route.step.node));
        let frame = run.frames.get(depth).ok_or_else(misplaced)?;
        let settings = frame.binding();
        if settings == route.step.settings {
            continue;
        }
        let node = context.definition.node(&route.step.node)?;
        let Body::Route(expr) = node.body() else { return Err(misplaced()) };
        let view = View {
            run,
            frame,
            nodes: &route.saw,
            step: &Step { attempt: run.attempts + 1, settings, ..route.step.clone() },
            workflow: context.definition.mounted(frame.mount())?,
            values: context.values,
            evaluation,
        };
        let mut decision = Decision::default();
        let finish = take(&view, node, expr, &mut decision.new_values)?;
        if finish.result.outcome == route.outcome && finish.case == route.case {
            continue;
        }

        let cause = StopCause::Withdrawn;
        if let Some(attempt) = run.attempt() {
            decision.record(stop_attempt(attempt, cause));
        }
        let entered_since = run.frames[depth + 1..].iter().filter_map(|frame| frame.entry.clone());
        for step in entered_since.rev() {
            decision.record(Fact::StepStopped { cause, step, uncertain: false });
        }
        decision.record(finish);
        return Ok(Some(decision));
    }
    Ok(None)
}

/// The route's value as text. It is one of the node's cases, unless the node has a default.
fn choose(view: &View<'_>, node: &Node, expr: &Expr) -> Result<String> {
    let value = view.evaluate(expr)?;
    let text = json::as_text(&value);
    if node.cases.contains_key(&text) {
        return Ok(text);
    }
    // What a command prints ends in a line break, and may be padded.
    if node.cases.contains_key(text.trim()) {
        return Ok(text.trim().into());
    }
    if node.default.is_some() {
        return Ok(text);
    }
    let cases = list(node.cases.keys());
    Err(unusable(format!("{} is none of its cases: {cases}", json::abbreviate(&value, 80))))
}

/// The nodes that a route reads. There is no list unless a change to settings could overturn it.
fn nodes_read(view: &View<'_>, expr: &Expr) -> Option<Vec<SmolStr>> {
    let reads = expr.reads();
    // `run` has the change number in it.
    let reads_settings = reads.uses("settings") || reads.uses("run");
    if view.frame.scope.is_none() || !reads_settings {
        return None;
    }
    let is_read =
        |node: &str| ["outputs", "results", "visits"].iter().any(|root| reads.reaches(root, node));
    Some(view.nodes.keys().filter(|node| is_read(node)).cloned().collect())
}
