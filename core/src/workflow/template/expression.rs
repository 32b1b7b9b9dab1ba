//! Expressions, which give JSON values.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::program::Program;
use super::{Budget, Names, Reads};

/// An expression, such as `settings.merge == "allow"`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Expr {
    source: String,
    #[serde(skip)]
    program: OnceLock<Result<Program, String>>,
}

impl Expr {
    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn reads(&self) -> &Reads {
        self.program().map_or(Reads::NONE, Program::reads)
    }

    pub fn evaluate(&self, names: &Names, budget: &Budget) -> Result<Value, String> {
        self.program()?.evaluate(names, budget)
    }

    pub fn is_true(&self, names: &Names, budget: &Budget) -> Result<bool, String> {
        let value = self.evaluate(names, budget)?;
        Ok(minijinja::Value::from(minijinja::value::Serde(value)).is_true())
    }

    pub(super) fn program(&self) -> Result<&Program, String> {
        self.program
            .get_or_init(|| Program::expression(&self.source))
            .as_ref()
            .map_err(String::clone)
    }
}

/// An expression, or a map or list whose string leaves are expressions.
#[derive(Debug, JsonSchema)]
#[schemars(with = "Value")]
pub enum Computed {
    Expr(Expr),
    List(Vec<Computed>),
    Map(BTreeMap<String, Computed>),
    Literal(Value),
}

impl Computed {
    /// Evaluates each leaf with `leaf`.
    pub fn evaluate<E>(&self, leaf: &impl Fn(&Expr) -> Result<Value, E>) -> Result<Value, E> {
        match self {
            Self::Expr(expr) => leaf(expr),
            Self::List(items) => items.iter().map(|item| item.evaluate(leaf)).collect(),
            Self::Map(members) => members
                .iter()
                .map(|(name, member)| Ok((name.as_str(), member.evaluate(leaf)?)))
                .collect(),
            Self::Literal(value) => Ok(value.clone()),
        }
    }
}

impl From<Value> for Computed {
    fn from(value: Value) -> Self {
        match value {
            Value::String(source) => Self::Expr(Expr { source, program: OnceLock::new() }),
            Value::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            Value::Object(members) => {
                Self::Map(members.into_iter().map(|(name, value)| (name, value.into())).collect())
            }
            literal => Self::Literal(literal),
        }
    }
}

impl<'de> Deserialize<'de> for Computed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(Self::from)
    }
}
