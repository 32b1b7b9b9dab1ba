//! The end of a shell or action step.

use serde_json::{Value, json};

use super::evaluate::failure;
use crate::decision::{Context, Decision};
use crate::fact::{Finish, Outcome, StepResult, Task};
use crate::payload::Stash;
use crate::run::Run;
use crate::workflow::Body;
use crate::{Code, Result, json, limits, text};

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

impl Exit {
    /// The code and the last of what it printed, where the cause usually is.
    pub fn describe(&self) -> String {
        let tail = |output: &str| {
            let output = output.trim();
            output
                [output.ceil_char_boundary(output.len().saturating_sub(limits::REASON_BYTES / 3))..]
                .to_owned()
        };
        let printed = [tail(&self.stdout), tail(&self.stderr)].join("\n");
        format!("exit code {}: {}", self.code, printed.trim())
            .trim_end_matches([':', ' '])
            .to_owned()
    }
}

pub fn finish(
    run: &Run,
    number: u64,
    end: &JobEnd,
    timed_out: bool,
    cx: Context<'_>,
) -> Result<Decision> {
    let mut decision = Decision::default();
    let Some(attempt) = run.attempt().filter(|attempt| attempt.step.attempt == number) else {
        return Ok(decision);
    };
    let Task::Job { timeout, .. } = attempt.task else { return Ok(decision) };
    let parses =
        matches!(cx.definition.node(&attempt.step.node)?.body(), Body::Shell(shell) if shell.json);
    let stash = &mut decision.stash;
    let mut result = match end {
        _ if timed_out => StepResult::error(
            Outcome::TimedOut,
            &format!("it ran for {}", timeout.unwrap_or_default()),
        ),
        JobEnd::Failed(reason) => StepResult::error(Outcome::Failed, reason),
        JobEnd::Returned(value) => {
            returned(json::normalise(value.clone(), Code::InvalidOutput), stash)?
        }
        JobEnd::Exited(exit) if exit.code != 0 => {
            StepResult::error(Outcome::Failed, &exit.describe())
        }
        JobEnd::Exited(exit) if parses => {
            let parsed = text::decode(exit.stdout.as_bytes(), Code::InvalidOutput)
                .and_then(|stdout| json::parse(&stdout, Code::InvalidOutput));
            returned(parsed.map_err(|error| error.at("its stdout")), stash)?
        }
        JobEnd::Exited(_) => StepResult::ok(None),
    };
    if let (JobEnd::Exited(Exit { code, stdout, stderr }), None) = (end, &result.output) {
        let stdout =
            if parses { &text::clip(stdout, limits::CAPTURE_BYTES) } else { stdout.as_str() };
        result.output =
            Some(stash.payload(json!({"exitCode": code, "stderr": stderr, "stdout": stdout})));
    }
    decision.record(Finish::new(attempt.step.clone(), result));
    Ok(decision)
}

fn returned(value: Result<Value>, stash: &mut Stash) -> Result<StepResult> {
    let output = value.and_then(|value| stash.keep(value, limits::OUTPUT));
    output.map(|output| StepResult::ok(Some(output))).or_else(failure)
}
