//! Judges an event that was decided on text which has since been erased.
//!
//! What was worked out from that text cannot be worked out again. Who was allowed to do what, and
//! which node follows which, are still judged.

use midrun_core::decide::command::{self, Command, Edit};
use midrun_core::decide::owner::{self, CompleteEnvironment, OwnerCommand};
use midrun_core::decide::{Consequence, DecisionContext, check_access, consent};
use midrun_core::log::fact::{Creation, Fact, NodeKind, Outcome};
use midrun_core::log::{Act, ActorType, Event, Payload, Values};
use midrun_core::run::Run;
use midrun_core::secrets::has_been_erased;
use midrun_core::{Code, Error, Hash, Result};

use crate::audit;
use crate::steps::{retakes_a_route, routes_to_reconsider, step_of};

/// Judges an event that met with `objection` when it was judged in full. Returns the act that it
/// amounts to, if only a person may do that.
pub fn judge(
    run: &Run,
    event: &Event,
    objection: Error,
    context: DecisionContext<'_>,
) -> Result<Option<Act>> {
    if event.actor.kind == ActorType::Policy {
        return if owner_may_differ(run, &event.fact, context) { Ok(None) } else { Err(objection) };
    }
    check_access(run, context.actor)?;
    let Some(command) = audit::command_behind(run, &event.fact, context)? else {
        return Err(objection);
    };
    let reserved = || consent::reserved_act(run, &command, &event.fact, context);
    match command::decide(run, &command, context) {
        Ok(decision) if !matches!(decision.consequence, Some(Consequence::Refuse(_))) => {
            let found = without_data(&event.fact);
            let fits = decision.facts.iter().any(|fact| without_data(fact) == found);
            if fits { Ok(reserved()) } else { Err(objection) }
        }
        // Now that it is refused to everyone, only its signature says that it was for a person.
        _ if is_refused_for_its_data(run, &command, &objection, context) => {
            Ok(event.signature.as_ref().and_then(|_| reserved()))
        }
        _ => Err(objection),
    }
}

/// A run's first event, naming its settings by what they hold now. Those of a parent or a definition
/// that were erased alike then have the same hashes.
pub fn with_present_hashes(creation: &Creation, values: &dyn Values) -> Result<Creation> {
    let mut creation = creation.clone();
    let includes = creation.progress.iter_mut().flat_map(|work| &mut work.includes);
    for hash in includes.flat_map(|include| &mut include.settings).chain(&mut creation.settings) {
        *hash = Hash::of_value(&*values.value(*hash)?);
    }
    Ok(creation)
}

/// Whether the event's values are whatever someone gave, and were not worked out by the engine.
pub fn is_reply(run: &Run, event: &Event) -> bool {
    event.actor.kind != ActorType::Policy || ends_agent_step(run, &event.fact)
}

fn ends_agent_step(run: &Run, fact: &Fact) -> bool {
    let Fact::StepFinished(finish) = fact else { return false };
    let is_under_way = run.attempt().is_some_and(|attempt| attempt.step == finish.step);
    is_under_way && finish.step.kind == NodeKind::Agent && finish.result.outcome != Outcome::Skipped
}

fn owner_may_differ(run: &Run, found: &Fact, context: DecisionContext<'_>) -> bool {
    let under_way = run.attempt().map(|attempt| &attempt.step);
    if ends_agent_step(run, found) {
        return true;
    }
    if matches!(found, Fact::StepFinished(finish) if finish.result.outcome == Outcome::Skipped) {
        return false;
    }
    let Ok(decision) = owner::decide(run, OwnerCommand::Advance(&CompleteEnvironment), context)
    else {
        // A checkpoint's default answer may not fit its schema any more.
        return under_way.is_some()
            && step_of(found) == under_way
            && has_been_erased(context.definition.recorded());
    };
    let expected = decision.facts.first();
    if let Some((expected, step)) = expected.zip(step_of(found))
        && step_of(expected) == Some(step)
    {
        // Templates are evaluated when a step begins. The end of an include or of a wait has none.
        return step.attempt > run.attempts || without_data(expected) == without_data(found);
    }
    let retakes = |fact| retakes_a_route(run, fact);
    routes_to_reconsider(run).next().is_some() && (retakes(found) || expected.is_some_and(retakes))
}

/// Whether a mask, which differs from a secret in length and spelling, could be what is refused.
fn is_refused_for_its_data(
    run: &Run,
    command: &Command,
    refusal: &Error,
    context: DecisionContext<'_>,
) -> bool {
    match (command, refusal.code()) {
        (Command::Submit { output: data, .. }, _)
        | (Command::Update { data, .. }, _)
        | (Command::Answer { answer: data, .. }, Code::InvalidOutput) => {
            let is_about_data = matches!(refusal.code(), Code::InvalidOutput | Code::LimitExceeded);
            is_about_data
                && (has_been_erased(data) || has_been_erased(context.definition.recorded()))
        }
        (Command::ChangeSettings { edit: Edit::Patch(patch), scope: Some(scope), .. }, code) => {
            let Ok((frame, scope)) = run.scope(scope) else { return false };
            let workflow = context.definition.mounted(frame.mount()).ok();
            let Some(settings) = workflow.and_then(|workflow| workflow.settings.as_ref()) else {
                return false;
            };
            // A guard can depend on the text. The rules on paths cannot.
            let is_about_data = code != Code::NotPermitted
                || settings.rules_allow(&scope.value, patch, context.actor);
            is_about_data && has_been_erased(&(patch, &scope.value, context.definition.recorded()))
        }
        (_, code) => code == Code::LimitExceeded,
    }
}

/// A fact without the values in it and their hashes.
fn without_data(fact: &Fact) -> Fact {
    let mut fact = fact.clone();
    match &mut fact {
        Fact::SettingsChanged(change) => change.after = Hash::default(),
        Fact::StepFinished(finish) => {
            finish.result.output = None;
            finish.result.error = None;
        }
        Fact::ProgressReported { data, .. } | Fact::FollowUpQueued { prompt: data, .. } => {
            *data = Payload::Value(Default::default());
        }
        _ => {}
    }
    fact
}
