//! The commands that record one fact about a run.

use std::io::IsTerminal;

use midrun::{ChangeReceipt, Code, Error, FollowUpReceipt, RequestId, Result, RunId};
use midrun_core::command::{Command, Edit};
use midrun_core::fact::{Fact, Subject};
use midrun_core::run::{Message, Phase};
use midrun_core::{limits, message};
use midrun_projections::Acknowledged;
use midrun_runtime::{Client, Want};
use midrun_store::{Call, Committed};

use crate::app::{App, caller};
use crate::args::{Change, Write};
use crate::out::{clean, note, one_line};
use crate::{Exit, input, prompt};

pub fn change(app: &App, edit: Edit, Change { scope, expect, write }: Change) -> Result<Exit> {
    let (mut client, run) = open(app, &write)?;
    let committed =
        commit(&mut client, &run, &write, &Command::ChangeSettings { edit, scope, expect })?;
    app.out.show(&committed.receipt(ChangeReceipt::of)?, |receipt| {
        one_line(&receipt.to_string()) + "\n"
    })
}

pub fn queue_follow_up(app: &App, prompt: &str, write: &Write) -> Result<Exit> {
    let prompt = input::inline_or_stdin(prompt, limits::FOLLOW_UP, Code::Usage)?;
    let (mut client, run) = open(app, write)?;
    let committed = commit(&mut client, &run, write, &Command::QueueFollowUp { prompt })?;
    app.out.show(&committed.receipt(FollowUpReceipt::of)?, |receipt| format!("{receipt}\n"))
}

pub fn remove_follow_up(app: &App, id: String, write: &Write) -> Result<Exit> {
    let (mut client, run) = app.open(&write.target, Want::Any)?;
    let committed = commit(&mut client, &run, write, &Command::RemoveFollowUp { id })?;
    acknowledge(app, run, &committed, "It will not be sent.")
}

pub fn pause(app: &App, write: &Write) -> Result<Exit> {
    let (mut client, run) = open(app, write)?;
    let committed = commit(&mut client, &run, write, &Command::Pause)?;
    let done =
        format!("Paused {run}. A step that is under way finishes first; `midrun resume` goes on.");
    acknowledge(app, run, &committed, &done)
}

pub fn cancel(app: &App, write: &Write) -> Result<Exit> {
    let (mut client, run) = open(app, write)?;
    let (caller, key) = (caller(&client)?, write.keyed.key());
    let committed = client.cancel(&run, Call { caller: &caller, key: key.as_ref() })?;
    let done = match committed.event.as_ref().map(|event| &event.fact) {
        Some(Fact::TurnEnded { .. }) => format!("Stopped the turn that followed {run}."),
        Some(Fact::Paused(_)) => {
            format!("Stopped the turn that followed {run}. `midrun resume` sends the rest.")
        }
        _ => format!("Cancelled {run}."),
    };
    acknowledge(app, run, &committed, &done)
}

/// Sends what a request asks for.
pub fn reply(
    app: &App,
    request: &str,
    write: &Write,
    done: &str,
    command: impl FnOnce(RequestId) -> Command,
) -> Result<Exit> {
    let request = RequestId::from(request);
    let (mut client, run) = app.open_for(&write.target, &request)?;
    let committed = commit(&mut client, &run, write, &command(request))?;
    let state = client.store.load(&run)?.run();
    let (session, unfinished) = (state.conversation.session.clone(), state.ended.is_none());
    let idle = unfinished && !client.is_owned(&session);
    let next = if idle {
        format!(" To go on: midrun resume --run {}", run.short())
    } else {
        String::new()
    };
    acknowledge(app, run, &committed, &format!("{done}{next}"))
}

pub fn answer(
    app: &App,
    given: Option<(String, String)>,
    remark: Option<String>,
    write: &Write,
) -> Result<Exit> {
    let (request, typed) = match given {
        Some((request, answer)) => {
            (request, input::text(&answer, limits::OUTPUT, Code::InvalidOutput)?)
        }
        None => ask(app, write)?,
    };
    let answer = input::lenient(&typed)?;
    reply(app, &request, write, "Answered.", |request| Command::Answer {
        request,
        answer,
        note: remark,
    })
}

/// Shows the open question, and returns its request with what the person types.
fn ask(app: &App, write: &Write) -> Result<(String, String)> {
    let (mut client, id) = open(app, write)?;
    let run = client.store.load(&id)?.run().clone();
    let waiting =
        run.attempt().filter(|it| it.step.kind == midrun_core::workflow::NodeKind::Checkpoint);
    let step = &waiting
        .ok_or_else(|| {
            let hint = if run.phase() == Phase::Active {
                "it has not reached one"
            } else {
                "`midrun status` says why"
            };
            Error::new(Code::NotFound, format!("{id} is not waiting at a checkpoint"))
                .with_hint(hint)
        })?
        .step;
    let reader = client.store.reader();
    let question = Message { number: 0, subject: Subject::Question { attempt: step.attempt } };
    note(&clean(
        &message::compose(&run, &question, &reader.definition(run.definition)?, reader)?.text,
    ));
    let request = run.request(step);
    let unanswered = || {
        Error::new(Code::Usage, "no answer was given")
            .with_hint(format!("midrun answer {request} ANSWER"))
    };
    if !std::io::stdin().is_terminal() {
        return Err(unanswered());
    }
    note(&prompt::cue());
    let typed =
        prompt::read_line().filter(|line| !line.trim().is_empty()).ok_or_else(unanswered)?;
    Ok((request.to_string(), typed))
}

/// A repeated request must find its run even after that has ended.
pub fn open(app: &App, write: &Write) -> Result<(Client, RunId)> {
    app.open(&write.target, if write.keyed.request_id.is_some() { Want::Any } else { Want::Open })
}

fn commit(client: &mut Client, run: &RunId, write: &Write, command: &Command) -> Result<Committed> {
    let (caller, key) = (caller(client)?, write.keyed.key());
    client.command(run, Call { caller: &caller, key: key.as_ref() }, command)
}

fn acknowledge(app: &App, run_id: RunId, committed: &Committed, done: &str) -> Result<Exit> {
    app.out.show(&Acknowledged { run_id, repeated: committed.repeated }, |_| format!("{done}\n"))
}
