//! Who last set each value, and which step first saw it.

use std::cell::OnceCell;
use std::rc::Rc;

use midrun_core::log::fact::{Fact, Step};
use midrun_core::log::{Actor, ActorType, Event, NodePath, Proof, RunId, ScopeId};
use midrun_core::run::Run;
use midrun_core::time::Timestamp;
use midrun_core::{Advice, Code, Error, Result};
use midrun_projections::{Detail, RefusalView};
use midrun_store::{Reader, Stream};
use serde::Serialize;
use serde_json::Value;

use crate::authorship::{AuthoredValue, Leaf};
use crate::travel::walk;

/// How many refused changes are shown with each leaf.
const SHOWN_REFUSALS: usize = 5;

/// The history of one leaf of a scope's last value.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Blame {
    pub path: String,
    pub value: Value,
    /// 0 for an initial value, which has no actor.
    pub change_number: u64,
    pub actor: Option<ActorType>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
    pub at: Timestamp,
    /// The earlier run that it was inherited from by restarts, and that `change_number` counts in.
    /// If that run has been pruned, nothing more is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inherited_from: Option<RunId>,
    pub first_seen_by: Option<NodePath>,
    /// Refused changes at this path, above it or below it.
    pub refusals: Vec<RefusalView>,
}

/// Blames each leaf at or below `path`.
pub fn blame(
    reader: &Reader,
    stream: &Stream,
    scope: &ScopeId,
    path: &str,
    detail: Detail,
) -> Result<Vec<Blame>> {
    let mut settings = None;
    let mut refusals = Vec::new();
    for (earlier, scope) in inheritance(reader, stream, scope)? {
        let mut history = ScopeHistory::new(&scope, settings);
        walk(reader, &earlier, |run, record| {
            history.observe(run, &record.event)?;
            Ok(false)
        })?;
        settings = history.settings;
        refusals = history.refusals;
    }
    let Some(leaves) = settings.as_ref().and_then(|settings| settings.leaves(path)) else {
        return Err(Error::new(Code::NotFound, format!("{scope} has nothing at `{path}`"))
            .with_hint(Advice::SeeSettings));
    };
    let refusals: Vec<_> =
        refusals.iter().filter_map(|event| RefusalView::of(event, detail)).collect();
    Ok(leaves.into_iter().map(|leaf| blame_leaf(leaf, &refusals, &stream.id, detail)).collect())
}

/// The scopes that `scope` was inherited from by restarts, oldest first, and then itself.
fn inheritance(
    reader: &Reader,
    stream: &Stream,
    scope: &ScopeId,
) -> Result<Vec<(Stream, ScopeId)>> {
    let mut line = reader.restart_line(&stream.id)?;
    line.pop();
    let mut scopes = vec![(stream.clone(), scope.clone())];
    while let (Some(parent), Some((child, scope))) = (line.pop(), scopes.last()) {
        let start = Run::begin(&reader.record(child, 1)?, reader)?;
        let Ok((frame, _)) = start.scope(scope.as_str()) else { break };
        let inherited = ScopeId::new(&parent.id, frame.mount(), frame.invocation);
        scopes.push((parent, inherited));
    }
    scopes.reverse();
    Ok(scopes)
}

fn blame_leaf(
    leaf: Leaf<'_, Rc<Edit>>,
    refusals: &[RefusalView],
    asked_of: &RunId,
    detail: Detail,
) -> Blame {
    let edit = leaf.author;
    let actor = (edit.change > 0).then_some(&edit.actor);
    let actor_name = match actor {
        Some(actor) if detail == Detail::Full => Some(actor.name.to_string()),
        _ => None,
    };
    let is_related = |refusal: &&RefusalView| {
        is_within(&leaf.path, &refusal.path) || is_within(&refusal.path, &leaf.path)
    };
    let refusals = refusals.iter().rev().filter(is_related).take(SHOWN_REFUSALS).cloned().collect();
    Blame {
        path: leaf.path,
        value: leaf.value.clone(),
        change_number: edit.change,
        actor: actor.map(|actor| actor.kind),
        actor_name,
        proof: actor.and_then(|actor| actor.proof),
        at: edit.at,
        inherited_from: (edit.run != *asked_of).then(|| edit.run.clone()),
        first_seen_by: edit.first_seen_by.get().cloned(),
        refusals,
    }
}

fn is_within(path: &str, ancestor: &str) -> bool {
    format!("{path}/").starts_with(&format!("{ancestor}/"))
}

/// A change to a scope, or the setting of its initial value.
struct Edit {
    run: RunId,
    change: u64,
    actor: Actor,
    at: Timestamp,
    first_seen_by: Rc<OnceCell<NodePath>>,
}

/// What one run's events have done to a scope so far.
struct ScopeHistory<'a> {
    scope: &'a ScopeId,
    /// The scope as the run that this one restarts left it.
    inherited: Option<AuthoredValue<Rc<Edit>>>,
    /// Nothing until the scope opens.
    settings: Option<AuthoredValue<Rc<Edit>>>,
    refusals: Vec<Event>,
    /// Every edit since the last step shares this cell, and the next step fills it.
    next_step: Rc<OnceCell<NodePath>>,
}

impl<'a> ScopeHistory<'a> {
    fn new(scope: &'a ScopeId, inherited: Option<AuthoredValue<Rc<Edit>>>) -> Self {
        Self { scope, inherited, settings: None, refusals: Vec::new(), next_step: Rc::default() }
    }

    /// `run` is the state after `event`.
    fn observe(&mut self, run: &Run, event: &Event) -> Result<()> {
        if self.settings.is_none() {
            self.settings = self.initial_settings(run, event);
            return Ok(());
        }
        match &event.fact {
            Fact::SettingsChanged(change) if change.scope == *self.scope => {
                let edit = self.edit(&run.id, change.change, event);
                if let Some(settings) = &mut self.settings {
                    for operation in change.patch.operations() {
                        settings.apply(operation, &edit)?;
                    }
                }
            }
            Fact::ChangeRefused { scope, .. } if scope == self.scope => {
                self.refusals.push(event.clone());
            }
            Fact::StepStarted { step, .. } => self.note_step(step),
            // A pure step has no event for its start.
            Fact::StepFinished(finish) if finish.step.kind.is_pure() => {
                self.note_step(&finish.step)
            }
            _ => {}
        }
        Ok(())
    }

    /// What the scope begins with, if it is open after `event`.
    fn initial_settings(&mut self, run: &Run, event: &Event) -> Option<AuthoredValue<Rc<Edit>>> {
        let (_, open) = run.scopes().find(|(_, open)| open.id == *self.scope)?;
        if let Some(inherited) = self.inherited.take()
            && *inherited.value() == *open.value
        {
            return Some(inherited);
        }
        let source = match &run.origin {
            Some(origin) if origin.restart && event.number == 1 => &origin.run,
            _ => &run.id,
        };
        Some(AuthoredValue::new((*open.value).clone(), &self.edit(source, 0, event)))
    }

    fn edit(&self, run: &RunId, change: u64, event: &Event) -> Rc<Edit> {
        let first_seen_by = self.next_step.clone();
        Rc::new(Edit {
            run: run.clone(),
            change,
            actor: event.actor.clone(),
            at: event.at,
            first_seen_by,
        })
    }

    fn note_step(&mut self, step: &Step) {
        let sees_scope = step.settings.as_ref().is_some_and(|binding| binding.scope == *self.scope);
        if sees_scope {
            let cell = std::mem::take(&mut self.next_step);
            cell.get_or_init(|| step.node.clone());
        }
    }
}
