//! Starting and restarting runs, and the bounds on what a closing turn may launch.
//!
//! Wherever a function takes `open_runs`, they are those of the new run's session, oldest first.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use crate::decide::command::Edit;
use crate::decide::{Decision, check_access, deny_to_models};
use crate::log::fact::{Conversation, Creation, End, Fact, Host, Origin, Presentation};
use crate::log::{Actor, ActorType, FollowUpId, NewValues, Payload, RunId, SessionId, check_name};
use crate::run::{DeliveryState, Run};
use crate::workflow::Definition;
use crate::{Advice, Code, Error, RULES, Result, VERSION, limits};

/// A run to create.
pub struct NewRun<'a> {
    pub definition: &'a Definition,
    pub input: Value,
    /// A change that is made as the caller's, in the same transaction.
    pub overrides: Option<Edit>,
    pub session: SessionChoice,
    /// Without one, it has the host of the session's latest open run.
    pub host: Option<Host>,
    pub folder: String,
}

/// The session that a new run belongs to.
#[derive(Clone, Debug)]
pub enum SessionChoice {
    /// The caller's own if it is a model, and otherwise a new one.
    Default,
    /// One that the caller has named.
    Named(SessionId),
    /// The one that the call came from.
    Current(SessionId),
}

/// How much of a finished run a restart takes over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Restart {
    /// Keep finished work and effect keys, and begin where it went wrong.
    pub keep_work: bool,
    /// Queue its cancelled follow-ups again.
    pub requeue: bool,
}

/// What creating a run records.
#[derive(Debug)]
pub struct Opening {
    /// The new run's first facts.
    pub decision: Decision,
    /// The facts that other runs record about it.
    pub links: Vec<(RunId, Fact)>,
}

impl NewRun<'_> {
    /// The session that it will belong to. `entropy` is random bits for a new one.
    pub fn session(&self, actor: &Actor, entropy: u64) -> SessionId {
        let chosen = self.chosen_session().cloned().or(actor.session());
        chosen.unwrap_or_else(|| SessionId::fresh(entropy))
    }

    /// What tells a repeated request from a conflicting one. A digest of it is stored.
    pub fn content(&self) -> impl Serialize {
        let Self { definition, input, overrides, host, folder, .. } = self;
        (definition.recorded(), input, overrides, self.chosen_session(), host, folder)
    }

    fn chosen_session(&self) -> Option<&SessionId> {
        match &self.session {
            SessionChoice::Default => None,
            SessionChoice::Named(session) | SessionChoice::Current(session) => Some(session),
        }
    }
}

/// Creates the run `id` in `session`. Its `overrides` are left to the caller.
pub fn start(
    id: &RunId,
    new: NewRun<'_>,
    session: SessionId,
    open_runs: &[&Run],
    actor: &Actor,
) -> Result<Opening> {
    if let SessionChoice::Named(_) = new.session {
        deny_to_models(actor, "choose a session")?;
    }
    check_name("session name", session.as_str())?;
    if actor.session().as_ref() != Some(&session) {
        deny_to_models(actor, "start a run in another session")?;
    }
    let host = match (new.host, open_runs.last()) {
        (Some(host), _) => {
            check_host(&host)?;
            host
        }
        (None, Some(latest)) => latest.conversation.host.clone(),
        (None, None) => Host::Terminal,
    };
    check_no_unfinished_run(open_runs)?;
    let workflow = new.definition.root();
    let launcher = run_in_closing_turn(open_runs, actor)?;
    if let Some(launcher) = launcher {
        check_steering_is_kept(launcher, &workflow.name)?;
    }

    let mut new_values = NewValues::default();
    let creation = Creation {
        conversation: Conversation { host, session },
        definition: new_values.store(new.definition.recorded()),
        folder: new.folder,
        input: new_values.keep(workflow.check_input(new.input)?, limits::INPUT)?,
        origin: launcher.map(|run| origin(run, launcher, false)),
        progress: None,
        rules: Some(RULES),
        settings: workflow.settings.as_ref().map(|settings| new_values.store(&settings.initial)),
        version: VERSION.into(),
        workflow: workflow.name.clone(),
    };
    let decision = Decision { new_values, ..Fact::RunCreated(Box::new(creation)).into() };
    let links = launcher.map(|run| link(run, id, false)).into_iter().collect();
    Ok(Opening { decision, links })
}

