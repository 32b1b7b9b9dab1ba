//! The part of the reducer that follows steps: attempts, frames, standing routes and setbacks.

use std::collections::BTreeMap;

use super::{Attempt, Cursor, Frame, Run, Setback};
use crate::actor::ActorType;
use crate::fact::{Binding, Choice, Finish, Outcome, Place, Step, StopCause, Subject, Task};
use crate::payload::Values;
use crate::time::Millis;
use crate::{Error, Result};

impl Run {
    pub(super) fn start(&mut self, step: &Step, task: &Task, values: &dyn Values) -> Result<()> {
        self.arrive(step)?;
        if let Task::Agent { cwd, .. } = task {
            self.agent_cwd.clone_from(cwd);
        }
        self.cursor = if let Task::Include { cwd, input, settings } = task {
            let entries = self.invocations.entry(step.node.clone()).or_default();
            *entries += 1;
            let frame = Frame::new(Some(step.clone()), *entries, input.clone());
            let frame = frame.with_settings(&self.id, *settings, values)?;
            self.frames.push(Frame { cwd: cwd.clone(), steps_before: self.steps, ..frame });
            Cursor::At(Place::Start)
        } else {
            Cursor::In(Box::new(Attempt {
                step: step.clone(),
                task: task.clone(),
                spent: Millis(0),
                reminders: 0,
                briefed: false,
                progress: BTreeMap::new(),
            }))
        };
        Ok(())
    }

    pub(super) fn finish(&mut self, finish: &Finish, by: ActorType) -> Result<()> {
        let Finish { case, result, step, .. } = finish;
        let outcome = result.outcome;
        // A route remembers the nodes as it saw them: before its own visit was counted, or, when it
        // is taken again, as they were the first time.
        let saw = finish.reads.as_ref().map(|names| {
            let nodes =
                self.standing(step).map_or(&self.frame().nodes, |index| &self.choices[index].saw);
            names.iter().filter_map(|name| Some((name.clone(), nodes.get(name)?.clone()))).collect()
        });
        if let Some(index) = self.standing(step) {
            self.choices.truncate(index);
        }
        if let Some(Attempt { task: Task::Job { repeatable: false, .. }, .. }) = self.attempt() {
            self.in_doubt = outcome == Outcome::TimedOut;
        }
        if step.attempt > self.attempts {
            // A pure step, or one that failed before it could start.
            self.arrive(step)?;
        } else if self.uncertain() == Some(step) {
            self.in_doubt = false;
        } else {
            self.leave(step, by)?;
        }
        self.note_setback(step, outcome);
        if step.kind.is_effectful() {
            self.choices.clear();
        }
        self.crashes = 0;
        if let Some(saw) = saw {
            self.choices.retain(|choice| choice.step.node != step.node);
            self.choices.push(Choice { case: case.clone(), outcome, saw, step: step.clone() });
        }
        let memory = self.memory(step);
        if outcome == Outcome::Ok {
            memory.output = result.output.clone();
        }
        memory.latest = Some(result.clone());
        self.cursor =
            Cursor::At(Place::After { case: case.clone(), node: step.node.clone(), outcome });
        Ok(())
    }

    pub(super) fn stop(
        &mut self,
        step: &Step,
        cause: StopCause,
        uncertain: bool,
        by: ActorType,
    ) -> Result<()> {
        self.leave(step, by)?;
        self.crashes += u32::from(cause == StopCause::Crashed);
        self.in_doubt |= uncertain;
        let place = if uncertain { Place::Uncertain } else { Place::Again };
        self.cursor = Cursor::At(place(step.clone()));
        Ok(())
    }

    pub(super) fn suspend(&mut self, attempt: u64, active: Millis, crashed: bool) -> Result<()> {
        let attempt = self.active(attempt)?;
        attempt.spent = Millis(attempt.spent.0.saturating_add(active.0));
        attempt.briefed = false;
        self.crashes += u32::from(crashed);
        Ok(())
    }

    pub(super) fn retry(&mut self, attempt: u64) -> Result<()> {
        let step = self.uncertain().filter(|step| step.attempt == attempt);
        let step =
            step.ok_or_else(|| Error::corrupt(format!("attempt {attempt} is not uncertain")))?;
        self.cursor = Cursor::At(Place::Again(step.clone()));
        self.in_doubt = false;
        Ok(())
    }

    pub(super) fn active(&mut self, number: u64) -> Result<&mut Attempt> {
        match &mut self.cursor {
            Cursor::In(attempt) if attempt.step.attempt == number => Ok(attempt),
            _ => Err(Error::corrupt(format!("attempt {number} is not under way"))),
        }
    }

    pub(super) fn brief(&mut self, subject: &Subject) {
        if let Some(Ok(attempt)) = subject.attempt().map(|number| self.active(number)) {
            attempt.briefed = true;
        }
    }

    pub(super) fn unbrief(&mut self) {
        if let Cursor::In(attempt) = &mut self.cursor {
            attempt.briefed = false;
        }
    }

    /// A message can ask only for the attempt under way.
    pub(super) fn ask(&mut self, subject: &Subject) -> Result<()> {
        if let Some(number) = subject.attempt() {
            self.active(number)?.reminders +=
                u32::from(matches!(subject, Subject::Reminder { .. }));
        }
        Ok(())
    }

    /// The standing choice that `step` takes again.
    fn standing(&self, step: &Step) -> Option<usize> {
        self.choices.iter().position(|it| it.step.node == step.node && it.step.visit == step.visit)
    }

    /// Counts a new attempt, which must be the next one and be bound to the current settings.
    fn arrive(&mut self, step: &Step) -> Result<()> {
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
        self.steps += u64::from(step.visit > visits);
        self.memory(step).visits = step.visit.max(visits);
        Ok(())
    }

    /// Ends the attempt or the include that is under way, which must be `step` exactly as it started.
    fn leave(&mut self, step: &Step, by: ActorType) -> Result<()> {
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
        let open = self.frames.len();
        self.choices.retain(|choice| choice.step.node.depth() < open);
        if let Some(setback) = self.setback.as_mut().filter(|setback| setback.open > open) {
            setback.open = open;
            setback.closed.push(frame);
        }
    }

    /// Keeps the last effectful step that failed or, while there is none, the last step of any kind.
    fn note_setback(&mut self, step: &Step, outcome: Outcome) {
        let earlier = self.setback.as_ref().map(|setback| &setback.step);
        if matches!(outcome, Outcome::Ok | Outcome::Skipped) {
            // An include that succeeds has dealt with whatever failed inside it.
            let mends = |failed: &Step| {
                failed.node == step.node || failed.node.mount() == step.node.as_str()
            };
            if earlier.is_some_and(mends) {
                self.setback = None;
            }
            return;
        }
        // Only an include ends after a later attempt has.
        let passed_up = earlier.is_some_and(|failed| failed.attempt > step.attempt);
        let outranked = earlier.is_some_and(|failed| failed.kind.is_effectful());
        if step.kind.is_effectful() || !(passed_up || outranked) {
            let (choices, open) = (self.choices.clone(), self.frames.len());
            self.setback = Some(Setback { step: step.clone(), choices, open, closed: vec![] });
        }
    }

    fn memory(&mut self, step: &Step) -> &mut crate::fact::Memory {
        let frame = self.frames.last_mut().expect("the root frame never closes");
        frame.nodes.entry(step.node.name().into()).or_default()
    }
}
