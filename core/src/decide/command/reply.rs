//! Submissions, answers and progress updates. Each names the attempt that it is for.

use serde_json::Value;

use crate::decide::{Decision, DecisionContext};
use crate::log::fact::{Fact, Finish, NodeKind, Step, StepResult};
use crate::log::{RequestId, check_name};
use crate::run::{Attempt, Run};
use crate::secrets::Secrets;
use crate::text::{clip, list};
use crate::workflow::Body;
use crate::{Advice, Code, Error, Result, json, limits};

pub fn submit(
    run: &Run,
    request: &RequestId,
    output: &Value,
    context: DecisionContext<'_>,
) -> Result<Decision> {
    let attempt = open_attempt(run, request, &[NodeKind::Agent])?;
    accept_output(&attempt.step, output.clone(), context)
}

/// Finishes an agent step with `output`, if that is what it asks for.
pub fn accept_output(step: &Step, output: Value, context: DecisionContext<'_>) -> Result<Decision> {
    let mut decision = Decision::default();
    limits::DEPTH.check(json::depth(&output))?;
    let output = context.secrets.mask_value(output);
    if let Some(schema) = context.definition.node(&step.node)?.output_schema() {
        schema.validate(&output).map_err(|flaws| {
            Error::new(
                Code::InvalidOutput,
                format!("the output does not fit `{}`: {flaws}", step.node),
            )
            .with_hint(format!(
                "submit it again, to this schema: {}",
                json::abbreviate(&schema.source, 1000)
            ))
        })?;
    }
    let output = decision.new_values.keep(output, limits::OUTPUT)?;
    decision.record(Finish::new(step.clone(), StepResult::ok(Some(output))));
    Ok(decision)
}

pub fn answer(
    run: &Run,
    request: &RequestId,
    answer: &Value,
    note: Option<&str>,
    context: DecisionContext<'_>,
) -> Result<Decision> {
    let step = &open_attempt(run, request, &[NodeKind::Checkpoint])?.step;
    let node = context.definition.node(&step.node)?;
    let Body::Checkpoint(checkpoint) = node.body() else {
        return Err(Error::corrupt(format!("`{}` is not a checkpoint", step.node)));
    };
    if !checkpoint.answerers().contains(&context.actor.kind) {
        return Err(Error::new(
            Code::NotPermitted,
            format!("a {} may not answer `{}`", context.actor.kind, step.node),
        )
        .with_hint(format!("those who may: [{}]", list(checkpoint.answerers()))));
    }
    if let Some(deadline) = run.deadline()
        && context.now >= deadline
    {
        return Err(Error::new(
            Code::NotFound,
            format!("{request} closed at its deadline, {deadline}"),
        )
        .with_hint(Advice::Resume));
    }
    context.secrets.refuse_in("the answer", &(answer, note))?;
    limits::NOTE.check(note.map_or(0, str::len))?;
    let mut decision = Decision::default();
    let output = decision.new_values.keep(answer.clone(), limits::OUTPUT)?;
    let case = checkpoint.accept(node, answer).map_err(|why| {
        Error::new(Code::InvalidOutput, format!("that does not answer `{}`: {why}", step.node))
            .with_hint("the question is still open")
    })?;
    let finish = Finish::new(step.clone(), StepResult::ok(Some(output)));
    decision.record(Finish { case, note: note.map(str::to_owned), ..finish });
    Ok(decision)
}

pub fn update(
    run: &Run,
    request: &RequestId,
    key: &str,
    data: &Value,
    secrets: &Secrets,
) -> Result<Decision> {
    let Attempt { step, progress, .. } =
        open_attempt(run, request, &[NodeKind::Agent, NodeKind::Shell, NodeKind::Action])?;
    limits::DEPTH.check(json::depth(data))?;
    let key = secrets.mask(key);
    let data = secrets.mask_value(data.clone());
    let other_keys = progress.keys().filter(|other| **other != key).count();
    check_progress(&key, &data, other_keys)?;
    let mut decision = Decision::default();
    let data = decision.new_values.payload(data);
    decision.record(Fact::ProgressReported { attempt: step.attempt, data, key: key.into() });
    Ok(decision)
}

/// Checks a progress update to a step that has used this many `other_keys`.
pub fn check_progress(key: &str, data: &Value, other_keys: usize) -> Result<()> {
    check_name("progress key", key)?;
    limits::PROGRESS_KEYS.check(other_keys + 1)?;
    limits::DEPTH.check(json::depth(data))?;
    limits::PROGRESS.check(json::canonical_len(data))
}

/// The attempt that `request` names, which must be under way and of one of these `kinds`.
fn open_attempt<'a>(run: &'a Run, request: &RequestId, kinds: &[NodeKind]) -> Result<&'a Attempt> {
    let Some(attempt) = run.attempt().filter(|attempt| run.request(&attempt.step) == *request)
    else {
        let message =
            format!("`{}` is not an open request of {}", clip(request.as_str(), 60), run.id);
        return Err(Error::new(Code::NotFound, message).with_hint(Advice::SeeSteps));
    };
    let hint = match attempt.step.kind {
        kind if kinds.contains(&kind) => return Ok(attempt),
        NodeKind::Agent => "it takes `submit`",
        NodeKind::Checkpoint => "it takes `answer`",
        _ => "it ends by itself, and takes only `update`",
    };
    let message =
        format!("{request} belongs to the {} step `{}`", attempt.step.kind, attempt.step.node);
    Err(Error::new(Code::NotFound, message).with_hint(hint))
}