/// Whether `actor` may restart `parent` in this way, or be given its earlier restart.
pub fn check_restart(parent: &Run, how: Restart, actor: &Actor) -> Result<()> {
    check_access(parent, actor)?;
    let Some(ended) = &parent.ended else {
        return Err(Error::new(Code::RunUnfinished, format!("{} has not ended", parent.id))
            .with_hint(Advice::ResumeOrCancel));
    };
    if ended.ending.status == End::Cancelled && ended.by != ActorType::Session {
        deny_to_models(actor, "restart a run that someone else cancelled")?;
    }
    if how.requeue {
        deny_to_models(actor, "requeue follow-ups")?;
    }
    if how.keep_work && ended.ending.status == End::Completed {
        let message = format!("{} completed, so there is nothing to continue", parent.id);
        return Err(Error::new(Code::RunFinished, message).with_hint(Advice::RestartFromStart));
    }
    Ok(())
}

/// Makes a new run from `parent`, with its input, definition and final root settings.
pub fn restart(
    id: &RunId,
    parent: &Run,
    how: Restart,
    open_runs: &[&Run],
    actor: &Actor,
) -> Result<Opening> {
    check_restart(parent, how, actor)?;
    check_no_unfinished_run(open_runs)?;
    let launcher = run_in_closing_turn(open_runs, actor)?;
    let mut links = vec![link(parent, id, true)];
    if let Some(launcher) = launcher
        && launcher.id != parent.id
    {
        check_steering_is_kept(launcher, &parent.workflow)?;
        links.push(link(launcher, id, false));
    }

    let mut decision = Decision::default();
    let new_values = &mut decision.new_values;
    let creation = Creation {
        conversation: parent.conversation.clone(),
        definition: parent.definition,
        folder: parent.folder.clone(),
        input: parent.root().input.clone(),
        origin: Some(origin(parent, launcher, true)),
        progress: if how.keep_work { Some(parent.kept_work(new_values)?) } else { None },
        rules: Some(RULES),
        settings: parent.root().scope.as_ref().map(|scope| new_values.store(&scope.value)),
        version: VERSION.into(),
        workflow: parent.workflow.clone(),
    };
    decision.record(Fact::RunCreated(Box::new(creation)));
    if how.requeue {
        for (order, prompt) in (1..).zip(cancelled_prompts(parent)) {
            let id = FollowUpId::new(id, None, order);
            decision.record(Fact::FollowUpQueued {
                id,
                message: order,
                order,
                prompt: prompt.clone(),
            });
        }
    }
    Ok(Opening { decision, links })
}

/// A run is restarted once. Asking again gives that `child`, unless it asks for something else.
pub fn check_repeated_restart(parent: &Run, child: &Run, how: Restart) -> Result<()> {
    let cancelled = cancelled_prompts(parent);
    let queued: Vec<_> =
        child.outbox.follow_ups.iter().map(|follow_up| &follow_up.prompt).collect();
    let was_requeued = queued.starts_with(&cancelled);
    let was_continued = child.effects != child.id;
    let with = |was_kept| if was_kept { "with" } else { "without" };
    let difference = if was_continued != how.keep_work {
        format!("{} --continue", with(was_continued))
    } else if was_requeued != how.requeue && !cancelled.is_empty() {
        format!("{} --requeue", with(was_requeued))
    } else {
        return Ok(());
    };
    let message = format!("{} was already restarted as {}, {difference}", parent.id, child.id);
    Err(Error::new(Code::RequestConflict, message)
        .with_hint(Advice::UseRestart { run: child.id.short().into() }))
}

