//! Why a run is not running, and what would move it on.

use midrun_core::log::RequestId;
use midrun_core::log::fact::{End, Ending, PauseCause, Task};
use midrun_core::run::{ActivePause, Attempt, Run};
use midrun_core::text::count;

/// What would move a run on. Each interface words it for itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NextStep {
    pub action: NextAction,
    /// The run's session has a live owner, which will notice an answer or a submission.
    pub is_owned: bool,
    /// The run belongs to the session of an agent that connects to its owner.
    pub is_in_agent_session: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NextAction {
    /// Lift the pause.
    Resume,
    /// Lift the pause, perhaps with another agent.
    ResumeOrChangeAgent,
    /// Lift the pause, and name the folder that the project has moved to.
    ResumeInNewFolder,
    /// Lift the pause, from a process that has the secrets.
    ResumeWithSecrets,
    /// Resume it from a program that has the next step's action.
    ResumeWithAction,
    /// Say what to do about an uncertain step or a doubted message.
    RetryOrSkip,
    /// Give the run an owner.
    StartOwner,
    Answer,
    Submit(RequestId),
    /// Restart it, and keep its finished work.
    Continue,
    /// Find out how it is damaged.
    Verify,
}

impl NextStep {
    pub(crate) fn without_owner(action: NextAction) -> Self {
        Self { action, is_owned: false, is_in_agent_session: false }
    }
}

/// Why a run is not running, and what to do about that.
#[derive(Default)]
pub struct Standstill {
    pub reason: Option<String>,
    pub action: Option<NextAction>,
}

impl Standstill {
    pub fn of(run: &Run, is_owned: bool) -> Self {
        if let Some(ended) = &run.ended {
            return Self::after_end(run, &ended.ending, is_owned);
        }
        if let Some(step) = run.uncertain() {
            let reason = format!(
                "`{}` was interrupted, and it is uncertain whether it took effect",
                step.node
            );
            return Self::new(reason, NextAction::RetryOrSkip);
        }
        if let Some(pause) = &run.pause {
            return Self::paused(run, pause, is_owned);
        }
        if let Some(step) = run.checkpoint() {
            let until =
                run.deadline().map(|deadline| format!(" until {deadline}")).unwrap_or_default();
            return Self::new(
                format!("`{}` waits for an answer{until}", step.node),
                NextAction::Answer,
            );
        }
        if let Some(step) = run.step_awaiting_person() {
            let reason =
                format!("`{}` waits for a submission, and the run has no agent", step.node);
            return Self::new(reason, NextAction::Submit(run.request(step)));
        }
        match run.attempt() {
            _ if is_owned => Self::default(),
            Some(Attempt { step, task: Task::Job { .. }, .. }) => {
                Self::new(format!("its owner died during `{}`", step.node), NextAction::StartOwner)
            }
            _ => Self::new("no process is running it", NextAction::StartOwner),
        }
    }

    fn new(reason: impl Into<String>, action: NextAction) -> Self {
        Self { reason: Some(reason.into()), action: Some(action) }
    }

    fn paused(run: &Run, pause: &ActivePause, is_owned: bool) -> Self {
        let mut reason = describe(pause);
        if let Some(attempt) = run.attempt()
            && is_owned
            && run.clock().is_some()
        {
            reason += &format!("; `{}` is finishing", attempt.step.node);
        }
        let action = match pause.cause {
            PauseCause::ProviderError if !run.agent().connects_to_owner() => {
                NextAction::ResumeOrChangeAgent
            }
            PauseCause::MissingFolder => NextAction::ResumeInNewFolder,
            PauseCause::MissingSecret => NextAction::ResumeWithSecrets,
            _ => NextAction::Resume,
        };
        Self::new(reason, action)
    }

    fn after_end(run: &Run, ending: &Ending, is_owned: bool) -> Self {
        let messages = Self::of_messages(run, is_owned);
        let mut reasons = Vec::from_iter(ending.reason.clone());
        if let Some(child) = &run.restarted_as {
            reasons.push(format!("restarted as {child}"));
        }
        reasons.extend(messages.reason);
        let can_continue = ending.status != End::Completed && run.restarted_as.is_none();
        Self {
            reason: (!reasons.is_empty()).then(|| reasons.join("; ")),
            action: messages.action.or(can_continue.then_some(NextAction::Continue)),
        }
    }

    /// What keeps a run that has ended from sending its last messages.
    fn of_messages(run: &Run, is_owned: bool) -> Self {
        if !run.is_open() {
            Self::default()
        } else if run.outbox.doubted().is_some() {
            Self::new("a crash left a send in doubt", NextAction::RetryOrSkip)
        } else if let Some(pause) = &run.pause {
            let unsent = count(run.outbox.unsent().count() as u64, "follow-up");
            Self::new(format!("{unsent} held: {}", describe(pause)), NextAction::Resume)
        } else if is_owned {
            Self::default()
        } else if run.outbox.turn().is_some() {
            Self::new("a turn was cut off, and will not be sent again", NextAction::StartOwner)
        } else {
            Self::new("messages wait to be sent", NextAction::StartOwner)
        }
    }
}

fn describe(ActivePause { cause, detail, by, .. }: &ActivePause) -> String {
    let cause = match cause {
        PauseCause::Requested => &format!("paused by a {}", by.kind),
        PauseCause::Aborted => "the user stopped the turn",
        PauseCause::ProviderError => "the agent failed",
        PauseCause::TurnLost => "a turn was cut off",
        PauseCause::MissingFolder => "its folder is gone",
        PauseCause::MissingSecret => "a secret is not set",
        PauseCause::CrashLoop => "paused after repeated crashes",
        PauseCause::StandingDecision | PauseCause::Untrusted => "it waits for a person",
    };
    match detail {
        Some(detail) => format!("{cause}: {detail}"),
        None => cause.into(),
    }
}
