//! Which events of a run from an earlier release today's rules cannot judge.
//!
//! No old evaluator is kept. Where today's gives another result than the one recorded, the record may
//! be honest or forged, and the audit says so. Who was allowed to do what has not changed, and neither
//! has which node follows which, so those are still judged.

use midrun_core::decide::owner::{CompleteEnvironment, OwnerCommand};
use midrun_core::decide::{DecisionContext, owner};
use midrun_core::json::canonical_string;
use midrun_core::log::ActorType;
use midrun_core::log::fact::{Binding, Fact, NodeKind, Outcome, Step, Task};
use midrun_core::run::Run;
use midrun_core::workflow::settings::UNEVALUATED_GUARD;
use midrun_core::{Code, Error, RULES};
use serde_json::Value;

use crate::steps::{retakes_a_route, routes_to_reconsider, step_of};

/// Whether the change of rules alone could be why `fact` met with this `objection`.
pub fn may_explain(
    run: &Run,
    fact: &Fact,
    objection: &Error,
    context: DecisionContext<'_>,
) -> bool {
    if run.rules == RULES {
        return false;
    }
    match objection.code() {
        // Rules 2 check a schema's `format`, and bound the work of checking.
        Code::InvalidOutput | Code::InvalidSettings => {
            canonical_string(context.definition.recorded()).contains(r#""format":"#)
                || objection.message().contains("more work than is allowed")
        }
        // A guard that gave an answer may now give an error.
        Code::NotPermitted => objection.message().starts_with(UNEVALUATED_GUARD),
        // A follow-up could be removed while it was being sent.
        Code::RunFinished => matches!(fact, Fact::FollowUpRemoved { .. }),
        _ => context.actor.kind == ActorType::Policy && evaluation_may_differ(run, fact, context),
    }
}

fn evaluation_may_differ(run: &Run, found: &Fact, context: DecisionContext<'_>) -> bool {
    let Ok(decision) = owner::decide(run, OwnerCommand::Advance(&CompleteEnvironment), context)
    else {
        return false;
    };
    let expected = decision.facts.first();
    if let Some((expected, step)) = expected.zip(step_of(found))
        && step_of(expected) == Some(step)
    {
        // Templates are evaluated when a step begins. The end of an include or of a wait has none.
        return step.attempt > run.attempts && step_may_differ(step, expected, found, context);
    }
    // One set of rules overturns a standing route, and the other does not.
    let retakes = |fact| retakes_a_route(run, fact);
    let may_have_turned = routes_to_reconsider(run).any(|step| uses_changed_syntax(step, context));
    may_have_turned && (retakes(found) || expected.is_some_and(retakes))
}

/// `expected` and `found` are about the same attempt at the same node.
fn step_may_differ(
    step: &Step,
    expected: &Fact,
    found: &Fact,
    context: DecisionContext<'_>,
) -> bool {
    let may_differ = uses_changed_syntax(step, context);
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
            error.is_some_and(|error| {
                may_differ || error.contains("none of its cases") || error.contains("64-bit")
            })
        }
        (Fact::StepFinished(expected), Fact::StepFinished(found)) => {
            let took_default =
                found.case.is_none() && expected.result.output != found.result.output;
            let has_same_result = expected.case == found.case && expected.result == found.result;
            let read_other_names = has_same_result && expected.reads != found.reads;
            may_differ || read_other_names || (step.kind == NodeKind::Route && took_default)
        }
        (Fact::StepStarted { task: expected, .. }, Fact::StepStarted { task: found, .. }) => {
            task_may_differ(step, expected, found, context)
        }
        _ => false,
    }
}

fn task_may_differ(
    step: &Step,
    expected: &Task,
    found: &Task,
    context: DecisionContext<'_>,
) -> bool {
    // A timeout in months, written with `M`, is no longer read.
    let timeout = context.definition.node(&step.node).ok().and_then(|node| node.timeout.as_ref());
    let timeout_is_unreadable = timeout.is_some_and(|timeout| timeout.limit().is_err());
    match (expected, found) {
        (Task::Job { repeatable: expected, .. }, Task::Job { repeatable: found, .. }) => {
            timeout_is_unreadable && expected == found
        }
        (
            Task::Agent { shown: expected, timeout, .. },
            Task::Agent { shown: found, timeout: found_timeout, .. },
        ) => {
            let binding =
                |shown: &Option<(Binding, _)>| shown.as_ref().map(|(binding, _)| binding.clone());
            let prompt_may_differ = timeout == found_timeout && uses_changed_syntax(step, context);
            binding(expected) == binding(found) && (timeout_is_unreadable || prompt_may_differ)
        }
        _ => uses_changed_syntax(step, context),
    }
}

/// Whether a node has a slice, a filter, a `~` or a statement. Without those, it gives the same value
/// under every version of the rules that gives one.
fn uses_changed_syntax(step: &Step, context: DecisionContext<'_>) -> bool {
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
    context
        .definition
        .recorded_node(&step.node)
        .is_some_and(|node| has_any(&node[step.kind.to_string()]))
}
