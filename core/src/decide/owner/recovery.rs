//! What is recorded when an owner leaves, or takes over from one that died. What happens to the dead
//! owner's processes is in the runtime's `process` module.

use crate::decide::interruption::{lose_message, stop_attempt};
use crate::decide::{Consequence, Decision};
use crate::limits;
use crate::log::fact::{Conversation, Fact, Host, Pause, PauseCause, StopCause, Task};
use crate::run::{Attempt, Phase, Run};
use crate::time::Millis;

pub fn suspend(run: &Run, attempt: u64, active: Millis) -> Decision {
    match run.attempt_numbered(attempt) {
        Some(Attempt { task: Task::Agent { .. }, .. }) => {
            Fact::StepSuspended { active, attempt, crashed: false }.into()
        }
        _ => Decision::default(),
    }
}

pub fn park(run: &Run) -> Decision {
    let mut decision = settle_message_in_flight(run);
    if let Some(attempt @ Attempt { task: Task::Job { .. }, .. }) = run.attempt() {
        decision.record(stop_attempt(attempt, StopCause::Parked));
    }
    decision
}

pub fn recover(run: &Run, connected: bool, after_crash: bool) -> Decision {
    let mut decision = settle_message_in_flight(run);
    if let Some(crash) = evidence_of_crash(run, after_crash) {
        decision.record(crash);
        let deaths = run.crashes + 1;
        if deaths >= limits::CRASHES {
            decision.record(crash_loop_pause(run, deaths));
        }
    }
    if connected && !run.agent().connects_to_owner() {
        let session = run.conversation.session.clone();
        decision.record(Fact::RunMoved(Conversation { host: Host::Connected, session }));
    }
    decision
}

/// An owner that leaves in good order stops its job and suspends its agent step. So a step that is
/// found still at work was cut off by a crash.
fn evidence_of_crash(run: &Run, after_crash: bool) -> Option<Fact> {
    match run.attempt() {
        Some(attempt @ Attempt { task: Task::Job { .. }, .. }) => {
            Some(stop_attempt(attempt, StopCause::Crashed))
        }
        Some(Attempt { step, task: Task::Agent { .. }, prompt_sent: true, .. }) => {
            Some(Fact::StepSuspended { active: Millis(0), attempt: step.attempt, crashed: true })
        }
        // A step that kills its owner while it is being evaluated leaves no trace of its own.
        None if after_crash && run.phase() == Phase::Active => Some(Fact::OwnerDied {}),
        _ => None,
    }
}

fn crash_loop_pause(run: &Run, deaths: u32) -> Fact {
    let when = match (run.attempt(), run.node()) {
        (Some(attempt), _) => format!("during `{}`", attempt.step.node),
        (None, Some(node)) => format!("in the steps after `{node}`"),
        (None, None) => "in its first steps".into(),
    };
    let detail = Some(format!("its owner died {deaths} times {when}"));
    Fact::Paused(Pause { cause: PauseCause::CrashLoop, detail })
}

/// An agent with a transcript is asked about its message later. Any other's is lost with the owner.
fn settle_message_in_flight(run: &Run) -> Decision {
    let mut decision = Decision::default();
    if run.agent().keeps_transcript {
        return decision;
    }
    decision.facts.extend(lose_message(run));
    if run.turn_after_end().is_some() {
        decision.consequence = Some(Consequence::PauseFinishedRuns(Pause {
            cause: PauseCause::TurnLost,
            detail: Some("its work may be unfinished, and it is not sent again".into()),
        }));
    }
    decision
}
