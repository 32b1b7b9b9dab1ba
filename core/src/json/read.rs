//! A reader that refuses whatever would not survive being stored and read back.

use std::cell::Cell;
use std::fmt;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::text::clip;
use crate::{Code, Error, Result, limits};

/// Reads JSON text. What is malformed or ambiguous is an error of kind `code`.
pub fn parse(text: &str, code: Code) -> Result<Value> {
    let so_far = ReadSoFar::default();
    let mut deserializer = serde_json::Deserializer::from_str(text);
    let parsed = StrictReader(&so_far)
        .deserialize(&mut deserializer)
        .and_then(|value| deserializer.end().map(|()| value));
    let invalid = |why: &dyn fmt::Display| Error::new(code, format!("not valid JSON: {why}"));
    let value = parsed.map_err(|error| {
        if so_far.is_over_limit() {
            limits::JSON_STRUCTURE
                .exceeded(format_args!("at least {}", so_far.structure_bytes.get()))
        } else if error.to_string().starts_with("recursion limit exceeded") {
            limits::DEPTH.exceeded("more than 127")
        } else {
            invalid(&error)
                .with_hint("JSON has double-quoted strings, and no comments or trailing commas")
        }
    })?;
    if so_far.has_huge_number.get() {
        for number in numbers_in(text) {
            check_spelling(number).map_err(|why| invalid(&why))?;
        }
    }
    Ok(value)
}

/// Holds a value that was not read by [`parse`] to the same rules.
pub fn normalise(value: Value, code: Code) -> Result<Value> {
    StrictReader(&ReadSoFar::default())
        .deserialize(value)
        .map_err(|error| Error::new(code, error.to_string()))
}

/// Reads an optional member for which `null` is a value, not an absence.
pub fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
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
pub(crate) fn from_float(float: f64) -> Result<Value, String> {
    if !float.is_finite() {
        return Err(format!("JSON has no number {float}"));
    }
    if is_huge(float) || float.fract() != 0.0 {
        Ok(float.into())
    } else if float.is_sign_negative() {
        Ok((float as i64).into())
    } else {
        Ok((float as u64).into())
    }
}

/// Integers just outside the 64-bit range are read as its ends, so the ends count as outside.
fn is_huge(float: f64) -> bool {
    float <= i64::MIN as f64 || float >= u64::MAX as f64
}

/// Refuses an integer, such as a long ID, that would come back with other digits. Whoever writes a
/// fraction or an exponent expects rounding.
pub(crate) fn check_spelling(number: &str) -> Result<(), String> {
    let is_integer = !number.contains(['.', 'e', 'E']);
    let fits = number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok();
    let survives = || number.parse().is_ok_and(|float: f64| float.to_string() == number);
    if is_integer && !fits && !survives() {
        return Err(format!(
            "{} is outside the 64-bit integer range; write it as a string",
            clip(number, 40)
        ));
    }
    Ok(())
}

/// The numbers in valid JSON text, as they are spelt. The parser does not keep that.
fn numbers_in(text: &str) -> impl Iterator<Item = &str> {
    let mut in_string = false;
    let mut escaped = false;
    let is_separator = move |c: char| {
        let was_in_string = in_string;
        if c == '"' && !escaped {
            in_string = !in_string;
        }
        escaped = in_string && c == '\\' && !escaped;
        was_in_string || !(c.is_ascii_digit() || "+-.eE".contains(c))
    };
    text.split(is_separator)
        .filter(|word| word.starts_with(|c: char| c.is_ascii_digit() || c == '-'))
}

/// serde_json gives these names a meaning of its own if any crate in the build enables `raw_value`.
pub(crate) fn check_member_name(name: &str, members: &Map<String, Value>) -> Result<(), String> {
    if name.starts_with("$serde_json::private::") {
        Err(format!("the key `{}` is reserved", clip(name, 64)))
    } else if members.contains_key(name) {
        Err(format!("duplicate key `{}`", clip(name, 64)))
    } else {
        Ok(())
    }
}

/// What has been seen so far in one value.
#[derive(Default)]
struct ReadSoFar {
    /// The fewest bytes in which its items and keys could be written.
    structure_bytes: Cell<usize>,
    has_huge_number: Cell<bool>,
}

impl ReadSoFar {
    fn add<E: de::Error>(&self, bytes: usize) -> Result<(), E> {
        self.structure_bytes.set(self.structure_bytes.get() + bytes);
        if self.is_over_limit() { Err(E::custom("it has too many parts")) } else { Ok(()) }
    }

    fn is_over_limit(&self) -> bool {
        self.structure_bytes.get() > limits::JSON_STRUCTURE.max
    }
}

#[derive(Clone, Copy)]
struct StrictReader<'a>(&'a ReadSoFar);

impl<'de> DeserializeSeed<'de> for StrictReader<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        // Every value takes at least one byte, and a separator.
        self.0.add(2)?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for StrictReader<'_> {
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
        if is_huge(float) {
            self.0.has_huge_number.set(true);
        }
        from_float(float).map_err(E::custom)
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_string<E>(self, text: String) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(self)? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some(name) = access.next_key::<String>()? {
            check_member_name(&name, &members).map_err(de::Error::custom)?;
            // A key takes two quotes, a colon, and a character unless it is empty.
            self.0.add(3 + name.len().min(1))?;
            members.insert(name, access.next_value_seed(self)?);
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
    fn a_large_number_is_read_and_its_canonical_form_reads_back() {
        let canonical = r#"[1e+300,-6.02e+23,100000000000000000000,"\" 18446744073709551616"]"#;
        assert_eq!(
            round_trip(r#"[1e300,-6.02E23,1e20,"\" 18446744073709551616"]"#).unwrap(),
            canonical
        );
        assert_eq!(round_trip(canonical).unwrap(), canonical);
    }

    #[test]
    fn what_json_cannot_hold_is_refused() {
        let bytes = de::value::BytesDeserializer::<de::value::Error>::new(b"");
        assert!(
            StrictReader(&ReadSoFar::default())
                .deserialize(bytes)
                .is_err_and(|error| error.to_string().ends_with("a JSON value"))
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
