//! A message's way from claim to the end of its turn, and what each ending leads to.

use super::evaluate::failure;
use crate::command::accept_output;
use crate::decision::{Context, Decision, Sequel};
use crate::fact::{
    Fact, Finish, Hold, HoldCause, Host, Outcome, StepResult, Subject, Task, TurnEnd,
};
use crate::run::{Attempt, Run, Stage};
use crate::text::clip;
use crate::workflow::{Agent, Body};
use crate::{Code, Error, Result, json, limits};

pub fn claim(run: &Run, message: u64) -> Decision {
    let claimable = run.outbox.flight.is_none() && run.outbox.waiting(message).is_some();
    if claimable { Fact::MessageClaimed { message }.into() } else { Decision::default() }
}

pub fn sent(run: &Run, number: u64) -> Decision {
    let message = match &run.outbox.flight {
        Some(_) => run.outbox.flying(number, Stage::Claimed).map(|flight| flight.message.clone()),
        None => run.outbox.waiting(number),
    };
    message.map_or_else(Decision::default, |message| {
        Fact::MessageSent { message: number, turn: run.starts_turn(&message.subject) }.into()
    })
}

pub fn unsent(run: &Run, message: u64, problem: Option<&str>, cx: Context<'_>) -> Result<Decision> {
    if run.outbox.flying(message, Stage::InTurn).is_some() {
        // It was sent, on a branch that the conversation has left.
        return end_turn(run, message, TurnEnd::Lost, "", cx);
    }
    let Some(flight) = run.outbox.flying(message, Stage::Claimed) else {
        return Ok(Decision::default());
    };
    if problem.is_some() && flight.message.subject.is_notice() {
        // A report that cannot be made must not hold up the run.
        let facts = vec![Fact::MessageDoubted { message }, Fact::MessageSkipped { message }];
        return Ok(Decision { facts, ..Decision::default() });
    }
    let mut decision = Decision::from(Fact::MessageReleased { message });
    if let Some(problem) = problem {
        interrupt(&mut decision, &flight.message.subject, HoldCause::ProviderError, problem);
    }
    Ok(decision)
}

pub fn end_turn(
    run: &Run,
    message: u64,
    end: TurnEnd,
    text: &str,
    cx: Context<'_>,
) -> Result<Decision> {
    let Some(flight) = run.outbox.flying(message, Stage::InTurn) else {
        return Ok(Decision::default());
    };
    let subject = &flight.message.subject;
    let attempt = run.attempt().filter(|attempt| subject.attempt() == Some(attempt.step.attempt));
    // The user's Escape means stop even if the step was submitted first. Our own abort does not.
    let wanted = flight.outlived.as_ref().is_none_or(|it| it.by_model)
        && (run.ended.is_none() || subject.is_afterword());
    let cause = match end {
        TurnEnd::Aborted if wanted => Some(HoldCause::Aborted),
        TurnEnd::Error if attempt.is_some() || subject.is_afterword() => {
            Some(HoldCause::ProviderError)
        }
        TurnEnd::Lost | TurnEnd::TimedOut if subject.is_afterword() => Some(HoldCause::TurnLost),
        _ => None,
    };
    let mut decision = match attempt {
        Some(attempt) if end == TurnEnd::Settled => settled(run, attempt, text, cx)?,
        _ => Decision::default(),
    };
    decision.facts.insert(0, Fact::TurnEnded { end, message });
    cause.into_iter().for_each(|cause| interrupt(&mut decision, subject, cause, text));
    Ok(decision)
}

/// A turn has ended with its step still open: take the reply, remind, or give up.
fn settled(run: &Run, attempt: &Attempt, reply: &str, cx: Context<'_>) -> Result<Decision> {
    let step = &attempt.step;
    let output = match cx.definition.node(&step.node)?.body() {
        Body::Agent(Agent { output: None, .. }) => Some(Ok(reply.trim().into())),
        // An agent command may print the JSON as its whole reply.
        _ if matches!(run.conversation.host, Host::Command(_)) => {
            let reply = unfenced(reply.trim());
            let meant = reply.starts_with(['{', '[']);
            Some(json::parse(reply, Code::InvalidOutput)).filter(|parsed| parsed.is_ok() || meant)
        }
        _ => None,
    };
    let problem = match output.map(|output| accept_output(step, output?, cx)) {
        Some(Ok(accepted)) => return Ok(accepted),
        Some(Err(error)) => failure(error)?.error,
        None => None,
    };
    let mut decision = Decision::default();
    if attempt.reminders < limits::REMINDERS {
        decision.queue(run, Subject::Reminder { attempt: step.attempt, problem });
    } else {
        let reason =
            format!("the agent submitted nothing valid after {} reminders", attempt.reminders);
        let reason = [Some(reason), problem].into_iter().flatten().collect::<Vec<_>>().join(": ");
        decision.record(Finish::new(step.clone(), StepResult::error(Outcome::Failed, &reason)));
    }
    Ok(decision)
}

/// What is inside a reply that is one Markdown code block, as models often print JSON.
fn unfenced(reply: &str) -> &str {
    let inside =
        reply.strip_prefix("```").and_then(|rest| rest.strip_suffix("```")?.split_once('\n'));
    inside.map_or(reply, |(_language, code)| code.trim())
}

fn interrupt(decision: &mut Decision, subject: &Subject, cause: HoldCause, detail: &str) {
    let detail =
        Some(clip(detail.trim(), limits::REASON_BYTES).into_owned()).filter(|it| !it.is_empty());
    if subject.is_afterword() {
        decision.sequel = Some(Sequel::HoldSession(Hold { cause, detail }));
    } else {
        decision.record(Fact::Paused(Hold { cause, detail }));
    }
}

pub fn hold(run: &Run, hold: &Hold) -> Decision {
    let closing = run.outbox.pending.iter().any(|message| message.subject == Subject::Closing);
    let holds_any = run.ended.is_some() && (closing || run.outbox.unsent().next().is_some());
    if holds_any { Fact::Paused(hold.clone()).into() } else { Decision::default() }
}

pub fn expire(run: &Run, attempt: Option<u64>, cx: Context<'_>) -> Result<Decision> {
    if run.clock().is_none_or(|clock| clock.attempt != attempt) {
        return Ok(Decision::default());
    }
    match (run.attempt().filter(|it| Some(it.step.attempt) == attempt), &run.outbox.flight) {
        (Some(Attempt { step, task: Task::Agent { timeout, .. }, .. }), _) => {
            let reason = format!("it was active for {}", timeout.unwrap_or_default());
            Ok(Finish::new(step.clone(), StepResult::error(Outcome::TimedOut, &reason)).into())
        }
        (None, Some(flight)) => {
            end_turn(run, flight.message.number, TurnEnd::TimedOut, "its time ran out", cx)
        }
        _ => Err(Error::new(Code::Usage, "a job's timeout is recorded when the job has stopped")),
    }
}
