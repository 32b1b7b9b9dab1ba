//! What follows the end of an agent's turn: a finished step, a reminder, a failure or a pause.

use crate::decide::command::accept_output;
use crate::decide::owner::evaluate::failure;
use crate::decide::{Consequence, Decision, DecisionContext};
use crate::log::fact::{
    Fact, Finish, Outcome, Pause, PauseCause, StepResult, Subject, Task, TurnEnd,
};
use crate::message::reply;
use crate::run::{Attempt, InFlight, Run, Stage};
use crate::text::{clip, clip_middle};
use crate::{Code, Error, Result, limits};

/// What an agent said as its turn ended.
#[derive(Clone, Copy, Debug, Default)]
pub struct TurnOutput<'a> {
    /// The final reply of a settled turn, and otherwise what went wrong.
    pub text: &'a str,
    /// What an agent command printed beside its reply.
    pub stderr: &'a str,
}

impl<'a> From<&'a str> for TurnOutput<'a> {
    fn from(text: &'a str) -> Self {
        Self { text, stderr: "" }
    }
}

pub fn end_turn(
    run: &Run,
    message: u64,
    end: TurnEnd,
    output: TurnOutput<'_>,
    context: DecisionContext<'_>,
) -> Result<Decision> {
    let Some(turn) = run.outbox.in_flight_at(message, Stage::InTurn) else {
        return Ok(Decision::default());
    };
    // Colour codes go first, since one may stand in the middle of a secret.
    let [text, stderr] = [output.text, output.stderr]
        .map(|printed| context.secrets.mask(&reply::plain_text(printed)).into_owned());
    let output = TurnOutput { text: &text, stderr: &stderr };
    let subject = &turn.message.subject;
    let open_attempt = subject.attempt().and_then(|number| run.attempt_numbered(number));
    let mut decision = match open_attempt {
        Some(attempt) if end == TurnEnd::Settled => take_reply(run, attempt, output, context)?,
        _ => Decision::default(),
    };
    decision.facts.insert(0, Fact::TurnEnded { end, message });
    if let Some(cause) = pause_cause(run, turn, end, open_attempt.is_some()) {
        pause_after(&mut decision, subject, cause, output.text);
    }
    Ok(decision)
}

/// The clock of an agent step, or of a turn whose step has ended, has run out.
pub fn expire(run: &Run, attempt: Option<u64>, context: DecisionContext<'_>) -> Result<Decision> {
    if run.clock().is_none_or(|clock| clock.attempt != attempt) {
        return Ok(Decision::default());
    }
    let open_attempt = attempt.and_then(|number| run.attempt_numbered(number));
    match (open_attempt, run.outbox.turn()) {
        (Some(Attempt { step, task: Task::Agent { timeout, .. }, .. }), _) => {
            let reason = format!("it was active for {}", timeout.unwrap_or_default());
            Ok(Finish::new(step.clone(), StepResult::error(Outcome::TimedOut, &reason)).into())
        }
        (None, Some(turn)) => end_turn(
            run,
            turn.message.number,
            TurnEnd::TimedOut,
            "its time ran out".into(),
            context,
        ),
        _ => Err(Error::new(Code::Usage, "a job's timeout is recorded when the job has stopped")),
    }
}

/// Pauses because of what became of a message. After a run has ended, that pauses the messages of
/// all the session's finished runs.
pub fn pause_after(decision: &mut Decision, subject: &Subject, cause: PauseCause, detail: &str) {
    let detail = detail.trim();
    let detail = (!detail.is_empty()).then(|| clip(detail, limits::REASON_BYTES).into_owned());
    let pause = Pause { cause, detail };
    if subject.follows_the_run() {
        decision.consequence = Some(Consequence::PauseFinishedRuns(pause));
    } else {
        decision.record(Fact::Paused(pause));
    }
}

/// Why a turn that ended in this way pauses the run, if it does.
fn pause_cause(run: &Run, turn: &InFlight, end: TurnEnd, step_is_open: bool) -> Option<PauseCause> {
    let follows_the_run = turn.message.subject.follows_the_run();
    // The owner aborts a turn that is no longer wanted. Any other abort is the user's, and means
    // "stop" even if the model had already submitted its step.
    let was_wanted = turn.is_wanted() && (run.ended.is_none() || follows_the_run);
    match end {
        TurnEnd::Aborted if was_wanted => Some(PauseCause::Aborted),
        TurnEnd::Error if step_is_open || follows_the_run => Some(PauseCause::ProviderError),
        TurnEnd::Lost | TurnEnd::TimedOut if follows_the_run => Some(PauseCause::TurnLost),
        _ => None,
    }
}

/// A turn has settled with its step still open. This accepts the reply, reminds the agent, or gives up.
fn take_reply(
    run: &Run,
    attempt: &Attempt,
    output: TurnOutput<'_>,
    context: DecisionContext<'_>,
) -> Result<Decision> {
    let step = &attempt.step;
    let schema = context.definition.node(&step.node)?.output_schema();
    let submitted = if schema.is_some() && run.agent().has_tool {
        Err("nothing was submitted with the tool".into())
    } else {
        reply::output(output.text, schema)
    };
    let problem = match submitted {
        Ok(value) => match accept_output(step, value, context) {
            Ok(accepted) => return Ok(accepted),
            Err(error) => failure(error)?.error.unwrap_or_default(),
        },
        Err(problem) => {
            clip(&context.secrets.mask(&problem), limits::REASON_BYTES / 2).into_owned()
        }
    };

    let mut decision = Decision::default();
    if attempt.reminders < limits::REMINDERS {
        decision.queue(run, Subject::Reminder { attempt: step.attempt, problem: Some(problem) });
        return Ok(decision);
    }
    let reason = format!(
        "the agent gave nothing valid after {} reminders. Its last reply was not accepted: {problem}.{}",
        attempt.reminders,
        quote(output)
    );
    decision.record(Finish::new(step.clone(), StepResult::error(Outcome::Failed, &reason)));
    Ok(decision)
}

/// A sentence that quotes the reply or, if that is blank, what the agent printed beside it.
fn quote(output: TurnOutput<'_>) -> String {
    match [output.text, output.stderr].iter().find(|text| !text.is_empty()) {
        Some(text) => format!(" It said: {}", clip_middle(text, limits::REASON_BYTES / 3)),
        None => String::new(),
    }
}
