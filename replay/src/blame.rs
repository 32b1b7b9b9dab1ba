//! Who last set each value, and which step first saw it.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use json_patch::PatchOperation;
use json_patch::jsonptr::Pointer;
use midrun_core::actor::{Actor, ActorType};
use midrun_core::event::Event;
use midrun_core::fact::{Fact, Step};
use midrun_core::id::{NodePath, RunId, ScopeId};
use midrun_core::run::Run;
use midrun_core::time::Timestamp;
use midrun_core::{Code, Error, Result, json};
use midrun_projections::{Detail, RefusalView};
use midrun_store::{Reader, Stream};
use serde::Serialize;
use serde_json::Value;

use crate::travel::walk;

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
    let mut tracked = None;
    let mut refusals = Vec::new();
    for (earlier, scope) in inheritance(reader, stream, scope)? {
        (tracked, refusals) = track(reader, &earlier, &scope, tracked)?;
    }
    rows(tracked, &refusals, &stream.id, scope, path, detail)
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

/// A scope's value, and who wrote each part of it.
type Tracked = (Value, Mark);

/// Follows a scope through one run, from what it `inherited`. Also returns the refused changes.
fn track(
    reader: &Reader,
    stream: &Stream,
    scope: &ScopeId,
    mut inherited: Option<Tracked>,
) -> Result<(Option<Tracked>, Vec<Event>)> {
    let mut tracked: Option<Tracked> = None;
    let mut refusals = Vec::new();
    // Every change since the last step shares the cell that the next step fills.
    let mut next_step = Rc::new(OnceCell::new());
    walk(reader, stream, |run, record| {
        let event = &record.event;
        let stamp = |source: &RunId, change| {
            Rc::new(Stamp {
                run: source.clone(),
                change,
                actor: event.actor.clone(),
                at: event.at,
                seen_by: next_step.clone(),
            })
        };
        let sees =
            |step: &Step| step.settings.as_ref().is_some_and(|binding| binding.scope == *scope);
        match (&mut tracked, &event.fact) {
            (None, _) => {
                let open = run.scopes().find(|(_, open)| open.id == *scope);
                tracked = open.map(|(_, open)| {
                    let parent = run.origin.as_ref().filter(|it| it.restart && event.number == 1);
                    let stamp = stamp(parent.map_or(&run.id, |origin| &origin.run), 0);
                    let passed_on = inherited.take().filter(|(value, _)| *value == *open.value);
                    passed_on.unwrap_or_else(|| {
                        ((*open.value).clone(), Mark::new(&open.value, None, &stamp))
                    })
                });
            }
            (Some((value, mark)), Fact::SettingsChanged(change)) if change.scope == *scope => {
                let stamp = stamp(&run.id, change.change);
                change
                    .patch
                    .operations()
                    .iter()
                    .try_for_each(|op| mark.apply(value, op, &stamp).ok_or_else(unfit))?;
            }
            (_, Fact::ChangeRefused { scope: refused, .. }) if refused == scope => {
                refusals.push(event.clone());
            }
            (_, Fact::StepStarted { step, .. }) if sees(step) => {
                drop(std::mem::take(&mut next_step).set(step.node.clone()))
            }
            (_, Fact::StepFinished(finish)) if finish.step.kind.is_pure() && sees(&finish.step) => {
                drop(std::mem::take(&mut next_step).set(finish.step.node.clone()));
            }
            _ => {}
        }
        Ok(false)
    })?;
    Ok((tracked, refusals))
}

fn rows(
    tracked: Option<Tracked>,
    refusals: &[Event],
    asked_of: &RunId,
    scope: &ScopeId,
    path: &str,
    detail: Detail,
) -> Result<Vec<Blame>> {
    let refusals: Vec<_> =
        refusals.iter().filter_map(|event| RefusalView::of(event, detail)).collect();
    let missing = || {
        Error::new(Code::NotFound, format!("{scope} has nothing at `{path}`"))
            .with_hint("`midrun settings` shows the value")
    };
    let (value, mut mark) = tracked.ok_or_else(missing)?;
    let pointer = Pointer::parse(path).map_err(|_| missing())?;
    let mut rows = Vec::new();
    let (value, mark) = value.pointer(path).zip(mark.find(pointer)).ok_or_else(missing)?;
    mark.leaves(value, path, &mut |path, value, Stamp { run, change, actor, at, seen_by }| {
        let within =
            |inner: &str, outer: &str| format!("{inner}/").starts_with(&format!("{outer}/"));
        let related =
            |refusal: &&RefusalView| within(path, &refusal.path) || within(&refusal.path, path);
        let actor = (*change > 0).then_some(actor);
        rows.push(Blame {
            path: path.into(),
            value: value.clone(),
            change_number: *change,
            actor: actor.map(|actor| actor.kind),
            actor_name: actor
                .filter(|_| detail == Detail::Full)
                .map(|actor| actor.name.to_string()),
            at: *at,
            inherited_from: (run != asked_of).then(|| run.clone()),
            first_seen_by: seen_by.get().cloned(),
            refusals: refusals.iter().rev().filter(related).take(5).cloned().collect(),
        });
    });
    Ok(rows)
}

