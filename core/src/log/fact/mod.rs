//! What an event can say.

mod creation;
mod delivery;
mod kept_work;
mod lifecycle;
mod redaction;
mod step;

pub use creation::{Conversation, Creation, Host, Origin, Unvetted};
pub use delivery::{Subject, TurnEnd};
pub use kept_work::{KeptInclude, KeptNode, KeptPosition, KeptRoute, KeptWork};
pub use lifecycle::{End, Ending, Pause, PauseCause, Presentation};
pub use redaction::Redaction;
use serde::{Deserialize, Serialize};
pub use step::{Binding, Finish, NodeKind, Outcome, Step, StepResult, StopCause, Task};
use strum::{IntoStaticStr, VariantNames};

use crate::Hash;
use crate::log::{FollowUpId, NodePath, Patch, Payload, RunId, ScopeId};
use crate::time::Millis;

/// Something that happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, IntoStaticStr, VariantNames)]
#[serde(tag = "type", content = "with", deny_unknown_fields)]
#[serde(rename_all = "kebab-case", rename_all_fields = "camelCase")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Fact {
    /// The first event of every run.
    RunCreated(Box<Creation>),
    /// The run now belongs to another session, or has another host.
    RunMoved(Conversation),
    /// The run's commands run in another folder from now on.
    FolderChanged {
        folder: String,
    },
    /// The run's owner died between two steps, perhaps in evaluating the second.
    OwnerDied {},
    /// The run was restarted, or its closing turn started another.
    RunLaunched {
        restart: bool,
        run: RunId,
    },
    RunEnded(Ending),
    /// Pauses the run or, once it has ended, its follow-ups.
    Paused(Pause),
    Resumed {},

    SettingsChanged(Change),
    ChangeRefused {
        path: String,
        reason: String,
        scope: ScopeId,
    },

    StepStarted {
        step: Step,
        task: Box<Task>,
    },
    /// A pure step has no other event.
    StepFinished(Box<Finish>),
    /// The attempt ended with no result. If `uncertain`, it may have taken effect and is not repeatable.
    StepStopped {
        cause: StopCause,
        step: Step,
        uncertain: bool,
    },
    /// An agent step's clock stopped, having run for `active`. The attempt goes on later.
    StepSuspended {
        active: Millis,
        attempt: u64,
        crashed: bool,
    },
    /// Someone chose to run an uncertain step again.
    StepRetried {
        attempt: u64,
    },
    ProgressReported {
        attempt: u64,
        data: Payload,
        key: String,
    },

    FollowUpQueued {
        id: FollowUpId,
        message: u64,
        order: u64,
        prompt: Payload,
    },
    FollowUpRemoved {
        id: FollowUpId,
    },

    MessageQueued {
        message: u64,
        subject: Subject,
    },
    /// The owner is about to send it.
    MessageClaimed {
        message: u64,
    },
    /// The host has evidence of it. If `turn`, it started a model turn.
    MessageSent {
        message: u64,
        turn: bool,
    },
    /// It was not sent, and may be claimed again.
    MessageReleased {
        message: u64,
    },
    /// A crash left nobody able to say whether it was sent.
    MessageDoubted {
        message: u64,
    },
    /// A doubted message is given up: someone chose so, or it is a notice that its host cannot take.
    MessageSkipped {
        message: u64,
    },
    TurnEnded {
        end: TurnEnd,
        message: u64,
    },

    /// In the index stream: `hash` is that of the run's first event.
    RunIndexed {
        hash: Hash,
        run: RunId,
    },
    /// In the index stream: a run that fails verification was cancelled.
    RunAbandoned {
        run: RunId,
    },
    /// In the index stream: the run was deleted when it had this length and head.
    RunPruned {
        head: Hash,
        length: u64,
        run: RunId,
    },
    /// In the index stream: the run has ended with a decision that starting its workflow would undo.
    DecisionStands {
        run: RunId,
        workflow: String,
    },
    /// In the index stream: the workflow's decisions from `before` this event number stand no longer.
    DecisionsReleased {
        before: u64,
        workflow: String,
    },
    /// In the index stream: a text was erased from finished runs.
    Redacted(Box<Redaction>),
}

/// An accepted change to a scope's settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Change {
    /// The hash of the value after the change.
    pub after: Hash,
    /// The hash of the value before it.
    pub before: Hash,
    /// The scope's new change number.
    pub change: u64,
    pub patch: Patch,
    /// A step that goes on with the older value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub running: Option<NodePath>,
    pub scope: ScopeId,
}

impl Fact {
    /// Every `type` that an event can have.
    pub const KINDS: &[&str] = Self::VARIANTS;

    /// The event's `type`.
    pub fn kind(&self) -> &'static str {
        self.into()
    }

    /// The entries of the value store that the fact refers to.
    pub fn values(&self) -> Vec<Hash> {
        match self {
            Self::RunCreated(creation) => creation.values(),
            Self::RunEnded(ending) => Payload::hashes(&ending.output),
            Self::StepStarted { task, .. } => task.values(),
            Self::StepFinished(finish) => Payload::hashes(&finish.result.output),
            Self::ProgressReported { data, .. } => Payload::hashes([data]),
            Self::FollowUpQueued { prompt, .. } => Payload::hashes([prompt]),
            Self::MessageQueued { subject: Subject::Notice(text), .. } => Payload::hashes(&text.0),
            _ => Vec::new(),
        }
    }
}

impl From<Finish> for Fact {
    fn from(finish: Finish) -> Self {
        Self::StepFinished(Box::new(finish))
    }
}
