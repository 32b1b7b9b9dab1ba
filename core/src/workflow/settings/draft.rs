//! Applies a patch to a copy, authorising and bounding each operation.

use json_patch::jsonptr::Pointer;
use json_patch::{AddOperation, PatchOperation, RemoveOperation};
use serde_json::Value;

use super::rules::is_within;
use super::{Permission, Refusal, Rule, Rules};
use crate::json::{self, canonical_len};
use crate::log::patch::{changed_paths, describe, describe_path};
use crate::log::{ActorType, Patch};
use crate::{Advice, Code, Error, Hash, Result, limits};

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
    let mut peak = isize::MIN;
    let mut peak_index = 0;
    for (index, operation) in patch.operations().iter().enumerate() {
        draft.apply(operation).map_err(|error| refusal(index, error))?;
        if draft.growth > peak {
            peak = draft.growth;
            peak_index = index;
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
struct ExposedRule<'a> {
    rule: &'a Rule,
    before: Option<Value>,
}

impl<'a> Draft<'a> {
    fn apply(&mut self, operation: &PatchOperation) -> Result<()> {
        let exposed_rules = self.exposed_rules(operation);
        match operation {
            PatchOperation::Test(op) => {
                let found = self.read(&op.path)?;
                if *found != op.value {
                    let found = json::abbreviate(found, 80);
                    let expected = json::abbreviate(&op.value, 80);
                    return Err(failed(format!("the value is {found}, not {expected}")));
                }
            }
            PatchOperation::Add(op) => self.add(&op.path, op.value.clone())?,
            PatchOperation::Remove(op) => self.remove(&op.path)?,
            PatchOperation::Replace(op) => {
                self.rules.require(self.actor, Permission::Replace, &op.path)?;
                let old = canonical_len(self.get(&op.path)?);
                self.grow(&op.path, &op.value, 0, old)?;
                self.execute(operation)?;
            }
            PatchOperation::Copy(op) => self.add(&op.path, self.read(&op.from)?.clone())?,
            PatchOperation::Move(op) => {
                let value = self.read(&op.from)?.clone();
                if op.path != op.from && is_within(op.path.as_str(), op.from.as_str()) {
                    return Err(failed("a value cannot be moved into itself"));
                }
                self.remove(&op.from)?;
                self.add(&op.path, value)?;
            }
        }
        for exposed in &exposed_rules {
            self.check_side_effect(exposed)?;
        }
        Ok(())
    }

    fn read(&self, path: &Pointer) -> Result<&Value> {
        self.rules.require(self.actor, Permission::Read, path)?;
        for rule in self.rules.at_or_below(path) {
            rule.require(self.actor, Permission::Read)?;
        }
        self.get(path)
    }

    fn add(&mut self, path: &Pointer, value: Value) -> Result<()> {
        // Adding to an array inserts, and adding to an object overwrites.
        let overwritten =
            if self.is_in_array(path) { None } else { path.resolve(&self.value).ok() };
        let permission = if overwritten.is_some() { Permission::Replace } else { Permission::Add };
        self.rules.require(self.actor, permission, path)?;
        match overwritten {
            Some(old) => self.grow(path, &value, 0, canonical_len(old))?,
            None => self.grow(path, &value, self.punctuation(path, 0)?, 0)?,
        }
        self.execute(&PatchOperation::Add(AddOperation { path: path.to_buf(), value }))
    }

    fn remove(&mut self, path: &Pointer) -> Result<()> {
        self.rules.require(self.actor, Permission::Remove, path)?;
        let freed = canonical_len(self.get(path)?) + self.punctuation(path, 1)?;
        self.growth -= freed.cast_signed();
        self.execute(&PatchOperation::Remove(RemoveOperation { path: path.to_buf() }))
    }

    /// Counts the bytes that writing `value` at `path` gains, and checks the depth that it reaches.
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
        let comma = |entries: usize| if entries > own { 1 } else { 0 };
        match self.get(parent)? {
            Value::Array(items) => Ok(comma(items.len())),
            Value::Object(members) => {
                let name = token.decoded();
                json::check_member_name(&name, &Default::default()).map_err(failed)?;
                Ok(canonical_len(&name.into()) + ":".len() + comma(members.len()))
            }
            _ => {
                Err(failed(format!("{} is neither an object nor an array", describe_path(parent))))
            }
        }
    }

    fn execute(&mut self, operation: &PatchOperation) -> Result<()> {
        crate::log::patch::apply(&mut self.value, operation).map_err(|_| {
            failed(format!("{} is not a position in the array", describe_path(operation.path())))
                .with_hint("use an index up to the array's length, or `-` to append")
        })
    }

    fn get(&self, path: &Pointer) -> Result<&Value> {
        path.resolve(&self.value)
            .map_err(|_| failed(format!("nothing is at {}", describe_path(path))))
    }

    /// Whether `path` is a position in an array.
    fn is_in_array(&self, path: &Pointer) -> bool {
        path.parent().is_some_and(|parent| parent.resolve(&self.value).is_ok_and(Value::is_array))
    }

    /// The rules that do not govern the operation's own paths, but whose values it could alter by
    /// writing their parent or shifting their array.
    fn exposed_rules(&self, operation: &PatchOperation) -> Vec<ExposedRule<'a>> {
        let changes = changed_paths(operation).map(|path| path.map(|path| (path, reach(path))));
        let mut exposed = Vec::new();
        for rule in &self.rules.0 {
            let is_exposed = changes.iter().flatten().any(|(path, reach)| {
                let governs_path = is_within(path.as_str(), &rule.path);
                is_within(&rule.path, reach.as_str()) && !governs_path
            });
            if is_exposed {
                exposed.push(ExposedRule { rule, before: self.value.pointer(&rule.path).cloned() });
            }
        }
        exposed
    }

    /// If the operation did alter the rule's value, the rule must allow that.
    fn check_side_effect(&self, ExposedRule { rule, before }: &ExposedRule<'_>) -> Result<()> {
        let permission = match (before, self.value.pointer(&rule.path)) {
            (None, Some(_)) => Permission::Add,
            (Some(_), None) => Permission::Remove,
            (Some(before), Some(after)) if before != after => Permission::Replace,
            _ => return Ok(()),
        };
        rule.require(self.actor, permission)
            .map_err(|error| error.at(format_args!("it would also {permission} {}", rule.path)))
    }
}

fn failed(message: impl Into<String>) -> Error {
    Error::new(Code::PatchFailed, message).with_hint(Advice::SeeSettings)
}

/// The part of the value that a change at `path` can alter. One at an index can shift its siblings.
///
/// Whether the parent really is an array is not asked: a move can change that halfway, and the other
/// members of an object compare equal anyway.
fn reach(path: &Pointer) -> &Pointer {
    match path.split_back() {
        Some((parent, token)) if token.to_index().is_ok() => parent,
        _ => path,
    }
}
