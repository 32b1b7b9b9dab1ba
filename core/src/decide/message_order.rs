//! Which message a session gets next, and so when a follow-up may go.
//!
//! Each function takes the session's open runs, oldest first.

use crate::log::fact::{Presentation, Subject};
use crate::run::{Message, Phase, Run};

/// Who is there for an owner to hand a message to.
#[derive(Clone, Copy, Debug)]
pub struct Listeners {
    /// An agent is connected, and has said that it can take a message.
    pub idle_agent: bool,
    /// Someone reads what the owner prints.
    pub reader: bool,
}

/// The message whose turn it is. One message is delivered at a time, and follow-ups go last.
pub fn next_message<'a>(runs: &[&'a Run]) -> Option<(&'a Run, Message)> {
    if runs.iter().any(|run| run.outbox.being_delivered().is_some()) {
        return None;
    }
    for &run in runs {
        if let Some(message) = next_pending(run) {
            return Some((run, message.clone()));
        }
    }
    next_follow_up(runs)
}

/// Like [`next_message`], but only if there is someone to take it now.
pub fn next_to_deliver<'a>(runs: &[&'a Run], listeners: Listeners) -> Option<(&'a Run, Message)> {
    let (run, message) = next_message(runs)?;
    let agent = run.agent();
    let can_be_taken = if agent.connects_to_owner() {
        listeners.idle_agent
    } else if agent.takes_turns {
        true
    } else {
        // A follow-up that was printed for nobody would be lost.
        listeners.reader || !matches!(message.subject, Subject::FollowUp { .. })
    };
    can_be_taken.then_some((run, message))
}

/// Whether an owner would move the session on without anyone's help.
pub fn is_moving(runs: &[&Run]) -> bool {
    let run_is_moving = |run: &&Run| match run.phase() {
        Phase::Active => true,
        Phase::Waiting if run.deadline().is_some() => true,
        _ => run.outbox.being_delivered().is_some(),
    };
    runs.iter().any(run_is_moving) || next_message(runs).is_some()
}

/// The run's next message other than a follow-up. A paused run sends only notices, and one with a
/// message in doubt sends nothing.
fn next_pending(run: &Run) -> Option<&Message> {
    if run.outbox.doubted().is_some() {
        return None;
    }
    run.outbox.pending.iter().find(|message| run.pause.is_none() || message.subject.is_notice())
}

/// A follow-up goes once every run of the session has ended, and its own run's closing turn is over.
/// It waits while that run is paused or has a message in doubt. A run that did not complete has no
/// follow-ups left, since its end cancelled them.
///
/// The newest run goes first. So if a follow-up starts a run, the next follow-up waits for that run
/// and for that run's own follow-ups.
fn next_follow_up<'a>(runs: &[&'a Run]) -> Option<(&'a Run, Message)> {
    if runs.iter().any(|run| run.ended.is_none()) {
        return None;
    }
    let run = *runs.iter().rfind(|run| run.is_open())?;
    let closing_turn_is_over = run.outbox.presentation != Some(Presentation::Pending);
    if !closing_turn_is_over || run.pause.is_some() || run.outbox.doubted().is_some() {
        return None;
    }
    Some((run, run.outbox.unsent().next()?.as_message()))
}
