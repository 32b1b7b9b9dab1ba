//! Starts an attempt at a node, bound to the settings of this moment.

use std::path::Path;

use serde_json::{Value, json};

use super::evaluate::{Evaluation, View, failure, unusable};
use super::{Surroundings, route};
use crate::decision::{Context, Decision, Job, Sequel, ShellWork, Work};
use crate::fact::{Fact, Finish, Hold, HoldCause, Host, Outcome, Step, StepResult, Subject, Task};
use crate::id::{NodePath, effect_key};
use crate::payload::Stash;
use crate::run::Run;
use crate::template::{Computed, Template};
use crate::text::is_cut;
use crate::time::Millis;
use crate::workflow::{Body, Include, Node, Shell};
use crate::{Result, json, limits};

pub fn decide(
    run: &Run,
    path: NodePath,
    visit: u64,
    surroundings: &dyn Surroundings,
    cx: Context<'_>,
) -> Result<Decision> {
    let node = cx.definition.node(&path)?;
    if let Body::Action(action) = node.body()
        && !surroundings.has_action(&action.call)
    {
        return Ok(Decision {
            sequel: Some(Sequel::Lacks(action.call.clone())),
            ..Decision::default()
        });
    }
    let starts_process = match node.body() {
        Body::Agent(_) => matches!(run.conversation.host, Host::Command(_)),
        body => matches!(body, Body::Shell(_)),
    };
    if starts_process && !surroundings.has_folder(&run.folder) {
        let detail = Some(run.folder.clone());
        return Ok(Fact::Paused(Hold { cause: HoldCause::MissingFolder, detail }).into());
    }
    let frame = run.frame();
    let (attempt, kind) = (run.attempts + 1, node.body().kind());
    let step = Step { attempt, kind, node: path, settings: frame.binding(), visit };
    let workflow = cx.definition.mounted(frame.mount())?;
    let evaluation = &Evaluation::default();
    let view = View {
        run,
        frame,
        nodes: &frame.nodes,
        step: &step,
        workflow,
        values: cx.values,
        evaluation,
    };
    open(&view, node, cx).or_else(|error| Ok(Finish::new(step.clone(), failure(error)?).into()))
}

fn open(view: &View<'_>, node: &Node, cx: Context<'_>) -> Result<Decision> {
    let mut decision = Decision::default();
    let stash = &mut decision.stash;
    let finished = |result| Fact::from(Finish::new(view.step.clone(), result));
    let started = |task| Fact::StepStarted { step: view.step.clone(), task: Box::new(task) };
    // The one timeout that an earlier release recorded and this one refuses is a number of months.
    let timeout = node.timeout.as_ref().map(|it| it.limit().unwrap_or(None));
    let mut job = |work, repeatable| {
        let View { run, frame, step, .. } = view;
        let effect_key = effect_key(&run.effects, &step.node, frame.invocation, step.visit);
        let job = Job { run: run.id.clone(), step: (*step).clone(), effect_key, work };
        decision.sequel = Some(Sequel::Start(Box::new(job)));
        started(Task::Job { repeatable, timeout: timeout.flatten() })
    };
    let mut message = None;
    let fact = match node.body() {
        Body::Compute(computed) => {
            finished(StepResult::ok(Some(stash.keep(view.compute(computed)?, limits::OUTPUT)?)))
        }
        Body::Route(expr) => route::take(view, node, expr, stash)?.into(),
        Body::Fail(reason) => {
            finished(StepResult::error(Outcome::Failed, view.render(reason)?.trim()))
        }
        Body::Notify(notice) => {
            message = Some(Subject::Notice(view.text(notice, stash)?));
            finished(StepResult::ok(Some(stash.payload(Value::Null))))
        }
        Body::Agent(agent) => {
            let prompt = view.text(&agent.prompt, stash)?;
            let shown = view.run.scopes().next_back().map(|(_, scope)| {
                (
                    scope.binding(),
                    stash.payload(json::sketch(&scope.value, limits::SUMMARY_BYTES).into()),
                )
            });
            started(Task::Agent {
                cwd: folder(view, agent.cwd.as_ref())?,
                prompt,
                shown,
                timeout: timeout.unwrap_or(Some(limits::AGENT_TIMEOUT)),
            })
        }
        Body::Checkpoint(checkpoint) => {
            let wait = checkpoint
                .deadline
                .as_ref()
                .map(|it| view.render(it)?.parse::<Millis>().map_err(unusable));
            let deadline = wait.transpose()?.map(|wait| cx.now.plus(wait));
            message = Some(Subject::Question { attempt: view.step.attempt });
            started(Task::Checkpoint { deadline, prompt: view.text(&checkpoint.prompt, stash)? })
        }
        Body::Include(include) => started(enter(view, include, stash, cx)?),
        Body::Shell(shell) => job(Work::Shell(command(view, shell)?), shell.repeatable),
        Body::Action(action) => {
            let input =
                action.input.as_ref().map_or(Ok(Value::Null), |input| view.compute(input))?;
            require_whole("its input", &json::canonical_string(&input))?;
            let settings =
                view.frame.scope.as_ref().map(|scope| scope.value.clone()).unwrap_or_default();
            job(Work::Action { call: action.call.clone(), input, settings }, action.repeatable)
        }
    };
    decision.record(fact);
    message.into_iter().for_each(|subject| decision.queue(view.run, subject));
    Ok(decision)
}

fn enter(view: &View<'_>, include: &Include, stash: &mut Stash, cx: Context<'_>) -> Result<Task> {
    let child = cx.definition.mounted(view.step.node.as_str())?;
    let compute =
        |computed: &Option<Computed>| computed.as_ref().map(|it| view.compute(it)).transpose();
    let input = child.admit(compute(&include.input)?.unwrap_or(json!({})))?;
    let settings = child.settings.as_ref().map(|settings| {
        let mut value = settings.initial.clone();
        compute(&include.settings)?.into_iter().for_each(|over| json::overlay(&mut value, over));
        settings.admit(&value).map(|()| stash.store(&value))
    });
    Ok(Task::Include {
        cwd: folder(view, include.cwd.as_ref())?,
        settings: settings.transpose()?,
        input: stash.keep(input, limits::INPUT)?,
    })
}

fn command(view: &View<'_>, shell: &Shell) -> Result<ShellWork> {
    let render = |what: &str, template: &Template| {
        let text = view.render(template)?;
        require_whole(what, &text).map(|()| text)
    };
    let mut work = match &shell.script {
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
    Ok(work)
}

/// A model or a person can see the mark on an output that was cut. A program would take it for data.
fn require_whole(what: &str, text: &str) -> Result<()> {
    if is_cut(text) {
        return Err(unusable(format!(
            "{what} holds an output that was cut to {} bytes. Have that command write a file, and pass its path",
            limits::CAPTURE_BYTES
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
