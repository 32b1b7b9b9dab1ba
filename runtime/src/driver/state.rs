//! What an owner knows that the log does not.

use std::collections::BTreeMap;

use midrun_core::decide::JobId;
use midrun_core::log::{MessageId, RunId};
use midrun_core::run::{Clock, Message, Run};
use midrun_core::time::{Millis, Timestamp};

use crate::driver::{Activity, Effect, Timer};

/// A tick works on a copy of this, so a failed commit changes nothing here either.
#[derive(Clone, Debug, Default)]
pub struct OwnerState {
    /// The session's open runs, oldest first.
    pub runs: Vec<RunId>,
    /// `runs` has been read from the store at least once.
    pub has_listed_runs: bool,
    /// The runs in which any earlier owner's work has been settled. It is unset until the first of them.
    pub recovered: Option<Vec<RunId>>,
    pub jobs: BTreeMap<JobId, RunningJob>,
    pub delivery: Option<Delivery>,
    pub agent_is_idle: bool,
    pub stopwatches: BTreeMap<RunId, Stopwatch>,
    pub deadline: Option<Timestamp>,
}

#[derive(Clone, Debug, Default)]
pub struct RunningJob {
    pub is_stopping: bool,
    pub timed_out: bool,
}

/// The message that an agent has been handed, and has not finished with.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub run: RunId,
    pub number: u64,
    pub starts_turn: bool,
    pub is_stopping: bool,
}

/// A run's clock, and the reading of the steady clock when it started.
#[derive(Clone, Copy, Debug)]
pub struct Stopwatch {
    pub clock: Clock,
    pub started: Millis,
}

impl Delivery {
    pub fn new(run: &Run, message: &Message) -> Self {
        Self {
            run: run.id.clone(),
            number: message.number,
            starts_turn: run.starts_turn(&message.subject),
            is_stopping: false,
        }
    }

    pub fn id(&self) -> MessageId {
        MessageId::new(&self.run, self.number)
    }
}

impl Stopwatch {
    /// When its time runs out, if it has a limit.
    pub fn end(self) -> Option<Millis> {
        Some(self.started.plus(self.clock.left?))
    }
}

impl OwnerState {
    /// The delivery, if its message starts a turn.
    pub fn turn(&self) -> Option<&Delivery> {
        self.delivery.as_ref().filter(|delivery| delivery.starts_turn)
    }

    /// Whether a job or a turn has been told to stop, and has not ended yet.
    pub fn is_stopping_anything(&self) -> bool {
        self.jobs.values().any(|job| job.is_stopping)
            || self.turn().is_some_and(|turn| turn.is_stopping)
    }

    /// Asks, once, for each job or turn to be stopped that its run no longer wants. `runs` are the
    /// session's open runs.
    pub fn stop_unwanted(&mut self, runs: &[&Run]) -> Vec<Effect> {
        let find = |id: &RunId| runs.iter().find(|run| run.id == *id);
        let mut effects = Vec::new();
        for (id, job) in &mut self.jobs {
            let is_under_way =
                find(&id.run).is_some_and(|run| run.attempt_numbered(id.attempt).is_some());
            let is_wanted = is_under_way && !job.timed_out;
            if !is_wanted && !job.is_stopping {
                job.is_stopping = true;
                effects.push(Effect::Stop(Activity::Job(id.clone())));
            }
        }
        if let Some(turn) = self.delivery.as_mut().filter(|delivery| delivery.starts_turn) {
            let is_wanted =
                find(&turn.run).is_some_and(|run| run.wanted_turn() == Some(turn.number));
            if !is_wanted && !turn.is_stopping {
                turn.is_stopping = true;
                effects.push(Effect::Stop(Activity::Turn(turn.id())));
            }
        }
        effects
    }

    pub fn timers(&self) -> Vec<Timer> {
        let mut timers = Vec::from_iter(self.deadline.map(Timer::Deadline));
        for (run, stopwatch) in &self.stopwatches {
            if let Some(at) = stopwatch.end() {
                let stops = self.timed_activity(run, stopwatch.clock);
                timers.push(Timer::Timeout { run: run.clone(), at, stops });
            }
        }
        timers
    }

    /// The job or the turn that a run's clock is timing.
    pub fn timed_activity(&self, run: &RunId, clock: Clock) -> Option<Activity> {
        if let Some(attempt) = clock.attempt {
            let job = JobId { run: run.clone(), attempt };
            if self.jobs.contains_key(&job) {
                return Some(Activity::Job(job));
            }
        }
        self.turn().filter(|turn| turn.run == *run).map(|turn| Activity::Turn(turn.id()))
    }
}
