//! Judges history again. Each event is put back to the rules that should have produced it, so a
//! forgery fails here even though its hashes are in order.

use std::sync::Arc;

use midrun_core::decide::command::{Command, Edit, Settle};
use midrun_core::decide::owner::{CompleteEnvironment, OwnerCommand};
use midrun_core::decide::upkeep::Upkeep;
use midrun_core::decide::{
    Consequence, DecisionContext, check_access, command, consent, deny_to_models, deny_to_sessions,
    message_order, owner,
};
use midrun_core::json::{abbreviate, to_canonical};
use midrun_core::log::fact::{
    Conversation, Creation, End, Fact, Finish, Host, NodeKind, Outcome, PauseCause, StopCause,
    Subject, Task, TurnEnd,
};
use midrun_core::log::{Act, Actor, ActorType, Event, Payload, RequestId, Values};
use midrun_core::run::Run;
use midrun_core::secrets::Secrets;
use midrun_core::workflow::Definition;
use midrun_core::{Error, Hash, Result};
use serde_json::json;

/// Judges an event of `run`, which is the state before it. Returns the act that the event amounts to,
/// if only a person may do that.
pub fn judge_in_run(run: &Run, fact: &Fact, context: DecisionContext<'_>) -> Result<Option<Act>> {
    if context.actor.kind == ActorType::Policy {
        judge_owner(run, fact, context).map(|()| None)
    } else {
        judge_caller(run, fact, context)
    }
}

pub fn context_of<'a>(
    event: &'a Event,
    definition: &'a Definition,
    values: &'a dyn Values,
) -> DecisionContext<'a> {
    let key = event.request.as_ref().map(|request| &request.id);
    DecisionContext {
        actor: &event.actor,
        key,
        now: event.at,
        definition,
        values,
        secrets: Secrets::NONE,
    }
}

/// Judges an event of the index stream.
pub fn judge_in_index(event: &Event) -> Result<()> {
    match &event.fact {
        Fact::DecisionStands { .. } => Ok(()),
        _ if event.actor.kind == ActorType::Policy => Err(unprompted()),
        Fact::RunPruned { .. } => Upkeep::Prune.check_allowed(&event.actor),
        Fact::DecisionsReleased { .. } => deny_to_models(&event.actor, "release a decision"),
        _ => Ok(()),
    }
}

pub fn forgery(event: &Event, objection: &Error) -> Error {
    let kind = event.fact.kind();
    let actor = event.actor.kind;
    let why = objection.message();
    let hint = "the hashes are in order, so this history was rewritten; \
                compare it with an anchor or a backup";
    Error::corrupt(format!("the workflow does not allow this {kind} by a {actor}: {why}"))
        .with_hint(hint)
}

/// Judges a run's first event. What a restart inherited is left to its lineage.
pub fn judge_creation(actor: &Actor, creation: &Creation, definition: &Definition) -> Result<()> {
    if actor.kind == ActorType::Policy {
        return Err(unprompted());
    }
    let origin = creation.origin.as_ref().filter(|origin| origin.restart);
    // A session may run code of its own in a session of its own, and restart such a run.
    let may_be_apart =
        creation.unvetted.workflow || origin.is_some_and(|origin| origin.starter.is_some());
    if actor.session().as_ref() != Some(&creation.conversation.session) && !may_be_apart {
        deny_to_sessions(actor, "start a run in another session")?;
    }
    if creation.workflow != definition.root().name {
        return Err(Error::mismatch("its workflow", &definition.root().name, &creation.workflow));
    }
    if origin.is_some() {
        return Ok(());
    }
    if creation.progress.is_some() {
        return Err(Error::corrupt("only a restart inherits work"));
    }
    let initial = initial_settings(definition);
    if creation.settings != initial {
        return Err(Error::mismatch(
            "its initial settings",
            to_canonical(&initial),
            to_canonical(&creation.settings),
        ));
    }
    Ok(())
}

pub fn initial_settings(definition: &Definition) -> Option<Hash> {
    definition.root().settings.as_ref().map(|settings| Hash::of_value(&settings.initial))
}

