//! Routes, and taking them again when a change overturns them.

use super::evaluate::{Evaluation, View, failure, unusable};
use super::stop;
use crate::decision::{Context, Decision};
use crate::fact::{Fact, Finish, Step, StepResult, StopCause};
use crate::payload::Stash;
use crate::run::Run;
use crate::template::Expr;
use crate::text::list;
use crate::workflow::{Body, Node};
use crate::{Error, Result, json, limits};

pub fn take(view: &View<'_>, node: &Node, expr: &Expr, stash: &mut Stash) -> Result<Finish> {
    let mut case = None;
    let chosen = view.evaluate(expr).and_then(|value| {
        let mut text = json::as_text(&value);
        // What a command prints ends in a line break, and may be padded.
        if !node.cases.contains_key(&text) && node.cases.contains_key(text.trim()) {
            text = text.trim().into();
        }
        case = node.cases.contains_key(&text).then(|| text.clone());
        if case.is_none() && node.default.is_none() {
            let cases = list(node.cases.keys());
            return Err(unusable(format!(
                "{} is none of its cases: {cases}",
                json::sketch(&value, 80)
            )));
        }
        stash.keep(text.into(), limits::OUTPUT)
    });
    let result = chosen.map(|output| StepResult::ok(Some(output))).or_else(failure)?;
    let names = expr.reads();
    let reads =
        (view.frame.scope.is_some() && (names.uses("settings") || names.uses("run"))).then(|| {
            let is_read = |node: &str| {
                ["outputs", "results", "visits"].iter().any(|root| names.reaches(root, node))
            };
            view.nodes.keys().filter(|node| is_read(node)).cloned().collect()
        });
    Ok(Finish { case, reads, ..Finish::new(view.step.clone(), result) })
}

/// If settings have moved so that a standing route now picks another case, withdraws what it led to
/// and records the new choice. The earliest such route wins, since the later ones hang on it.
pub fn reconsider(run: &Run, cx: Context<'_>) -> Result<Option<Decision>> {
    let evaluation = &Evaluation::default();
    for choice in &run.choices {
        let depth = choice.step.node.depth();
        let misplaced = || Error::corrupt(format!("`{}` is not an open route", choice.step.node));
        let frame = run.frames.get(depth).ok_or_else(misplaced)?;
        let settings = frame.binding();
        if settings == choice.step.settings {
            continue;
        }
        let node = cx.definition.node(&choice.step.node)?;
        let Body::Route(expr) = node.body() else { return Err(misplaced()) };
        let step = Step { attempt: run.attempts + 1, settings, ..choice.step.clone() };
        let workflow = cx.definition.mounted(frame.mount())?;
        let view = View {
            run,
            frame,
            nodes: &choice.saw,
            step: &step,
            workflow,
            values: cx.values,
            evaluation,
        };
        let mut decision = Decision::default();
        let finish = take(&view, node, expr, &mut decision.stash)?;
        if (finish.result.outcome, &finish.case) == (choice.outcome, &choice.case) {
            continue;
        }
        let cause = StopCause::Withdrawn;
        decision.facts.extend(run.attempt().map(|attempt| stop(attempt, cause)));
        let entered = run.frames[depth + 1..].iter().rev().filter_map(|frame| frame.entry.clone());
        decision.facts.extend(entered.map(|step| Fact::StepStopped {
            cause,
            step,
            uncertain: false,
        }));
        decision.record(finish);
        return Ok(Some(decision));
    }
    Ok(None)
}
