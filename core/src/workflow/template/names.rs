//! The names that a template sees, and the JSON values behind them.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use minijinja::value::{Enumerator, Object, ObjectRepr, Serde};
use serde_json::Value;
use smol_str::SmolStr;

/// Names and their values.
#[derive(Clone, Debug, Default)]
pub struct Names(Vec<(SmolStr, minijinja::Value)>);

/// A JSON value that templates can read. Each part of it is converted once, when it is first looked at.
#[derive(Clone, Debug)]
pub struct Shared(minijinja::Value);

impl<V: Into<Arc<Value>>> From<V> for Shared {
    fn from(value: V) -> Self {
        let root = value.into();
        Self(convert(&root, &root, Vec::new))
    }
}

impl Names {
    pub fn insert(&mut self, name: &str, value: impl Into<Shared>) {
        self.0.push((name.into(), value.into().0));
    }

    pub fn nest(&mut self, name: &str, inner: Self) {
        self.0.push((name.into(), minijinja::Value::from_object(inner)));
    }

    pub(super) fn into_value(self) -> minijinja::Value {
        minijinja::Value::from_object(self)
    }
}

impl Object for Names {
    fn get_value(self: &Arc<Self>, key: &minijinja::Value) -> Option<minijinja::Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<minijinja::Value> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value.clone())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.0.iter().map(|(name, _)| name.as_str().into()).collect())
    }
}

/// `part` is the value in `root` that `path` leads to.
fn convert(root: &Arc<Value>, part: &Value, path: impl FnOnce() -> Vec<Key>) -> minijinja::Value {
    let location = || Location { root: root.clone(), path: path() };
    match part {
        Value::Object(_) => {
            minijinja::Value::from_object(Map { location: location(), members: OnceLock::new() })
        }
        Value::Array(items) => {
            let length = items.len();
            minijinja::Value::from_object(List {
                location: location(),
                length,
                items: OnceLock::new(),
            })
        }
        scalar => Serde(scalar).into(),
    }
}

#[derive(Clone, Debug)]
enum Key {
    Member(SmolStr),
    Item(usize),
}

/// Where a list or map stands in a shared value.
#[derive(Debug)]
struct Location {
    root: Arc<Value>,
    path: Vec<Key>,
}

impl Location {
    fn value(&self) -> &Value {
        self.path.iter().fold(&self.root, |value, key| match key {
            Key::Member(name) => &value[name.as_str()],
            Key::Item(index) => &value[*index],
        })
    }

    fn child(&self, key: Key, value: &Value) -> minijinja::Value {
        convert(&self.root, value, || [self.path.as_slice(), &[key]].concat())
    }
}

#[derive(Debug)]
struct Map {
    location: Location,
    /// Sorted here, since any crate in the build can give JSON maps the order of insertion.
    members: OnceLock<BTreeMap<SmolStr, minijinja::Value>>,
}

impl Map {
    fn members(&self) -> &BTreeMap<SmolStr, minijinja::Value> {
        self.members.get_or_init(|| {
            let members = self.location.value().as_object().into_iter().flatten();
            members
                .map(|(name, member)| {
                    (name.into(), self.location.child(Key::Member(name.into()), member))
                })
                .collect()
        })
    }
}

impl Object for Map {
    fn get_value(self: &Arc<Self>, key: &minijinja::Value) -> Option<minijinja::Value> {
        self.members().get(key.as_str()?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        minijinja::value::ObjectExt::mapped_rev_enumerator(self, |map| {
            Box::new(map.members().keys().map(|name| name.as_str().into()))
        })
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.members().len())
    }
}

#[derive(Debug)]
struct List {
    location: Location,
    length: usize,
    items: OnceLock<Vec<minijinja::Value>>,
}

impl Object for List {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &minijinja::Value) -> Option<minijinja::Value> {
        let items = self.items.get_or_init(|| {
            let items = self.location.value().as_array().into_iter().flatten().enumerate();
            items.map(|(index, item)| self.location.child(Key::Item(index), item)).collect()
        });
        items.get(key.as_usize()?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.length)
    }
}
