//! Changing settings.

use std::borrow::Cow;

use serde::Serialize;

use crate::actor::{Actor, ActorType};
use crate::decision::{Context, Decision, Sequel};
use crate::fact::{Change, Fact, Task};
use crate::run::{Frame, Run, Scope};
use crate::settings::{self, Patch, Refusal};
use crate::text::clip;
use crate::{Code, Error, Result, limits};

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
    name: Option<&str>,
    expect: Option<u64>,
    cx: Context<'_>,
) -> Result<Decision> {
    let (frame, scope) = target_scope(run, name, cx.actor)?;
    if let Some(expected) = expect.filter(|&expected| expected != scope.change) {
        let message = format!("the settings are at change {}, not {expected}", scope.change);
        return Err(Error::new(Code::StaleChangeNumber, message)
            .with_hint("read them again with `midrun settings`, then repeat the change"));
    }
    let patch = match edit {
        Edit::Patch(patch) => Cow::Borrowed(patch),
        Edit::Assign(texts) => Cow::Owned(settings::assignments(texts, &scope.value)?),
    };
    let rules = cx.definition.mounted(frame.mount())?.settings.as_ref();
    let rules = rules.ok_or_else(|| Error::corrupt(format!("{} has no rules", scope.id)))?;
    match rules.judge(&scope.value, &patch, cx.actor) {
        Ok(after) => {
            let bound = |step: &&crate::fact::Step| {
                step.settings.as_ref().is_some_and(|it| it.scope == scope.id)
            };
            let working = run.attempt().filter(|it| !matches!(it.task, Task::Checkpoint { .. }));
            Ok(Decision::from(Fact::SettingsChanged(Change {
                after,
                before: scope.hash,
                change: scope.change + 1,
                patch: patch.into_owned(),
                running: working.map(|it| &it.step).filter(bound).map(|step| step.node.clone()),
                scope: scope.id.clone(),
            })))
        }
        Err(Refusal { path, error })
            if error.code() == Code::NotPermitted && run.refusals < limits::RECORDED_REFUSALS =>
        {
            let reason = clip(error.message(), limits::REASON_BYTES).into();
            let refused = Fact::ChangeRefused { path, reason, scope: scope.id.clone() };
            Ok(Decision { sequel: Some(Sequel::Refuse(error)), ..refused.into() })
        }
        Err(refusal) => Err(refusal.error),
    }
}

/// The scope that a change lands in. A model's goes where its step message pointed; anyone else
/// must choose between several, so that timing never chooses for them.
pub fn target_scope<'a>(
    run: &'a Run,
    name: Option<&str>,
    actor: &Actor,
) -> Result<(&'a Frame, &'a Scope)> {
    if let Some(name) = name {
        return run.scope(name);
    }
    let mut open = run.scopes();
    let error = match (open.next_back(), open.next()) {
        (Some(only), None) => return Ok(only),
        (Some(innermost), _) if actor.kind == ActorType::Session => return Ok(innermost),
        (Some(_), _) => {
            Error::new(Code::AmbiguousScope, "several scopes are open, so name one with --scope")
        }
        (None, _) => {
            Error::new(Code::NoSettings, format!("`{}` declares no settings", run.workflow))
        }
    };
    Err(error.with_hint(run.scope_hint()))
}
