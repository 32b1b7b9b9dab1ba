//! Starting and restarting runs, and the bounds on what a closing turn may launch.
//!
//! Wherever a function takes `open_runs`, they are those of the new run's session, oldest first.

use serde::Serialize;
use serde_json::Value;

use crate::decide::command::Edit;
use crate::decide::{Decision, check_access, deny_to_models, deny_to_sessions, standing};
use crate::log::fact::{Conversation, Creation, End, Fact, Host, Origin, Presentation, Unvetted};
use crate::log::{Actor, ActorType, FollowUpId, NewValues, Payload, RunId, SessionId, check_name};
use crate::run::{DeliveryState, Ended, Run};
use crate::secrets::Secrets;
use crate::workflow::Definition;
use crate::{Advice, Code, Error, RULES, Result, VERSION, json, limits};

/// A run to create.
#[derive(Clone)]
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
    /// The same, for a run that the caller goes on to execute. If it is one that a model may not hand
    /// to its session's owner, it gets a new session, and so runs only in the model's own process.
    ExecutedByCaller,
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

/// What the user's configuration says about a new run.
#[derive(Clone, Debug, Default)]
pub struct Configured {
    /// Whether the workflow is trusted. That matters only if a session starts it.
    pub is_trusted: bool,
    /// The enrolled public keys.
    pub signers: Vec<String>,
}

/// What the store says about the runs around a new one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Neighbours<'a> {
    pub open_runs: &'a [&'a Run],
    /// A run of the same workflow in which a decision [stands](standing).
    pub decided_in: Option<&'a RunId>,
}

/// What creating a run records.
#[derive(Clone, Debug)]
pub struct Opening {
    /// The new run's first facts.
    pub decision: Decision,
    /// The facts that other runs record about it.
    pub links: Vec<(RunId, Fact)>,
}

impl NewRun<'_> {
    /// The session that it will belong to. `entropy` is random bits for a new one.
    pub fn session(&self, actor: &Actor, configured: &Configured, entropy: u64) -> SessionId {
        let own = actor.session().filter(|_| !self.needs_own_session(configured));
        self.chosen_session().cloned().or(own).unwrap_or_else(|| SessionId::fresh(entropy))
    }

    /// Refuses it if a part that is recorded holds one of these secrets.
    pub fn check_holds_none(&self, secrets: &Secrets) -> Result<()> {
        limits::DEPTH.check(json::depth(&self.input))?;
        secrets.refuse_in("the input", &self.input)?;
        secrets.refuse_in("the workflow", self.definition.recorded())?;
        secrets.refuse_in("the session's name", &self.chosen_session())?;
        secrets.refuse_in("the agent command", &self.host)
    }

    /// What tells a repeated request from a conflicting one. A digest of it is stored.
    pub fn content(&self) -> impl Serialize {
        let Self { definition, input, overrides, host, folder, .. } = self;
        (definition.recorded(), input, overrides, self.chosen_session(), host, folder)
    }

    fn needs_own_session(&self, configured: &Configured) -> bool {
        matches!(self.session, SessionChoice::ExecutedByCaller)
            && self.check_handover(configured).is_err()
    }

    /// An owner runs outside the model's sandbox, so a model may not hand it code of its own choosing.
    fn check_handover(&self, configured: &Configured) -> Result<()> {
        let message = if self.names_agent_command() {
            "a session may not hand another process an agent command".into()
        } else if !configured.is_trusted {
            let name = &self.definition.root().name;
            format!("`{name}` is not trusted, so a session may not hand it to another process")
        } else {
            return Ok(());
        };
        Err(Error::new(Code::NotPermitted, message).with_hint(Advice::TrustWorkflow).for_person())
    }

    fn names_agent_command(&self) -> bool {
        self.host.as_ref().is_some_and(|host| host.abilities().is_started_by_owner)
    }

    fn chosen_session(&self) -> Option<&SessionId> {
        match &self.session {
            SessionChoice::Default | SessionChoice::ExecutedByCaller => None,
            SessionChoice::Named(session) | SessionChoice::Current(session) => Some(session),
        }
    }
}

