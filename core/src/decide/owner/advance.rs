//! The next step of a run: follow an edge, end a workflow, or attend to the attempt under way.

use super::{route, start};
use crate::decide::owner::Environment;
use crate::decide::{Decision, DecisionContext};
use crate::log::NodePath;
use crate::log::fact::{
    End, Ending, Fact, Finish, NodeKind, Outcome, Presentation, Step, StepResult, Subject, Task,
};
use crate::run::{NodeState, Position, Run};
use crate::workflow::Body;
use crate::{Error, Result, limits};

pub fn decide(
    run: &Run,
    environment: &dyn Environment,
    context: DecisionContext<'_>,
) -> Result<Decision> {
    if !may_move(run) {
        return Ok(Decision::default());
    }
    if let Some(overturned) = route::reconsider(run, context)? {
        return Ok(overturned);
    }
    let frame = run.frame();
    let workflow = context.definition.mounted(frame.mount())?;
    let next = match &run.position {
        Position::In(attempt) => return attend_to(run, &attempt.step, environment, context),
        Position::Again(step) | Position::Uncertain(step) => {
            return start::decide(run, step.node.clone(), step.visit, environment, context);
        }
        Position::Start => &workflow.start,
        Position::After { case, node, outcome } => {
            match context.definition.node(node)?.target(*outcome, case.as_deref()) {
                Some(next) => next,
                None => return end_workflow(run, node, context),
            }
        }
    };

    let run_budget = context.definition.root().max_steps.unwrap_or(limits::DEFAULT_MAX_STEPS);
    if run.steps >= run_budget {
        return Ok(end_run(run, out_of_steps(run_budget)));
    }
    if let Some(include) = &frame.entry
        && let Some(own_budget) = workflow.max_steps
        && run.steps - frame.steps_before >= own_budget
    {
        return Ok(Finish::new(include.clone(), out_of_steps(own_budget)).into());
    }
    start::decide(
        run,
        NodePath::new(frame.mount(), next),
        frame.visits(next) + 1,
        environment,
        context,
    )
}

fn may_move(run: &Run) -> bool {
    if run.ended.is_some() || run.pause.is_some() || run.uncertain().is_some() {
        return false;
    }
    // Until the turn that finished the last step is over, its agent may still be at work.
    let turn_is_open = run
        .outbox
        .in_flight
        .as_ref()
        .is_some_and(|in_flight| !in_flight.message.subject.is_notice());
    // Work that has begun is never disturbed. A checkpoint, or a prompt that is still unsent, can be
    // withdrawn by a change.
    let work_has_begun = run.attempt().is_some_and(|attempt| match attempt.task {
        Task::Agent { .. } => attempt.prompt_sent,
        Task::Checkpoint { .. } => false,
        Task::Job { .. } | Task::Include { .. } => true,
    });
    let outbox_is_full = run.outbox.pending.len() >= limits::PENDING_MESSAGES;
    !turn_is_open && !work_has_begun && !outbox_is_full
}

/// Queues the prompt of an agent step that has not been sent, and ends a checkpoint at its deadline.
fn attend_to(
    run: &Run,
    step: &Step,
    environment: &dyn Environment,
    context: DecisionContext<'_>,
) -> Result<Decision> {
    let mut decision = Decision::default();
    let node = context.definition.node(&step.node)?;
    // The step may have been started by another owner, which had them.
    if let Some(pause) = start::pause_for_secrets(&step.node, node.body(), environment) {
        return Ok(pause);
    }
    let is_queued =
        run.outbox.pending.iter().any(|message| message.subject.attempt() == Some(step.attempt));
    let is_past_deadline = run.deadline().is_some_and(|deadline| context.now >= deadline);
    match node.body() {
        Body::Agent(_) if !is_queued => {
            decision.queue(run, Subject::Step { attempt: step.attempt })
        }
        Body::Checkpoint(checkpoint) if is_past_deadline => {
            let timed_out =
                StepResult::error(Outcome::TimedOut, "nobody answered before its deadline");
            let mut finish = Finish::new(step.clone(), timed_out);
            if let Some(answer) = &checkpoint.default {
                finish.case = checkpoint.accept(node, answer).map_err(Error::corrupt)?;
                finish.result = StepResult::ok(Some(decision.new_values.payload(answer.clone())));
            }
            decision.record(finish);
        }
        _ => {}
    }
    Ok(decision)
}

/// Ends the innermost workflow with the result of its `last` node.
fn end_workflow(run: &Run, last: &NodePath, context: DecisionContext<'_>) -> Result<Decision> {
    let node = context.definition.node(last)?;
    let Some(NodeState { latest: Some(latest), .. }) = run.frame().nodes.get(last.name()) else {
        return Err(Error::corrupt(format!("`{last}` has no result")));
    };
    let error = latest.error.as_deref().unwrap_or_default();
    let result = match (latest.outcome, node.body().kind()) {
        (Outcome::Ok | Outcome::Skipped, _) => StepResult::ok(latest.output.clone()),
        (outcome, NodeKind::Fail | NodeKind::Include) => StepResult::error(outcome, error),
        (Outcome::Failed, _) => {
            StepResult::error(Outcome::Failed, &format!("`{last}` failed: {error}"))
        }
        (Outcome::TimedOut, _) => {
            StepResult::error(Outcome::TimedOut, &format!("`{last}` timed out: {error}"))
        }
    };
    let Some(entry) = &run.frame().entry else { return Ok(end_run(run, result)) };
    let case = node.exit.clone().filter(|_| result.outcome == Outcome::Ok);
    Ok(Finish { case, ..Finish::new(entry.clone(), result) }.into())
}

/// Every run that has a model gives it a closing turn.
fn end_run(run: &Run, StepResult { error, outcome, output }: StepResult) -> Decision {
    let status = match outcome {
        Outcome::Ok | Outcome::Skipped => End::Completed,
        Outcome::Failed => End::Failed,
        Outcome::TimedOut => End::TimedOut,
    };
    let has_model = run.agent().takes_turns;
    let presentation = if has_model { Presentation::Pending } else { Presentation::NotNeeded };
    let mut decision =
        Decision::from(Fact::RunEnded(Ending { output, presentation, reason: error, status }));
    if has_model {
        decision.queue(run, Subject::Closing);
    }
    decision
}

fn out_of_steps(budget: u64) -> StepResult {
    StepResult::error(Outcome::Failed, &format!("it used all of its {budget} steps (max_steps)"))
}
