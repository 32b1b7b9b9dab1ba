//! One function per command.

mod audit;
mod history;
mod keys;
mod lines;
mod log;
mod redact;
mod reference;
mod run;
mod steer;
mod trust;
mod upkeep;
mod views;
mod workflows;

use clap::CommandFactory;
use midrun::{Code, Result};
use midrun_app::tool;
use midrun_core::decide::command::{Command as Request, Edit};
use midrun_core::limits;
use midrun_core::log::Patch;
use midrun_core::workflow::settings::removals;
use serde_json::json;

use crate::args::{Cli, Command, KeyCommand};
use crate::invocation::Invocation;
use crate::out::print;
use crate::text::pretty;
use crate::{Exit, input};

pub fn dispatch(cli: &Invocation, command: Command) -> Result<Exit> {
    let printed = |text: &str| print(text).map(|()| Exit::Done);
    match command {
        Command::Run { create, waiting } => run::run(cli, create, waiting),
        Command::Create(create) => run::create(cli, create),
        Command::Resume(resume) => run::resume(cli, &resume),
        Command::Restart(restart) => run::restart(cli, &restart),
        Command::Pause(write) => steer::pause(cli, &write),
        Command::Cancel(write) => steer::cancel(cli, &write),

        Command::ChangeSettings { patch: None, change, .. } => lines::change_settings(cli, &change),
        Command::ChangeSettings { patch: Some(patch), change, .. } => {
            let patch =
                Patch::from_value(input::value(&patch, limits::PATCH, Code::InvalidPatch)?)?;
            steer::change(cli, Edit::Patch(patch), change)
        }
        Command::Set { assignments, change } => {
            steer::change(cli, Edit::Assign(assignments), change)
        }
        Command::Unset { paths, change } => {
            steer::change(cli, Edit::Patch(removals(&paths)?), change)
        }
        Command::QueueFollowUp { prompt, write } => steer::queue_follow_up(cli, &prompt, &write),
        Command::RemoveFollowUp { id, write } => steer::remove_follow_up(cli, id, &write),
        Command::Submit { request, output, write } => {
            let output = input::value(&output, limits::OUTPUT, Code::InvalidOutput)?;
            steer::reply(cli, &request, &write, "Submitted.", |request| Request::Submit {
                request,
                output,
            })
        }
        Command::Update { request, key, data, write } => {
            let data = input::value(&data, limits::PROGRESS, Code::InvalidOutput)?;
            steer::reply(cli, &request, &write, "Updated.", |request| Request::Update {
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
            steer::answer(cli, request.zip(answer), note, &write)
        }

        Command::List => workflows::list(cli),
        Command::Check { workflow } => workflows::check(cli, &workflow),
        Command::Graph { workflow, format, target } => {
            workflows::graph(cli, workflow.as_deref(), format, &target)
        }
        Command::Schema => printed(&pretty(&midrun_core::workflow::json_schema())),
        Command::Runs(page) => views::runs(cli, page),
        Command::Status { at, target } => views::status(cli, at, &target),
        Command::Steps(listing) => views::steps(cli, &listing),
        Command::Value { hash } => views::value(cli, &hash),
        #[cfg(feature = "viewer")]
        Command::Watch { print, at, target } => crate::watch::watch(cli, print, at, &target),

        Command::Settings { at, scoped } => history::settings(cli, at, &scoped),
        Command::Changes { scope, refused, listing } => {
            history::changes(cli, scope.as_deref(), refused, &listing)
        }
        Command::Diff { a, b, scoped } => history::diff(cli, a, b, &scoped),
        Command::Blame { path, scoped, page } => {
            history::blame(cli, &path.unwrap_or_default(), &scoped, page)
        }
        Command::Log(filters) => log::log(cli, &filters),

        Command::Verify(verify) => audit::verify(cli, &verify),
        Command::Audit { verify, signers } => audit::audit(cli, &verify, signers.as_deref()),
        Command::Export(whole) => audit::export(cli, &whole),
        Command::Anchor(whole) => audit::anchor(cli, &whole),
        Command::Trust { workflow } => trust::trust(cli, &workflow),
        Command::Key(KeyCommand::Add { public_key }) => keys::add(cli, public_key.as_deref()),
        Command::Key(KeyCommand::List) => keys::list(cli),
        Command::Key(KeyCommand::Remove { key }) => keys::remove(cli, &key),
        Command::Rebuild => upkeep::rebuild(cli),
        Command::Backup { dest } => upkeep::backup(cli, &dest),
        Command::Restore { backup } => upkeep::restore(cli, &backup),
        Command::Prune(prune) => upkeep::prune(cli, &prune),
        Command::Redact { dry_run } => redact::redact(cli, dry_run),

        Command::Host => Ok(crate::host::serve(cli)),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "midrun", &mut script);
            printed(&String::from_utf8_lossy(&script))
        }
        Command::Reference => printed(&reference::markdown()),
        Command::ToolDefinition => printed(&pretty(
            &json!({"description": tool::description(), "parameters": tool::parameters()}),
        )),
        Command::Reap { children } => midrun_runtime::reap(&children).map(|()| Exit::Done),
    }
}
