//! Starts an attempt at a node, bound to the settings of this moment.

use std::path::Path;

use serde_json::{Value, json};

use super::route;
use crate::decide::owner::Environment;
use crate::decide::owner::evaluate::{Evaluation, View, failure, unusable};
use crate::decide::{Consequence, Decision, DecisionContext, Job, ShellWork, Work};
use crate::log::fact::{Fact, Finish, Outcome, Pause, PauseCause, Step, StepResult, Subject, Task};
use crate::log::{NewValues, NodePath, effect_key};
use crate::run::Run;
use crate::secrets::{ERASED, mask_in};
use crate::text::{is_cut, list};
use crate::time::{Millis, Timestamp};
use crate::workflow::template::Template;
use crate::workflow::{Action, Agent, Body, Checkpoint, Include, Node, Shell, missing_secrets};
use crate::{Result, json, limits};

pub fn decide(
    run: &Run,
    path: NodePath,
    visit: u64,
    environment: &dyn Environment,
    context: DecisionContext<'_>,
) -> Result<Decision> {
    let node = context.definition.node(&path)?;
    if let Some(obstacle) = obstacle(run, &path, node.body(), environment) {
        return Ok(obstacle);
    }
    let frame = run.frame();
    let step = Step {
        attempt: run.attempts + 1,
        kind: node.body().kind(),
        node: path,
        settings: frame.binding(),
        visit,
    };
    let view = View {
        run,
        frame,
        nodes: &frame.nodes,
        step: &step,
        workflow: context.definition.mounted(frame.mount())?,
        values: context.values,
        evaluation: &Evaluation::default(),
    };
    match begin(&view, node, context) {
        Ok(decision) => Ok(decision),
        Err(error) => Ok(Finish::new(step, failure(error)?).into()),
    }
}

/// What happens instead, if the owner's machine lacks something that the step needs.
fn obstacle(
    run: &Run,
    node: &NodePath,
    body: Body<'_>,
    environment: &dyn Environment,
) -> Option<Decision> {
    if let Body::Action(action) = body
        && !environment.has_action(&action.call)
    {
        let consequence = Some(Consequence::MissingAction(action.call.clone()));
        return Some(Decision { consequence, ..Decision::default() });
    }
    let starts_process = match body {
        Body::Agent(_) => run.agent().is_started_by_owner,
        Body::Shell(_) => true,
        _ => false,
    };
    if starts_process && !environment.has_folder(&run.folder) {
        let detail = Some(run.folder.clone());
        return Some(Fact::Paused(Pause { cause: PauseCause::MissingFolder, detail }).into());
    }
    pause_for_secrets(node, body, environment)
}

/// No step runs without the secrets that it requires.
pub fn pause_for_secrets(
    node: &NodePath,
    body: Body<'_>,
    environment: &dyn Environment,
) -> Option<Decision> {
    let missing = missing_secrets(body.secrets(), |name| environment.has_variable(name));
    let detail = (!missing.is_empty()).then(|| format!("`{node}` needs {}", list(missing)))?;
    Some(Fact::Paused(Pause { cause: PauseCause::MissingSecret, detail: Some(detail) }).into())
}

/// Evaluates the node's templates. A pure step finishes here, and any other is started.
fn begin(view: &View<'_>, node: &Node, context: DecisionContext<'_>) -> Result<Decision> {
    let mut decision = Decision::default();
    let new_values = &mut decision.new_values;
    match node.body() {
        Body::Compute(computed) => {
            let output = new_values.keep(view.compute(computed)?, limits::OUTPUT)?;
            decision.record(Finish::new(view.step.clone(), StepResult::ok(Some(output))));
        }
        Body::Route(expr) => {
            let finish = route::take(view, node, expr, new_values)?;
            decision.record(finish);
        }
        Body::Fail(reason) => {
            let result = StepResult::error(Outcome::Failed, view.render(reason)?.trim());
            decision.record(Finish::new(view.step.clone(), result));
        }
        Body::Notify(notice) => {
            let text = view.text(notice, new_values)?;
            let output = new_values.payload(Value::Null);
            decision.record(Finish::new(view.step.clone(), StepResult::ok(Some(output))));
            decision.queue(view.run, Subject::Notice(text));
        }
        Body::Agent(agent) => {
            let timeout = timeout(node, Some(limits::AGENT_TIMEOUT));
            let task = agent_task(view, agent, timeout, new_values)?;
            decision.record(started(view, task));
        }
        Body::Checkpoint(checkpoint) => {
            let deadline = deadline(view, checkpoint, context.now)?;
            let prompt = view.text(&checkpoint.prompt, new_values)?;
            decision.record(started(view, Task::Checkpoint { deadline, prompt }));
            decision.queue(view.run, Subject::Question { attempt: view.step.attempt });
        }
        Body::Include(include) => {
            let task = include_task(view, include, new_values, context)?;
            decision.record(started(view, task));
        }
        Body::Shell(shell) => {
            return Ok(start_job(view, node, shell_work(view, shell)?, shell.repeatable));
        }
        Body::Action(action) => {
            return Ok(start_job(view, node, action_work(view, action)?, action.repeatable));
        }
    }
    Ok(decision)
}

fn started(view: &View<'_>, task: Task) -> Fact {
    Fact::StepStarted { step: view.step.clone(), task: Box::new(task) }
}

