//! JSON as midrun reads, writes and abbreviates it.

mod abbreviate;
mod canonical;
mod read;

pub use abbreviate::abbreviate;
pub use canonical::{Memo, canonical, canonical_len, canonical_string, to_canonical};
pub(crate) use read::{check_member_name, check_spelling, from_float, present};
pub use read::{depth, normalise, parse};
use serde_json::Value;

/// A value as text: a string as it is, anything else as canonical JSON.
pub fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| canonical_string(value), str::to_owned)
}

/// Lays `over` on `base`: objects merge member by member, and anything else replaces.
pub fn overlay(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (name, value) in over {
                overlay(base.entry(name).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}

/// The JSON Pointer of the member or item `token` of the value at `parent`.
pub fn child(parent: &str, token: impl std::fmt::Display) -> String {
    format!("{parent}/{}", json_patch::jsonptr::Token::new(token.to_string()).encoded())
}
