//! What is recorded for work that is cut off, whether by a command or by its owner leaving.

use crate::log::fact::{Fact, StopCause, Task, TurnEnd};
use crate::run::{Attempt, Run, Stage};

/// Ends an attempt with no result.
pub fn stop_attempt(attempt: &Attempt, cause: StopCause) -> Fact {
    let uncertain = matches!(attempt.task, Task::Job { repeatable: false, .. });
    Fact::StepStopped { cause, step: attempt.step.clone(), uncertain }
}

/// Settles the message in flight, when its agent can no longer say what became of it. A step can
/// safely be asked for again and a notice shown again, but a follow-up must not run twice.
pub fn lose_message(run: &Run) -> Option<Fact> {
    let in_flight = run.outbox.in_flight.as_ref()?;
    let message = in_flight.message.number;
    match in_flight.stage {
        Stage::Claimed if in_flight.message.subject.follows_the_run() => {
            Some(Fact::MessageDoubted { message })
        }
        Stage::Claimed => Some(Fact::MessageReleased { message }),
        Stage::InTurn => Some(Fact::TurnEnded { end: TurnEnd::Lost, message }),
        Stage::Doubted => None,
    }
}
