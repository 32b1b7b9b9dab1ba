//! Judges history again. Each event is put back to the rules that should have produced it, so a
//! forgery fails here even though its hashes are in order.

use std::sync::Arc;

use midrun_core::actor::{Actor, ActorType};
use midrun_core::command::{self, Command, Edit, Settle, not_for_models};
use midrun_core::decision::{Context, Sequel};
use midrun_core::duty::{self, Duty};
use midrun_core::event::Event;
use midrun_core::fact::{
    Conversation, Creation, End, Fact, Finish, Host, Outcome, StopCause, Subject, Task, TurnEnd,
};
use midrun_core::id::RequestId;
use midrun_core::json::{sketch, to_canonical};
use midrun_core::payload::{Payload, Values};
use midrun_core::run::Run;
use midrun_core::workflow::{Definition, NodeKind};
use midrun_core::{Error, Hash, Result, session};
use serde_json::json;

use crate::earlier_rules;
use crate::lineage::Lineage;

#[derive(Default)]
pub struct Auditor {
    definition: Option<Definition>,
    /// How many events were decided by earlier rules, under which they may have been right.
    pub unjudged: u64,
    /// What a restart inherited, if that could not be followed to its source.
    pub unchecked: Option<String>,
}

impl Auditor {
    /// `run` is the state before `event`, if there is one yet.
    pub fn judge(
        &mut self,
        run: Option<&Run>,
        event: &Event,
        values: &dyn Values,
        lineage: &Lineage,
    ) -> Result<()> {
        let judged = match (run.zip(self.definition.as_ref()), &event.fact) {
            (Some((run, definition)), fact) => {
                let key = event.request.as_ref().map(|request| &request.id);
                let cx = Context { actor: &event.actor, key, now: event.at, definition, values };
                let judge = if event.actor.kind == ActorType::Policy { owner } else { caller };
                match judge(run, fact, cx) {
                    Err(objection) if earlier_rules::may_explain(run, fact, &objection, cx) => {
                        self.unjudged += 1;
                        Ok(())
                    }
                    judged => judged,
                }
            }
            (None, _) if event.actor.kind == ActorType::Policy => Err(unprompted()),
            (None, Fact::RunCreated(creation)) => {
                let definition = Definition::from_recorded(Arc::unwrap_or_clone(
                    values.value(creation.definition)?,
                ))?;
                created(event, creation, self.definition.insert(definition), lineage)
                    .map(|unchecked| self.unchecked = unchecked)
            }
            (None, Fact::RunPruned { .. }) => not_for_models(&event.actor, "prune runs"),
            (None, _) => Ok(()),
        };
        judged.map_err(|error| {
            let (kind, actor) = (event.fact.kind(), event.actor.kind);
            Error::corrupt(format!("the workflow does not allow this {kind} by a {actor}: {}", error.message()))
                .with_hint("the hashes are in order, so this history was rewritten; compare it with an anchor or a backup")
        })
    }
}

/// Says what could not be checked, if anything.
fn created(
    event: &Event,
    creation: &Creation,
    definition: &Definition,
    lineage: &Lineage,
) -> Result<Option<String>> {
    let actor = &event.actor;
    if actor.session().is_some_and(|session| session != creation.conversation.session) {
        not_for_models(actor, "start a run in another session")?;
    }
    if creation.workflow != definition.root().name {
        return Err(Error::mismatch("its workflow", &definition.root().name, &creation.workflow));
    }
    if let Some(origin) = creation.origin.as_ref().filter(|origin| origin.restart) {
        return lineage.check(&event.stream, &origin.run, creation, actor);
    }
    if creation.progress.is_some() {
        return Err(Error::corrupt("only a restart inherits work"));
    }
    let initial = definition.root().settings.as_ref().map(|it| Hash::of_value(&it.initial));
    if creation.settings != initial {
        return Err(Error::mismatch(
            "its initial settings",
            to_canonical(&initial),
            to_canonical(&creation.settings),
        ));
    }
    Ok(None)
}

