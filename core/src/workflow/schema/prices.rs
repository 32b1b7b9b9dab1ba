//! What a look at a value may cost under one schema, worked out before the schema is compiled.

use std::collections::BTreeSet;

use serde_json::Value;

use super::patterns::Patterns;
use crate::json::canonical_len;

/// A value cannot tell which keyword is looking at it, so it charges for the dearest that the schema has.
#[derive(Clone, Copy, Debug, Default)]
pub struct Prices {
    pub patterns: Patterns,
    pub backtracks: bool,
    pub divides: bool,
    pub has_formats: bool,
    /// The size of the largest part of the schema that an error keeps a copy of.
    pub quoted_bytes: u64,
    /// The most patterns that one member's name is matched against.
    pub patterns_per_name: u64,
    /// The most `$ref`s that can follow each other with no look between them.
    pub unseen_references: u64,
}

impl Prices {
    pub fn of(schema: &Value, patterns: Patterns) -> Self {
        let mut prices = Self { patterns, ..Self::default() };
        let mut references = BTreeSet::new();
        let mut is_old_draft = false;
        let mut changes_base = false;
        each_member(schema, &mut |keyword, value| match (keyword, value) {
            ("multipleOf", Value::Number(_)) => prices.divides = true,
            ("format", Value::String(_)) => prices.has_formats = true,
            ("patternProperties", Value::Object(patterns)) => {
                prices.patterns_per_name = prices.patterns_per_name.max(patterns.len() as u64);
            }
            ("const" | "not" | "pattern" | "required" | "dependentRequired", _) => {
                prices.quoted_bytes = prices.quoted_bytes.max(canonical_len(value) as u64);
            }
            ("$ref", Value::String(target)) => drop(references.insert(target)),
            ("$schema", Value::String(draft)) => is_old_draft |= draft.contains("draft-0"),
            ("$id" | "id", Value::String(_)) => changes_base |= schema.get(keyword) != Some(value),
            _ => {}
        });

        // Up to draft 7, whatever stands beside a `$ref` is ignored, and so is its toll.
        if is_old_draft {
            let may_lead_to_another = |reference: &&&String| {
                let target = reference.strip_prefix('#').and_then(|at| schema.pointer(at));
                changes_base || target.is_none_or(|target| target.get("$ref").is_some())
            };
            prices.unseen_references = references.iter().filter(may_lead_to_another).count() as u64;
        }
        prices
    }
}

/// A `$ref` can make a schema of any object in the document, so all of it is searched.
fn each_member<'a>(part: &'a Value, visit: &mut impl FnMut(&'a str, &'a Value)) {
    for item in part.as_array().into_iter().flatten() {
        each_member(item, visit);
    }
    for (name, value) in part.as_object().into_iter().flatten() {
        visit(name, value);
        each_member(value, visit);
    }
}
