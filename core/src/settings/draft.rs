//! Applies a patch to a copy, authorising and bounding each operation.

use json_patch::jsonptr::Pointer;
use json_patch::{AddOperation, PatchOperation, RemoveOperation};
use serde_json::Value;

use super::patch::{describe, ends, show};
use super::rules::within;
use super::{Patch, Permission, Refusal, Rule, Rules};
use crate::actor::ActorType;
use crate::json::{self, canonical_len};
use crate::{Code, Error, Hash, Result, limits};

/// The patched value and its hash.
pub fn apply(
    before: &Value,
    patch: &Patch,
    rules: &Rules,
    actor: ActorType,
) -> Result<(Value, Hash), Refusal> {
    let refusal = |index: usize, error: Error| {
        let operation = &patch.operations()[index];
        let place = format!("operation {} ({})", index + 1, describe(operation));
        Refusal { path: operation.path().to_string(), error: error.at(place) }
    };
    let mut draft = Draft { value: before.clone(), growth: 0, rules, actor };
    // Sizes are tracked relative to `before`, so the value is serialised once, at the end.
    let (mut peak, mut peak_index) = (isize::MIN, 0);
    for (index, operation) in patch.operations().iter().enumerate() {
        draft.apply(operation).map_err(|error| refusal(index, error))?;
        if draft.growth > peak {
            (peak, peak_index) = (draft.growth, index);
        }
        if draft.growth > limits::SETTINGS.max.cast_signed() {
            break;
        }
    }
    let canonical = json::canonical(&draft.value);
    let largest = canonical.len().saturating_add_signed(peak - draft.growth);
    limits::SETTINGS.check(largest).map_err(|error| refusal(peak_index, error))?;
    Ok((draft.value, Hash::of(&canonical)))
}

struct Draft<'a> {
    value: Value,
    /// Canonical bytes gained so far.
    growth: isize,
    rules: &'a Rules,
    actor: ActorType,
}

/// A rule that an operation might get round, with the value at its path beforehand.
type Bystander<'a> = (&'a Rule, Option<Value>);

impl<'a> Draft<'a> {
    fn apply(&mut self, operation: &PatchOperation) -> Result<()> {
        let bystanders = self.bystanders(operation);
        match operation {
            PatchOperation::Test(op) => {
                let found = self.read(&op.path)?;
                if *found != op.value {
                    let (found, expected) = (json::sketch(found, 80), json::sketch(&op.value, 80));
                    return Err(failed(format!("the value is {found}, not {expected}")));
                }
            }
            PatchOperation::Add(op) => self.add(&op.path, op.value.clone())?,
            PatchOperation::Remove(op) => self.remove(&op.path)?,
            PatchOperation::Replace(op) => {
                self.rules.demand(self.actor, Permission::Replace, &op.path)?;
                let old = canonical_len(self.get(&op.path)?);
                self.grow(&op.path, &op.value, 0, old)?;
                self.execute(operation)?;
            }
            PatchOperation::Copy(op) => self.add(&op.path, self.read(&op.from)?.clone())?,
            PatchOperation::Move(op) => {
                let value = self.read(&op.from)?.clone();
                if op.path != op.from && within(op.path.as_str(), op.from.as_str()) {
                    return Err(failed("a value cannot be moved into itself"));
                }
                self.remove(&op.from)?;
                self.add(&op.path, value)?;
            }
        }
        bystanders.iter().try_for_each(|bystander| self.answer_to(bystander))
    }

    fn read(&self, path: &Pointer) -> Result<&Value> {
        self.rules.demand(self.actor, Permission::Read, path)?;
        self.rules.beneath(path).try_for_each(|rule| rule.demand(self.actor, Permission::Read))?;
        self.get(path)
    }

    fn add(&mut self, path: &Pointer, value: Value) -> Result<()> {
        let overwritten = path.resolve(&self.value).ok().filter(|_| self.array_of(path).is_none());
        let permission = if overwritten.is_some() { Permission::Replace } else { Permission::Add };
        self.rules.demand(self.actor, permission, path)?;
        match overwritten {
            Some(old) => self.grow(path, &value, 0, canonical_len(old))?,
            None => self.grow(path, &value, self.punctuation(path, 0)?, 0)?,
        }
        self.execute(&PatchOperation::Add(AddOperation { path: path.to_buf(), value }))
    }

