//! What an event can say. These types are the log format: `docs/log-format.md` describes each.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::Hash;
use crate::id::{FollowUpId, NodePath, RunId, ScopeId, SessionId};
use crate::payload::{Payload, Text};
use crate::settings::Patch;
use crate::time::{Millis, Timestamp};
use crate::workflow::NodeKind;

/// Declares an enum that is stored and shown under the kebab-case names of its variants.
macro_rules! words {
    ($($(#[$doc:meta])* $name:ident { $($(#[$each:meta])* $variant:ident,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum $name { $($(#[$each])* $variant,)* }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                crate::text::variant_name(self, f)
            }
        }
    )*};
}
pub(crate) use words;

/// Something that happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", content = "with", deny_unknown_fields)]
#[serde(rename_all = "kebab-case", rename_all_fields = "camelCase")]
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
    /// Holds the run or, once it has ended, its follow-ups.
    Paused(Hold),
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
}

words! {
    /// How a step ended.
    Outcome {
        /// It succeeded.
        Ok,
        /// It failed.
        Failed,
        /// Its time ran out.
        TimedOut,
        /// It was uncertain, and someone chose to go on without it.
        Skipped,
    }

    /// How a run ended.
    End { Completed, Failed, TimedOut, Cancelled, }

    StopCause {
        /// Its owner left in good order.
        Parked,
        /// Its owner died.
        Crashed,
        /// A change overturned the route that led to it.
        Withdrawn,
        Cancelled,
    }

    HoldCause {
        Requested,
        /// The user stopped a turn.
        Aborted,
        ProviderError,
        /// A closing or follow-up turn was cut off, or ran out of time.
        TurnLost,
        /// One step has taken its owner down too often.
        CrashLoop,
        /// The run's folder is not there.
        MissingFolder,
    }

    TurnEnd { Settled, Aborted, Error, Lost, TimedOut, }

    /// The state of a run's closing turn.
    Presentation {
        /// There is no model to give one, or the run was cancelled.
        NotNeeded,
        /// It has not been given yet, or is going on.
        Pending,
        /// It was given.
        Settled,
        /// It ended in an error, an abort or a timeout.
        Unavailable,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Creation {
    pub conversation: Conversation,
    pub definition: Hash,
    /// Where its commands run.
    pub folder: String,
    pub input: Payload,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// Where a run made by `restart --continue` takes up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<Progress>,
    /// The version of the [rules](crate::RULES) that it was created under. Absent means 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rules: Option<u32>,
    /// The root's initial settings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<Hash>,
    pub version: String,
    pub workflow: String,
}

/// Where a run's messages go.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Conversation {
    pub host: Host,
    pub session: SessionId,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Host {
    /// A person. Messages are printed, and start no turns.
    Terminal,
    /// A shell command, run once per turn.
    Command(String),
    /// A live agent, such as Pi, on the host protocol. It keeps a transcript.
    Connected,
}

/// The run that this one was restarted from, or whose closing turn started it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Origin {
    /// How many closing turns in a row have launched a run, this one included.
    pub automatic: u32,
    pub restart: bool,
    pub run: RunId,
    /// The workflows in this chain whose settings someone other than the model changed.
    pub steered: Vec<String>,
}

/// The finished work that a continued run inherits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Progress {
    /// The folder of the latest agent step, relative to the run's. Empty means the run's own.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cwd: String,
    pub attempts: u64,
    pub choices: Vec<Choice>,
    /// The run whose ID goes into effect keys.
    pub effects: RunId,
    /// The includes that are open, outermost first.
    pub includes: Vec<OpenInclude>,
    pub invocations: BTreeMap<NodePath, u64>,
    /// What the root's nodes have done.
    pub nodes: BTreeMap<SmolStr, Memory>,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OpenInclude {
    /// The folder of the steps inside it, relative to the run's. Empty means the run's own.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cwd: String,
    pub input: Payload,
    pub invocation: u64,
    pub nodes: BTreeMap<SmolStr, Memory>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<Hash>,
    pub step: Step,
}

/// Where a run stands between attempts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Place {
    /// Before the first node of the innermost open workflow.
    Start,
    /// After a step, and before the edge that its outcome and case pick.
    After { case: Option<String>, node: NodePath, outcome: Outcome },
    /// Before a step that is to start over.
    Again(Step),
    /// At an interrupted step, until someone retries or skips it.
    Uncertain(Step),
}

