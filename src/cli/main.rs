//! The `midrun` command. It parses its arguments, calls `midrun_app`, and prints what comes back.

mod args;
mod commands;
mod commentary;
mod diagram;
mod exit;
mod hints;
mod host;
mod input;
mod invocation;
mod out;
mod owning;
mod prompt;
mod render;
mod shadow;
mod surface;
mod table;
mod terminal;
mod text;
#[cfg(feature = "viewer")]
mod watch;

use std::process::ExitCode;

use args::Cli;
use clap::Parser;
use exit::Exit;
use invocation::Invocation;
use midrun::{Code, Error, Result};
use out::Out;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

fn main() -> ExitCode {
    let exit = match Cli::try_parse() {
        Ok(Cli { global, command }) => {
            let out = Out::new(global.json, global.full);
            let result = start_diagnostics()
                .and_then(|()| commands::dispatch(&Invocation::new(global.db, out), command));
            result.unwrap_or_else(|error| out.error(hints::with_command_for_person(error)))
        }
        Err(error) => report_usage(&error),
    };
    ExitCode::from(exit as u8)
}

/// Prints help or a mistake in the arguments. A caller that asked for JSON gets the mistake as JSON.
fn report_usage(error: &clap::Error) -> Exit {
    let wants_json = std::env::args_os().any(|argument| argument == "--json");
    if let Some(refusal) = args::misplaced_secret(error) {
        return Out::new(wants_json, false).error(refusal);
    }
    if !error.use_stderr() || !wants_json {
        error.exit();
    }
    Out::new(true, false).error(args::usage_error(error))
}

/// With `MIDRUN_LOG=debug`, an owner says on stderr what it is doing.
fn start_diagnostics() -> Result<()> {
    let filter = std::env::var("MIDRUN_LOG").unwrap_or_default();
    if filter.is_empty() {
        return Ok(());
    }
    let filter: Targets = filter.parse().map_err(|error| {
        Error::new(Code::Usage, format!("MIDRUN_LOG is not a filter: {error}"))
            .with_hint("set it to `debug`")
    })?;
    let printer = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    tracing_subscriber::registry().with(printer).with(filter).init();
    Ok(())
}
