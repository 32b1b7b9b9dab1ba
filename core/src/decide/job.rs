//! A shell or action step as the owner carries it out, and the ways in which it can end.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use crate::limits;
use crate::log::RunId;
use crate::log::fact::Step;
use crate::workflow::{interpreter, shell_of};

/// Names one attempt of one run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobId {
    pub run: RunId,
    pub attempt: u64,
}

/// A shell or action step, with every template filled in.
#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub run: RunId,
    pub step: Step,
    pub effect_key: String,
    pub work: Work,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Work {
    Shell(ShellWork),
    Action { call: String, input: Value, settings: Arc<Value> },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ShellWork {
    pub argv: Vec<String>,
    /// Text to put in a temporary file, whose path is then the last argument.
    pub script_file: Option<String>,
    pub env: BTreeMap<String, String>,
    pub stdin: String,
    /// Relative to the run's folder.
    pub cwd: String,
    /// How much of stdout to keep.
    pub stdout_bytes: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum JobEnd {
    Exited(Exit),
    Returned(Value),
    /// The command could not start, or the action returned an error or panicked.
    Failed(String),
}

/// A process that has ended, with its captured output.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Exit {
    /// 128 plus the signal's number if one killed it, as shells report it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "attempt {} of {}", self.attempt, self.run)
    }
}

impl Job {
    pub fn id(&self) -> JobId {
        JobId { run: self.run.clone(), attempt: self.step.attempt }
    }
}

impl ShellWork {
    /// Runs a script with the program that its `#!` line names, or else with `sh`.
    pub(crate) fn of_script(script: &str, name: &str) -> Self {
        let mut argv: Vec<String> = interpreter(script).map(str::to_owned).collect();
        if shell_of(script).is_none() {
            return Self { argv, script_file: Some(script.trim_start().into()), ..Self::default() };
        }
        // Whichever shell it is, a command that fails ends the script.
        argv.extend(["-ec", script, name].map(str::to_owned));
        Self { argv, ..Self::default() }
    }
}

impl Exit {
    /// The code and the last of what it printed, where the cause usually is.
    pub fn describe(&self) -> String {
        let printed = format!("{}\n{}", last_words(&self.stdout), last_words(&self.stderr));
        let description = format!("exit code {}: {}", self.code, printed.trim());
        description.trim_end_matches([':', ' ']).to_owned()
    }
}

fn last_words(output: &str) -> String {
    let output = output.trim();
    let start = output.ceil_char_boundary(output.len().saturating_sub(limits::REASON_BYTES / 3));
    if start == 0 { output.into() } else { format!("…{}", &output[start..]) }
}
