//! Starting and restarting runs, and the bounds on what a closing turn may launch.

use serde_json::Value;

use crate::actor::ActorType;
use crate::command::not_for_models;
use crate::decision::{Context, Decision};
use crate::fact::{
    Conversation, Creation, End, Fact, OpenInclude, Origin, Outcome, Place, Presentation, Progress,
};
use crate::id::{FollowUpId, RunId, check_name};
use crate::payload::Stash;
use crate::run::{Cursor, Fate, Frame, Run};
use crate::{Code, Error, RULES, Result, VERSION, limits};

/// A new run's first facts, and those that other runs record about it.
#[derive(Debug)]
pub struct Opening {
    pub decision: Decision,
    pub links: Vec<(RunId, Fact)>,
}

/// How much of a finished run a restart takes over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Restart {
    /// Keep finished work and effect keys, and begin where it went wrong.
    pub keep_work: bool,
    /// Queue its cancelled follow-ups again.
    pub requeue: bool,
}

/// Starts `cx.definition`. `neighbours` are the open runs of the conversation's session.
pub fn start(
    id: &RunId,
    input: Value,
    conversation: Conversation,
    folder: String,
    neighbours: &[&Run],
    cx: Context<'_>,
) -> Result<Opening> {
    check_name("session name", conversation.session.as_str())?;
    if cx.actor.session().is_some_and(|own| own != conversation.session) {
        not_for_models(cx.actor, "start a run in another session")?;
    }
    let workflow = cx.definition.root();
    let closing = closing_turn(neighbours, cx)?;
    let origin = closing.map(|run| origin(run, closing, false));
    keeps_steering(closing, &workflow.name)?;
    let mut stash = Stash::default();
    let creation = Creation {
        conversation,
        definition: stash.store(cx.definition.recorded()),
        folder,
        input: stash.keep(workflow.admit(input)?, limits::INPUT)?,
        origin,
        progress: None,
        rules: Some(RULES),
        settings: workflow.settings.as_ref().map(|settings| stash.store(&settings.initial)),
        version: VERSION.into(),
        workflow: workflow.name.clone(),
    };
    let links = closing.map(|run| link(run, id, false)).into_iter().collect();
    Ok(Opening {
        decision: Decision { stash, ..Fact::RunCreated(Box::new(creation)).into() },
        links,
    })
}

/// Whether `cx.actor` may restart `parent` in this way, or be given its earlier restart.
pub fn may_restart(parent: &Run, how: Restart, cx: Context<'_>) -> Result<()> {
    parent.admit(cx.actor)?;
    let Some(ended) = &parent.ended else {
        return Err(Error::new(Code::RunUnfinished, format!("{} has not ended", parent.id))
            .with_hint("`midrun resume` goes on with it, and `midrun cancel` ends it"));
    };
    if ended.ending.status == End::Cancelled && ended.by != ActorType::Session {
        not_for_models(cx.actor, "restart a run that someone else cancelled")?;
    }
    if how.requeue {
        not_for_models(cx.actor, "requeue follow-ups")?;
    }
    if how.keep_work && ended.ending.status == End::Completed {
        return Err(Error::new(
            Code::RunFinished,
            format!("{} completed, so there is nothing to continue", parent.id),
        )
        .with_hint("restart it without --continue"));
    }
    Ok(())
}

/// Makes a new run from `parent`, with its input, definition and final root settings.
pub fn restart(
    id: &RunId,
    parent: &Run,
    how: Restart,
    neighbours: &[&Run],
    cx: Context<'_>,
) -> Result<Opening> {
    may_restart(parent, how, cx)?;
    let closing = closing_turn(neighbours, cx)?;
    keeps_steering(closing.filter(|run| run.id != parent.id), &parent.workflow)?;
    let mut decision = Decision::default();
    let stash = &mut decision.stash;
    let creation = Creation {
        conversation: parent.conversation.clone(),
        definition: parent.definition,
        folder: parent.folder.clone(),
        input: parent.root().input.clone(),
        origin: Some(origin(parent, closing, true)),
        progress: how.keep_work.then(|| progress(parent, stash)).transpose()?,
        rules: Some(RULES),
        settings: parent.root().scope.as_ref().map(|scope| stash.store(&scope.value)),
        version: VERSION.into(),
        workflow: parent.workflow.clone(),
    };
    decision.record(Fact::RunCreated(Box::new(creation)));
    let requeued =
        parent.outbox.follow_ups.iter().filter(|it| how.requeue && it.fate == Fate::Cancelled);
    for (follow_up, order) in requeued.zip(1..) {
        let (id, prompt) = (FollowUpId::new(id, None, order), follow_up.prompt.clone());
        decision.record(Fact::FollowUpQueued { id, message: order, order, prompt });
    }
    let other = closing.filter(|run| run.id != parent.id).map(|run| link(run, id, false));
    Ok(Opening { decision, links: [link(parent, id, true)].into_iter().chain(other).collect() })
}