/// What templates can know about one node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Memory {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub latest: Option<StepResult>,
    /// The output of the latest success.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Payload>,
    pub visits: u64,
}

/// A route that read settings, and that a change can still overturn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Choice {
    pub case: Option<String>,
    pub outcome: Outcome,
    /// The nodes that it read, as they were then, so that only settings can alter its answer.
    pub saw: BTreeMap<SmolStr, Memory>,
    pub step: Step,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ending {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Payload>,
    pub presentation: Presentation,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub status: End,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hold {
    pub cause: HoldCause,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Change {
    pub after: Hash,
    pub before: Hash,
    /// The scope's new change number.
    pub change: u64,
    pub patch: Patch,
    /// A step that goes on with the older value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub running: Option<NodePath>,
    pub scope: ScopeId,
}

/// One version of a scope's value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Binding {
    pub change: u64,
    pub hash: Hash,
    pub scope: ScopeId,
}

/// One attempt at a node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// Counts all of the run's attempts from 1.
    pub attempt: u64,
    pub kind: NodeKind,
    pub node: NodePath,
    /// The frozen settings, if the node's workflow has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<Binding>,
    /// Counts arrivals at the node from 1. Starting over keeps the number.
    pub visit: u64,
}

/// What a step that takes time is doing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Task {
    Agent {
        /// The folder to work in, relative to the run's. Empty means the run's own.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        cwd: String,
        prompt: Text,
        /// The innermost open scope and a summary of its value, as the step message shows them.
        shown: Option<(Binding, Payload)>,
        timeout: Option<Millis>,
    },
    /// A shell or action step.
    Job {
        repeatable: bool,
        timeout: Option<Millis>,
    },
    Checkpoint {
        deadline: Option<Timestamp>,
        prompt: Text,
    },
    Include {
        /// The folder of the steps inside it, relative to the run's. Empty means the run's own.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        cwd: String,
        input: Payload,
        settings: Option<Hash>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Finish {
    /// The case of a route, checkpoint or include. A route that took `default` has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub case: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Present if the step is a route that read settings: the nodes that it also read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reads: Option<Vec<SmolStr>>,
    pub result: StepResult,
    pub step: Step,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StepResult {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Payload>,
}

/// What a message is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Subject {
    Step {
        attempt: u64,
    },
    /// `problem` says why the last reply was no submission.
    Reminder {
        attempt: u64,
        problem: Option<String>,
    },
    /// A checkpoint's prompt. It is a notice: it starts no turn.
    Question {
        attempt: u64,
    },
    Notice(Text),
    Closing,
    FollowUp {
        order: u64,
    },
}

impl StepResult {
    pub fn ok(output: Option<Payload>) -> Self {
        Self { error: None, outcome: Outcome::Ok, output }
    }

    /// A failure or timeout, whose reason is cut to what is recorded.
    pub fn error(outcome: Outcome, reason: &str) -> Self {
        let error = Some(crate::text::clip(reason, crate::limits::REASON_BYTES).into());
        Self { error, outcome, output: None }
    }
}

impl Finish {
    pub fn new(step: Step, result: StepResult) -> Self {
        Self { case: None, note: None, reads: None, result, step }
    }
}

impl From<Finish> for Fact {
    fn from(finish: Finish) -> Self {
        Self::StepFinished(Box::new(finish))
    }
}

impl Subject {
    /// The attempt that the message asks to be carried out.
    pub fn attempt(&self) -> Option<u64> {
        match self {
            Self::Step { attempt }
            | Self::Reminder { attempt, .. }
            | Self::Question { attempt } => Some(*attempt),
            _ => None,
        }
    }

    pub fn is_notice(&self) -> bool {
        matches!(self, Self::Question { .. } | Self::Notice(_))
    }

    /// Whether it comes after the run: the closing message or a follow-up.
    pub fn is_afterword(&self) -> bool {
        matches!(self, Self::Closing | Self::FollowUp { .. })
    }
}
