//! What only a session's owner does: taking steps, carrying messages and clearing up after a crash.
//!
//! A duty that has been overtaken, such as the end of a job that was cancelled meanwhile, decides
//! nothing. So an owner may report whatever it sees, however late or often.

mod advance;
mod delivery;
mod evaluate;
mod interrupt;
mod job;
mod route;
mod start;

pub use delivery::Said;
pub(crate) use interrupt::{lose_flight, stop};
pub use job::{Exit, JobEnd};

use crate::Result;
use crate::decision::{Context, Decision};
use crate::fact::{Hold, TurnEnd};
use crate::run::Run;
use crate::time::Millis;

/// What an owner has to hand, which a step may need before it can start.
pub trait Surroundings {
    fn has_action(&self, name: &str) -> bool;
    fn has_folder(&self, path: &str) -> bool;
}

/// Surroundings that lack nothing.
pub struct Complete;

impl Surroundings for Complete {
    fn has_action(&self, _: &str) -> bool {
        true
    }

    fn has_folder(&self, _: &str) -> bool {
        true
    }
}

#[derive(Clone, Copy)]
pub enum Duty<'a> {
    /// Take the run's next step.
    Advance(&'a dyn Surroundings),
    /// A shell or action step has ended, on its own or because its time was up.
    Finish {
        attempt: u64,
        end: &'a JobEnd,
        timed_out: bool,
    },
    /// The [clock](Run::clock) of an agent step or a turn has run out.
    Expire {
        attempt: Option<u64>,
    },
    /// The clock of an agent step has stopped.
    Suspend {
        attempt: u64,
        active: Millis,
    },

    /// Settle what an earlier owner left undone. `connected` says that this one has a live agent.
    Recover {
        connected: bool,
        /// The earlier owner died, and did not leave.
        after_crash: bool,
    },
    /// The owner is leaving, and has stopped its processes.
    Park,

    Claim {
        message: u64,
    },
    Sent {
        message: u64,
    },
    /// The message was definitely not sent. With a `problem`, trying again at once would not help.
    Unsent {
        message: u64,
        problem: Option<&'a str>,
    },
    EndTurn {
        message: u64,
        end: TurnEnd,
        said: Said<'a>,
    },
    /// Hold the messages of a run that has ended.
    Hold(&'a Hold),
}

pub fn decide(run: &Run, duty: Duty<'_>, cx: Context<'_>) -> Result<Decision> {
    Ok(match duty {
        Duty::Advance(surroundings) => advance::decide(run, surroundings, cx)?,
        Duty::Finish { attempt, end, timed_out } => job::finish(run, attempt, end, timed_out, cx)?,
        Duty::Expire { attempt } => delivery::expire(run, attempt, cx)?,
        Duty::Suspend { attempt, active } => interrupt::suspend(run, attempt, active),
        Duty::Recover { connected, after_crash } => interrupt::recover(run, connected, after_crash),
        Duty::Park => interrupt::park(run),
        Duty::Claim { message } => delivery::claim(run, message),
        Duty::Sent { message } => delivery::sent(run, message),
        Duty::Unsent { message, problem } => delivery::unsent(run, message, problem, cx)?,
        Duty::EndTurn { message, end, said } => delivery::end_turn(run, message, end, said, cx)?,
        Duty::Hold(hold) => delivery::hold(run, hold),
    })
}
