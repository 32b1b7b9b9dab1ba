//! An owner without the world: reports in, one transaction, effects out. Time is an argument, so a
//! simulation can drive it exactly as the real owner does.

mod shift;

use std::collections::BTreeMap;

use midrun_core::Result;
use midrun_core::decision::Job;
use midrun_core::duty::JobEnd;
use midrun_core::fact::TurnEnd;
use midrun_core::id::{MessageId, RequestId, RunId};
use midrun_core::message::Outgoing;
use midrun_core::run::Clock;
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
    pub can_call: Box<dyn Fn(&str) -> bool + Send>,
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
