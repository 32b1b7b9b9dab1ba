//! Submissions, answers and progress: what names an open request.

use serde_json::Value;

use crate::decision::{Context, Decision};
use crate::fact::{Fact, Finish, Step, StepResult};
use crate::id::{RequestId, check_name};
use crate::run::{Attempt, Run};
use crate::text::{clip, list};
use crate::workflow::{Body, NodeKind};
use crate::{Code, Error, Result, json, limits};

pub fn submit(run: &Run, request: &RequestId, output: &Value, cx: Context<'_>) -> Result<Decision> {
    let attempt = open(run, request, &[NodeKind::Agent])?;
    accept_output(&attempt.step, output.clone(), cx)
}

/// Finishes an agent step with `output`, if that is what it asks for.
pub fn accept_output(step: &Step, output: Value, cx: Context<'_>) -> Result<Decision> {
    let mut decision = Decision::default();
    limits::DEPTH.check(json::depth(&output))?;
    if let Body::Agent(agent) = cx.definition.node(&step.node)?.body()
        && let Some(schema) = &agent.output
    {
        schema.validate(&output).map_err(|flaws| {
            Error::new(
                Code::InvalidOutput,
                format!("the output does not fit `{}`: {flaws}", step.node),
            )
            .with_hint(format!(
                "submit it again, to this schema: {}",
                json::sketch(&schema.source, 1000)
            ))
        })?;
    }
    let output = decision.stash.keep(output, limits::OUTPUT)?;
    decision.record(Finish::new(step.clone(), StepResult::ok(Some(output))));
    Ok(decision)
}

pub fn answer(
    run: &Run,
    request: &RequestId,
    answer: &Value,
    note: Option<&str>,
    cx: Context<'_>,
) -> Result<Decision> {
    let step = &open(run, request, &[NodeKind::Checkpoint])?.step;
    let node = cx.definition.node(&step.node)?;
    let Body::Checkpoint(checkpoint) = node.body() else {
        return Err(Error::corrupt(format!("`{}` is not a checkpoint", step.node)));
    };
    if !checkpoint.answerers().contains(&cx.actor.kind) {
        return Err(Error::new(
            Code::NotPermitted,
            format!("a {} may not answer `{}`", cx.actor.kind, step.node),
        )
        .with_hint(format!("those who may: [{}]", list(checkpoint.answerers()))));
    }
    if let Some(deadline) = run.deadline().filter(|&deadline| cx.now >= deadline) {
        return Err(Error::new(
            Code::NotFound,
            format!("{request} closed at its deadline, {deadline}"),
        )
        .with_hint("`midrun resume` moves the run on"));
    }
    limits::NOTE.check(note.map_or(0, str::len))?;
    let mut decision = Decision::default();
    let output = decision.stash.keep(answer.clone(), limits::OUTPUT)?;
    let case = checkpoint.accept(node, answer).map_err(|why| {
        Error::new(Code::InvalidOutput, format!("that does not answer `{}`: {why}", step.node))
            .with_hint("the question is still open")
    })?;
    let finish = Finish::new(step.clone(), StepResult::ok(Some(output)));
    decision.record(Finish { case, note: note.map(str::to_owned), ..finish });
    Ok(decision)
}

pub fn update(run: &Run, request: &RequestId, key: &str, data: &Value) -> Result<Decision> {
    let Attempt { step, progress, .. } =
        open(run, request, &[NodeKind::Agent, NodeKind::Shell, NodeKind::Action])?;
    check_name("progress key", key)?;
    limits::PROGRESS_KEYS.check(progress.len() + usize::from(!progress.contains_key(key)))?;
    let mut decision = Decision::default();
    let data = decision.stash.keep(data.clone(), limits::PROGRESS)?;
    decision.record(Fact::ProgressReported { attempt: step.attempt, data, key: key.into() });
    Ok(decision)
}

fn open<'a>(run: &'a Run, request: &RequestId, kinds: &[NodeKind]) -> Result<&'a Attempt> {
    let Some(attempt) = run.attempt().filter(|attempt| run.request(&attempt.step) == *request)
    else {
        let message =
            format!("`{}` is not an open request of {}", clip(request.as_str(), 60), run.id);
        return Err(Error::new(Code::NotFound, message).with_hint(
            "it may have been answered already, timed out or been withdrawn; see `midrun steps`",
        ));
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
