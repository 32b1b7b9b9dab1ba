//! Short forms of large values.

use serde_json::{Map, Value};

use super::{canonical_len, canonical_string};
use crate::text::{clip, fair_share};

/// The two quotes, the colon and the comma that each member needs.
const PUNCTUATION_BYTES: usize = 4;
/// A member that is cut shorter than this says nothing.
const SMALLEST_SHARE: usize = 12;

/// `value` in at most `budget` bytes. An object's large members are cut first, so that one long list
/// does not hide the small setting after it.
pub fn abbreviate(value: &Value, budget: usize) -> String {
    let text = match value {
        Value::Object(members) if canonical_len(value) > budget => {
            abbreviate_members(members, budget)
        }
        _ => canonical_string(value),
    };
    clip(&text, budget).into_owned()
}

fn abbreviate_members(members: &Map<String, Value>, budget: usize) -> String {
    let shown = || members.iter().take(budget / PUNCTUATION_BYTES);
    let name_bytes: usize = shown().map(|(name, _)| name.len() + PUNCTUATION_BYTES).sum();
    let sizes = shown().map(|(_, value)| canonical_len(value));
    let share = fair_share(sizes, budget.saturating_sub(name_bytes + 1)).max(SMALLEST_SHARE);
    let mut parts = Vec::new();
    for (name, value) in shown() {
        parts.push(format!("{}:{}", Value::from(name.as_str()), abbreviate(value, share)));
    }
    format!("{{{}}}", parts.join(","))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_that_just_fits_is_shown_in_canonical_form() {
        let value = json!({"\u{fb33}": 1, "😀": 2});
        assert_eq!(abbreviate(&value, canonical_len(&value)), canonical_string(&value));
    }

    #[test]
    fn a_large_member_does_not_hide_a_small_one() {
        let value = json!({"instructions": ["x".repeat(500)], "merge": "ask"});
        assert_eq!(abbreviate(&value, 50), r#"{"instructions":["xxxxxxxxxxxxxx…,"merge":"ask"}"#);
        assert_eq!(abbreviate(&value, 600), canonical_string(&value));
    }
}
