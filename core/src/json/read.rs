//! A reader that refuses whatever would not survive being stored and read back.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::text::clip;
use crate::{Code, Error, Result, limits};

/// Reads JSON text. What is malformed or ambiguous is an error of kind `code`.
pub fn parse(text: &str, code: Code) -> Result<Value> {
    serde_json::from_str(text).map(|Strict(value)| value).map_err(|error| {
        if error.to_string().starts_with("recursion limit exceeded") {
            return limits::DEPTH.exceeded("more than 127");
        }
        Error::new(code, format!("not valid JSON: {error}"))
            .with_hint("JSON has double-quoted strings, and no comments or trailing commas")
    })
}

/// Holds a value that was not read by [`parse`] to the same rules.
pub fn normalise(value: Value, code: Code) -> Result<Value> {
    Strict::deserialize(value)
        .map(|Strict(value)| value)
        .map_err(|error| Error::new(code, error.to_string()))
}

/// How many arrays and objects nest in `value`.
pub fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// The one representation of a number that was written with a fraction or exponent: `1.0` is `1`.
pub(crate) fn number(float: f64) -> Result<Value, String> {
    // Integers just outside the range arrive here rounded onto its ends, so the ends are refused.
    if !(float > i64::MIN as f64 && float < u64::MAX as f64) {
        return Err(format!("{float:e} is outside the 64-bit integer range; write it as a string"));
    }
    Ok(match float.fract() {
        0.0 if float.is_sign_negative() => (float as i64).into(),
        0.0 => (float as u64).into(),
        _ => float.into(),
    })
}

/// serde_json gives these names a meaning of its own if any crate in the build enables `raw_value`.
pub(crate) fn member_name(name: &str, members: &Map<String, Value>) -> Result<(), String> {
    if name.starts_with("$serde_json::private::") {
        Err(format!("the key `{}` is reserved", clip(name, 64)))
    } else if members.contains_key(name) {
        Err(format!("duplicate key `{}`", clip(name, 64)))
    } else {
        Ok(())
    }
}

struct Strict(Value);

impl<'de> Deserialize<'de> for Strict {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(StrictVisitor).map(Self)
    }
}

struct StrictVisitor;

impl<'de> Visitor<'de> for StrictVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, integer: i64) -> Result<Value, E> {
        Ok(integer.into())
    }

    fn visit_u64<E>(self, integer: u64) -> Result<Value, E> {
        Ok(integer.into())
    }

    fn visit_f64<E: de::Error>(self, float: f64) -> Result<Value, E> {
        number(float).map_err(E::custom)
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_string<E>(self, text: String) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Strict(item)) = access.next_element()? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some(name) = access.next_key::<String>()? {
            member_name(&name, &members).map_err(de::Error::custom)?;
            members.insert(name, access.next_value::<Strict>()?.0);
        }
        Ok(members.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::canonical_string;

    fn round_trip(text: &str) -> Result<String> {
        parse(text, Code::InvalidPatch).map(|value| canonical_string(&value))
    }

    #[test]
    fn numbers_have_one_form() {
        assert_eq!(round_trip("[1.0,-2.0,-0,1e3,0.5,1e-7]").unwrap(), "[1,-2,0,1000,0.5,1e-7]");
        let exact =
            "[1.5777777777770001,9007199254740993,18446744073709551615,-9223372036854775808]";
        assert_eq!(round_trip(exact).unwrap(), exact);
    }

    #[test]
    fn what_json_cannot_hold_is_refused() {
        let bytes = de::value::BytesDeserializer::<de::value::Error>::new(b"");
        assert!(
            Strict::deserialize(bytes).is_err_and(|it| it.to_string().ends_with("a JSON value"))
        );
    }

    #[test]
    fn what_would_not_survive_is_refused() {
        for (text, cause) in [
            ("18446744073709551616", "write it as a string"),
            ("-9223372036854775809", "write it as a string"),
            (r#"{"a":1,"a":2}"#, "duplicate key `a`"),
            (r#""\ud800""#, "hex escape"),
            (r#"{"$serde_json::private::RawValue":"1"}"#, "reserved"),
            (&"[".repeat(200), "too deep"),
        ] {
            let error = round_trip(text).unwrap_err();
            assert!(error.message().contains(cause), "{text}: {error}");
        }
    }
}
