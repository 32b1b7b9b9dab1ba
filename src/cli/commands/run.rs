//! `create`, `run`, `resume` and `restart`.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::Duration;

use midrun::{
    CancellationToken, Code, Error, Result, RunId, Settle, Status, StatusView, Wait, Workflow,
};
use midrun_core::command::{Edit, not_for_models};
use midrun_core::fact::Host;
use midrun_core::{launch, limits};
use midrun_projections::Tone;
use midrun_runtime::{Adoption, Client, Observer, Resumption, Setup, Want};
use midrun_store::{Call, Launched, NewRun};
use serde_json::{Value, json};
use tokio::signal::unix::{SignalKind, signal};

use crate::app::{App, caller};
use crate::args::{Create, Restart, Resume, Waiting};
use crate::commentary::{Commentary, labelled};
use crate::out::{clean, note, one_line, pretty};
use crate::prompt::Prompter;
use crate::{Exit, input, render};

pub fn create(app: &App, create: Create) -> Result<Exit> {
    let (mut client, Launched { run, .. }) = save(app, create)?;
    app.out.show(&client.status(&run, app.out.detail)?, render::headline)
}

pub fn run(app: &App, create: Create, waiting: Waiting) -> Result<Exit> {
    let (mut client, Launched { run, repeated }) = save(app, create)?;
    if !app.out.json {
        let workflow = one_line(&client.store.load(&run)?.run().workflow);
        note(&labelled(Tone::Plain, "Running", &format!("{workflow} as {run}")));
    }
    execute(app, client, &run, Resume { waiting, repeated, ..Resume::default() })
}

pub fn resume(app: &App, resume: Resume) -> Result<Exit> {
    let (client, run) = app.open(&resume.write.target, Want::Any)?;
    execute(app, client, &run, resume)
}

pub fn restart(app: &App, restart: &Restart) -> Result<Exit> {
    let (mut client, parent) = app.open(&restart.write.target, Want::Finished)?;
    let (caller, key) = (caller(&client)?, restart.write.keyed.key());
    let how = launch::Restart { keep_work: restart.keep_work, requeue: restart.requeue };
    let Launched { run, repeated } =
        client.restart(&parent, Call { caller: &caller, key: key.as_ref() }, how)?;
    if restart.resume {
        return execute(app, client, &run, Resume { repeated, ..Resume::default() });
    }
    app.out.show(&client.status(&run, app.out.detail)?, render::headline)
}

fn save(app: &App, create: Create) -> Result<(Client, Launched)> {
    let Create { workflow, task, input, set, session, agent, keyed } = create;
    let earlier = if let Some(key) = keyed.key()
        && let Some(mut client) = app.store_if_any()?
    {
        client.definition_of_earlier_request(&key)?
    } else {
        None
    };
    let loaded = Workflow::load(&workflow).map_err(super::workflows::invalid);
    let definition = match (&earlier, &loaded) {
        (Some(earlier), Err(_)) => earlier,
        (Some(earlier), _) if earlier.root().name == workflow => earlier,
        (_, Ok(loaded)) => loaded.definition(),
        (None, Err(error)) => return Err(error.clone()),
    };
    let mut input =
        input.map_or(Ok(json!({})), |it| input::value(&it, limits::INPUT, Code::InvalidInput))?;
    match (task, &mut input) {
        (None, _) => {}
        (Some(task), Value::Object(members)) if !members.contains_key("task") => {
            drop(members.insert("task".into(), task.into()))
        }
        _ => {
            return Err(Error::new(Code::Usage, "TASK and --input both give the task")
                .with_hint("drop one of them"));
        }
    }
    let mut client = app.create_store()?;
    let (caller, key) = (caller(&client)?, keyed.key());
    let call = Call { caller: &caller, key: key.as_ref() };
    if session.is_some() {
        not_for_models(&caller.actor, "choose a session").map_err(|error| call.explain(error))?;
    }
    let new = NewRun {
        definition,
        input,
        overrides: (!set.is_empty()).then_some(Edit::Assign(set)),
        session: session.as_deref().map(Into::into),
        host: agent.map(agent_host).transpose()?,
        folder: midrun::current_folder()?,
    };
    let launched = client.create(call, new)?;
    Ok((client, launched))
}

fn agent_host(command: String) -> Result<Host> {
    // An empty command would succeed at every turn, and so use up the run's follow-ups.
    if command.trim().is_empty() {
        return Err(Error::new(Code::Usage, "--agent is empty").with_hint(
            "give a command, such as 'claude -p --permission-mode acceptEdits --allowedTools Bash'",
        ));
    }
    Ok(Host::Command(command))
}

