//! Which events of a run from an earlier release today's rules cannot judge.
//!
//! No old evaluator is kept. Where today's gives another result than the one recorded, the record may
//! be honest or forged, and the audit says so. Who was allowed to do what has not changed, and neither
//! has which node follows which, so those are still judged.

use midrun_core::actor::ActorType;
use midrun_core::decision::Context;
use midrun_core::duty::{self, Complete, Duty};
use midrun_core::fact::{Binding, Fact, Outcome, Step, StopCause, Task};
use midrun_core::json::canonical_string;
use midrun_core::run::Run;
use midrun_core::settings::UNEVALUATED_GUARD;
use midrun_core::workflow::NodeKind;
use midrun_core::{Code, Error, RULES};
use serde_json::Value;

/// Whether the change of rules alone could be why `fact` met with this `objection`.
pub fn may_explain(run: &Run, fact: &Fact, objection: &Error, cx: Context<'_>) -> bool {
    if run.rules == RULES {
        return false;
    }
    match objection.code() {
        // Rules 2 check a schema's `format`, and bound the work of checking.
        Code::InvalidOutput | Code::InvalidSettings => {
            canonical_string(cx.definition.recorded()).contains(r#""format":"#)
                || objection.message().contains("more work than is allowed")
        }
        // A guard that gave an answer may now give an error.
        Code::NotPermitted => objection.message().starts_with(UNEVALUATED_GUARD),
        // A follow-up could be removed while it was being sent.
        Code::RunFinished => matches!(fact, Fact::FollowUpRemoved { .. }),
        _ => cx.actor.kind == ActorType::Policy && evaluation_may_differ(run, fact, cx),
    }
}

fn evaluation_may_differ(run: &Run, found: &Fact, cx: Context<'_>) -> bool {
    let Ok(decision) = duty::decide(run, Duty::Advance(&Complete), cx) else { return false };
    let expected = decision.facts.first();
    if let Some((expected, step)) = expected.zip(step_of(found))
        && step_of(expected) == Some(step)
    {
        // Templates are evaluated when a step begins. The end of an include or of a wait has none.
        return step.attempt > run.attempts && step_may_differ(step, expected, found, cx);
    }
    // One set of rules overturns a standing route, and the other does not.
    let retakes = |fact: &Fact| {
        let is_standing =
            |step: &Step| run.choices.iter().any(|choice| choice.step.node == step.node);
        matches!(fact, Fact::StepStopped { cause: StopCause::Withdrawn, .. })
            || step_of(fact).is_some_and(is_standing)
    };
    let may_have_turned = run.choices.iter().any(|choice| {
        let settings = run.frames.get(choice.step.node.depth()).and_then(|frame| frame.binding());
        settings != choice.step.settings && uses_changed_syntax(&choice.step, cx)
    });
    may_have_turned && (retakes(found) || expected.is_some_and(retakes))
}

/// `expected` and `found` are about the same attempt at the same node.
fn step_may_differ(step: &Step, expected: &Fact, found: &Fact, cx: Context<'_>) -> bool {
    let may_differ = uses_changed_syntax(step, cx);
    match (expected, found) {
        (_, Fact::StepFinished(found))
            if !matches!(found.result.outcome, Outcome::Ok | Outcome::Failed) =>
        {
            false
        }
        // Today's rules give an error for much that used to have some value.
        (Fact::StepFinished(expected), _) if expected.result.outcome == Outcome::Failed => {
            step.kind != NodeKind::Fail
        }
        // And they give a value for slices, for large numbers, and for a case with a line break.
        (_, Fact::StepFinished(found)) if found.result.outcome == Outcome::Failed => {
            let error = found.result.error.as_deref();
            error.is_some_and(|it| {
                may_differ || it.contains("none of its cases") || it.contains("64-bit")
            })
        }
        (Fact::StepFinished(expected), Fact::StepFinished(found)) => {
            let took_default =
                found.case.is_none() && expected.result.output != found.result.output;
            let read_other_names = expected.reads != found.reads
                && (&expected.case, &expected.result) == (&found.case, &found.result);
            may_differ || read_other_names || (step.kind == NodeKind::Route && took_default)
        }
        (Fact::StepStarted { task: expected, .. }, Fact::StepStarted { task: found, .. }) => {
            task_may_differ(step, expected, found, cx)
        }
        _ => false,
    }
}

fn task_may_differ(step: &Step, expected: &Task, found: &Task, cx: Context<'_>) -> bool {
    // A timeout in months, written with `M`, is no longer read.
    let timeout = cx.definition.node(&step.node).ok().and_then(|node| node.timeout.as_ref());
    let is_unread = timeout.is_some_and(|timeout| timeout.limit().is_err());
    match (expected, found) {
        (Task::Job { repeatable: expected, .. }, Task::Job { repeatable: found, .. }) => {
            is_unread && expected == found
        }
        (
            Task::Agent { shown: expected, timeout, .. },
            Task::Agent { shown: found, timeout: found_timeout, .. },
        ) => {
            let binding =
                |shown: &Option<(Binding, _)>| shown.as_ref().map(|(binding, _)| binding.clone());
            let same_timeout = timeout == found_timeout;
            binding(expected) == binding(found)
                && (is_unread || same_timeout && uses_changed_syntax(step, cx))
        }
        _ => uses_changed_syntax(step, cx),
    }
}

/// Whether a node has a slice, a filter, a `~` or a statement. Without those, it gives the same value
/// under every version of the rules that gives one.
fn uses_changed_syntax(step: &Step, cx: Context<'_>) -> bool {
    fn has_any(value: &Value) -> bool {
        match value {
            Value::String(text) => {
                let has_slice = text.split('[').skip(1).any(|rest| rest.contains(':'));
                has_slice || text.contains(['|', '~']) || text.contains("{%")
            }
            Value::Array(items) => items.iter().any(has_any),
            Value::Object(members) => members.values().any(has_any),
            _ => false,
        }
    }
    cx.definition
        .recorded_node(&step.node)
        .is_some_and(|node| has_any(&node[step.kind.to_string()]))
}

fn step_of(fact: &Fact) -> Option<&Step> {
    match fact {
        Fact::StepStarted { step, .. } => Some(step),
        Fact::StepFinished(finish) => Some(&finish.step),
        _ => None,
    }
}
