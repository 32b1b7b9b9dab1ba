//! The `midrun` command.

mod app;
mod args;
mod commands;
mod commentary;
mod diagram;
mod host;
mod input;
mod out;
mod prompt;
mod render;
#[cfg(feature = "viewer")]
mod watch;

use std::process::ExitCode;

use clap::Parser;
use midrun::{Code, Error};

use app::App;
use args::Cli;
use out::Out;

/// How the process ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    /// Refused, or the run failed, timed out or was cancelled.
    Refused = 1,
    Usage = 2,
    /// The run is saved and can go on later.
    Saved = 3,
    Untrusted = 4,
}

impl From<&Error> for Exit {
    fn from(error: &Error) -> Self {
        match error.code() {
            Code::Usage | Code::InvalidWorkflow | Code::InvalidInput => Self::Usage,
            Code::Corrupt
            | Code::StaleProjection
            | Code::StoreReplaced
            | Code::UnsupportedStore => Self::Untrusted,
            _ => Self::Refused,
        }
    }
}

fn main() -> ExitCode {
    let exit = match Cli::try_parse() {
        Ok(Cli { global, command }) => {
            let out = Out::new(global.json, global.full);
            let result = commands::dispatch(&App::new(global.db, out), command);
            result.unwrap_or_else(|error| out.error(&error))
        }
        Err(error)
            if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") =>
        {
            let text = error.render().to_string();
            let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            Out::new(true, false).error(&Error::new(Code::Usage, cause))
        }
        Err(error) => error.exit(),
    };
    ExitCode::from(exit as u8)
}
