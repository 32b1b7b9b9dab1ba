//! What a schema's regular expressions can cost, worked out before any of them is compiled.
//!
//! The validator's library compiles and matches patterns where we cannot count its work. A few bytes
//! such as `\p{L}{100}` compile to megabytes, and a match can take as many steps for each byte of
//! the text as the pattern has positions.

use std::collections::BTreeSet;

use fancy_regex::Expr;
use serde_json::Value;

/// Compiled sizes are in units of about one range of characters, or 70 bytes of memory.
const SIZE_OF_A_PATTERN: u64 = 60;
const SIZE_OF_A_CLASS: u64 = 20;
const SIZE_OF_A_UNICODE_PROPERTY: u64 = 700;

/// The patterns of one schema, taken together.
#[derive(Clone, Copy, Debug, Default)]
pub struct Patterns {
    pub compiled_size: u64,
    /// The most positions in any `pattern`.
    pub positions_for_texts: u64,
    /// The most positions in any key of `patternProperties`.
    pub positions_for_names: u64,
}

/// A pattern or a part of one, with its repetitions written out.
#[derive(Clone, Copy, Default)]
struct Extent {
    compiled_size: u64,
    /// How many characters and classes it has.
    positions: u64,
}

impl Patterns {
    pub fn of(schema: &Value) -> Self {
        let mut for_texts = BTreeSet::new();
        let mut for_names = BTreeSet::new();
        collect(schema, &mut for_texts, &mut for_names);

        let mut patterns = Self::default();
        for pattern in for_texts.union(&for_names) {
            let Extent { compiled_size, positions } = Extent::of_pattern(pattern);
            patterns.compiled_size = patterns.compiled_size.saturating_add(compiled_size);
            if for_texts.contains(pattern) {
                patterns.positions_for_texts = patterns.positions_for_texts.max(positions);
            }
            if for_names.contains(pattern) {
                patterns.positions_for_names = patterns.positions_for_names.max(positions);
            }
        }
        patterns
    }
}

/// A `$ref` can make a schema of any object in the document, so all of it is searched.
fn collect<'a>(
    value: &'a Value,
    for_texts: &mut BTreeSet<&'a str>,
    for_names: &mut BTreeSet<&'a str>,
) {
    match value {
        Value::Array(items) => {
            for item in items {
                collect(item, for_texts, for_names);
            }
        }
        Value::Object(members) => {
            if let Some(Value::String(pattern)) = members.get("pattern") {
                for_texts.insert(pattern);
            }
            if let Some(Value::Object(by_pattern)) = members.get("patternProperties") {
                for_names.extend(by_pattern.keys().map(String::as_str));
            }
            for member in members.values() {
                collect(member, for_texts, for_names);
            }
        }
        _ => {}
    }
}

impl Extent {
    /// A pattern that cannot be parsed has no extent. The validator refuses it with its own message.
    fn of_pattern(pattern: &str) -> Self {
        let Ok(translated) = jsonschema_regex::to_rust_regex(pattern) else {
            return Self::default();
        };
        let Ok(tree) = Expr::parse_tree(&translated) else { return Self::default() };
        Self::of(&tree.expr).plus(Self { compiled_size: SIZE_OF_A_PATTERN, positions: 0 })
    }

    fn of(expr: &Expr) -> Self {
        match expr {
            Expr::Literal { val, .. } => {
                let bytes = val.len() as u64;
                Self { compiled_size: bytes, positions: bytes }
            }
            Expr::Any { .. } => Self { compiled_size: SIZE_OF_A_CLASS, positions: 1 },
            Expr::Delegate { inner: class, casei: ignores_case } => {
                let properties = class.matches(r"\p").count() + class.matches(r"\P").count();
                // Ignoring case goes through every character of the class.
                let tables = properties as u64 + if *ignores_case { 10 } else { 0 };
                let listed = class.len() as u64;
                let compiled_size = SIZE_OF_A_CLASS + listed + tables * SIZE_OF_A_UNICODE_PROPERTY;
                Self { compiled_size, positions: 1 }
            }
            Expr::Repeat { child, lo, hi, .. } => {
                let copies = if *hi == usize::MAX { *lo.max(&1) } else { *hi };
                Self::of(child).times(copies as u64)
            }
            // JSON Schema has no such syntax, and each call would be compiled in place.
            Expr::SubroutineCall(_) => Self { compiled_size: u64::MAX, positions: 1 },
            _ => expr.children_iter().map(Self::of).fold(Self::default(), Self::plus),
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            compiled_size: self.compiled_size.saturating_add(other.compiled_size),
            positions: self.positions.saturating_add(other.positions),
        }
    }

    fn times(self, copies: u64) -> Self {
        Self {
            compiled_size: self.compiled_size.saturating_mul(copies),
            positions: self.positions.saturating_mul(copies),
        }
    }
}