    fn remove(&mut self, path: &Pointer) -> Result<()> {
        self.rules.demand(self.actor, Permission::Remove, path)?;
        let freed = canonical_len(self.get(path)?) + self.punctuation(path, 1)?;
        self.growth -= freed.cast_signed();
        self.execute(&PatchOperation::Remove(RemoveOperation { path: path.to_buf() }))
    }

    fn grow(
        &mut self,
        path: &Pointer,
        value: &Value,
        punctuation: usize,
        freed: usize,
    ) -> Result<()> {
        self.growth += (canonical_len(value) + punctuation).cast_signed() - freed.cast_signed();
        limits::DEPTH.check(path.count() + json::depth(value))
    }

    /// The bytes that an entry at `path` takes besides its value: its key, and a comma if its parent
    /// has more than `own` entries.
    fn punctuation(&self, path: &Pointer, own: usize) -> Result<usize> {
        let Some((parent, token)) = path.split_back() else {
            return Err(failed("the whole value cannot be removed").with_hint("replace it instead"));
        };
        match self.get(parent)? {
            Value::Array(items) => Ok(usize::from(items.len() > own)),
            Value::Object(members) => {
                let name = token.decoded();
                json::member_name(&name, &Default::default()).map_err(failed)?;
                Ok(canonical_len(&name.into()) + 1 + usize::from(members.len() > own))
            }
            _ => Err(failed(format!("{} is neither an object nor an array", show(parent)))),
        }
    }

    fn execute(&mut self, operation: &PatchOperation) -> Result<()> {
        json_patch::patch_unsafe(&mut self.value, std::slice::from_ref(operation)).map_err(|_| {
            failed(format!("{} is not a position in the array", show(operation.path())))
                .with_hint("use an index up to the array's length, or `-` to append")
        })
    }

    fn get(&self, path: &Pointer) -> Result<&Value> {
        path.resolve(&self.value).map_err(|_| failed(format!("nothing is at {}", show(path))))
    }

    /// The array that `path` is a position in.
    fn array_of<'p>(&self, path: &'p Pointer) -> Option<&'p Pointer> {
        path.parent().filter(|parent| parent.resolve(&self.value).is_ok_and(Value::is_array))
    }

    /// The rules that the operation does not answer to directly, but whose values it could alter by
    /// writing their parent or shifting their array.
    fn bystanders(&self, operation: &PatchOperation) -> Vec<Bystander<'a>> {
        // A position exposes its siblings. Whether its parent is an array is not asked: a move can
        // change that halfway, and the members of an object compare equal anyway.
        let reaches = ends(operation).map(|end| {
            let is_position = end?.back().is_some_and(|token| token.to_index().is_ok());
            Some((end?.as_str(), end?.parent().filter(|_| is_position).or(end)?.as_str()))
        });
        let exposed = |rule: &&Rule| {
            reaches
                .iter()
                .flatten()
                .any(|(end, reach)| within(&rule.path, reach) && !within(end, &rule.path))
        };
        let note = |rule: &'a Rule| (rule, self.value.pointer(&rule.path).cloned());
        self.rules.0.iter().filter(exposed).map(note).collect()
    }

    fn answer_to(&self, (rule, before): &Bystander<'_>) -> Result<()> {
        let permission = match (before, self.value.pointer(&rule.path)) {
            (None, Some(_)) => Permission::Add,
            (Some(_), None) => Permission::Remove,
            (Some(before), Some(after)) if before != after => Permission::Replace,
            _ => return Ok(()),
        };
        rule.demand(self.actor, permission)
            .map_err(|error| error.at(format_args!("it would also {permission} {}", rule.path)))
    }
}

fn failed(message: impl Into<String>) -> Error {
    Error::new(Code::PatchFailed, message).with_hint("`midrun settings` shows the current value")
}
