//! An owner without the world: reports in, one transaction, effects out. Time is an argument, so a
//! simulation can drive it exactly as the real owner does.

mod shift;

use std::collections::BTreeMap;

use midrun_core::Result;
use midrun_core::decision::Job;
use midrun_core::duty::{JobEnd, Surroundings};
use midrun_core::fact::TurnEnd;
use midrun_core::id::{MessageId, RequestId, RunId};
use midrun_core::message::Outgoing;
use midrun_core::run::{Clock, Run};
use midrun_core::time::{Millis, Timestamp};
use midrun_store::{Lease, Store};
use serde_json::Value;

use shift::Shift;

/// Something that the owner has seen. Late and repeated reports are harmless.
#[derive(Clone, Debug, PartialEq)]
pub enum Report {
    JobEnded(JobEnd),
    /// The running action's latest word on a key.
    Progress {
        key: String,
        data: Value,
    },
    Sent(MessageId),
    /// With a `problem`, sending it again at once would not help.
    Unsent {
        id: MessageId,
        problem: Option<String>,
    },
    TurnEnded {
        id: MessageId,
        end: TurnEnd,
        text: String,
        stderr: String,
    },
    /// The [alarm](Tick::alarm) has gone off, and what was running is being stopped.
    TimeUp,
    /// Whether a connected agent can take a message now. Each message uses up a `true`.
    Idle(bool),
}

/// Something for the owner to do, now that what led to it is durable.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Ends with [`Report::JobEnded`].
    Start(Box<Job>),
    /// Stop the job. Its end is still reported.
    StopJob,
    Send(Outgoing),
    /// Report what the transcript shows of a message that an earlier owner claimed.
    Look(MessageId),
    Abort(MessageId),
}

/// What an owner does when its run waits for a person.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wait {
    /// Stay until the answer or submission comes.
    Always,
    /// Stay only for a checkpoint with a deadline.
    #[default]
    ForDeadlines,
    /// Leave the run saved.
    Never,
}

/// What this owner is able and willing to do.
pub struct Role {
    /// It serves a live agent, and stays for as long as that does.
    pub connected: bool,
    /// Someone will read what it prints. Without that, follow-ups for a person stay unsent.
    pub audience: bool,
    pub wait: Wait,
    pub surroundings: Box<dyn Surroundings + Send>,
}

/// The two clocks. Only the steady one measures active time, so sleep does not count.
#[derive(Clone, Copy)]
pub struct Time<'a> {
    pub wall: Timestamp,
    pub steady: &'a dyn Fn() -> Millis,
}

/// How far a tick is to go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aim {
    /// Verify the session's runs and settle what an earlier owner left, but start nothing.
    Recover,
    Work,
    /// Record that the owner's processes have been stopped, and leave.
    Park,
}

#[derive(Debug, Default, PartialEq)]
pub struct Tick {
    pub effects: Vec<Effect>,
    /// There is more to do at once.
    pub again: bool,
    /// The owner has given up the session.
    pub left: bool,
    /// The request that the run is waiting on a person for.
    pub awaits: Option<(RunId, RequestId)>,
    /// The action that the next step calls and this owner does not have.
    pub lacks: Option<String>,
    /// When, by the steady clock, what is running must stop. The owner sees to that by itself, since
    /// the store may be locked then.
    pub alarm: Option<Millis>,
}

pub struct Driver {
    lease: Lease,
    role: Role,
    reports: Vec<Report>,
    memory: Memory,
}

/// What the owner knows that the log does not. A tick works on a copy, so a failed commit changes
/// nothing here either.
#[derive(Clone, Debug, Default)]
struct Memory {
    /// The session's open runs, oldest first. Unset until they have been listed.
    runs: Option<Vec<RunId>>,
    recovered: Vec<RunId>,
    /// The runs that the last owner left have been settled.
    has_recovered: bool,
    job: Option<Working>,
    carrying: Option<Carried>,
    agent_idle: bool,
    /// Each running clock, and when it started.
    stopwatches: BTreeMap<RunId, (Clock, Millis)>,
    deadline: Option<Timestamp>,
}

/// The message that the host has been handed, and has not finished with.
#[derive(Clone, Debug)]
struct Carried {
    id: MessageId,
    starts_turn: bool,
    aborting: bool,
}

