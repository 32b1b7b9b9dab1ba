//! Follows a value through patches, and keeps track of which change wrote each part of it.

use std::collections::BTreeMap;

use json_patch::jsonptr::Pointer;
use json_patch::{AddOperation, PatchOperation, RemoveOperation};
use midrun_core::log::patch;
use midrun_core::{Error, Result, json};
use serde_json::Value;

/// A value, and for each of its parts the author `A` that last wrote it.
pub struct AuthoredValue<A> {
    value: Value,
    authors: AuthorTree<A>,
}

/// A scalar or an empty container, with its author.
pub struct Leaf<'a, A> {
    pub path: String,
    pub value: &'a Value,
    pub author: &'a A,
}

/// A tree of the value's shape, so that authors shift with the items that they belong to.
struct AuthorTree<A> {
    author: A,
    members: BTreeMap<String, Self>,
    items: Vec<Self>,
}

/// What a write does at a position in a list. In an object, both overwrite the member.
#[derive(Clone, Copy, PartialEq)]
enum Placement {
    Insert,
    Overwrite,
}

impl<A: Clone> AuthoredValue<A> {
    pub fn new(value: Value, author: &A) -> Self {
        let authors = AuthorTree::new(&value, None, author);
        Self { value, authors }
    }

    pub fn value(&self) -> &Value {
        &self.value
    }

    /// Applies an operation, and credits `author` with what it writes.
    pub fn apply(&mut self, operation: &PatchOperation, author: &A) -> Result<()> {
        match operation {
            PatchOperation::Test(_) => Ok(()),
            PatchOperation::Add(add) => self.add(&add.path, add.value.clone(), author),
            PatchOperation::Remove(remove) => self.remove(&remove.path, author),
            PatchOperation::Replace(replace) => {
                self.note_write(&replace.path, &replace.value, Placement::Overwrite, author)
                    .ok_or_else(does_not_apply)?;
                patch::apply(&mut self.value, operation)
            }
            PatchOperation::Copy(copy) => self.add(&copy.path, self.copy_of(&copy.from)?, author),
            // The target of a move is a place in the value as it is after the removal.
            PatchOperation::Move(moved) => {
                let value = self.copy_of(&moved.from)?;
                self.remove(&moved.from, author)?;
                self.add(&moved.path, value, author)
            }
        }
    }

    /// The leaves at or below `path`, or `None` if nothing is there.
    pub fn leaves(&self, path: &str) -> Option<Vec<Leaf<'_, A>>> {
        let value = self.value.pointer(path)?;
        let mut tree = &self.authors;
        for token in Pointer::parse(path).ok()?.tokens() {
            tree = if tree.items.is_empty() {
                tree.members.get(&*token.decoded())?
            } else {
                &tree.items[token.to_index().ok()?.for_len(tree.items.len()).ok()?]
            };
        }
        let mut leaves = Vec::new();
        tree.collect_leaves(value, path.into(), &mut leaves);
        Some(leaves)
    }

    fn copy_of(&self, path: &Pointer) -> Result<Value> {
        path.resolve(&self.value).cloned().map_err(|_| does_not_apply())
    }

    fn add(&mut self, path: &Pointer, value: Value, author: &A) -> Result<()> {
        self.note_write(path, &value, Placement::Insert, author).ok_or_else(does_not_apply)?;
        let operation = PatchOperation::Add(AddOperation { path: path.to_buf(), value });
        patch::apply(&mut self.value, &operation)
    }

    fn remove(&mut self, path: &Pointer, author: &A) -> Result<()> {
        self.note_removal(path, author).ok_or_else(does_not_apply)?;
        let operation = PatchOperation::Remove(RemoveOperation { path: path.to_buf() });
        patch::apply(&mut self.value, &operation)
    }

    /// Updates the authors for a write that the value has not had yet.
    fn note_write(
        &mut self,
        path: &Pointer,
        written: &Value,
        placement: Placement,
        author: &A,
    ) -> Option<()> {
        let Some((parent_path, token)) = path.split_back() else {
            self.authors = AuthorTree::new(written, Some((&self.value, &self.authors)), author);
            return Some(());
        };
        let parent = parent_path.resolve(&self.value).ok()?;
        let tree = self.authors.subtree_mut(parent_path)?;
        let Value::Array(items) = parent else {
            let name = token.decoded().into_owned();
            let old = parent.get(&name).zip(tree.members.get(&name));
            let new = AuthorTree::new(written, old, author);
            tree.members.insert(name, new);
            return Some(());
        };
        let index = token.to_index().ok()?.for_len_incl(items.len()).ok()?;
        if placement == Placement::Insert {
            tree.items.insert(index, AuthorTree::new(written, None, author));
        } else {
            let old = (items.get(index)?, tree.items.get(index)?);
            tree.items[index] = AuthorTree::new(written, Some(old), author);
        }
        Some(())
    }

    /// The parent gets the new author, so that an emptied list names who emptied it.
    fn note_removal(&mut self, path: &Pointer, author: &A) -> Option<()> {
        let (parent_path, token) = path.split_back()?;
        let tree = self.authors.subtree_mut(parent_path)?;
        tree.author = author.clone();
        let was_member = tree.members.remove(&*token.decoded()).is_some();
        if !was_member {
            let index = token.to_index().ok()?.for_len(tree.items.len()).ok()?;
            tree.items.remove(index);
        }
        Some(())
    }
}

