//! The result of a shell or action step that has ended.

use serde_json::{Value, json};

use crate::decide::owner::evaluate::failure;
use crate::decide::{Decision, DecisionContext, Exit, JobEnd};
use crate::log::NewValues;
use crate::log::fact::{Finish, Outcome, StepResult, Task};
use crate::run::{Attempt, Run};
use crate::secrets::{Secrets, mask_in};
use crate::workflow::Body;
use crate::{Code, Result, json, limits, text};

pub fn decide(
    run: &Run,
    attempt: u64,
    end: &JobEnd,
    timed_out: bool,
    context: DecisionContext<'_>,
) -> Result<Decision> {
    let mut decision = Decision::default();
    let Some(Attempt { step, task: Task::Job { timeout, .. }, .. }) = run.attempt_numbered(attempt)
    else {
        return Ok(decision);
    };
    let prints_json =
        matches!(context.definition.node(&step.node)?.body(), Body::Shell(shell) if shell.json);
    let new_values = &mut decision.new_values;
    let mut result = if timed_out {
        StepResult::error(Outcome::TimedOut, &format!("it ran for {}", timeout.unwrap_or_default()))
    } else {
        result_of(end, prints_json, context.secrets, new_values)?
    };
    // Unless its JSON has become the output, a command's output is what it printed, even if it failed.
    if let JobEnd::Exited(Exit { code, stdout, stderr }) = end
        && result.output.is_none()
    {
        let stdout =
            if prints_json { text::clip(stdout, limits::CAPTURE_BYTES) } else { stdout.into() };
        result.output =
            Some(new_values.payload(json!({"exitCode": code, "stderr": stderr, "stdout": stdout})));
    }
    decision.record(Finish::new(step.clone(), result));
    Ok(decision)
}

/// What a command printed has been masked already, but parsing it can bring out more.
fn result_of(
    end: &JobEnd,
    prints_json: bool,
    secrets: &Secrets,
    new_values: &mut NewValues,
) -> Result<StepResult> {
    let value = match end {
        JobEnd::Failed(reason) => {
            return Ok(StepResult::error(Outcome::Failed, &secrets.mask(reason)));
        }
        JobEnd::Exited(exit) if exit.code != 0 => {
            return Ok(StepResult::error(Outcome::Failed, &exit.describe()));
        }
        JobEnd::Exited(_) if !prints_json => return Ok(StepResult::ok(None)),
        JobEnd::Exited(exit) => {
            parse_stdout(&exit.stdout).map_err(|error| match mask_in(&exit.stdout) {
                Some(mask) => {
                    error.at(format_args!("its stdout, with {mask} in place of a secret"))
                }
                None => error.at("its stdout"),
            })
        }
        JobEnd::Returned(value) => json::normalise(value.clone(), Code::InvalidOutput),
    };
    match value.and_then(|value| new_values.keep(secrets.mask_value(value), limits::OUTPUT)) {
        Ok(output) => Ok(StepResult::ok(Some(output))),
        Err(error) => failure(error),
    }
}

fn parse_stdout(stdout: &str) -> Result<Value> {
    json::parse(&text::decode(stdout.as_bytes(), Code::InvalidOutput)?, Code::InvalidOutput)
}
