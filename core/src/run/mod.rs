//! The state of a run: a fold of its events, bounded however long the log grows.

mod evolve;
mod frame;
mod outbox;
mod status;
mod steps;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use frame::{Frame, Scope};
pub use outbox::{Fate, Flight, FollowUp, FollowUpState, Message, Outbox, Stage};
pub use status::{Clock, Phase, Status};

use crate::actor::{Actor, ActorType};
use crate::fact::{Choice, Conversation, Ending, Hold, Origin, Place, Step, Task};
use crate::id::{NodePath, RequestId, RunId, ScopeId};
use crate::payload::Payload;
use crate::time::{Millis, Timestamp};
use crate::{Code, Error, Hash, Result, text};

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

    /// The root workflow, then each open include. Never empty.
    pub frames: Vec<Frame>,
    pub cursor: Cursor,
    /// The routes taken since the last effectful step finished, oldest first.
    pub choices: Vec<Choice>,
    /// How often each `include` node has been entered.
    pub invocations: BTreeMap<NodePath, u64>,
    pub attempts: u64,
    /// Node starts, as `max_steps` counts them.
    pub steps: u64,
    /// The run whose ID goes into effect keys: this one, or the first that it continues.
    pub effects: RunId,
    /// How often its owner has died since a step last finished.
    pub crashes: u32,
    pub setback: Option<Setback>,
    /// The latest job was cut off, is not repeatable, and may or may not have taken effect.
    pub in_doubt: bool,

    pub hold: Option<Held>,
    pub ended: Option<Ended>,
    pub outbox: Outbox,
    pub refusals: u32,
    /// Someone other than the model has changed its settings.
    pub steered: bool,
    /// Its closing turn has started a run.
    pub launched: bool,
    pub restarted_as: Option<RunId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cursor {
    At(Place),
    In(Box<Attempt>),
}

/// A step that has started and not ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub step: Step,
    pub task: Task,
    /// Active time used before the last suspension.
    pub spent: Millis,
    pub reminders: u32,
    /// The agent has been sent the step since it started or was last suspended.
    pub briefed: bool,
    pub progress: BTreeMap<String, Payload>,
}

/// The failure that `restart --continue` goes back to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setback {
    pub step: Step,
    pub choices: Vec<Choice>,
    /// How many of the frames around the step are still open.
    pub open: usize,
    /// The rest of them, as they were when they closed, innermost first.
    pub closed: Vec<Frame>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Held {
    pub hold: Hold,
    pub by: ActorType,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ended {
    pub ending: Ending,
    pub by: ActorType,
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

    pub fn attempt(&self) -> Option<&Attempt> {
        match &self.cursor {
            Cursor::In(attempt) => Some(attempt),
            Cursor::At(_) => None,
        }
    }

    /// The step that waits for `--retry` or `--skip`.
    pub fn uncertain(&self) -> Option<&Step> {
        match &self.cursor {
            Cursor::At(Place::Uncertain(step)) => Some(step),
            _ => None,
        }
    }

    pub fn request(&self, step: &Step) -> RequestId {
        RequestId::new(&self.id, step.attempt)
    }

    /// The open scopes and their frames, outermost first.
    pub fn scopes(&self) -> impl DoubleEndedIterator<Item = (&Frame, &Scope)> {
        self.frames.iter().filter_map(|frame| Some((frame, frame.scope.as_ref()?)))
    }

    /// The open scope that `name` means: an ID, a mount path or `root`.
    pub fn scope(&self, name: &str) -> Result<(&Frame, &Scope)> {
        let named = |frame: &Frame| frame.label() == name;
        if let Some(found) =
            self.scopes().find(|(frame, it)| named(frame) || it.id.as_str() == name)
        {
            return Ok(found);
        }
        let id = ScopeId::from(name);
        let was_open = |(mount, &entries): (&NodePath, &u64)| {
            let entry = id.invocation().filter(|entry| (1..=entries).contains(entry));
            mount.as_str() == name
                || entry.is_some_and(|n| ScopeId::new(&self.id, mount.as_str(), n) == id)
        };
        let name = text::clip(name, 80);
        let error = if self.frames.iter().any(named) {
            Error::new(Code::NoSettings, format!("the workflow at `{name}` declares no settings"))
        } else if self.invocations.iter().any(was_open) {
            Error::new(
                Code::ScopeClosed,
                format!("the scope `{name}` closed when its workflow ended"),
            )
        } else {
            Error::new(Code::NotFound, format!("{} has no open scope `{name}`", self.id))
        };
        Err(error.with_hint(self.scope_hint()))
    }

    pub(crate) fn scope_hint(&self) -> String {
        match text::list(
            self.scopes().map(|(frame, scope)| format!("{} ({})", frame.label(), scope.id)),
        ) {
            none if none.is_empty() => {
                "a workflow declares settings under its `settings` key".into()
            }
            open => format!("open scopes: {open}"),
        }
    }

    /// A model acts only on its own session's runs, and nobody acts as the engine.
    pub fn admit(&self, actor: &Actor) -> Result<()> {
        let foreign = actor.session().is_some_and(|session| session != self.conversation.session);
        if foreign || actor.kind == ActorType::Policy {
            return Err(Error::new(
                Code::NotPermitted,
                format!("{} belongs to another session", self.id),
            )
            .with_hint("a model may act only on the runs of its own session"));
        }
        Ok(())
    }

    pub(crate) fn unfinished(&self) -> Result<()> {
        let Some(Ended { ending, .. }) = &self.ended else { return Ok(()) };
        Err(Error::new(
            Code::RunFinished,
            format!("{} has ended: it is {}", self.id, ending.status),
        )
        .with_hint(match self.outbox.unsent().next() {
            Some(_) => "`midrun remove-follow-up` keeps a follow-up from being sent",
            None => "`midrun restart` makes a new run from it",
        }))
    }
}
