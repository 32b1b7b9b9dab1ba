//! What people, models and programs can ask of a run. These commands only record facts. Routing and
//! starting steps are left to the [owner](super::owner).

mod change;
mod follow_up;
mod lifecycle;
mod pause;
mod reply;

pub use change::{Edit, target_scope};
pub use follow_up::find_follow_up;
pub use pause::{Settle, check_lift, check_resume};
pub(crate) use reply::accept_output;
pub use reply::check_progress;
use serde::Serialize;
use serde_json::Value;

use crate::decide::{Decision, DecisionContext, check_access};
use crate::log::RequestId;
use crate::log::fact::Conversation;
use crate::run::Run;
use crate::{Advice, Code, Error, Result};

/// A digest of its serialised form is stored, to tell a repeated request from a conflicting one. So
/// the names here are part of the log's format.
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

pub fn decide(run: &Run, command: &Command, context: DecisionContext<'_>) -> Result<Decision> {
    check_access(run, context.actor)?;
    context.secrets.refuse_in("the request ID", &context.key)?;
    let applies_after_the_end = match command {
        Command::RemoveFollowUp { .. }
        | Command::Resume { .. }
        | Command::Move(_)
        | Command::ChangeFolder(_) => true,
        Command::Cancel => run.turn_after_end().is_some(),
        _ => false,
    };
    if let Some(end) = run.end()
        && !applies_after_the_end
    {
        let advice = if run.outbox.has_unsent() { Advice::RemoveFollowUp } else { Advice::Restart };
        return Err(Error::new(Code::RunFinished, format!("{} has ended: it is {end}", run.id))
            .with_hint(advice));
    }
    match command {
        Command::ChangeSettings { edit, scope, expect } => {
            change::decide(run, edit, scope.as_deref(), *expect, context)
        }
        Command::QueueFollowUp { prompt } => follow_up::queue(run, prompt, context),
        Command::RemoveFollowUp { id } => follow_up::remove(run, id, context.actor),
        Command::Submit { request, output } => reply::submit(run, request, output, context),
        Command::Answer { request, answer, note } => {
            reply::answer(run, request, answer, note.as_deref(), context)
        }
        Command::Update { request, key, data } => {
            reply::update(run, request, key, data, context.secrets)
        }
        Command::Pause => Ok(pause::pause()),
        Command::Resume { settle } => pause::resume(run, *settle, context),
        Command::Cancel => Ok(lifecycle::cancel(run, context.actor)),
        Command::ChangeFolder(folder) => lifecycle::change_folder(run, folder, context.actor),
        Command::Move(conversation) => {
            context.secrets.refuse_in("the agent command", &conversation.host)?;
            context.secrets.refuse_in("the session's name", &conversation.session)?;
            lifecycle::move_to(run, conversation, context.actor)
        }
    }
}
