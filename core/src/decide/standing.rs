//! What a person decided stays decided.
//!
//! A model may cancel its run and start another, and that one would have neither the person's pause
//! nor their settings. So once anyone but a model has steered, paused or cancelled a run, a model's
//! next run of that workflow begins paused. The decision stands until such a pause has been lifted.
//!
//! An unfinished run shows its own decisions. When it ends they are noted in the index stream, where
//! they outlast pruning.

use crate::decide::command::check_lift;
use crate::log::fact::{End, Fact, Pause, PauseCause};
use crate::log::{Actor, Event, RunId};
use crate::run::Run;

/// Whether starting this unfinished run's workflow afresh would get round something that is not a
/// model's to decide. That includes whether an interrupted step may run again.
pub fn holds_decision(run: &Run) -> bool {
    run.steered || run.job_in_doubt || run.pause.as_ref().is_some_and(|pause| pause.is_decision)
}

/// What the index stream must note when `actor` adds `fact` to `run`. `indexed_at` is the number of
/// the event there that announced the run.
pub fn index_note(run: &Run, indexed_at: u64, fact: &Fact, actor: &Actor) -> Option<Fact> {
    match fact {
        Fact::RunEnded(ending) => {
            let was_cancelled = ending.status == End::Cancelled && !actor.is_model();
            (was_cancelled || holds_decision(run)).then(|| Fact::DecisionStands {
                run: run.id.clone(),
                workflow: run.workflow.clone(),
            })
        }
        Fact::Resumed {} if run.pause.as_ref()?.is_for_earlier_run => {
            Some(Fact::DecisionsReleased { before: indexed_at, workflow: run.workflow.clone() })
        }
        _ => None,
    }
}

/// Looks through the index stream, newest event first, for a decision that stands.
pub struct Search<'a> {
    workflow: &'a str,
    /// A restart keeps this run's decisions, so they do not count.
    parent: Option<&'a RunId>,
    /// Nor do those from before this event.
    horizon: u64,
    pub found: Option<RunId>,
}

impl<'a> Search<'a> {
    /// The types of event that it needs.
    pub const KINDS: &'static [&'static str] = &["decision-stands", "decisions-released"];

    pub fn for_start(workflow: &'a str) -> Self {
        Self { workflow, parent: None, horizon: 0, found: None }
    }

    /// Decisions from before `parent` was `indexed_at` were dealt with when it started.
    pub fn for_restart(parent: &'a Run, indexed_at: u64) -> Self {
        Self { parent: Some(&parent.id), horizon: indexed_at, ..Self::for_start(&parent.workflow) }
    }

    pub fn workflow(&self) -> &'a str {
        self.workflow
    }

    /// Says whether to go on.
    pub fn visit(&mut self, event: &Event) -> bool {
        if event.number < self.horizon {
            return false;
        }
        match &event.fact {
            Fact::DecisionsReleased { before, workflow } if workflow == self.workflow => {
                self.horizon = self.horizon.max(*before);
            }
            Fact::DecisionStands { run, workflow }
                if workflow == self.workflow && Some(run) != self.parent =>
            {
                self.found = Some(run.clone());
            }
            _ => {}
        }
        self.found.is_none()
    }
}

/// The pause that a run begins in, if a decision about its workflow stands in the run `decided_in`.
pub(super) fn pause_for_start(decided_in: Option<&RunId>, actor: &Actor) -> Option<Fact> {
    let run = decided_in.filter(|_| actor.is_model())?;
    Some(pause(format!("{run} was steered, paused or stopped, and starting again could undo that")))
}

/// The pause that a restart begins in, if it would shed something that `parent` was held to.
pub(super) fn pause_for_restart(parent: &Run, keeps_work: bool, actor: &Actor) -> Option<Fact> {
    let last_pause = parent.ended.as_ref()?.pause.as_ref();
    if !actor.is_model() {
        None
    } else if last_pause.is_some_and(|pause| check_lift(pause, actor).is_err()) {
        Some(pause(format!("{} was paused when it was cancelled", parent.id)))
    } else if parent.steered_include && !keeps_work {
        Some(pause(format!("it drops a change to a workflow that {} included", parent.id)))
    } else {
        None
    }
}

fn pause(detail: String) -> Fact {
    Fact::Paused(Pause { cause: PauseCause::StandingDecision, detail: Some(detail) })
}
