//! Templates and expressions. They are minijinja's, made strict and bounded.
//!
//! Each is parsed, and then rewritten so that its operators and filters go through our
//! own: those give the right value or an error, and charge for their work.

mod budget;
mod convert;
mod filters;
mod lint;
mod names;
mod operators;
mod program;
mod reads;
mod rewrite;
mod weigh;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub use budget::Budget;
pub use lint::Lint;
pub use names::{Names, Shared};
pub use reads::Reads;

use crate::limits;
use program::Program;

/// Text with `{{ insertions }}`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Template {
    source: String,
    #[serde(skip)]
    program: OnceLock<Result<Program, String>>,
}

/// The output of a template.
#[derive(Debug)]
pub struct Rendered {
    pub text: String,
    /// Where large values were inserted.
    pub insertions: Vec<Range<usize>>,
}

impl Template {
    /// The text, if it is the same whatever the run holds.
    pub fn literal(&self) -> Option<&str> {
        (!self.source.contains('{')).then_some(&self.source)
    }

    pub fn reads(&self) -> &Reads {
        if self.literal().is_some() {
            return Reads::NONE;
        }
        self.program().map_or(Reads::NONE, Program::reads)
    }

    pub fn render(&self, names: &Names, budget: &Budget) -> Result<Rendered, String> {
        if let Some(text) = self.literal() {
            return Ok(Rendered { text: text.into(), insertions: vec![] });
        }
        let rendered = self.program()?.render(names, budget)?;
        limits::RENDERED.check(rendered.text.len()).map_err(|error| error.to_string())?;
        Ok(rendered)
    }

    fn program(&self) -> Result<&Program, String> {
        self.program.get_or_init(|| Program::template(&self.source)).as_ref().map_err(String::clone)
    }
}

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

    fn program(&self) -> Result<&Program, String> {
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
            Self::Map(members) => {
                members.iter().map(|(name, it)| Ok((name.as_str(), it.evaluate(leaf)?))).collect()
            }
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
