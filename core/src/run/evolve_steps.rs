//! The part of the reducer that follows steps: attempts, frames, standing routes and restart points.

use std::collections::BTreeMap;

use smol_str::SmolStr;

use crate::log::fact::{Binding, Finish, Outcome, Step, StopCause, Subject, Task};
use crate::log::{ActorType, Values};
use crate::run::{Attempt, Frame, NodeState, Position, RestartPoint, Run, StandingRoute};
use crate::time::Millis;
use crate::{Error, Result};

impl Run {
    pub(super) fn start_step(
        &mut self,
        step: &Step,
        task: &Task,
        values: &dyn Values,
    ) -> Result<()> {
        self.count_attempt(step)?;
        if let Task::Include { cwd, input, settings } = task {
            let entries = self.invocations.entry(step.node.clone()).or_default();
            *entries += 1;
            let frame = Frame::new(Some(step.clone()), *entries, input.clone());
            let frame = frame.with_settings(&self.id, *settings, values)?;
            self.frames.push(Frame { cwd: cwd.clone(), steps_before: self.steps, ..frame });
            self.position = Position::Start;
            return Ok(());
        }
        if let Task::Agent { cwd, .. } = task {
            self.agent_cwd.clone_from(cwd);
        }
        self.position = Position::In(Box::new(Attempt {
            step: step.clone(),
            task: task.clone(),
            spent: Millis(0),
            reminders: 0,
            prompt_sent: false,
            progress: BTreeMap::new(),
        }));
        Ok(())
    }

    pub(super) fn finish_step(&mut self, finish: &Finish, by: ActorType) -> Result<()> {
        let Finish { case, reads, result, step, .. } = finish;
        let outcome = result.outcome;
        let saw = reads.as_ref().map(|names| self.nodes_seen_by_route(step, names));
        if let Some(index) = self.standing_index(step) {
            // A route that is taken again replaces itself, and every route that followed from it.
            self.standing_routes.truncate(index);
        }
        if let Some(Attempt { task: Task::Job { repeatable: false, .. }, .. }) = self.attempt() {
            self.job_in_doubt = outcome == Outcome::TimedOut;
        }

        if step.attempt > self.attempts {
            // It has no `step-started` event, because it is pure or failed before it could start.
            self.count_attempt(step)?;
        } else if self.uncertain() == Some(step) {
            // Someone has skipped it.
            self.job_in_doubt = false;
        } else {
            self.end_attempt(step, by)?;
        }

        self.update_restart_point(step, outcome);
        self.crashes = 0;
        if step.kind.is_effectful() {
            self.standing_routes.clear();
        }
        if let Some(saw) = saw {
            self.standing_routes.retain(|route| route.step.node != step.node);
            self.standing_routes.push(StandingRoute {
                case: case.clone(),
                outcome,
                saw,
                step: step.clone(),
            });
        }
        let node = self.node_state(step);
        if outcome == Outcome::Ok {
            node.output = result.output.clone();
        }
        node.latest = Some(result.clone());
        self.position = Position::After { case: case.clone(), node: step.node.clone(), outcome };
        Ok(())
    }

    pub(super) fn stop_step(
        &mut self,
        step: &Step,
        cause: StopCause,
        uncertain: bool,
        by: ActorType,
    ) -> Result<()> {
        self.end_attempt(step, by)?;
        if cause == StopCause::Crashed {
            self.crashes += 1;
        }
        if uncertain {
            self.job_in_doubt = true;
            self.position = Position::Uncertain(step.clone());
        } else {
            self.position = Position::Again(step.clone());
        }
        Ok(())
    }

    pub(super) fn suspend_step(
        &mut self,
        attempt: u64,
        active: Millis,
        crashed: bool,
    ) -> Result<()> {
        let attempt = self.attempt_mut(attempt)?;
        attempt.spent = attempt.spent.plus(active);
        attempt.prompt_sent = false;
        if crashed {
            self.crashes += 1;
        }
        Ok(())
    }

    pub(super) fn retry_step(&mut self, attempt: u64) -> Result<()> {
        let Some(step) = self.uncertain().filter(|step| step.attempt == attempt) else {
            return Err(Error::corrupt(format!("attempt {attempt} is not uncertain")));
        };
        self.position = Position::Again(step.clone());
        self.job_in_doubt = false;
        Ok(())
    }

    pub(super) fn attempt_mut(&mut self, number: u64) -> Result<&mut Attempt> {
        match &mut self.position {
            Position::In(attempt) if attempt.step.attempt == number => Ok(attempt),
            _ => Err(Error::corrupt(format!("attempt {number} is not under way"))),
        }
    }

    /// A message may be sent after its attempt has ended, and then marks nothing.
    pub(super) fn mark_prompt_sent(&mut self, subject: &Subject) {
        if let Position::In(attempt) = &mut self.position
            && subject.attempt() == Some(attempt.step.attempt)
        {
            attempt.prompt_sent = true;
        }
    }

    pub(super) fn mark_prompt_unsent(&mut self) {
        if let Position::In(attempt) = &mut self.position {
            attempt.prompt_sent = false;
        }
    }

