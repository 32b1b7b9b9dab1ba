//! Changing settings. What the workflow's rules, schema and guards allow is judged in
//! [`Settings::judge`](crate::workflow::settings::Settings::judge).

use serde::Serialize;

use crate::decide::{Consequence, Decision, DecisionContext};
use crate::log::fact::{Change, Fact, NodeKind};
use crate::log::{Actor, ActorType, NodePath, Patch};
use crate::run::{Frame, Run, Scope};
use crate::text::clip;
use crate::workflow::settings::{Refusal, assignments};
use crate::{Advice, Code, Error, Result, limits};

/// A change as its author gave it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Edit {
    Patch(Patch),
    /// Assignments become a patch only against the value that they land on.
    Assign(Vec<String>),
}

pub fn decide(
    run: &Run,
    edit: &Edit,
    scope_name: Option<&str>,
    expected_change: Option<u64>,
    context: DecisionContext<'_>,
) -> Result<Decision> {
    let (frame, scope) = target_scope(run, scope_name, context.actor)?;
    if let Some(expected) = expected_change
        && expected != scope.change
    {
        let message = format!("the settings are at change {}, not {expected}", scope.change);
        return Err(Error::new(Code::StaleChangeNumber, message).with_hint(Advice::RepeatChange));
    }
    let patch = match edit {
        Edit::Patch(patch) => patch.clone(),
        Edit::Assign(texts) => assignments(texts, &scope.value)?,
    };
    context.secrets.refuse_in("the change", &patch)?;
    let Some(settings) = &context.definition.mounted(frame.mount())?.settings else {
        return Err(Error::corrupt(format!("{} has no rules", scope.id)));
    };
    match settings.judge(&scope.value, &patch, context.actor) {
        Ok(after) => Ok(Decision::from(Fact::SettingsChanged(Change {
            after,
            before: scope.hash,
            change: scope.change + 1,
            patch,
            running: step_using(run, scope),
            scope: scope.id.clone(),
        }))),
        Err(refusal) => refuse(run, scope, refusal),
    }
}

/// The step that is at work with the scope's present value, and will keep it.
fn step_using(run: &Run, scope: &Scope) -> Option<NodePath> {
    let step = &run.attempt()?.step;
    let is_bound_to_scope = step.settings.as_ref()?.scope == scope.id;
    (is_bound_to_scope && step.kind != NodeKind::Checkpoint).then(|| step.node.clone())
}

/// A change that its actor was not permitted to make goes on record. A mere mistake does not.
fn refuse(run: &Run, scope: &Scope, Refusal { path, error }: Refusal) -> Result<Decision> {
    if error.code() != Code::NotPermitted || run.refusals >= limits::RECORDED_REFUSALS {
        return Err(error);
    }
    let reason = clip(error.message(), limits::REASON_BYTES).into();
    let refused = Fact::ChangeRefused { path, reason, scope: scope.id.clone() };
    Ok(Decision { consequence: Some(Consequence::Refuse(error)), ..refused.into() })
}

/// The scope that a change lands in. A model's goes where its step message pointed. Anyone else must
/// choose between several, so that timing never chooses for them.
pub fn target_scope<'a>(
    run: &'a Run,
    name: Option<&str>,
    actor: &Actor,
) -> Result<(&'a Frame, &'a Scope)> {
    if let Some(name) = name {
        return run.scope(name);
    }
    let Some(innermost) = run.scopes().next_back() else {
        let message = format!("`{}` declares no settings", run.workflow);
        return Err(Error::new(Code::NoSettings, message).with_hint(run.scope_advice()));
    };
    if run.scopes().count() > 1 && actor.kind != ActorType::Session {
        return Err(Error::new(Code::AmbiguousScope, "several scopes are open")
            .with_hint(run.scope_advice()));
    }
    Ok(innermost)
}
