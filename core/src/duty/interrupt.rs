//! What becomes of work under way when its owner leaves or dies.

use crate::decision::{Decision, Sequel};
use crate::fact::{Conversation, Fact, Hold, HoldCause, Host, StopCause, Task, TurnEnd};
use crate::limits;
use crate::run::{Attempt, Phase, Run, Stage};
use crate::time::Millis;

/// Ends an attempt with no result.
pub fn stop(attempt: &Attempt, cause: StopCause) -> Fact {
    let uncertain = matches!(attempt.task, Task::Job { repeatable: false, .. });
    Fact::StepStopped { cause, step: attempt.step.clone(), uncertain }
}

/// Settles a message whose host can no longer say what became of it. A step can safely be asked for
/// again and a notice shown again, but a follow-up must not run twice.
pub fn lose_flight(run: &Run) -> Option<Fact> {
    let flight = run.outbox.flight.as_ref()?;
    let message = flight.message.number;
    match flight.stage {
        Stage::Claimed if flight.message.subject.is_afterword() => {
            Some(Fact::MessageDoubted { message })
        }
        Stage::Claimed => Some(Fact::MessageReleased { message }),
        Stage::InTurn => Some(Fact::TurnEnded { end: TurnEnd::Lost, message }),
        Stage::Doubted => None,
    }
}

pub fn suspend(run: &Run, attempt: u64, active: Millis) -> Decision {
    match run.attempt() {
        Some(Attempt { step, task: Task::Agent { .. }, .. }) if step.attempt == attempt => {
            Fact::StepSuspended { active, attempt, crashed: false }.into()
        }
        _ => Decision::default(),
    }
}

pub fn park(run: &Run) -> Decision {
    let mut decision = without_host(run);
    let job = run.attempt().filter(|attempt| matches!(attempt.task, Task::Job { .. }));
    decision.facts.extend(job.map(|attempt| stop(attempt, StopCause::Parked)));
    decision
}

pub fn recover(run: &Run, connected: bool, after_crash: bool) -> Decision {
    let mut decision = without_host(run);
    let crash = match run.attempt() {
        Some(attempt @ Attempt { task: Task::Job { .. }, .. }) => {
            Some(stop(attempt, StopCause::Crashed))
        }
        // An owner that leaves in good order suspends the step first.
        Some(Attempt { step, task: Task::Agent { .. }, briefed: true, .. }) => {
            Some(Fact::StepSuspended { active: Millis(0), attempt: step.attempt, crashed: true })
        }
        // A step that kills its owner while it is being evaluated leaves no trace of its own.
        None if after_crash && run.phase() == Phase::Active => Some(Fact::OwnerDied {}),
        _ => None,
    };
    if let Some(fact) = crash {
        decision.record(fact);
        let deaths = run.crashes + 1;
        if deaths >= limits::CRASHES {
            let when = match (run.attempt(), run.node()) {
                (Some(attempt), _) => format!("during `{}`", attempt.step.node),
                (None, Some(node)) => format!("in the steps after `{node}`"),
                (None, None) => "in its first steps".into(),
            };
            let detail = Some(format!("its owner died {deaths} times {when}"));
            decision.record(Fact::Paused(Hold { cause: HoldCause::CrashLoop, detail }));
        }
    }
    if connected && run.conversation.host != Host::Connected {
        decision.record(Fact::RunMoved(Conversation {
            host: Host::Connected,
            ..run.conversation.clone()
        }));
    }
    decision
}

/// A host with a transcript is asked about its message later. Any other's is lost with the owner.
fn without_host(run: &Run) -> Decision {
    let mut decision = Decision::default();
    if run.conversation.host != Host::Connected {
        decision.facts.extend(lose_flight(run));
        let flight = run.outbox.flight.as_ref();
        if flight.is_some_and(|it| it.stage == Stage::InTurn && it.message.subject.is_afterword()) {
            decision.sequel = Some(Sequel::HoldSession(Hold {
                cause: HoldCause::TurnLost,
                detail: Some("its work may be unfinished, and it is not sent again".into()),
            }));
        }
    }
    decision
}
