//! `create`, `run`, `resume` and `restart`.

use std::io::{self, IsTerminal};
use std::sync::Arc;

use midrun::{CancellationToken, Code, Error, Result, RunId, Status, StatusView, Wait};
use midrun_app::{App, FEED_POLL, Person, Want, note_missing_action};
use midrun_core::decide::command::Edit;
use midrun_core::decide::launch::{NewRun, SessionChoice};
use midrun_core::decide::takeover::{Adoption, Resumption};
use midrun_core::limits;
use midrun_core::log::fact::Host;
use midrun_core::workflow::Definition;
use midrun_projections::{Launched, Tone};
use midrun_runtime::{Owner, Setup};
use serde_json::{Value, json};

use super::workflows;
use crate::args::{Create, Keyed, Restart, Resume, Waiting};
use crate::commentary::{Commentary, labelled};
use crate::exit::Exit;
use crate::invocation::{Invocation, KeyedCaller};
use crate::out::note;
use crate::prompt::Prompter;
use crate::shadow::{shadow_advice, shadow_warning};
use crate::terminal::PersonAtTerminal;
use crate::text::{clean, one_line, pretty};
use crate::{input, owning, render};

pub fn create(cli: &Invocation, create: Create) -> Result<Exit> {
    let (mut app, Launched { run, .. }) = save(cli, create, SessionChoice::Default)?;
    cli.out.show(&app.status(&run, cli.out.detail)?, render::headline)
}

pub fn run(cli: &Invocation, create: Create, waiting: Waiting) -> Result<Exit> {
    let (mut app, Launched { run, .. }) = save(cli, create, SessionChoice::ExecutedByCaller)?;
    if !cli.out.json {
        let workflow = one_line(&app.run(&run)?.workflow);
        note(&labelled(Tone::Plain, "Running", &format!("{workflow} as {run}")));
    }
    execute(cli, app, &run, &Resume { waiting, keep_pause: true, ..Resume::default() })
}

pub fn resume(cli: &Invocation, resume: &Resume) -> Result<Exit> {
    let (app, run) = cli.open(&resume.write.target, Want::Any)?;
    execute(cli, app, &run, resume)
}

pub fn restart(cli: &Invocation, restart: &Restart) -> Result<Exit> {
    let (mut app, parent) = cli.open(&restart.write.target, Want::Finished)?;
    let caller = KeyedCaller::new(&app, &restart.write.keyed)?;
    let Launched { run, .. } = app.restart(&parent, caller.call(), restart.keeping.into())?;
    if restart.resume {
        return execute(cli, app, &run, &Resume { keep_pause: true, ..Resume::default() });
    }
    cli.out.show(&app.status(&run, cli.out.detail)?, render::headline)
}

fn save(cli: &Invocation, create: Create, unless_named: SessionChoice) -> Result<(App, Launched)> {
    let Create { workflow, task, input, set, session, agent, keyed } = create;
    let definition = definition(cli, &workflow, &keyed)?;
    let new = NewRun {
        definition: &definition,
        input: run_input(input.as_deref(), task)?,
        overrides: if set.is_empty() { None } else { Some(Edit::Assign(set)) },
        session: match session {
            Some(name) => SessionChoice::Named(name.as_str().into()),
            None => unless_named,
        },
        host: agent.map(Host::Command),
        folder: midrun::current_folder()?,
    };
    let mut app = cli.create_store()?;
    let caller = KeyedCaller::new(&app, &keyed)?;
    if let Some(warning) = shadow_warning(&workflow, &definition, &caller.caller.actor)? {
        PersonAtTerminal
            .confirm(&warning)
            .map_err(|error| error.with_hint(shadow_advice(&workflow)))?;
    }
    let launched = app.create(caller.call(), &new)?;
    Ok((app, launched))
}

/// The workflow to run. A request that an earlier release carried out means the one recorded then.
fn definition(cli: &Invocation, reference: &str, keyed: &Keyed) -> Result<Arc<Definition>> {
    let loaded = workflows::load(reference);
    if let Some(key) = keyed.key()
        && let Some(mut app) = cli.store_if_any()?
        && let Some(earlier) = app.definition_from_earlier_release(&key)?
        && (loaded.is_err() || earlier.root().name == reference)
    {
        return Ok(Arc::new(earlier));
    }
    Ok(loaded?.definition().clone())
}

