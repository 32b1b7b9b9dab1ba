//! What goes into a driver and what comes out. Everything names the job or message that it is about.

use std::fmt;
use std::sync::Arc;

use midrun_core::decide::owner::Environment;
use midrun_core::decide::{Job, JobEnd, JobId};
use midrun_core::log::fact::TurnEnd;
use midrun_core::log::{MessageId, RequestId, RunId};
use midrun_core::message::Outgoing;
use midrun_core::time::{Millis, Timestamp};
use serde_json::Value;

use crate::Config;

/// Something that the owner has seen. Late and repeated reports are harmless.
#[derive(Clone, Debug, PartialEq)]
pub enum Report {
    JobEnded {
        job: JobId,
        end: JobEnd,
    },
    /// A running action's latest word on a key.
    Progress {
        job: JobId,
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
    /// A [`Timer::Timeout`] of this run has come, and what it names is being stopped.
    TimedOut(RunId),
    /// Whether a connected agent can take a message now. Each message uses up a `true`.
    Idle(bool),
}

/// Something for the owner to do, now that what led to it is durable.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// It ends with [`Report::JobEnded`].
    Start(Box<Job>),
    Send(Outgoing),
    /// Report what the transcript shows of a message that an earlier owner claimed.
    Look(MessageId),
    /// Stop a job or a turn. Its end is still reported.
    Stop(Activity),
}

/// Something that is running for an owner.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    Job(JobId),
    Turn(MessageId),
}

/// A moment at which the driver needs a tick.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    /// The time of a step or a turn runs out, `at` this reading of the steady clock. The owner stops
    /// the activity by itself, since the store may be locked then. An agent step has none between turns.
    Timeout { run: RunId, at: Millis, stops: Option<Activity> },
    /// A checkpoint stops waiting.
    Deadline(Timestamp),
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
    pub has_reader: bool,
    pub wait: Wait,
    pub config: Arc<dyn Config>,
    pub environment: Box<dyn Environment + Send>,
}

/// The two clocks. Only the steady one measures active time, so sleep does not count.
#[derive(Clone, Copy)]
pub struct Time<'a> {
    pub wall: Timestamp,
    pub steady: &'a dyn Fn() -> Millis,
}

/// How far a tick is to go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TickMode {
    /// Verify the session's runs and settle what an earlier owner left, but start nothing.
    Recover,
    Work,
    /// Record that the owner's processes have been stopped, and leave.
    Park,
}

#[derive(Debug, Default, PartialEq)]
pub struct TickResult {
    pub effects: Vec<Effect>,
    /// There is more to do at once.
    pub again: bool,
    /// The owner has given up the session.
    pub left: bool,
    /// The request that the run is waiting on a person for.
    pub awaits: Option<(RunId, RequestId)>,
    /// The action that the next step calls and this owner does not have.
    pub missing_action: Option<String>,
}

impl Timer {
    /// How long it is until the timer is due.
    pub fn remaining(&self, time: Time<'_>) -> Millis {
        match self {
            Self::Timeout { at, .. } => at.minus((time.steady)()),
            Self::Deadline(at) => at.since(time.wall),
        }
    }
}

// These are for diagnostics, and so leave out prompts, replies and outputs.

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::JobEnded { job, .. } => write!(f, "{job} has ended"),
            Self::Progress { job, .. } => write!(f, "{job} has made progress"),
            Self::Sent(id) => write!(f, "message {id} was sent"),
            Self::Unsent { id, .. } => write!(f, "message {id} was not sent"),
            Self::TurnEnded { id, end, .. } => {
                write!(f, "the turn of message {id} has ended: {end}")
            }
            Self::TimedOut(run) => write!(f, "time has run out in {run}"),
            Self::Idle(true) => write!(f, "the agent is idle"),
            Self::Idle(false) => write!(f, "the agent is busy"),
        }
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Start(job) => write!(f, "start {}, at `{}`", job.id(), job.step.node),
            Self::Send(message) => write!(f, "send {} message {}", message.kind, message.id),
            Self::Look(id) => write!(f, "look for message {id}"),
            Self::Stop(Activity::Job(job)) => write!(f, "stop {job}"),
            Self::Stop(Activity::Turn(id)) => write!(f, "stop the turn of message {id}"),
        }
    }
}
