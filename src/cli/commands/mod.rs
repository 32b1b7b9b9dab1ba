//! One function per command.

mod audit;
mod history;
mod lines;
mod log;
mod reference;
mod run;
mod steer;
mod upkeep;
mod views;
mod workflows;

pub use run::{children_setup, park_on_signals};

use clap::CommandFactory;
use midrun::{Code, Result};
use midrun_core::command::{Command as Request, Edit};
use midrun_core::limits;
use midrun_core::settings::{Patch, removals};

use crate::app::App;
use crate::args::{Cli, Command};
use crate::out::{pretty, print};
use crate::{Exit, input};

pub fn dispatch(app: &App, command: Command) -> Result<Exit> {
    let printed = |text: &str| print(text).map(|()| Exit::Done);
    match command {
        Command::Run { create, waiting } => run::run(app, create, waiting),
        Command::Create(create) => run::create(app, create),
        Command::Resume(resume) => run::resume(app, resume),
        Command::Restart(restart) => run::restart(app, &restart),
        Command::Pause(write) => steer::pause(app, &write),
        Command::Cancel(write) => steer::cancel(app, &write),

        Command::ChangeSettings { patch: None, change, .. } => lines::change_settings(app, &change),
        Command::ChangeSettings { patch: Some(patch), change, .. } => {
            let patch =
                Patch::from_value(input::value(&patch, limits::PATCH, Code::InvalidPatch)?)?;
            steer::change(app, Edit::Patch(patch), change)
        }
        Command::Set { assignments, change } => {
            steer::change(app, Edit::Assign(assignments), change)
        }
        Command::Unset { paths, change } => {
            steer::change(app, Edit::Patch(removals(&paths)?), change)
        }
        Command::QueueFollowUp { prompt, write } => steer::queue_follow_up(app, &prompt, &write),
        Command::RemoveFollowUp { id, write } => steer::remove_follow_up(app, id, &write),
        Command::Submit { request, output, write } => {
            let output = input::value(&output, limits::OUTPUT, Code::InvalidOutput)?;
            steer::reply(app, &request, &write, "Submitted.", |request| Request::Submit {
                request,
                output,
            })
        }
        Command::Update { request, key, data, write } => {
            let data = input::value(&data, limits::PROGRESS, Code::InvalidOutput)?;
            steer::reply(app, &request, &write, "Updated.", |request| Request::Update {
                request,
                key,
                data,
            })
        }
        Command::Answer { request: Some(_), answer: None, .. } => Err(midrun::Error::new(
            Code::Usage,
            "an answer takes the request's ID and then the answer",
        )
        .with_hint("`midrun answer` alone shows the question with its ID")),
        Command::Answer { request, answer, note, write } => {
            steer::answer(app, request.zip(answer), note, &write)
        }

        Command::List => workflows::list(app),
        Command::Check { workflow } => workflows::check(app, &workflow),
        Command::Graph { workflow, format, target } => {
            workflows::graph(app, workflow.as_deref(), format, &target)
        }
        Command::Schema => printed(&pretty(&midrun_core::workflow::json_schema())),
        Command::Runs(page) => views::runs(app, page),
        Command::Status { at, target } => views::status(app, at, &target),
        Command::Steps(listing) => views::steps(app, &listing),
        Command::Value { hash } => views::value(app, &hash),
        #[cfg(feature = "viewer")]
        Command::Watch { print, at, target } => crate::watch::watch(app, print, at, &target),

        Command::Settings { at, scoped } => history::settings(app, at, &scoped),
        Command::Changes { scope, refused, listing } => {
            history::changes(app, scope.as_deref(), refused, &listing)
        }
        Command::Diff { a, b, scoped } => history::diff(app, a, b, &scoped),
        Command::Blame { path, scoped, page } => {
            history::blame(app, &path.unwrap_or_default(), &scoped, page)
        }
        Command::Log(filters) => log::log(app, &filters),

        Command::Verify(inquire) => audit::inquire(app, &inquire, false),
        Command::Audit(inquire) => audit::inquire(app, &inquire, true),
        Command::Export(whole) => audit::export(app, &whole),
        Command::Anchor(whole) => audit::anchor(app, &whole),
        Command::Rebuild => upkeep::rebuild(app),
        Command::Backup { dest } => upkeep::backup(app, &dest),
        Command::Restore { backup } => upkeep::restore(app, &backup),
        Command::Prune(prune) => upkeep::prune(app, &prune),

        Command::Host => crate::host::serve(app),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "midrun", &mut script);
            printed(&String::from_utf8_lossy(&script))
        }
        Command::Reference => printed(&reference::markdown()),
        Command::Reap { children } => midrun_runtime::reap(&children).map(|()| Exit::Done),
    }
}
