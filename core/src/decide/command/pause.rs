//! Pausing a run, and lifting the pause.
//!
//! Anyone with access to a run may pause it. Who may lift each kind of pause is in
//! [`ActivePause::lifted_by`].

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::decide::{Decision, DecisionContext, deny_to_models, deny_to_sessions, require_person};
use crate::log::Actor;
use crate::log::fact::{Fact, Finish, Outcome, Pause, PauseCause, StepResult};
use crate::run::{ActivePause, LiftedBy, Run};

/// What to do about a step or a send that may or may not have happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Settle {
    /// Do it again.
    Retry,
    /// Go on without it.
    Skip,
}

pub fn pause() -> Decision {
    Fact::Paused(Pause { cause: PauseCause::Requested, detail: None }).into()
}

/// Whether `actor` may lift the run's pause, and settle what is uncertain in this way.
pub fn check_resume(run: &Run, settle: Option<Settle>, actor: &Actor) -> Result<()> {
    if let Some(pause) = &run.pause {
        check_lift(pause, actor)?;
    }
    if settle.is_some() {
        deny_to_sessions(actor, "retry or skip what is uncertain")?;
    }
    Ok(())
}

pub fn check_lift(pause: &ActivePause, actor: &Actor) -> Result<()> {
    let what = match pause.cause {
        PauseCause::Requested => format!("lift a {}'s pause", pause.by.kind),
        cause => format!("lift this pause ({cause})"),
    };
    match pause.lifted_by() {
        LiftedBy::Anyone => Ok(()),
        LiftedBy::NoSession => deny_to_sessions(actor, &what),
        LiftedBy::NoModel => deny_to_models(actor, &what),
        LiftedBy::OnlyPerson => require_person(actor, &what),
    }
}

pub fn resume(run: &Run, settle: Option<Settle>, context: DecisionContext<'_>) -> Result<Decision> {
    check_resume(run, settle, context.actor)?;
    let mut decision = Decision::default();
    // A request with a key is recorded even if there is no pause, so that repeating it later cannot
    // lift a pause that was made in between.
    if run.pause.is_some() || context.key.is_some() {
        decision.record(Fact::Resumed {});
    }

    let Some(settle) = settle else { return Ok(decision) };
    if let Some(step) = run.uncertain()
        && run.ended.is_none()
    {
        let skipped = StepResult { error: None, outcome: Outcome::Skipped, output: None };
        decision.record(match settle {
            Settle::Retry => Fact::StepRetried { attempt: step.attempt },
            Settle::Skip => Finish::new(step.clone(), skipped).into(),
        });
    }
    if let Some(message) = run.outbox.doubted() {
        decision.record(match settle {
            Settle::Retry => Fact::MessageReleased { message },
            Settle::Skip => Fact::MessageSkipped { message },
        });
    }
    Ok(decision)
}
