//! Short forms of large values.

use serde_json::Value;

use super::{canonical_len, canonical_string};
use crate::text::{clip, fair_share};

/// `value` in at most `budget` bytes. An object's large members are cut first, so that one long list
/// does not hide the small setting after it.
pub fn sketch(value: &Value, budget: usize) -> String {
    let text = match value {
        Value::Object(members) if canonical_len(value) > budget => {
            let shown = || members.iter().take(budget / 4);
            let names: usize = shown().map(|(name, _)| name.len() + 4).sum();
            let sizes = shown().map(|(_, value)| canonical_len(value));
            let share = fair_share(sizes, budget.saturating_sub(names + 1)).max(12);
            let parts: Vec<String> = shown()
                .map(|(name, value)| format!("{}:{}", Value::from(&**name), sketch(value, share)))
                .collect();
            format!("{{{}}}", parts.join(","))
        }
        _ => canonical_string(value),
    };
    clip(&text, budget).into_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_that_just_fits_is_shown_in_canonical_form() {
        let value = json!({"\u{fb33}": 1, "😀": 2});
        assert_eq!(sketch(&value, canonical_len(&value)), canonical_string(&value));
    }

    #[test]
    fn a_large_member_does_not_hide_a_small_one() {
        let value = json!({"instructions": ["x".repeat(500)], "merge": "ask"});
        assert_eq!(sketch(&value, 50), r#"{"instructions":["xxxxxxxxxxxxxx…,"merge":"ask"}"#);
        assert_eq!(sketch(&value, 600), canonical_string(&value));
    }
}
