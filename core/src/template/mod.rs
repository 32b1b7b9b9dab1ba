//! Templates and expressions: minijinja, strict about undefined names and bounded in work.

mod lint;
mod scope;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Serde, ValueKind};
use minijinja::{AutoEscape, Environment, Expression, OutputSpanKind, UndefinedBehavior};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub use lint::Lint;
pub use scope::{Names, Reads};

use crate::{Code, json, limits};

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    let syntax = SyntaxConfig::builder().keep_trailing_newline(true).build();
    environment.set_syntax(syntax.expect("the default delimiters are valid"));
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_fuel(Some(limits::TEMPLATE_FUEL));
    // Debug output differs between builds, and errors are recorded.
    environment.set_debug(false);
    environment.remove_global("debug");
    environment.set_formatter(|out, _, value| {
        // Strict mode lets only an inline `if` without an `else` get here undefined.
        if value.is_undefined() { Ok(()) } else { Ok(out.write_str(&print(value)?)?) }
    });
    environment.add_filter("string", |value: &minijinja::Value| print(value));
    environment.add_filter("join", |items: &minijinja::Value, between: Option<&str>| {
        let items = items.try_iter()?.map(|item| print(&item)).collect::<Result<Vec<_>, _>>()?;
        Ok::<_, minijinja::Error>(items.join(between.unwrap_or_default()))
    });
    environment
});

/// Text with `{{ insertions }}`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Template {
    source: String,
    #[serde(skip)]
    reads: OnceLock<Reads>,
}

/// The output of a template.
#[derive(Debug)]
pub struct Rendered {
    pub text: String,
    /// Where values were inserted.
    pub insertions: Vec<Range<usize>>,
}

impl Template {
    /// The text, if it is the same whatever the run holds.
    pub fn literal(&self) -> Option<&str> {
        (!self.source.contains('{')).then_some(&self.source)
    }

    pub fn reads(&self) -> &Reads {
        self.reads.get_or_init(|| {
            let template = ENVIRONMENT.template_from_str(&self.source);
            Reads::new(template.map(|it| it.undeclared_variables(true)).unwrap_or_default())
        })
    }

    pub fn render(&self, names: &Names) -> Result<Rendered, String> {
        if let Some(text) = self.literal() {
            return Ok(Rendered { text: text.into(), insertions: vec![] });
        }
        let (text, spans) = ENVIRONMENT
            .template_from_str(&self.source)
            .and_then(|template| template.render_with_spans(names.value()))
            .map_err(|error| describe(&error, &self.source))?;
        limits::RENDERED.check(text.len()).map_err(|error| error.to_string())?;
        let inserted = spans.iter().filter(|span| span.kind() == OutputSpanKind::Expression);
        Ok(Rendered { text, insertions: inserted.map(|span| span.output_range()).collect() })
    }
}

/// An expression, such as `settings.merge == "allow"`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Expr {
    source: String,
    #[serde(skip)]
    compiled: OnceLock<Result<(Expression<'static, 'static>, Reads), String>>,
}

impl Expr {
    pub fn source(&self) -> &str {
        &self.source
    }

    fn compiled(&self) -> Result<&(Expression<'static, 'static>, Reads), String> {
        let compile = || {
            let expression = ENVIRONMENT
                .compile_expression_owned(self.source.clone())
                .map_err(|error| describe(&error, &self.source))?;
            let reads = Reads::new(expression.undeclared_variables(true));
            Ok((expression, reads))
        };
        self.compiled.get_or_init(compile).as_ref().map_err(String::clone)
    }

    pub fn reads(&self) -> &Reads {
        self.compiled().map_or(Reads::NONE, |(_, reads)| reads)
    }

    pub fn evaluate(&self, names: &Names) -> Result<Value, String> {
        let result = self.compiled()?.0.eval(names.value()).and_then(|value| to_json(&value, 0));
        result.map_err(|error| describe(&error, &self.source))
    }

    pub fn is_true(&self, names: &Names) -> Result<bool, String> {
        self.evaluate(names).map(|value| minijinja::Value::from(Serde(value)).is_true())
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
            Value::String(source) => Self::Expr(Expr { source, compiled: OnceLock::new() }),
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

/// Text as it is and anything else as JSON, where minijinja would print `True`, `None` or nothing.
fn print(value: &minijinja::Value) -> Result<String, minijinja::Error> {
    value
        .as_str()
        .map_or_else(|| Ok(json::canonical_string(&to_json(value, 0)?)), |text| Ok(text.into()))
}

/// Converts a result. Serde would turn an undefined value into null, so this walks it instead.
fn to_json(value: &minijinja::Value, depth: usize) -> Result<Value, minijinja::Error> {
    let invalid = |why: String| minijinja::Error::new(minijinja::ErrorKind::InvalidOperation, why);
    limits::DEPTH.check(depth).map_err(|error| invalid(error.to_string()))?;
    match value.kind() {
        ValueKind::Undefined => Err(minijinja::ErrorKind::UndefinedError.into()),
        ValueKind::Seq | ValueKind::Iterable => {
            value.try_iter()?.map(|item| to_json(&item, depth + 1)).collect()
        }
        ValueKind::Map => value
            .try_iter()?
            .map(|key| Ok((key.to_string(), to_json(&value.get_item(&key)?, depth + 1)?)))
            .collect(),
        ValueKind::Number if !value.is_integer() => {
            json::number(value.clone().try_into()?).map_err(invalid)
        }
        _ => serde_json::to_value(value)
            .map_err(|error| error.to_string())
            .and_then(|it| json::normalise(it, Code::InvalidOutput).map_err(|e| e.to_string()))
            .map_err(invalid),
    }
}

fn describe(error: &minijinja::Error, source: &str) -> String {
    // The range of a failed lookup leaves out the names before it.
    let whole = |range: Range<usize>| {
        let before = source
            .get(..range.start)?
            .trim_end_matches(|c: char| c.is_alphanumeric() || "_.".contains(c));
        source.get(before.len()..range.end)
    };
    let place = error.range().and_then(whole).unwrap_or(source);
    let place = crate::text::clip(place.trim(), 120);
    match (error.kind(), error.detail()) {
        (minijinja::ErrorKind::UndefinedError, _) => format!("`{place}` uses an undefined value"),
        (kind, Some(detail)) => format!("{kind} at `{place}`: {detail}"),
        (kind, None) => format!("{kind} at `{place}`"),
    }
}
