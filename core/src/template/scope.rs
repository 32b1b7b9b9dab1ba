//! The names that a template sees.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use minijinja::value::{Enumerator, Object, Serde};
use serde_json::{Map, Value};

/// The dotted names that a template or expression looks up, such as `outputs.test.stdout`.
#[derive(Debug)]
pub struct Reads(BTreeSet<String>);

impl Reads {
    pub(super) const NONE: &'static Self = &Self(BTreeSet::new());

    pub(super) fn new(names: HashSet<String>) -> Self {
        Self(names.into_iter().collect())
    }

    /// Each name as its root and, unless the root is used whole, the member below it.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.0.iter().map(|name| {
            let mut parts = name.split('.');
            (parts.next().unwrap_or_default(), parts.next())
        })
    }

    pub fn uses(&self, root: &str) -> bool {
        self.iter().any(|(used, _)| used == root)
    }

    /// Whether `root.member` may be looked up.
    pub fn reaches(&self, root: &str, member: &str) -> bool {
        self.iter().any(|(used, below)| used == root && below.is_none_or(|name| name == member))
    }
}

/// Names and their values. Nothing is converted until a template looks it up.
#[derive(Clone, Debug, Default)]
pub struct Names(Vec<(smol_str::SmolStr, minijinja::Value)>);

impl Names {
    pub fn insert(&mut self, name: &str, value: impl Into<Arc<Value>>) {
        let value: Arc<Value> = value.into();
        let value = match &*value {
            Value::Object(_) => minijinja::Value::from_object(Members(value)),
            other => Serde(other).into(),
        };
        self.0.push((name.into(), value));
    }

    pub fn nest(&mut self, name: &str, inner: Self) {
        self.0.push((name.into(), minijinja::Value::from_object(inner)));
    }

    pub(super) fn value(&self) -> minijinja::Value {
        minijinja::Value::from_object(self.clone())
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

/// A JSON object whose members are converted one at a time.
#[derive(Debug)]
struct Members(Arc<Value>);

impl Object for Members {
    fn get_value(self: &Arc<Self>, key: &minijinja::Value) -> Option<minijinja::Value> {
        self.0.get(key.as_str()?).map(|member| Serde(member).into())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        // Any crate in the build can give the map insertion order, which the log does not keep.
        let names: BTreeSet<_> = self.0.as_object().into_iter().flat_map(Map::keys).collect();
        Enumerator::Values(names.into_iter().map(|name| name.as_str().into()).collect())
    }
}