fn unfit() -> Error {
    Error::corrupt("a recorded patch does not apply")
}

struct Stamp {
    run: RunId,
    change: u64,
    actor: Actor,
    at: Timestamp,
    seen_by: Rc<OnceCell<NodePath>>,
}

/// A tree of the value's shape, so that marks shift with the items that they belong to.
struct Mark {
    stamp: Rc<Stamp>,
    members: BTreeMap<String, Mark>,
    items: Vec<Mark>,
}

impl Mark {
    /// Marks `value` as written over `old`. Rewriting a parent does not take over the parts of it that
    /// stay the same.
    fn new(value: &Value, old: Option<(&Value, &Mark)>, stamp: &Rc<Stamp>) -> Self {
        let child = |value: &Value, old: Option<(&Value, &Mark)>| {
            let kept = old.filter(|(old, _)| *old == value).map(|(_, mark)| &mark.stamp);
            Self::new(value, old, kept.unwrap_or(stamp))
        };
        let members = value.as_object().into_iter().flatten().map(|(name, member)| {
            (
                name.clone(),
                child(
                    member,
                    old.and_then(|(old, mark)| old.get(name).zip(mark.members.get(name))),
                ),
            )
        });
        let items = value.as_array().into_iter().flatten().enumerate().map(|(index, item)| {
            child(item, old.and_then(|(old, mark)| old.get(index).zip(mark.items.get(index))))
        });
        Self { stamp: stamp.clone(), members: members.collect(), items: items.collect() }
    }

    /// Applies the operation to `value` and to the marks alike.
    fn apply(
        &mut self,
        value: &mut Value,
        operation: &PatchOperation,
        stamp: &Rc<Stamp>,
    ) -> Option<()> {
        let (path, written, inserts) = match operation {
            PatchOperation::Test(_) => return Some(()),
            PatchOperation::Remove(op) => return self.remove(value, &op.path, stamp).map(drop),
            PatchOperation::Add(op) => (&op.path, op.value.clone(), true),
            PatchOperation::Replace(op) => (&op.path, op.value.clone(), false),
            PatchOperation::Copy(op) => (&op.path, op.from.resolve(value).ok()?.clone(), true),
            PatchOperation::Move(op) => (&op.path, self.remove(value, &op.from, stamp)?, true),
        };
        let Some((parent, token)) = path.split_back() else {
            *self = Self::new(&written, Some((value, self)), stamp);
            *value = written;
            return Some(());
        };
        match (parent.resolve_mut(value).ok()?, self.find(parent)?) {
            (Value::Array(items), mark) => {
                let index = token.to_index().ok()?.for_len_incl(items.len()).ok()?;
                let old = (!inserts).then(|| (items.remove(index), mark.items.remove(index)));
                mark.items.insert(
                    index,
                    Self::new(&written, old.as_ref().map(|(old, mark)| (old, mark)), stamp),
                );
                items.insert(index, written);
            }
            (parent, mark) => {
                let name = token.decoded().into_owned();
                let new =
                    Self::new(&written, parent.get(&name).zip(mark.members.get(&name)), stamp);
                mark.members.insert(name.clone(), new);
                parent.as_object_mut()?.insert(name, written);
            }
        }
        Some(())
    }

    /// The parent is stamped, so that an emptied list names who emptied it.
    fn remove(&mut self, value: &mut Value, path: &Pointer, stamp: &Rc<Stamp>) -> Option<Value> {
        let (parent, token) = path.split_back()?;
        let mark = self.find(parent)?;
        mark.stamp = stamp.clone();
        if mark.members.remove(&*token.decoded()).is_none() {
            mark.items.remove(token.to_index().ok()?.for_len(mark.items.len()).ok()?);
        }
        path.delete(value)
    }

    fn find(&mut self, path: &Pointer) -> Option<&mut Self> {
        path.tokens().try_fold(self, |mark, token| match mark.items.len() {
            0 => mark.members.get_mut(&*token.decoded()),
            length => mark.items.get_mut(token.to_index().ok()?.for_len(length).ok()?),
        })
    }

    fn leaves(&self, value: &Value, path: &str, visit: &mut impl FnMut(&str, &Value, &Stamp)) {
        if self.members.is_empty() && self.items.is_empty() {
            return visit(path, value, &self.stamp);
        }
        self.members
            .iter()
            .for_each(|(name, mark)| mark.leaves(&value[name], &json::child(path, name), visit));
        self.items
            .iter()
            .enumerate()
            .for_each(|(index, mark)| mark.leaves(&value[index], &json::child(path, index), visit));
    }
}