fn execute(app: &App, mut client: Client, run: &RunId, resume: Resume) -> Result<Exit> {
    let Resume { retry, skip, adopt, session, agent, folder, waiting, write, repeated } = resume;
    let (caller, key) = (caller(&client)?, write.keyed.key());
    let how = Resumption {
        settle: retry.then_some(Settle::Retry).or(skip.then_some(Settle::Skip)),
        adopt: adopt
            .then(|| session.map_or(Adoption::Fresh, |name| Adoption::Into(name.as_str().into()))),
        host: agent.map(agent_host).transpose()?,
        folder: folder.as_deref().map(midrun::existing_folder).transpose()?,
        keep_hold: repeated,
    };
    let terminal = io::stdin().is_terminal() && io::stderr().is_terminal();
    let wait = match waiting {
        Waiting { no_wait: true, .. } => Wait::Never,
        Waiting { wait, .. } if wait || terminal => Wait::Always,
        _ => Wait::ForDeadlines,
    };
    let park = park_on_signals()?;
    let commentary = Arc::new(Commentary::new(
        app.out,
        terminal.then(|| Prompter::start(app.clone(), park.clone())),
    ));
    let observer = commentary.clone();
    let setup = Setup {
        wait,
        commentary: true,
        ..children_setup(Arc::new(move |sight| observer.observe(sight)))?
    };
    let mut owner =
        client.resume(run, Call { caller: &caller, key: key.as_ref() }, &how, &setup)?;
    // A model that waited for the owner would be waiting for itself.
    let follows = waiting.wait && caller.actor.session().is_none();
    while owner.is_none()
        && follows
        && client.store.load(run)?.run().is_open()
        && !park.is_cancelled()
    {
        std::thread::sleep(Duration::from_millis(50));
        owner = client.take_over(run, &setup)?;
    }
    let handed = owner.is_none() && !follows;
    let result = owner.map_or(Ok(()), |owner| owner.block_on(&park));
    exit_soon_after(park);
    result?;

    // The latest snapshot is nearer than the state that this connection saw before the run.
    client.store.forget(run);
    let mut status = client.status(run, app.out.detail)?;
    commentary.lacks().iter().for_each(|action| status.lack(action));
    let exit = match status.status {
        Status::Failed | Status::TimedOut | Status::Cancelled => Exit::Refused,
        Status::Running if handed => Exit::Done,
        Status::Completed if handed || !client.store.load(run)?.run().is_open() => Exit::Done,
        _ => Exit::Saved,
    };
    app.out.show(&status, |status| conclusion(status, handed)).map(|_| exit)
}

/// The output of a run that has completed, and otherwise why it has not.
fn conclusion(status: &StatusView, handed: bool) -> String {
    if status.status != Status::Completed || status.reason.is_some() {
        let owned = if handed && status.status == Status::Running {
            "Its session's owner is running it.\n"
        } else {
            ""
        };
        note(&format!("\n{}{owned}", render::headline(status)));
    }
    match status.output.as_deref() {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => format!("{}\n", clean(text)),
        Some(output) => pretty(output),
    }
}

/// A setup whose children find this binary as `midrun`.
pub fn children_setup(observer: Observer) -> Result<Setup> {
    let binary =
        std::env::current_exe().map_err(|error| Error::io("find the midrun binary", error))?;
    let folders: Vec<_> =
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or("/usr/bin:/bin".into()))
            .collect();
    let found = folders.iter().find_map(|folder| folder.join("midrun").canonicalize().ok());
    // The binary's folder may hold other programs, so it goes first only when it has to.
    let path = match binary.parent().filter(|_| found.as_ref() != Some(&binary)) {
        Some(own) => std::env::join_paths([own.to_owned()].into_iter().chain(folders)).ok(),
        None => None,
    };
    let (wait, binary) = (Wait::Never, Some(binary));
    Ok(Setup {
        observer,
        commentary: false,
        audience: true,
        wait,
        actions: None,
        link: None,
        binary,
        path,
    })
}

/// A token that Ctrl-C, SIGTERM and a closed terminal cancel. A second signal ends the process at once.
pub fn park_on_signals() -> Result<CancellationToken> {
    let failed = |error| Error::io("listen for signals", error);
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_io().build().map_err(failed)?;
    let park = CancellationToken::new();
    let hangup = (!hangups_are_ignored()).then(SignalKind::hangup);
    for kind in [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup) {
        let (mut signals, park) =
            (runtime.block_on(async { signal(kind) }).map_err(failed)?, park.clone());
        runtime.spawn(async move {
            signals.recv().await;
            park.cancel();
            signals.recv().await;
            std::process::exit(Exit::Saved as i32);
        });
    }
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    Ok(park)
}

/// Whether this process was started by `nohup`. Safe Rust cannot ask how a signal is handled, but a
/// child inherits that, and can try it on itself.
fn hangups_are_ignored() -> bool {
    let child = std::process::Command::new("/bin/sh").args(["-c", "kill -s HUP $$"]).status();
    child.is_ok_and(|status| status.success())
}

/// Once the run is parked, a signal ends the process even if nobody reads its last words.
fn exit_soon_after(park: CancellationToken) {
    std::thread::spawn(move || {
        let Ok(runtime) = tokio::runtime::Builder::new_current_thread().build() else { return };
        runtime.block_on(park.cancelled());
        std::thread::sleep(Duration::from_secs(2));
        std::process::exit(Exit::Saved as i32);
    });
}
