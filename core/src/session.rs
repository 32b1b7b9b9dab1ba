//! The order in which one conversation gets the messages of its runs.

use crate::fact::{Host, Presentation, Subject};
use crate::run::{Message, Phase, Run, Stage};

/// The message to send next, given the session's open runs, oldest first.
///
/// One message flies at a time. Follow-ups go last, and newest run first, so each waits for any run
/// that was started before it, and for that run's own follow-ups.
pub fn next_message<'a>(runs: &[&'a Run]) -> Option<(&'a Run, Message)> {
    let flights = || runs.iter().filter_map(|run| run.outbox.flight.as_ref());
    if flights().any(|flight| flight.stage != Stage::Doubted) {
        return None;
    }
    let clear = |run: &&&Run| run.outbox.flight.is_none();
    let queued = runs.iter().filter(clear).find_map(|&run| {
        let sendable = |message: &&Message| run.hold.is_none() || message.subject.is_notice();
        Some((run, run.outbox.pending.iter().find(sendable)?.clone()))
    });
    queued.or_else(|| {
        let run = *runs.iter().rfind(|run| run.is_open()).filter(clear)?;
        let presented = run.outbox.presentation.is_some_and(|it| it != Presentation::Pending);
        let all_ended = runs.iter().all(|run| run.ended.is_some());
        let follow_up =
            run.outbox.unsent().next().filter(|_| presented && all_ended && run.hold.is_none())?;
        Some((run, follow_up.as_message()))
    })
}

/// Whether an owner would move the session on without anyone's help.
pub fn is_moving(runs: &[&Run]) -> bool {
    let moves = |run: &&Run| {
        let flying =
            run.outbox.flight.as_ref().is_some_and(|flight| flight.stage != Stage::Doubted);
        flying
            || run.phase() == Phase::Active
            || (run.phase() == Phase::Waiting && run.deadline().is_some())
    };
    runs.iter().any(moves) || next_message(runs).is_some()
}

impl Run {
    pub fn starts_turn(&self, subject: &Subject) -> bool {
        self.conversation.host != Host::Terminal && !subject.is_notice()
    }

    /// The closing message or follow-up whose turn is going on.
    pub fn turn_after_end(&self) -> Option<u64> {
        let flight = self.outbox.flight.as_ref().filter(|flight| flight.stage == Stage::InTurn)?;
        flight.message.subject.is_afterword().then_some(flight.message.number)
    }

    /// The message whose turn should be going on. A turn for a step that someone else ended should not.
    pub fn wanted_turn(&self) -> Option<u64> {
        let flight = self.outbox.flight.as_ref().filter(|flight| flight.stage != Stage::Doubted)?;
        flight
            .outlived
            .as_ref()
            .is_none_or(|outlived| outlived.by_model)
            .then_some(flight.message.number)
    }
}
