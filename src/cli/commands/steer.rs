//! The commands that record one fact about a run.

use std::io::{IsTerminal, stdin};

use midrun::{ChangeReceipt, Code, Error, FollowUpReceipt, RequestId, Result, RunId};
use midrun_app::{App, Want};
use midrun_core::decide::command::{Command, Edit};
use midrun_core::limits;
use midrun_core::log::fact::Fact;
use midrun_projections::{Acknowledged, Committed};

use crate::args::{Change, Write};
use crate::invocation::{Invocation, KeyedCaller, typist};
use crate::out::note;
use crate::terminal::drop_typed_ahead;
use crate::text::{clean, one_line};
use crate::{Exit, input, prompt};

pub fn change(
    cli: &Invocation,
    edit: Edit,
    Change { scope, expect, write }: Change,
) -> Result<Exit> {
    let (mut app, run) = cli.open_to_write(&write)?;
    let committed =
        commit(&mut app, &run, &write, &Command::ChangeSettings { edit, scope, expect })?;
    cli.out.show(&committed.receipt(ChangeReceipt::of)?, |receipt| {
        one_line(&receipt.to_string()) + "\n"
    })
}

pub fn queue_follow_up(cli: &Invocation, prompt: &str, write: &Write) -> Result<Exit> {
    let prompt = input::inline_or_stdin(prompt, limits::FOLLOW_UP, Code::Usage)?;
    let (mut app, run) = cli.open_to_write(write)?;
    let committed = commit(&mut app, &run, write, &Command::QueueFollowUp { prompt })?;
    cli.out.show(&committed.receipt(FollowUpReceipt::of)?, |receipt| format!("{receipt}\n"))
}

pub fn remove_follow_up(cli: &Invocation, id: String, write: &Write) -> Result<Exit> {
    let (mut app, run) = cli.open(&write.target, Want::Any)?;
    let committed = commit(&mut app, &run, write, &Command::RemoveFollowUp { id })?;
    acknowledge(cli, run, &committed, "It will not be sent.")
}

pub fn pause(cli: &Invocation, write: &Write) -> Result<Exit> {
    let (mut app, run) = cli.open_to_write(write)?;
    let committed = commit(&mut app, &run, write, &Command::Pause)?;
    let done =
        format!("Paused {run}. A step that is under way finishes first; `midrun resume` goes on.");
    acknowledge(cli, run, &committed, &done)
}

pub fn cancel(cli: &Invocation, write: &Write) -> Result<Exit> {
    let (mut app, run) = cli.open_to_write(write)?;
    let caller = KeyedCaller::new(&app, &write.keyed)?;
    let committed = app.cancel(&run, caller.call())?;
    let done = match committed.event.as_ref().map(|event| &event.fact) {
        Some(Fact::TurnEnded { .. }) => format!("Stopped the turn that followed {run}."),
        Some(Fact::Paused(_)) => {
            format!("Stopped the turn that followed {run}. `midrun resume` sends the rest.")
        }
        _ => format!("Cancelled {run}."),
    };
    acknowledge(cli, run, &committed, &done)
}

/// Sends what a request asks for.
pub fn reply(
    cli: &Invocation,
    request: &str,
    write: &Write,
    done: &str,
    command: impl FnOnce(RequestId) -> Command,
) -> Result<Exit> {
    let request = RequestId::from(request);
    let (mut app, run) = cli.open_to_reply(&write.target, &request)?;
    let committed = commit(&mut app, &run, write, &command(request))?;
    acknowledge_reply(cli, &mut app, run, &committed, done)
}

fn acknowledge_reply(
    cli: &Invocation,
    app: &mut App,
    run: RunId,
    committed: &Committed,
    done: &str,
) -> Result<Exit> {
    let mut done = done.to_owned();
    if app.needs_owner(&run)? {
        done += &format!(" To go on: midrun resume --run {}", run.short());
    }
    acknowledge(cli, run, committed, &done)
}

pub fn answer(
    cli: &Invocation,
    given: Option<(String, String)>,
    remark: Option<String>,
    write: &Write,
) -> Result<Exit> {
    let Some((request, answer)) = given else { return ask(cli, remark, write) };
    let answer = input::lenient(&input::text(&answer, limits::OUTPUT, Code::InvalidOutput)?)?;
    reply(cli, &request, write, "Answered.", |request| Command::Answer {
        request,
        answer,
        note: remark,
    })
}

/// Shows the open question, and answers it with what the person types.
fn ask(cli: &Invocation, remark: Option<String>, write: &Write) -> Result<Exit> {
    let (mut app, run) = cli.open_to_write(write)?;
    let (request, question) = app.question(&run)?;
    let unanswered = || {
        Error::new(Code::Usage, "no answer was given")
            .with_hint(format!("midrun answer {request} ANSWER"))
    };
    if !stdin().is_terminal() {
        note(&clean(&question));
        return Err(unanswered());
    }
    drop_typed_ahead(stdin())?;
    note(&format!("{}{}", clean(&question), prompt::cue()));
    let typed =
        prompt::read_line().filter(|line| !line.trim().is_empty()).ok_or_else(unanswered)?;

    let answer = Command::Answer { request, answer: input::lenient(&typed)?, note: remark };
    let typist = typist(&app)?;
    let committed = app.command(&run, typist.keyed_call(write.keyed.key().as_ref()), &answer)?;
    acknowledge_reply(cli, &mut app, run, &committed, "Answered.")
}

fn commit(app: &mut App, run: &RunId, write: &Write, command: &Command) -> Result<Committed> {
    let caller = KeyedCaller::new(app, &write.keyed)?;
    app.command(run, caller.call(), command)
}

fn acknowledge(cli: &Invocation, run_id: RunId, committed: &Committed, done: &str) -> Result<Exit> {
    cli.out.show(&Acknowledged { run_id, repeated: committed.repeated }, |_| format!("{done}\n"))
}
