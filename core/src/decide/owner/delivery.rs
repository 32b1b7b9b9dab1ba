//! A message's way from being claimed to being sent, or not.

use super::turn::{TurnOutput, end_turn, pause_after};
use crate::Result;
use crate::decide::{Decision, DecisionContext};
use crate::log::fact::{Fact, Pause, PauseCause, Subject, TurnEnd};
use crate::run::{Run, Stage};

pub fn claim(run: &Run, message: u64) -> Decision {
    if run.outbox.in_flight.is_some() || run.outbox.waiting(message).is_none() {
        return Decision::default();
    }
    Fact::MessageClaimed { message }.into()
}

pub fn sent(run: &Run, number: u64) -> Decision {
    let message = if run.outbox.in_flight.is_some() {
        run.outbox.in_flight_at(number, Stage::Claimed).map(|claimed| claimed.message.clone())
    } else {
        // The evidence has come late, after the claim was released.
        run.outbox.waiting(number)
    };
    let Some(message) = message else { return Decision::default() };
    Fact::MessageSent { message: number, turn: run.starts_turn(&message.subject) }.into()
}

pub fn unsent(
    run: &Run,
    message: u64,
    problem: Option<&str>,
    context: DecisionContext<'_>,
) -> Result<Decision> {
    if run.outbox.in_flight_at(message, Stage::InTurn).is_some() {
        // It was sent, on a branch that the conversation has left.
        return end_turn(run, message, TurnEnd::Lost, TurnOutput::default(), context);
    }
    let Some(claimed) = run.outbox.in_flight_at(message, Stage::Claimed) else {
        return Ok(Decision::default());
    };
    if problem.is_some() && claimed.message.subject.is_notice() {
        // A notice that cannot be shown must not hold up the run.
        let facts = vec![Fact::MessageDoubted { message }, Fact::MessageSkipped { message }];
        return Ok(Decision { facts, ..Decision::default() });
    }
    let mut decision = Decision::from(Fact::MessageReleased { message });
    if let Some(problem) = problem {
        let problem = context.secrets.mask(problem);
        pause_after(&mut decision, &claimed.message.subject, PauseCause::ProviderError, &problem);
    }
    Ok(decision)
}

pub fn pause_messages(run: &Run, pause: &Pause) -> Decision {
    let closing_is_unsent =
        run.outbox.pending.iter().any(|message| message.subject == Subject::Closing);
    let has_messages = closing_is_unsent || run.outbox.has_unsent();
    if run.ended.is_none() || !has_messages {
        return Decision::default();
    }
    Fact::Paused(pause.clone()).into()
}
