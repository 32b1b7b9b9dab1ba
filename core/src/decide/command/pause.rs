//! Pausing a run, and lifting the pause.
//!
//! Anyone with access to a run may pause it, and a person or a controller may lift any pause. Which
//! pauses a model may lift is in [`ActivePause::model_may_lift`](crate::run::ActivePause::model_may_lift).

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::decide::{Decision, DecisionContext, deny_to_models};
use crate::log::Actor;
use crate::log::fact::{Fact, Finish, Outcome, Pause, PauseCause, StepResult};
use crate::run::Run;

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
    if let Some(pause) = &run.pause
        && !pause.model_may_lift()
    {
        deny_to_models(actor, &format!("lift this pause ({}, by a {})", pause.cause, pause.by))?;
    }
    if settle.is_some() {
        deny_to_models(actor, "retry or skip what is uncertain")?;
    }
    Ok(())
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
