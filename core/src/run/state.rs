//! Everything that is known about a run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::Hash;
use crate::log::fact::{Conversation, End, Ending, Origin, Outcome, Step, Task, Unvetted};
use crate::log::{Actor, NodePath, Payload, RequestId, RunId, SessionId};
use crate::run::{Abilities, ActivePause, Frame, NodeState, Outbox};
use crate::time::{Millis, Timestamp};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub id: RunId,
    pub workflow: String,
    pub definition: Hash,
    pub folder: String,
    /// The folder of the latest agent step, relative to `folder`. Messages after the run go there too.
    pub agent_cwd: String,
    pub conversation: Conversation,
    pub origin: Option<Origin>,
    pub created: Timestamp,
    /// The version of the [rules](crate::RULES) that it was created under.
    pub rules: u32,
    /// Who started it, or the first run that it was restarted from.
    pub starter: Actor,
    /// The session that started it in a session of its own, and may still act on it.
    pub starting_session: Option<SessionId>,
    pub unvetted: Unvetted,
    /// The public keys of which one must sign whatever only a person may do.
    pub signers: Vec<String>,

    /// The root workflow, then each open include. Never empty.
    pub frames: Vec<Frame>,
    pub position: Position,
    /// The routes taken since the last effectful step finished, oldest first.
    pub standing_routes: Vec<StandingRoute>,
    /// How often each `include` node has been entered.
    pub invocations: BTreeMap<NodePath, u64>,
    /// The number of the latest attempt.
    pub attempts: u64,
    /// How many nodes have been started, as `max_steps` counts them.
    pub steps: u64,
    /// The run whose ID goes into effect keys: this one, or the first that it continues.
    pub effects: RunId,
    /// How often its owner has died since a step last finished.
    pub crashes: u32,
    pub restart_point: Option<RestartPoint>,
    /// The latest job was cut off, is not repeatable, and may or may not have taken effect.
    pub job_in_doubt: bool,

    pub pause: Option<ActivePause>,
    pub ended: Option<Ended>,
    pub outbox: Outbox,
    /// How many refused changes have been recorded.
    pub refusals: u32,
    /// Someone other than a model has changed its settings, or those that it inherited.
    pub steered: bool,
    /// The same for the settings of an included workflow, which a plain restart does not keep.
    pub steered_include: bool,
    /// Its closing turn has started a run.
    pub launched: bool,
    pub restarted_as: Option<RunId>,
}

/// Where a run is in its workflow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Position {
    /// Before the first node of the innermost open workflow.
    Start,
    /// In a step that has started and not ended.
    In(Box<Attempt>),
    /// After a step, and before the edge that its outcome and case pick.
    After { case: Option<String>, node: NodePath, outcome: Outcome },
    /// Before a step that is to start over.
    Again(Step),
    /// At an interrupted step, until someone retries or skips it.
    Uncertain(Step),
}

/// A step that has started and not ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub step: Step,
    pub task: Task,
    /// The active time that it used before it was last suspended.
    pub spent: Millis,
    pub reminders: u32,
    /// The agent has been sent the step since it started or was last suspended.
    pub prompt_sent: bool,
    pub progress: BTreeMap<String, Payload>,
}

/// A route that read settings, and that a change can still overturn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StandingRoute {
    pub case: Option<String>,
    pub outcome: Outcome,
    /// The nodes that it read, as they were then, so that only settings can alter its answer.
    pub saw: BTreeMap<SmolStr, NodeState>,
    pub step: Step,
}

/// The failure that a continued run goes back to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RestartPoint {
    pub step: Step,
    pub standing_routes: Vec<StandingRoute>,
    /// How many of the frames around the step are still open.
    pub open_frames: usize,
    /// The rest of them, as they were when they closed, innermost first.
    pub closed_frames: Vec<Frame>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ended {
    pub ending: Ending,
    pub by: Actor,
    /// The pause that it was cancelled in.
    pub pause: Option<ActivePause>,
    /// The hash of the terminal event.
    pub hash: Hash,
    pub at: Timestamp,
}

impl Run {
    pub fn root(&self) -> &Frame {
        &self.frames[0]
    }

    /// The innermost open workflow.
    pub fn frame(&self) -> &Frame {
        self.frames.last().expect("the root frame never closes")
    }

    /// What the run's agent can do.
    pub fn agent(&self) -> Abilities {
        self.conversation.host.abilities()
    }

    /// The attempt that is under way.
    pub fn attempt(&self) -> Option<&Attempt> {
        match &self.position {
            Position::In(attempt) => Some(attempt),
            _ => None,
        }
    }

    /// The attempt with this number, if it is under way.
    pub fn attempt_numbered(&self, number: u64) -> Option<&Attempt> {
        self.attempt().filter(|attempt| attempt.step.attempt == number)
    }

    /// The step that waits for someone to retry or skip it.
    pub fn uncertain(&self) -> Option<&Step> {
        match &self.position {
            Position::Uncertain(step) => Some(step),
            _ => None,
        }
    }

    /// How the run ended, if it has.
    pub fn end(&self) -> Option<End> {
        self.ended.as_ref().map(|ended| ended.ending.status)
    }

    pub fn request(&self, step: &Step) -> RequestId {
        RequestId::new(&self.id, step.attempt)
    }
}