    /// Checks that a new message asks only for the attempt under way, and counts it if it is a reminder.
    pub(super) fn count_message(&mut self, subject: &Subject) -> Result<()> {
        let Some(number) = subject.attempt() else { return Ok(()) };
        let attempt = self.attempt_mut(number)?;
        if matches!(subject, Subject::Reminder { .. }) {
            attempt.reminders += 1;
        }
        Ok(())
    }

    /// The nodes with these `names`, as a route saw them. If the route is being taken again, that is
    /// as they were the first time. Call this before the route's own visit is counted.
    fn nodes_seen_by_route(&self, step: &Step, names: &[SmolStr]) -> BTreeMap<SmolStr, NodeState> {
        let nodes = match self.standing_index(step) {
            Some(index) => &self.standing_routes[index].saw,
            None => &self.frame().nodes,
        };
        names.iter().filter_map(|name| Some((name.clone(), nodes.get(name)?.clone()))).collect()
    }

    /// The standing route that `step` takes again.
    fn standing_index(&self, step: &Step) -> Option<usize> {
        self.standing_routes
            .iter()
            .position(|route| route.step.node == step.node && route.step.visit == step.visit)
    }

    /// Counts a new attempt, which must be the next one and be bound to the current settings.
    fn count_attempt(&mut self, step: &Step) -> Result<()> {
        let frame = self.frame();
        if let Some(attempt) = self.attempt() {
            return Err(Error::corrupt(format!(
                "`{}` starts during `{}`",
                step.node, attempt.step.node
            )));
        }
        if step.attempt != self.attempts + 1 {
            return Err(Error::mismatch("its attempt number", self.attempts + 1, step.attempt));
        }
        if step.node.mount() != frame.mount() {
            return Err(Error::mismatch("the workflow of its node", frame.label(), &step.node));
        }
        if step.settings != frame.binding() {
            let show = |binding: &Option<Binding>| crate::json::to_canonical(binding);
            return Err(Error::mismatch(
                "its settings",
                show(&frame.binding()),
                show(&step.settings),
            ));
        }
        let visits = frame.visits(step.node.name());
        if step.visit == 0 || step.visit > visits + 1 {
            return Err(Error::mismatch("its visit number", visits + 1, step.visit));
        }
        self.attempts = step.attempt;
        if step.visit > visits {
            // A step that starts over keeps its visit number, and is not counted twice.
            self.steps += 1;
        }
        self.node_state(step).visits = step.visit.max(visits);
        Ok(())
    }

    /// Ends the attempt or the include that is under way, which must be `step` exactly as it started.
    fn end_attempt(&mut self, step: &Step, by: ActorType) -> Result<()> {
        match self.attempt() {
            Some(attempt) if attempt.step == *step => {
                self.outbox.end_attempt(step.attempt, by, self.time_left());
            }
            None if self.frame().entry.as_ref() == Some(step) => self.close_frame(),
            _ => {
                return Err(Error::corrupt(format!(
                    "`{}` is not under way as recorded",
                    step.node
                )));
            }
        }
        Ok(())
    }

    fn close_frame(&mut self) {
        let frame = self.frames.pop().expect("only an include's frame is closed");
        let open_frames = self.frames.len();
        self.standing_routes.retain(|route| route.step.node.depth() < open_frames);
        if let Some(point) = &mut self.restart_point
            && point.open_frames > open_frames
        {
            point.open_frames = open_frames;
            point.closed_frames.push(frame);
        }
    }

    /// The restart point is the last effectful step that failed or, while there is none, the last
    /// failed step of any kind.
    fn update_restart_point(&mut self, step: &Step, outcome: Outcome) {
        let earlier = self.restart_point.as_ref().map(|point| &point.step);
        if matches!(outcome, Outcome::Ok | Outcome::Skipped) {
            let same_node_succeeded = earlier.is_some_and(|failed| failed.node == step.node);
            // An include that succeeds has dealt with whatever failed inside it.
            let its_include_succeeded =
                earlier.is_some_and(|failed| failed.node.mount() == step.node.as_str());
            if same_node_succeeded || its_include_succeeded {
                self.restart_point = None;
            }
            return;
        }
        // An include that fails because a step inside it did is not where to go back to. Such a step
        // began after the include, so its attempt number is the higher one.
        let failed_inside = earlier.is_some_and(|failed| failed.attempt > step.attempt);
        let earlier_was_effectful = earlier.is_some_and(|failed| failed.kind.is_effectful());
        let keeps_earlier = failed_inside || earlier_was_effectful;
        if step.kind.is_effectful() || !keeps_earlier {
            self.restart_point = Some(RestartPoint {
                step: step.clone(),
                standing_routes: self.standing_routes.clone(),
                open_frames: self.frames.len(),
                closed_frames: Vec::new(),
            });
        }
    }

    fn node_state(&mut self, step: &Step) -> &mut NodeState {
        let frame = self.frames.last_mut().expect("the root frame never closes");
        frame.nodes.entry(step.node.name().into()).or_default()
    }
}
