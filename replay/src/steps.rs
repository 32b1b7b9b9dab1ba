//! Questions about a step's facts, for the parts of an audit that must allow for other results.

use midrun_core::log::fact::{Fact, Step, StopCause};
use midrun_core::run::Run;

pub fn step_of(fact: &Fact) -> Option<&Step> {
    match fact {
        Fact::StepStarted { step, .. } => Some(step),
        Fact::StepFinished(finish) => Some(&finish.step),
        _ => None,
    }
}

/// The standing routes whose settings have changed since they were taken.
pub fn routes_to_reconsider(run: &Run) -> impl Iterator<Item = &Step> {
    run.standing_routes.iter().map(|route| &route.step).filter(|step| {
        run.frames.get(step.node.depth()).and_then(|frame| frame.binding()) != step.settings
    })
}

/// Whether the fact is part of taking a standing route again.
pub fn retakes_a_route(run: &Run, fact: &Fact) -> bool {
    let is_standing =
        |step: &Step| run.standing_routes.iter().any(|route| route.step.node == step.node);
    matches!(fact, Fact::StepStopped { cause: StopCause::Withdrawn, .. })
        || step_of(fact).is_some_and(is_standing)
}