fn run_input(argument: Option<&str>, task: Option<String>) -> Result<Value> {
    let mut input = match argument {
        Some(argument) => input::value(argument, limits::INPUT, Code::InvalidInput)?,
        None => json!({}),
    };
    if let Some(task) = task {
        if !input.is_object() || input.get("task").is_some() {
            return Err(Error::new(Code::Usage, "TASK and --input both give the task")
                .with_hint("drop one of them"));
        }
        input["task"] = task.into();
    }
    Ok(input)
}

/// Resumes the run, owns its session if nobody does, and says how it stands afterwards.
fn execute(cli: &Invocation, mut app: App, run: &RunId, resume: &Resume) -> Result<Exit> {
    let caller = KeyedCaller::new(&app, &resume.write.keyed)?;
    let how = resumption(resume)?;
    let is_at_terminal = io::stdin().is_terminal() && io::stderr().is_terminal();
    let park = owning::park_on_signals()?;
    let prompter = is_at_terminal.then(|| Prompter::start(cli.clone(), park.clone()));
    let commentary = Arc::new(Commentary::new(cli.out, prompter));
    let observer = commentary.clone();
    let setup = Setup {
        wait: wait(resume.waiting, is_at_terminal),
        ..owning::setup(Arc::new(move |event| observer.observe(event)))?
    };

    let mut owner = app.resume(run, caller.call(), &how, &setup)?;
    // A model that waited for the owner would be waiting for itself.
    let waits_for_owner = resume.waiting.wait && caller.caller.actor.session().is_none();
    if owner.is_none() && waits_for_owner {
        owner = wait_to_own(&mut app, run, &setup, &park)?;
    }
    if owner.is_some() {
        warn_of_missing_secrets(&mut app, run)?;
    }
    let is_left_to_owner = owner.is_none() && !waits_for_owner;
    let result = match owner {
        Some(owner) => owner.block_on(&park),
        None => Ok(()),
    };
    owning::exit_soon_after(park);
    result?;

    let mut status = app.fresh_status(run, cli.out.detail)?;
    if let Some(action) = commentary.missing_action() {
        note_missing_action(&mut status, action);
    }
    let exit = match status.status {
        Status::Failed | Status::TimedOut | Status::Cancelled => Exit::Refused,
        Status::Running | Status::Completed if is_left_to_owner => Exit::Done,
        Status::Completed if !app.run(run)?.is_open() => Exit::Done,
        _ => Exit::Saved,
    };
    cli.out.show(&status, |status| conclusion(status, is_left_to_owner))?;
    Ok(exit)
}

/// Someone who is about to walk away should know that the run will stop.
fn warn_of_missing_secrets(app: &mut App, run: &RunId) -> Result<()> {
    if app.run(run)?.ended.is_some() {
        return Ok(());
    }
    for name in app.missing_secrets(run)? {
        let text = format!("{}: the run will pause before a step that needs it", one_line(&name));
        note(&labelled(Tone::Warning, "Not set", &text));
    }
    Ok(())
}

fn resumption(resume: &Resume) -> Result<Resumption> {
    let adoption = match &resume.session {
        Some(name) => Adoption::Into(name.as_str().into()),
        None => Adoption::Fresh,
    };
    Ok(Resumption {
        settle: resume.settling.settle(),
        adopt: resume.adopt.then_some(adoption),
        host: resume.agent.clone().map(Host::Command),
        folder: resume.folder.as_deref().map(midrun::existing_folder).transpose()?,
        keep_pause: resume.keep_pause,
    })
}

fn wait(waiting: Waiting, is_at_terminal: bool) -> Wait {
    if waiting.no_wait {
        Wait::Never
    } else if waiting.wait || is_at_terminal {
        Wait::Always
    } else {
        Wait::ForDeadlines
    }
}

/// Waits while another process runs the run, and takes over if that one leaves it unfinished.
fn wait_to_own(
    app: &mut App,
    run: &RunId,
    setup: &Setup,
    park: &CancellationToken,
) -> Result<Option<Owner>> {
    while app.run(run)?.is_open() && !park.is_cancelled() {
        std::thread::sleep(FEED_POLL);
        let session = app.run(run)?.conversation.session.clone();
        if let Some(owner) = app.own_session(&session, setup)? {
            return Ok(Some(owner));
        }
    }
    Ok(None)
}

/// The output of a run that has completed, and otherwise why it has not.
fn conclusion(status: &StatusView, is_left_to_owner: bool) -> String {
    if status.status != Status::Completed || status.reason.is_some() {
        note(&format!("\n{}", render::headline(status)));
    }
    if is_left_to_owner && status.status == Status::Running {
        note("Its session's owner is running it.\n");
    }
    match status.output.as_deref() {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => format!("{}\n", clean(text)),
        Some(output) => pretty(output),
    }
}
