//! Converts between a run's state and the [`KeptWork`] that its continued restart stores.

use std::collections::BTreeMap;

use smol_str::SmolStr;

use crate::log::fact::{End, KeptInclude, KeptNode, KeptPosition, KeptRoute, KeptWork, Outcome};
use crate::log::{NewValues, Values};
use crate::run::{Frame, NodeState, Position, Run, StandingRoute};
use crate::{Error, Result};

impl Run {
    /// What a continued restart of this ended run inherits. A run that failed goes back to its
    /// restart point. One that was cancelled, or ran out of steps, goes on from where it stood.
    pub fn kept_work(&self, new_values: &mut NewValues) -> Result<KeptWork> {
        let mut frames: Vec<&Frame> = self.frames.iter().collect();
        let mut routes = &self.standing_routes;
        let mut position = self.kept_position()?;

        let step_failed = matches!(
            self.position,
            Position::After { outcome: Outcome::Failed | Outcome::TimedOut, .. }
        );
        if step_failed
            && self.end() != Some(End::Cancelled)
            && let Some(point) = &self.restart_point
        {
            frames.truncate(point.open_frames);
            frames.extend(point.closed_frames.iter().rev());
            routes = &point.standing_routes;
            position = KeptPosition::Again(point.step.clone());
        }

        Ok(KeptWork {
            attempts: self.attempts,
            cwd: self.agent_cwd.clone(),
            routes: routes.iter().map(keep_route).collect(),
            effects: self.effects.clone(),
            includes: frames.iter().filter_map(|frame| keep_include(frame, new_values)).collect(),
            invocations: self.invocations.clone(),
            nodes: keep_nodes(&self.root().nodes),
            position,
        })
    }

    /// Puts a newly created run where its parent left off.
    pub(super) fn inherit(&mut self, work: KeptWork, values: &dyn Values) -> Result<()> {
        self.frames[0].nodes = restore_nodes(work.nodes);
        for include in work.includes {
            let frame = Frame::new(Some(include.step), include.invocation, include.input);
            let frame = frame.with_settings(&self.id, include.settings, values)?;
            self.frames.push(Frame {
                cwd: include.cwd,
                nodes: restore_nodes(include.nodes),
                ..frame
            });
        }
        self.position = match work.position {
            KeptPosition::Start => Position::Start,
            KeptPosition::After { case, node, outcome } => Position::After { case, node, outcome },
            KeptPosition::Again(step) => Position::Again(step),
            KeptPosition::Uncertain(step) => Position::Uncertain(step),
        };
        self.job_in_doubt = self.uncertain().is_some();
        self.standing_routes = work.routes.into_iter().map(restore_route).collect();
        self.invocations = work.invocations;
        self.attempts = work.attempts;
        self.effects = work.effects;
        self.agent_cwd = work.cwd;
        Ok(())
    }

    fn kept_position(&self) -> Result<KeptPosition> {
        Ok(match self.position.clone() {
            Position::Start => KeptPosition::Start,
            Position::In(_) => return Err(Error::corrupt("the run ended during a step")),
            Position::After { case, node, outcome } => KeptPosition::After { case, node, outcome },
            Position::Again(step) => KeptPosition::Again(step),
            Position::Uncertain(step) => KeptPosition::Uncertain(step),
        })
    }
}

/// The root frame is not an include, and gives nothing.
fn keep_include(frame: &Frame, new_values: &mut NewValues) -> Option<KeptInclude> {
    Some(KeptInclude {
        step: frame.entry.clone()?,
        cwd: frame.cwd.clone(),
        input: frame.input.clone(),
        invocation: frame.invocation,
        nodes: keep_nodes(&frame.nodes),
        settings: frame.scope.as_ref().map(|scope| new_values.store(&scope.value)),
    })
}

fn keep_route(StandingRoute { case, outcome, saw, step }: &StandingRoute) -> KeptRoute {
    KeptRoute { case: case.clone(), outcome: *outcome, saw: keep_nodes(saw), step: step.clone() }
}

fn restore_route(KeptRoute { case, outcome, saw, step }: KeptRoute) -> StandingRoute {
    StandingRoute { case, outcome, saw: restore_nodes(saw), step }
}

fn keep_nodes(nodes: &BTreeMap<SmolStr, NodeState>) -> BTreeMap<SmolStr, KeptNode> {
    let keep = |NodeState { latest, output, visits }| KeptNode { latest, output, visits };
    nodes.iter().map(|(name, node)| (name.clone(), keep(node.clone()))).collect()
}

fn restore_nodes(nodes: BTreeMap<SmolStr, KeptNode>) -> BTreeMap<SmolStr, NodeState> {
    let restore = |KeptNode { latest, output, visits }| NodeState { latest, output, visits };
    nodes.into_iter().map(|(name, node)| (name, restore(node))).collect()
}