/// Creates the run `id` in `session`. Its `overrides` are left to the caller.
pub fn start(
    id: &RunId,
    new: NewRun<'_>,
    session: SessionId,
    configured: &Configured,
    Neighbours { open_runs, decided_in }: Neighbours<'_>,
    actor: &Actor,
) -> Result<Opening> {
    if let SessionChoice::Named(_) = new.session {
        deny_to_sessions(actor, "choose a session")?;
    }
    check_name("session name", session.as_str())?;
    let is_in_own_session = actor.session().as_ref() == Some(&session);
    if !is_in_own_session && !new.needs_own_session(configured) {
        deny_to_sessions(actor, "start a run in another session")?;
    }
    let (host, agent_is_unvetted) = match (&new.host, open_runs.last()) {
        (Some(host), _) => (host.clone(), actor.is_model() && new.names_agent_command()),
        (None, Some(latest)) => (latest.conversation.host.clone(), latest.unvetted.agent),
        (None, None) => (Host::Terminal, false),
    };
    check_host(&host)?;
    check_no_unfinished_run(open_runs)?;
    let launcher = run_in_closing_turn(open_runs, actor)?;
    if is_in_own_session {
        new.check_handover(configured)?;
    }

    let workflow = new.definition.root();
    let mut new_values = NewValues::default();
    let creation = Creation {
        conversation: Conversation { host, session },
        definition: new_values.store(new.definition.recorded()),
        folder: new.folder,
        input: new_values.keep(workflow.check_input(new.input)?, limits::INPUT)?,
        origin: launcher.map(launched_by),
        progress: None,
        rules: Some(RULES),
        settings: workflow.settings.as_ref().map(|settings| new_values.store(&settings.initial)),
        signers: configured.signers.clone(),
        unvetted: Unvetted { agent: agent_is_unvetted, workflow: actor.is_model() },
        version: VERSION.into(),
        workflow: workflow.name.clone(),
    };
    let mut decision = Decision { new_values, ..Fact::RunCreated(Box::new(creation)).into() };
    decision.facts.extend(standing::pause_for_start(decided_in, actor));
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
    check_cancellation(ended, actor)?;
    // A restart that continues at the interrupted step waits there, for someone to retry or skip it.
    let stops_at_doubt = how.keep_work && parent.uncertain().is_some();
    if parent.job_in_doubt && !stops_at_doubt {
        deny_to_sessions(
            actor,
            "run again a step that was cut off, and may or may not have taken effect",
        )?;
    }
    if how.requeue {
        deny_to_sessions(actor, "requeue follow-ups")?;
    }
    if how.keep_work && ended.ending.status == End::Completed {
        let message = format!("{} completed, so there is nothing to continue", parent.id);
        return Err(Error::new(Code::RunFinished, message).with_hint(Advice::RestartFromStart));
    }
    Ok(())
}

/// Whether `actor` may restart a run that ended in this way.
pub fn check_cancellation(ended: &Ended, actor: &Actor) -> Result<()> {
    if ended.ending.status != End::Cancelled {
        return Ok(());
    }
    match ended.by.kind {
        ActorType::Session => Ok(()),
        ActorType::Human => deny_to_models(actor, "restart a run that a person cancelled"),
        _ => deny_to_sessions(actor, "restart a run that someone else cancelled"),
    }
}

/// Makes a new run from `parent`, with its input, definition and final root settings.
pub fn restart(
    id: &RunId,
    parent: &Run,
    how: Restart,
    Neighbours { open_runs, mut decided_in }: Neighbours<'_>,
    actor: &Actor,
) -> Result<Opening> {
    check_restart(parent, how, actor)?;
    check_no_unfinished_run(open_runs)?;
    let launcher = run_in_closing_turn(open_runs, actor)?;
    let mut links = vec![link(parent, id, true)];
    match launcher {
        // Trying again at once is no way round what was decided about some other run.
        Some(launcher) if launcher.id == parent.id => decided_in = None,
        Some(launcher) => links.push(link(launcher, id, false)),
        None => {}
    }

    let mut decision = Decision::default();
    let new_values = &mut decision.new_values;
    let creation = Creation {
        conversation: parent.conversation.clone(),
        definition: parent.definition,
        folder: parent.folder.clone(),
        input: parent.root().input.clone(),
        origin: Some(restarted_from(parent, how, launcher)),
        progress: if how.keep_work { Some(parent.kept_work(new_values)?) } else { None },
        rules: Some(RULES),
        settings: parent.root().scope.as_ref().map(|scope| new_values.store(&scope.value)),
        signers: parent.signers.clone(),
        unvetted: parent.unvetted,
        version: VERSION.into(),
        workflow: parent.workflow.clone(),
    };
    decision.record(Fact::RunCreated(Box::new(creation)));
    let pause = standing::pause_for_restart(parent, how.keep_work, actor);
    decision.facts.extend(pause.or(standing::pause_for_start(decided_in, actor)));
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

fn launched_by(launcher: &Run) -> Origin {
    Origin {
        automatic: automatic_launches(launcher) + 1,
        restart: false,
        run: launcher.id.clone(),
        starter: None,
        steered: Vec::new(),
        steered_include: false,
    }
}

fn restarted_from(parent: &Run, how: Restart, launcher: Option<&Run>) -> Origin {
    Origin {
        automatic: launcher.map_or(0, |launcher| automatic_launches(launcher) + 1),
        restart: true,
        run: parent.id.clone(),
        starter: Some(Actor { proof: None, ..parent.starter.clone() }),
        steered: if parent.steered { vec![parent.workflow.clone()] } else { Vec::new() },
        steered_include: parent.steered_include && how.keep_work,
    }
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