fn start_job(view: &View<'_>, node: &Node, work: Work, repeatable: bool) -> Decision {
    let View { run, frame, step, .. } = *view;
    let effect_key = effect_key(&run.effects, &step.node, frame.invocation, step.visit);
    let job = Job { run: run.id.clone(), step: step.clone(), effect_key, work };
    let task = Task::Job { repeatable, timeout: timeout(node, None) };
    Decision { consequence: Some(Consequence::Start(Box::new(job))), ..started(view, task).into() }
}

fn timeout(node: &Node, default: Option<Millis>) -> Option<Millis> {
    match &node.timeout {
        // The only timeout that an earlier release recorded and this one refuses is a number of
        // months. That is as good as none.
        Some(timeout) => timeout.limit().unwrap_or(None),
        None => default,
    }
}

fn deadline(view: &View<'_>, checkpoint: &Checkpoint, now: Timestamp) -> Result<Option<Timestamp>> {
    let Some(template) = &checkpoint.deadline else { return Ok(None) };
    let wait: Millis = view.render(template)?.parse().map_err(unusable)?;
    Ok(Some(now.plus(wait)))
}

fn agent_task(
    view: &View<'_>,
    agent: &Agent,
    timeout: Option<Millis>,
    new_values: &mut NewValues,
) -> Result<Task> {
    let prompt = view.text(&agent.prompt, new_values)?;
    let shown = view.run.scopes().next_back().map(|(_, innermost)| {
        let summary = json::abbreviate(&innermost.value, limits::SUMMARY_BYTES);
        (innermost.binding(), new_values.payload(summary.into()))
    });
    Ok(Task::Agent { cwd: folder(view, agent.cwd.as_ref())?, prompt, shown, timeout })
}

fn include_task(
    view: &View<'_>,
    include: &Include,
    new_values: &mut NewValues,
    context: DecisionContext<'_>,
) -> Result<Task> {
    let included = context.definition.mounted(view.step.node.as_str())?;
    let input = match &include.input {
        Some(computed) => view.compute(computed)?,
        None => json!({}),
    };
    let input = included.check_input(input)?;
    let cwd = folder(view, include.cwd.as_ref())?;
    let mut settings = None;
    if let Some(declared) = &included.settings {
        let mut value = declared.initial.clone();
        if let Some(overrides) = &include.settings {
            json::overlay(&mut value, view.compute(overrides)?);
        }
        declared.check_initial(&value)?;
        settings = Some(new_values.store(&value));
    }
    Ok(Task::Include { cwd, settings, input: new_values.keep(input, limits::INPUT)? })
}

fn action_work(view: &View<'_>, action: &Action) -> Result<Work> {
    let input = match &action.input {
        Some(computed) => view.compute(computed)?,
        None => Value::Null,
    };
    require_whole("its input", &json::canonical_string(&input))?;
    let settings = view.frame.scope.as_ref().map(|scope| scope.value.clone()).unwrap_or_default();
    Ok(Work::Action { call: action.call.clone(), input, settings })
}

fn shell_work(view: &View<'_>, shell: &Shell) -> Result<Work> {
    let render = |what: &str, template: &Template| {
        let text = view.render(template)?;
        require_whole(what, &text).map(|()| text)
    };
    let mut work = match &shell.script {
        Some(script) if script.contains(ERASED) => {
            return Err(unusable("a secret has been erased from its script. Start a new run"));
        }
        Some(script) => ShellWork::of_script(script, view.step.node.as_str()),
        None => {
            let argv = shell.run.iter().flatten().map(|argument| render("an argument", argument));
            ShellWork { argv: argv.collect::<Result<_>>()?, ..ShellWork::default() }
        }
    };
    for (name, value) in &shell.env {
        work.env.insert(name.clone(), render(name, value)?);
    }
    if let Some(stdin) = &shell.stdin {
        work.stdin = render("its stdin", stdin)?;
    }
    work.cwd = folder(view, shell.cwd.as_ref())?;
    work.stdout_bytes = if shell.json { limits::OUTPUT.max_text() } else { limits::CAPTURE_BYTES };
    Ok(Work::Shell(work))
}

/// A model or a person can see the mark on an output that was cut or masked. A program would take it for data.
fn require_whole(what: &str, text: &str) -> Result<()> {
    if is_cut(text) {
        return Err(unusable(format!(
            "{what} holds an output that was cut to {} bytes. Have that command write a file, and pass its path",
            limits::CAPTURE_BYTES
        )));
    }
    if let Some(mask) = mask_in(text) {
        return Err(unusable(format!(
            "{what} holds {mask} in place of a secret. A command gets a secret through `secrets`, or from a file"
        )));
    }
    Ok(())
}

/// The folder that a node works in, relative to the run's: its `cwd`, taken from the folder of the
/// workflow that it is in.
fn folder(view: &View<'_>, cwd: Option<&Template>) -> Result<String> {
    let Some(cwd) = cwd else { return Ok(view.frame.cwd.clone()) };
    // A path that a command printed ends in a line break, which no folder's name does.
    let rendered = view.render(cwd)?;
    let joined = Path::new(&view.frame.cwd).join(rendered.trim_end_matches(['\r', '\n']));
    limits::FOLDER.check(joined.as_os_str().len())?;
    Ok(joined.display().to_string())
}