impl<A: Clone> AuthorTree<A> {
    /// The authors of `value`, written over `old`. Rewriting a parent does not take over the parts
    /// of it that stay the same.
    fn new(value: &Value, old: Option<(&Value, &Self)>, author: &A) -> Self {
        let mut tree = Self { author: author.clone(), members: BTreeMap::new(), items: Vec::new() };
        match value {
            Value::Object(members) => {
                for (name, member) in members {
                    let old_member =
                        old.and_then(|(old, tree)| old.get(name).zip(tree.members.get(name)));
                    tree.members.insert(name.clone(), Self::of_part(member, old_member, author));
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    let old_item =
                        old.and_then(|(old, tree)| old.get(index).zip(tree.items.get(index)));
                    tree.items.push(Self::of_part(item, old_item, author));
                }
            }
            _ => {}
        }
        tree
    }

    fn of_part(part: &Value, old: Option<(&Value, &Self)>, author: &A) -> Self {
        match old {
            Some((old_part, old_tree)) if old_part == part => {
                Self::new(part, old, &old_tree.author)
            }
            _ => Self::new(part, old, author),
        }
    }

    fn subtree_mut(&mut self, path: &Pointer) -> Option<&mut Self> {
        let mut tree = self;
        for token in path.tokens() {
            tree = match tree.items.len() {
                0 => tree.members.get_mut(&*token.decoded())?,
                length => &mut tree.items[token.to_index().ok()?.for_len(length).ok()?],
            };
        }
        Some(tree)
    }

    fn collect_leaves<'a>(&'a self, value: &'a Value, path: String, leaves: &mut Vec<Leaf<'a, A>>) {
        if self.members.is_empty() && self.items.is_empty() {
            leaves.push(Leaf { path, value, author: &self.author });
            return;
        }
        for (name, tree) in &self.members {
            tree.collect_leaves(&value[name], json::child(&path, name), leaves);
        }
        for (index, tree) in self.items.iter().enumerate() {
            tree.collect_leaves(&value[index], json::child(&path, index), leaves);
        }
    }
}

fn does_not_apply() -> Error {
    Error::corrupt("a recorded patch does not apply")
}

#[cfg(test)]
mod tests {
    use midrun_core::log::Patch;
    use serde_json::json;

    use super::*;

    /// The leaves that the operation is credited with. The initial value is by "old".
    fn credited(operation: Value) -> Result<String> {
        let mut plain = json!({"list": ["a", "b"], "map": {"k": 1, "l": 2}, "one": [0]});
        let mut authored = AuthoredValue::new(plain.clone(), &"old");
        let patch = Patch::from_value(Value::Array(vec![operation])).unwrap();
        authored.apply(&patch.operations()[0], &"new")?;
        patch.replay(&mut plain).unwrap();
        assert_eq!(*authored.value(), plain);

        let mut leaves = authored.leaves("").unwrap();
        for leaf in &leaves {
            assert_eq!(plain.pointer(&leaf.path), Some(leaf.value));
        }
        leaves.retain(|leaf| *leaf.author == "new");
        Ok(midrun_core::text::list(leaves.iter().map(|leaf| &leaf.path)))
    }

    #[test]
    fn an_operation_is_credited_with_what_it_wrote_and_not_with_what_it_shifted() {
        for (operation, expected) in [
            (json!({"op": "test", "path": "/map/k", "value": 1}), ""),
            (json!({"op": "add", "path": "/list/0", "value": "a"}), "/list/0"),
            (json!({"op": "add", "path": "/list/-", "value": [1, 2]}), "/list/2/0, /list/2/1"),
            (json!({"op": "add", "path": "/map/a~1b", "value": {}}), "/map/a~1b"),
            (json!({"op": "replace", "path": "/list/1", "value": "b"}), "/list/1"),
            (json!({"op": "replace", "path": "/map", "value": {"k": 1, "l": 3}}), "/map/l"),
            (json!({"op": "replace", "path": "", "value": {"one": [0, 1]}}), "/one/1"),
            (json!({"op": "remove", "path": "/list/0"}), ""),
            (json!({"op": "remove", "path": "/one/0"}), "/one"),
            (json!({"op": "copy", "from": "/map/k", "path": "/list/1"}), "/list/1"),
            (json!({"op": "move", "from": "/list/0", "path": "/list/1"}), "/list/1"),
            (json!({"op": "move", "from": "/one/0", "path": "/map/k"}), "/map/k, /one"),
        ] {
            assert_eq!(credited(operation.clone()).as_deref(), Ok(expected), "{operation}");
        }
    }

    #[test]
    fn an_operation_that_does_not_apply_is_an_error() {
        for operation in [
            json!({"op": "add", "path": "/list/3", "value": 1}),
            json!({"op": "add", "path": "/map/k/below", "value": 1}),
            json!({"op": "replace", "path": "/list/-", "value": 1}),
            json!({"op": "remove", "path": "/absent"}),
            json!({"op": "copy", "from": "/absent", "path": "/map/k"}),
        ] {
            assert!(credited(operation.clone()).is_err(), "{operation}");
        }
    }
}