/// A run is restarted once. Asking again gives that `child`, unless it asks for something else.
pub fn repeat_restart(parent: &Run, child: &Run, how: Restart) -> Result<()> {
    let cancelled: Vec<_> = parent
        .outbox
        .follow_ups
        .iter()
        .filter(|it| it.fate == Fate::Cancelled)
        .map(|it| &it.prompt)
        .collect();
    let requeued = child.outbox.follow_ups.iter().map(|it| &it.prompt).take(cancelled.len());
    let was_requeued = requeued.eq(cancelled.iter().copied());
    let was_continued = child.effects != child.id;
    let with = |used| if used { "with" } else { "without" };
    let difference = if was_continued != how.keep_work {
        format!("{} --continue", with(was_continued))
    } else if was_requeued != how.requeue && !cancelled.is_empty() {
        format!("{} --requeue", with(was_requeued))
    } else {
        return Ok(());
    };
    let message = format!("{} was already restarted as {}, {difference}", parent.id, child.id);
    Err(Error::new(Code::RequestConflict, message).with_hint(format!(
        "go on with that run, or end and restart it: --run {}",
        child.id.short()
    )))
}

/// A session has at most one unfinished run.
pub fn vacancy(neighbours: &[&Run]) -> Result<()> {
    let Some(run) = neighbours.iter().find(|run| run.ended.is_none()) else { return Ok(()) };
    Err(Error::new(
        Code::SessionBusy,
        format!("this session has an unfinished `{}` run, {}", run.workflow, run.id),
    )
    .with_hint("finish or cancel it first, or queue the new work as a follow-up"))
}

/// The run in whose closing turn a model is launching, once that launch is known to be in bounds.
fn closing_turn<'a>(neighbours: &[&'a Run], cx: Context<'_>) -> Result<Option<&'a Run>> {
    vacancy(neighbours)?;
    let mut closing = None;
    let presenting = |run: &&&Run| run.outbox.presentation == Some(Presentation::Pending);
    for &run in neighbours.iter().filter(presenting).filter(|_| cx.actor.kind == ActorType::Session)
    {
        if let Some(bound) = launch_blocker(run) {
            return Err(blocked(bound));
        }
        closing = Some(run);
    }
    Ok(closing)
}

/// A closing turn may not run a workflow that someone else steered on any settings but theirs.
fn keeps_steering(closing: Option<&Run>, workflow: &str) -> Result<()> {
    if closing
        .is_none_or(|run| !origin(run, None, false).steered.iter().any(|name| name == workflow))
    {
        return Ok(());
    }
    Err(blocked("someone else changed this workflow's settings, and a fresh start would undo that")
        .with_hint("restarting the run that has just ended keeps their settings"))
}

/// Why the closing turn of `run` may launch nothing.
pub fn launch_blocker(run: &Run) -> Option<&'static str> {
    if run.launched {
        Some("this closing turn has already launched a run")
    } else if automatic(run) >= limits::AUTOMATIC_LAUNCHES {
        Some("closing turns have launched as many runs in a row as they may")
    } else if run.in_doubt {
        Some("an action was cut off, and may or may not have taken effect")
    } else {
        None
    }
}

fn automatic(run: &Run) -> u32 {
    run.origin.as_ref().map_or(0, |origin| origin.automatic)
}

fn blocked(why: &str) -> Error {
    Error::new(Code::NotPermitted, why).with_hint("report this to the user as a blocker")
}

fn link(from: &Run, to: &RunId, restart: bool) -> (RunId, Fact) {
    (from.id.clone(), Fact::RunLaunched { restart, run: to.clone() })
}

fn origin(parent: &Run, closing: Option<&Run>, restart: bool) -> Origin {
    let mut steered = Vec::new();
    for run in [Some(parent), closing].into_iter().flatten() {
        steered.extend(run.origin.iter().flat_map(|origin| origin.steered.clone()));
        steered.extend(run.steered.then(|| run.workflow.clone()));
    }
    steered.sort();
    steered.dedup();
    Origin {
        automatic: closing.map_or(0, |run| automatic(run) + 1),
        restart,
        run: parent.id.clone(),
        steered,
    }
}

/// A run that failed goes back to its setback. One that was cancelled, or ran out of steps, goes on
/// from where it stood.
pub fn progress(run: &Run, stash: &mut Stash) -> Result<Progress> {
    let Cursor::At(place) = &run.cursor else {
        return Err(Error::corrupt("the run ended during a step"));
    };
    let failed = matches!(place, Place::After { outcome: Outcome::Failed | Outcome::TimedOut, .. });
    let cancelled = run.ended.as_ref().is_some_and(|ended| ended.ending.status == End::Cancelled);
    let (frames, choices, place): (Vec<&Frame>, _, _) = match &run.setback {
        Some(setback) if failed && !cancelled => {
            let frames = run.frames.iter().take(setback.open).chain(setback.closed.iter().rev());
            (frames.collect(), &setback.choices, Place::Again(setback.step.clone()))
        }
        _ => (run.frames.iter().collect(), &run.choices, place.clone()),
    };
    let include = |frame: &&Frame| {
        Some(OpenInclude {
            step: frame.entry.clone()?,
            cwd: frame.cwd.clone(),
            input: frame.input.clone(),
            invocation: frame.invocation,
            nodes: frame.nodes.clone(),
            settings: frame.scope.as_ref().map(|scope| stash.store(&scope.value)),
        })
    };
    Ok(Progress {
        attempts: run.attempts,
        cwd: run.agent_cwd.clone(),
        choices: choices.clone(),
        effects: run.effects.clone(),
        includes: frames.iter().filter_map(include).collect(),
        invocations: run.invocations.clone(),
        nodes: run.root().nodes.clone(),
        place,
    })
}