/// A fact that a person, model or program recorded must be one that its command yields.
fn judge_caller(run: &Run, fact: &Fact, context: DecisionContext<'_>) -> Result<Option<Act>> {
    check_access(run, context.actor)?;
    let Some(command) = command_behind(run, fact, context)? else { return Ok(None) };
    let mut decision = command::decide(run, &command, context)?;
    if let Some(Consequence::Refuse(error)) = decision.consequence.take() {
        return Err(error);
    }
    require_one_of(&decision.facts, fact)?;
    Ok(consent::reserved_act(run, &command, fact, context))
}

/// The command that would yield a caller's fact. There is none if the fact needs no more judging.
pub fn command_behind(
    run: &Run,
    fact: &Fact,
    context: DecisionContext<'_>,
) -> Result<Option<Command>> {
    let command = match fact {
        Fact::SettingsChanged(change) => Command::ChangeSettings {
            edit: Edit::Patch(change.patch.clone()),
            scope: Some(change.scope.to_string()),
            expect: None,
        },
        Fact::StepFinished(finish) => command_that_finished(run, finish, context)?,
        Fact::StepRetried { .. } => Command::Resume { settle: Some(Settle::Retry) },
        Fact::FollowUpRemoved { id } => Command::RemoveFollowUp { id: id.to_string() },
        Fact::Paused(_) | Fact::TurnEnded { end: TurnEnd::Aborted, .. } if run.ended.is_some() => {
            Command::Cancel
        }
        // This is part of creating the run, and depends on others that may not be here.
        Fact::Paused(pause) if pause.cause == PauseCause::StandingDecision => return Ok(None),
        Fact::Paused(_) => Command::Pause,
        Fact::FolderChanged { folder } => Command::ChangeFolder(folder.clone()),
        Fact::Resumed {} => Command::Resume { settle: None },
        Fact::StepStopped { .. } | Fact::RunEnded(_) => Command::Cancel,
        Fact::MessageQueued { subject: Subject::Notice(_), .. }
            if run.ended.as_ref().is_some_and(|ended| ended.ending.status == End::Cancelled) =>
        {
            return Ok(None);
        }
        Fact::FollowUpQueued { prompt, .. } => {
            Command::QueueFollowUp { prompt: prompt.load_text(context.values)? }
        }
        Fact::ProgressReported { attempt, data, key } => Command::Update {
            data: Arc::unwrap_or_clone(data.load(context.values)?),
            key: key.clone(),
            request: RequestId::new(&run.id, *attempt),
        },
        Fact::MessageSkipped { .. } => Command::Resume { settle: Some(Settle::Skip) },
        Fact::MessageReleased { message } if run.outbox.doubted() == Some(*message) => {
            Command::Resume { settle: Some(Settle::Retry) }
        }
        Fact::RunMoved(to) => Command::Move(to.clone()),
        // A run that leaves its session loses the message in flight.
        Fact::MessageReleased { .. } | Fact::MessageDoubted { .. } | Fact::TurnEnded { .. } => {
            Command::Move(Conversation { host: Host::Terminal, session: "".into() })
        }
        Fact::ChangeRefused { scope, .. } => {
            run.scope(scope.as_str())?;
            return Ok(None);
        }
        Fact::RunLaunched { restart: true, .. } if run.restarted_as.is_some() => {
            return Err(Error::corrupt("the run has been restarted already"));
        }
        Fact::RunLaunched { .. } => return Ok(None),
        _ => return Err(Error::corrupt("only the run's owner records that")),
    };
    Ok(Some(command))
}

fn command_that_finished(
    run: &Run,
    Finish { result, step, note, .. }: &Finish,
    context: DecisionContext<'_>,
) -> Result<Command> {
    let request = run.request(step);
    let output = result.output.as_ref().map(|output| output.load(context.values)).transpose()?;
    let output = Arc::unwrap_or_clone(output.unwrap_or_default());
    Ok(match (result.outcome, step.kind) {
        (Outcome::Skipped, _) => Command::Resume { settle: Some(Settle::Skip) },
        (_, NodeKind::Checkpoint) => {
            Command::Answer { request, answer: output, note: note.clone() }
        }
        _ => Command::Submit { request, output },
    })
}