/// A fact that a person, model or program recorded must be one that its command yields.
fn caller(run: &Run, fact: &Fact, cx: Context<'_>) -> Result<()> {
    run.admit(cx.actor)?;
    let command = match fact {
        Fact::SettingsChanged(change) => Command::ChangeSettings {
            edit: Edit::Patch(change.patch.clone()),
            scope: Some(change.scope.to_string()),
            expect: None,
        },
        Fact::StepFinished(finish) => reply(run, finish, cx)?,
        Fact::StepRetried { .. } => Command::Resume { settle: Some(Settle::Retry) },
        Fact::FollowUpRemoved { id } => Command::RemoveFollowUp { id: id.to_string() },
        Fact::Paused(_) | Fact::TurnEnded { end: TurnEnd::Aborted, .. } if run.ended.is_some() => {
            Command::Cancel
        }
        Fact::Paused(_) => Command::Pause,
        Fact::FolderChanged { folder } => Command::ChangeFolder(folder.clone()),
        Fact::Resumed {} => Command::Resume { settle: None },
        Fact::StepStopped { .. } | Fact::RunEnded(_) => Command::Cancel,
        Fact::MessageQueued { subject: Subject::Notice(_), .. }
            if run.ended.as_ref().is_some_and(|ended| ended.ending.status == End::Cancelled) =>
        {
            return Ok(());
        }
        Fact::FollowUpQueued { prompt, .. } => {
            Command::QueueFollowUp { prompt: prompt.load_text(cx.values)? }
        }
        Fact::ProgressReported { attempt, data, key } => Command::Update {
            data: Arc::unwrap_or_clone(data.load(cx.values)?),
            key: key.clone(),
            request: RequestId::new(&run.id, *attempt),
        },
        Fact::MessageSkipped { .. } => Command::Resume { settle: Some(Settle::Skip) },
        Fact::MessageReleased { message } if run.doubted() == Some(*message) => {
            Command::Resume { settle: Some(Settle::Retry) }
        }
        Fact::RunMoved(to) => Command::Move(to.clone()),
        // A run that leaves its session loses the message in flight.
        Fact::MessageReleased { .. } | Fact::MessageDoubted { .. } | Fact::TurnEnded { .. } => {
            Command::Move(Conversation { host: Host::Terminal, session: "".into() })
        }
        Fact::ChangeRefused { scope, .. } => return run.scope(scope.as_str()).map(drop),
        Fact::RunLaunched { .. } => return Ok(()),
        _ => return Err(Error::corrupt("only the run's owner records that")),
    };
    let mut decision = command::decide(run, &command, cx)?;
    if let Some(Sequel::Refuse(error)) = decision.sequel.take() {
        return Err(error);
    }
    among(&decision.facts, fact)
}

fn reply(
    run: &Run,
    Finish { result, step, note, .. }: &Finish,
    cx: Context<'_>,
) -> Result<Command> {
    let request = run.request(step);
    let output = result.output.as_ref().map(|output| output.load(cx.values)).transpose()?;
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
fn owner(run: &Run, fact: &Fact, cx: Context<'_>) -> Result<()> {
    let under_way = |finish: &Finish| {
        run.attempt().is_some_and(|it| it.step == finish.step && it.step.kind.is_effectful())
    };
    match fact {
        Fact::StepFinished(finish) if under_way(finish) => {
            match (finish.result.outcome, finish.step.kind) {
                (Outcome::Ok, NodeKind::Agent) => {
                    let model = Actor::new(ActorType::Session, run.conversation.session.as_str());
                    caller(run, fact, Context { actor: &model, ..cx })
                }
                (Outcome::Skipped, _) => {
                    Err(Error::corrupt("only a person or a controller skips a step"))
                }
                _ => Ok(()),
            }
        }
        Fact::StepStopped { cause: StopCause::Parked | StopCause::Crashed, .. }
        | Fact::OwnerDied {} => {
            let duties = [Duty::Park, Duty::Recover { connected: false, after_crash: true }];
            let facts = duties.into_iter().map(|duty| Ok(duty::decide(run, duty, cx)?.facts));
            among(&facts.collect::<Result<Vec<_>>>()?.concat(), fact)
        }
        Fact::StepStarted { .. }
        | Fact::StepFinished(_)
        | Fact::StepStopped { .. }
        | Fact::RunEnded(_) => {
            let facts = duty::decide(run, Duty::Advance(&duty::Complete), cx)?.facts;
            among(&facts[..facts.len().min(1)], fact)
        }
        Fact::MessageClaimed { message } => match session::next_message(&[run]) {
            Some((_, next)) if next.number == *message => Ok(()),
            _ => Err(Error::corrupt("it was not that message's turn")),
        },
        Fact::MessageSent { message, .. } => {
            among(&duty::decide(run, Duty::Sent { message: *message }, cx)?.facts, fact)
        }
        Fact::MessageSkipped { .. }
            if run.outbox.flight.iter().all(|it| it.message.subject.is_notice()) =>
        {
            Ok(())
        }
        Fact::Paused(_)
        | Fact::RunMoved(_)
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

fn among(expected: &[Fact], found: &Fact) -> Result<()> {
    if expected.contains(found) || expected.iter().any(|fact| gist(fact) == gist(found)) {
        return Ok(());
    }
    let show = |fact: &Fact| sketch(&json!(gist(fact)), 600);
    Err(Error::mismatch(
        "by the rules",
        expected.first().map_or("nothing".into(), show),
        show(found),
    ))
}

/// A fact without its wording, which another release may phrase differently.
fn gist(fact: &Fact) -> Fact {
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