#[derive(Clone, Debug)]
struct Working {
    run: RunId,
    attempt: u64,
    stopping: bool,
    timed_out: bool,
}

impl Memory {
    /// Asks, once, for the job and the turn to be stopped if their runs no longer want them. `find`
    /// gives the state of a run that is still open.
    fn stop_unwanted<'a>(&mut self, find: impl Fn(&RunId) -> Option<&'a Run>) -> Vec<Effect> {
        let mut effects = Vec::new();
        if let Some(job) = self.job.as_mut().filter(|job| !job.stopping) {
            let current = find(&job.run).and_then(Run::attempt).map(|attempt| attempt.step.attempt);
            if job.timed_out || current != Some(job.attempt) {
                job.stopping = true;
                effects.push(Effect::StopJob);
            }
        }
        if let Some(carried) = self.carrying.as_mut().filter(|it| it.starts_turn && !it.aborting)
            && let Some((run, number)) = carried.id.parts()
            && find(&run).and_then(Run::wanted_turn) != Some(number)
        {
            carried.aborting = true;
            effects.push(Effect::Abort(carried.id.clone()));
        }
        effects
    }
}

impl Driver {
    pub fn new(lease: Lease, role: Role) -> Self {
        Self { lease, role, reports: Vec::new(), memory: Memory::default() }
    }

    pub fn report(&mut self, report: Report) {
        if let Report::Progress { key, .. } = &report {
            self.reports.retain(
                |earlier| !matches!(earlier, Report::Progress { key: old, .. } if old == key),
            );
        }
        self.reports.push(report);
    }

    /// Whether a tick has anything to do, apart from what other processes have written.
    pub fn is_due(&self, time: Time<'_>) -> bool {
        let Memory { deadline, stopwatches, .. } = &self.memory;
        let now = (time.steady)();
        !self.reports.is_empty()
            || deadline.is_some_and(|deadline| time.wall >= deadline)
            || stopwatches
                .values()
                .any(|(clock, since)| clock.left.is_some_and(|left| now.minus(*since) >= left))
    }

    /// Whether a job or an agent's turn is under way.
    pub fn is_working(&self) -> bool {
        self.memory.job.is_some() || self.turn().is_some()
    }

    /// The message whose turn is under way.
    pub fn turn(&self) -> Option<&MessageId> {
        self.memory.carrying.as_ref().filter(|it| it.starts_turn).map(|it| &it.id)
    }

    /// Stops what another process has cancelled. This only reads, so it works while the store is locked.
    pub fn stop_cancelled(&mut self, store: &mut Store) -> Result<Vec<Effect>> {
        if !self.is_working() || !store.is_behind()? {
            return Ok(vec![]);
        }
        for id in self.memory.runs.iter().flatten() {
            // A run that is not in memory must be verified first, and a tick reports any fault.
            if store.cached(id).is_none() || store.load(id).is_err() {
                return Ok(vec![]);
            }
        }
        Ok(self.memory.stop_unwanted(|id| store.cached(id).map(|loaded| loaded.run())))
    }

    /// Does what can be done in one transaction. If the owner leaves, `release` is called inside it,
    /// so that a process which hands over work either sees the owner or finds its lock free.
    pub fn tick(
        &mut self,
        store: &mut Store,
        aim: Aim,
        time: Time<'_>,
        release: &mut dyn FnMut(),
    ) -> Result<Tick> {
        loop {
            // A run is also verified again when a failed commit has cost the store its state.
            for id in self.memory.runs.iter().flatten() {
                if store.cached(id).is_none() {
                    let loaded = midrun_replay::verify_run(store.reader(), id)?;
                    store.trust(loaded);
                }
            }
            let (lease, role, reports) = (&self.lease, &self.role, &self.reports);
            let (memory, tick) = store.write(time.wall, |transaction| {
                Shift {
                    transaction,
                    lease,
                    role,
                    time,
                    memory: self.memory.clone(),
                    tick: Tick::default(),
                }
                .run(reports, aim, release)
            })?;
            let former = std::mem::replace(&mut self.memory, memory).runs;
            let closed = former
                .iter()
                .flatten()
                .filter(|id| !self.memory.runs.iter().flatten().any(|open| open == *id));
            closed.for_each(|id| store.forget(id));
            if let Some(tick) = tick {
                self.reports.clear();
                return Ok(tick);
            }
        }
    }
}