/// The owner may report what the world did, but the graph decides which step comes next.
fn judge_owner(run: &Run, fact: &Fact, context: DecisionContext<'_>) -> Result<()> {
    let under_way = |finish: &Finish| {
        finish.step.kind.is_effectful()
            && run.attempt().is_some_and(|open| open.step == finish.step)
    };
    match fact {
        Fact::StepFinished(finish) if under_way(finish) => {
            match (finish.result.outcome, finish.step.kind) {
                (Outcome::Ok, NodeKind::Agent) => {
                    let model = Actor::new(ActorType::Session, run.conversation.session.as_str());
                    judge_caller(run, fact, DecisionContext { actor: &model, ..context }).map(drop)
                }
                (Outcome::Skipped, _) => {
                    Err(Error::corrupt("only a person or a controller skips a step"))
                }
                _ => Ok(()),
            }
        }
        Fact::StepStopped { cause: StopCause::Parked | StopCause::Crashed, .. }
        | Fact::OwnerDied {} => {
            let recover = OwnerCommand::Recover { connected: false, after_crash: true };
            let mut possible = owner::decide(run, OwnerCommand::Park, context)?.facts;
            possible.extend(owner::decide(run, recover, context)?.facts);
            require_one_of(&possible, fact)
        }
        Fact::StepStarted { .. }
        | Fact::StepFinished(_)
        | Fact::StepStopped { .. }
        | Fact::RunEnded(_) => {
            let advance = OwnerCommand::Advance(&CompleteEnvironment);
            let mut next = owner::decide(run, advance, context)?.facts;
            next.truncate(1);
            require_one_of(&next, fact)
        }
        Fact::MessageClaimed { message } => match message_order::next_message(&[run]) {
            Some((_, next)) if next.number == *message => Ok(()),
            _ => Err(Error::corrupt("it was not that message's turn")),
        },
        Fact::MessageSent { message, .. } => {
            let sent = OwnerCommand::Sent { message: *message };
            require_one_of(&owner::decide(run, sent, context)?.facts, fact)
        }
        Fact::MessageSkipped { .. } => match &run.outbox.in_flight {
            Some(in_flight) if !in_flight.message.subject.is_notice() => Err(unprompted()),
            _ => Ok(()),
        },
        Fact::RunMoved(_) => {
            let recover = OwnerCommand::Recover { connected: true, after_crash: false };
            require_one_of(&owner::decide(run, recover, context)?.facts, fact)
        }
        Fact::Paused(_)
        | Fact::StepSuspended { .. }
        | Fact::MessageQueued { .. }
        | Fact::MessageReleased { .. }
        | Fact::MessageDoubted { .. }
        | Fact::TurnEnded { .. } => Ok(()),
        _ => Err(unprompted()),
    }
}

fn unprompted() -> Error {
    Error::corrupt("the engine never does that of its own accord")
}

fn require_one_of(expected: &[Fact], found: &Fact) -> Result<()> {
    if expected.contains(found)
        || expected.iter().any(|fact| without_wording(fact) == without_wording(found))
    {
        return Ok(());
    }
    let show = |fact: &Fact| abbreviate(&json!(without_wording(fact)), 600);
    Err(Error::mismatch(
        "by the rules",
        expected.first().map_or("nothing".into(), show),
        show(found),
    ))
}

/// A fact without its wording, which another release may phrase differently.
fn without_wording(fact: &Fact) -> Fact {
    let mut fact = fact.clone();
    match &mut fact {
        Fact::RunEnded(ending) => ending.reason = None,
        Fact::StepFinished(finish) => finish.result.error = None,
        Fact::StepStarted { task, .. } => {
            if let Task::Agent { shown: Some((_, summary)), .. } = &mut **task {
                *summary = Payload::Value(Arc::default());
            }
        }
        _ => {}
    }
    fact
}