/// Why the closing turn of `run` may launch nothing.
pub fn launch_blocker(run: &Run) -> Option<&'static str> {
    if run.launched {
        Some("this closing turn has already launched a run")
    } else if automatic_launches(run) >= limits::AUTOMATIC_LAUNCHES {
        Some("closing turns have launched as many runs in a row as they may")
    } else if run.job_in_doubt {
        Some("an action was cut off, and may or may not have taken effect")
    } else {
        None
    }
}

/// A session has at most one unfinished run.
pub(super) fn check_no_unfinished_run(open_runs: &[&Run]) -> Result<()> {
    let Some(run) = open_runs.iter().find(|run| run.ended.is_none()) else { return Ok(()) };
    let message = format!("this session has an unfinished `{}` run, {}", run.workflow, run.id);
    Err(Error::new(Code::SessionBusy, message)
        .with_hint("finish or cancel it first, or queue the new work as a follow-up"))
}

/// An empty agent command would succeed at every turn, and so use up the run's follow-ups.
pub(super) fn check_host(host: &Host) -> Result<()> {
    match host {
        Host::Command(command) if command.trim().is_empty() => {
            Err(Error::new(Code::Usage, "the agent command is empty")
                .with_hint(Advice::GiveAgentCommand))
        }
        _ => Ok(()),
    }
}

/// The run in whose closing turn a model is launching. It is an error if that turn may not launch.
fn run_in_closing_turn<'a>(open_runs: &[&'a Run], actor: &Actor) -> Result<Option<&'a Run>> {
    if actor.kind != ActorType::Session {
        return Ok(None);
    }
    let mut latest = None;
    for &run in open_runs {
        if run.outbox.presentation != Some(Presentation::Pending) {
            continue;
        }
        if let Some(why) = launch_blocker(run) {
            return Err(Error::new(Code::NotPermitted, why)
                .with_hint("report this to the user as a blocker"));
        }
        latest = Some(run);
    }
    Ok(latest)
}

/// A closing turn may not run a workflow that someone else steered on any settings but theirs.
fn check_steering_is_kept(launcher: &Run, workflow: &str) -> Result<()> {
    if steered_workflows(launcher).contains(workflow) {
        let message =
            "someone else changed this workflow's settings, and a fresh start would undo that";
        return Err(Error::new(Code::NotPermitted, message)
            .with_hint("restarting the run that has just ended keeps their settings"));
    }
    Ok(())
}

/// The workflows whose settings someone other than the model changed, in this run or in those that
/// led to it.
fn steered_workflows(run: &Run) -> BTreeSet<String> {
    let mut workflows = BTreeSet::new();
    if let Some(origin) = &run.origin {
        workflows.extend(origin.steered.iter().cloned());
    }
    if run.steered {
        workflows.insert(run.workflow.clone());
    }
    workflows
}

fn origin(parent: &Run, launcher: Option<&Run>, restart: bool) -> Origin {
    let mut steered = steered_workflows(parent);
    let mut automatic = 0;
    if let Some(launcher) = launcher {
        steered.extend(steered_workflows(launcher));
        automatic = automatic_launches(launcher) + 1;
    }
    Origin { automatic, restart, run: parent.id.clone(), steered: steered.into_iter().collect() }
}

fn automatic_launches(run: &Run) -> u32 {
    run.origin.as_ref().map_or(0, |origin| origin.automatic)
}

fn cancelled_prompts(run: &Run) -> Vec<&Payload> {
    let follow_ups = run.outbox.follow_ups.iter();
    let cancelled = follow_ups.filter(|follow_up| follow_up.delivery == DeliveryState::Cancelled);
    cancelled.map(|follow_up| &follow_up.prompt).collect()
}

fn link(from: &Run, to: &RunId, restart: bool) -> (RunId, Fact) {
    (from.id.clone(), Fact::RunLaunched { restart, run: to.clone() })
}
