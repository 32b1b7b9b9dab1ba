//! A message's way from claim to the end of its turn, and what each ending leads to.

use super::evaluate::failure;
use crate::command::accept_output;
use crate::decision::{Context, Decision, Sequel};
use crate::fact::{
    Fact, Finish, Hold, HoldCause, Host, Outcome, StepResult, Subject, Task, TurnEnd,
};
use crate::run::{Attempt, Run, Stage};
use crate::text::{clip, clip_middle};
use crate::workflow::Body;
use crate::{Code, Error, Result, limits, reply};

/// What an agent said as its turn ended.
#[derive(Clone, Copy, Debug, Default)]
pub struct Said<'a> {
    /// The final reply of a settled turn, and otherwise what went wrong.
    pub text: &'a str,
    /// What an agent command printed beside its reply.
    pub stderr: &'a str,
}

impl<'a> From<&'a str> for Said<'a> {
    fn from(text: &'a str) -> Self {
        Self { text, stderr: "" }
    }
}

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
        return end_turn(run, message, TurnEnd::Lost, Said::default(), cx);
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
    said: Said<'_>,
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
        Some(attempt) if end == TurnEnd::Settled => settled(run, attempt, said, cx)?,
        _ => Decision::default(),
    };
    decision.facts.insert(0, Fact::TurnEnded { end, message });
    cause.into_iter().for_each(|cause| interrupt(&mut decision, subject, cause, said.text));
    Ok(decision)
}

/// A turn has ended with its step still open: take the reply, remind, or give up.
fn settled(run: &Run, attempt: &Attempt, said: Said<'_>, cx: Context<'_>) -> Result<Decision> {
    let step = &attempt.step;
    let schema = match cx.definition.node(&step.node)?.body() {
        Body::Agent(agent) => agent.output.as_ref(),
        _ => None,
    };
    // A live agent has the tool, and what it says in its chat is for the person there.
    let output = if schema.is_some() && run.conversation.host == Host::Connected {
        Err("nothing was submitted with the tool".into())
    } else {
        reply::output(said.text, schema)
    };
    let problem = match output.map(|output| accept_output(step, output, cx)) {
        Ok(Ok(accepted)) => return Ok(accepted),
        Ok(Err(error)) => failure(error)?.error.unwrap_or_default(),
        Err(problem) => clip(&problem, limits::REASON_BYTES / 2).into_owned(),
    };
    let mut decision = Decision::default();
    if attempt.reminders < limits::REMINDERS {
        decision.queue(run, Subject::Reminder { attempt: step.attempt, problem: Some(problem) });
        return Ok(decision);
    }
    let reason = format!(
        "the agent gave nothing valid after {} reminders. Its last reply was not accepted: {problem}.{}",
        attempt.reminders,
        last_words(said)
    );
    decision.record(Finish::new(step.clone(), StepResult::error(Outcome::Failed, &reason)));
    Ok(decision)
}

/// A sentence that quotes the reply or, if that is blank, what the agent printed beside it.
fn last_words(said: Said<'_>) -> String {
    let printed = [said.text, said.stderr].map(reply::plain_text);
    match printed.iter().find(|text| !text.is_empty()) {
        Some(text) => format!(" It said: {}", clip_middle(text, limits::REASON_BYTES / 3)),
        None => String::new(),
    }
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
            end_turn(run, flight.message.number, TurnEnd::TimedOut, "its time ran out".into(), cx)
        }
        _ => Err(Error::new(Code::Usage, "a job's timeout is recorded when the job has stopped")),
    }
}
