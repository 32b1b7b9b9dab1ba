//! The next step of a run: follow an edge, end a workflow, or attend to the attempt under way.

use super::{Surroundings, route, start};
use crate::decision::{Context, Decision};
use crate::fact::{
    End, Ending, Fact, Finish, Host, Outcome, Place, Presentation, StepResult, Subject, Task,
};
use crate::id::NodePath;
use crate::run::{Attempt, Cursor, Run};
use crate::workflow::{Body, NodeKind};
use crate::{Error, Result, limits};

pub fn decide(run: &Run, surroundings: &dyn Surroundings, cx: Context<'_>) -> Result<Decision> {
    if !is_free(run) {
        return Ok(Decision::default());
    }
    if let Some(overturned) = route::reconsider(run, cx)? {
        return Ok(overturned);
    }
    let frame = run.frame();
    let workflow = cx.definition.mounted(frame.mount())?;
    let name = match &run.cursor {
        Cursor::In(attempt) => return attend(run, attempt, cx),
        Cursor::At(Place::Again(step) | Place::Uncertain(step)) => {
            return start::decide(run, step.node.clone(), step.visit, surroundings, cx);
        }
        Cursor::At(Place::Start) => &workflow.start,
        Cursor::At(Place::After { case, node, outcome }) => {
            match cx.definition.node(node)?.target(*outcome, case.as_deref()) {
                Some(name) => name,
                None => return conclude(run, node, cx),
            }
        }
    };
    let budget = cx.definition.root().max_steps.unwrap_or(limits::DEFAULT_MAX_STEPS);
    let spent = |budget| {
        StepResult::error(
            Outcome::Failed,
            &format!("it used all of its {budget} steps (max_steps)"),
        )
    };
    if run.steps >= budget {
        return Ok(end_run(run, spent(budget)));
    }
    if let (Some(entry), Some(budget)) = (&frame.entry, workflow.max_steps)
        && run.steps - frame.steps_before >= budget
    {
        return Ok(Finish::new(entry.clone(), spent(budget)).into());
    }
    start::decide(run, NodePath::new(frame.mount(), name), frame.visits(name) + 1, surroundings, cx)
}

/// Whether the run may move. A running attempt is never disturbed, and nothing starts until the turn
/// that finished the last step is over, since its agent may still be at work.
fn is_free(run: &Run) -> bool {
    let asked =
        run.outbox.flight.as_ref().is_some_and(|flight| !flight.message.subject.is_notice());
    let working = run.attempt().is_some_and(|attempt| match attempt.task {
        Task::Agent { .. } => attempt.briefed,
        Task::Checkpoint { .. } => false,
        Task::Job { .. } | Task::Include { .. } => true,
    });
    let held = run.ended.is_some() || run.hold.is_some() || run.uncertain().is_some();
    !(held || asked || working || run.outbox.pending.len() >= limits::PENDING_MESSAGES)
}

/// Tells the agent of a step that it has not been told, and ends a checkpoint at its deadline.
fn attend(run: &Run, Attempt { step, .. }: &Attempt, cx: Context<'_>) -> Result<Decision> {
    let mut decision = Decision::default();
    let node = cx.definition.node(&step.node)?;
    let queued = run.outbox.pending.iter().any(|it| it.subject.attempt() == Some(step.attempt));
    match node.body() {
        Body::Agent(_) if !queued => decision.queue(run, Subject::Step { attempt: step.attempt }),
        Body::Checkpoint(checkpoint)
            if run.deadline().is_some_and(|deadline| cx.now >= deadline) =>
        {
            let timed_out =
                StepResult::error(Outcome::TimedOut, "nobody answered before its deadline");
            let mut finish = Finish::new(step.clone(), timed_out);
            if let Some(answer) = &checkpoint.default {
                finish.case = checkpoint.accept(node, answer).map_err(Error::corrupt)?;
                finish.result = StepResult::ok(Some(decision.stash.payload(answer.clone())));
            }
            decision.record(finish);
        }
        _ => {}
    }
    Ok(decision)
}

/// Ends the innermost workflow with the result of its `last` node.
fn conclude(run: &Run, last: &NodePath, cx: Context<'_>) -> Result<Decision> {
    let node = cx.definition.node(last)?;
    let latest = run.frame().nodes.get(last.name()).and_then(|memory| memory.latest.as_ref());
    let latest = latest.ok_or_else(|| Error::corrupt(format!("`{last}` has no result")))?;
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

fn end_run(run: &Run, StepResult { error, outcome, output }: StepResult) -> Decision {
    let status = match outcome {
        Outcome::Ok | Outcome::Skipped => End::Completed,
        Outcome::Failed => End::Failed,
        Outcome::TimedOut => End::TimedOut,
    };
    let has_model = run.conversation.host != Host::Terminal;
    let presentation = if has_model { Presentation::Pending } else { Presentation::NotNeeded };
    let mut decision =
        Decision::from(Fact::RunEnded(Ending { output, presentation, reason: error, status }));
    if has_model {
        decision.queue(run, Subject::Closing);
    }
    decision
}
