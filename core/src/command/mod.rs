//! What people, models and programs can ask of a run. Commands only record facts: routing and
//! starting steps are the owner's [duties](crate::duty).

mod change;
mod follow_up;
mod lifecycle;
mod reply;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use change::{Edit, target_scope};
pub(crate) use reply::accept_output;

use crate::actor::{Actor, ActorType};
use crate::decision::{Context, Decision};
use crate::fact::Conversation;
use crate::id::RequestId;
use crate::run::Run;
use crate::{Code, Error, Result};

/// Its serialised form is what tells a repeated request from a conflicting one.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Command {
    ChangeSettings {
        edit: Edit,
        scope: Option<String>,
        expect: Option<u64>,
    },
    QueueFollowUp {
        prompt: String,
    },
    /// `id` may be a unique prefix, or the order number.
    RemoveFollowUp {
        id: String,
    },
    Submit {
        request: RequestId,
        output: Value,
    },
    Answer {
        request: RequestId,
        answer: Value,
        note: Option<String>,
    },
    Update {
        request: RequestId,
        key: String,
        data: Value,
    },
    Pause,
    Resume {
        settle: Option<Settle>,
    },
    Cancel,
    Move(Conversation),
    /// Its commands are to run in this folder from now on.
    ChangeFolder(String),
}

/// What to do about a step or a send that may or may not have happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Settle {
    /// Do it again.
    Retry,
    /// Go on without it.
    Skip,
}

pub fn decide(run: &Run, command: &Command, cx: Context<'_>) -> Result<Decision> {
    run.admit(cx.actor)?;
    let outlasts_the_run = match command {
        Command::RemoveFollowUp { .. }
        | Command::Resume { .. }
        | Command::Move(_)
        | Command::ChangeFolder(_) => true,
        Command::Cancel => run.turn_after_end().is_some(),
        _ => false,
    };
    if !outlasts_the_run {
        run.unfinished()?;
    }
    match command {
        Command::ChangeSettings { edit, scope, expect } => {
            change::decide(run, edit, scope.as_deref(), *expect, cx)
        }
        Command::QueueFollowUp { prompt } => follow_up::queue(run, prompt, cx),
        Command::RemoveFollowUp { id } => follow_up::remove(run, id, cx.actor),
        Command::Submit { request, output } => reply::submit(run, request, output, cx),
        Command::Answer { request, answer, note } => {
            reply::answer(run, request, answer, note.as_deref(), cx)
        }
        Command::Update { request, key, data } => reply::update(run, request, key, data),
        Command::Pause => Ok(lifecycle::pause()),
        Command::Resume { settle } => lifecycle::resume(run, *settle, cx),
        Command::Cancel => Ok(lifecycle::cancel(run, cx.actor)),
        Command::ChangeFolder(folder) => lifecycle::change_folder(run, folder, cx.actor),
        Command::Move(conversation) => lifecycle::relocate(run, conversation, cx.actor),
    }
}

/// Refuses a model what only a person or a controller may do.
pub fn not_for_models(actor: &Actor, what: &str) -> Result<()> {
    if actor.kind != ActorType::Session {
        return Ok(());
    }
    Err(Error::new(Code::NotPermitted, format!("a session may not {what}"))
        .with_hint("ask the user to do it"))
}
