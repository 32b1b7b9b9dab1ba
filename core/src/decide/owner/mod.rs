//! What only a session's owner does: taking steps, delivering messages and clearing up after a crash.
//!
//! A command that has been overtaken, such as the end of a job that was cancelled meanwhile, decides
//! nothing. So an owner may report whatever it sees, however late or often.

mod advance;
mod delivery;
mod environment;
mod evaluate;
mod job_end;
mod recovery;
mod route;
mod start;
mod turn;
mod vetting;

pub use environment::{CompleteEnvironment, Environment};
pub use turn::TurnOutput;

use crate::Result;
use crate::decide::{Decision, DecisionContext, JobEnd};
use crate::log::fact::{Pause, TurnEnd};
use crate::run::Run;
use crate::time::Millis;

#[derive(Clone, Copy, Debug)]
pub enum OwnerCommand<'a> {
    /// Take the run's next step.
    Advance(&'a dyn Environment),
    /// A shell or action step has ended, on its own or because its time was up.
    FinishJob {
        attempt: u64,
        end: &'a JobEnd,
        timed_out: bool,
    },
    /// The [clock](Run::clock) of an agent step or a turn has run out.
    Expire {
        attempt: Option<u64>,
    },
    /// The clock of an agent step has stopped, having run for `active`.
    Suspend {
        attempt: u64,
        active: Millis,
    },

    /// Settle what an earlier owner left undone.
    Recover {
        /// This owner serves a connected agent, which takes the run over.
        connected: bool,
        /// The earlier owner died, and did not leave.
        after_crash: bool,
    },
    /// Pause a run that is new to this owner, if it holds code which the owner does not trust.
    Vet(&'a dyn Environment),
    /// The owner is leaving, and has stopped its processes.
    Park,

    /// The owner is about to send this message.
    Claim {
        message: u64,
    },
    /// There is evidence that the message was sent.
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
        output: TurnOutput<'a>,
    },
    /// Keep a run that has ended from sending its closing message and follow-ups.
    PauseMessages(&'a Pause),
}

pub fn decide(
    run: &Run,
    command: OwnerCommand<'_>,
    context: DecisionContext<'_>,
) -> Result<Decision> {
    match command {
        OwnerCommand::Advance(environment) => advance::decide(run, environment, context),
        OwnerCommand::FinishJob { attempt, end, timed_out } => {
            job_end::decide(run, attempt, end, timed_out, context)
        }
        OwnerCommand::Expire { attempt } => turn::expire(run, attempt, context),
        OwnerCommand::Suspend { attempt, active } => Ok(recovery::suspend(run, attempt, active)),
        OwnerCommand::Recover { connected, after_crash } => {
            Ok(recovery::recover(run, connected, after_crash))
        }
        OwnerCommand::Vet(environment) => Ok(vetting::decide(run, environment)),
        OwnerCommand::Park => Ok(recovery::park(run)),
        OwnerCommand::Claim { message } => Ok(delivery::claim(run, message)),
        OwnerCommand::Sent { message } => Ok(delivery::sent(run, message)),
        OwnerCommand::Unsent { message, problem } => {
            delivery::unsent(run, message, problem, context)
        }
        OwnerCommand::EndTurn { message, end, output } => {
            turn::end_turn(run, message, end, output, context)
        }
        OwnerCommand::PauseMessages(pause) => Ok(delivery::pause_messages(run, pause)),
    }
}
