//! Makes every part of a schema look at the value, so that it is [charged](super::metered) for.
//!
//! A part such as `{not: false}` passes without a look, and a few `$ref`s can apply it billions of
//! times. So the validator gets a copy of the schema in which each part has a toll: a keyword that
//! always holds, and that the library checks before it applies any other part.

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use super::Flaw;
use super::keywords::Holds;

const TOLL: &str = "maxProperties";
const TOLL_VALUE: u64 = u32::MAX as u64;

/// Adds tolls to a schema, or to a list of them.
pub fn add(schema: &mut Value) -> Result<(), Flaw> {
    match schema {
        Value::Array(parts) => parts.iter_mut().try_for_each(add_to_listed),
        Value::Object(keywords) => add_to_keywords(keywords),
        _ => Ok(()),
    }
}

/// Takes the tolls out again, from a part that an error quotes.
pub fn remove(schema: &mut Value) {
    match schema {
        Value::Array(parts) => parts.iter_mut().for_each(remove),
        Value::Object(keywords) => {
            keywords.retain(|keyword, value| keyword != TOLL || *value != TOLL_VALUE);
            keywords.values_mut().for_each(remove);
        }
        _ => {}
    }
}

/// A list can hold any number of booleans, and those have no place for a keyword.
fn add_to_listed(part: &mut Value) -> Result<(), Flaw> {
    if part.is_boolean() {
        *part = json!({"allOf": [part], TOLL: TOLL_VALUE});
        return Ok(());
    }
    add(part)
}

fn add_to_keywords(keywords: &mut Map<String, Value>) -> Result<(), Flaw> {
    for (keyword, value) in keywords.iter_mut() {
        match (Holds::of(keyword), value) {
            (Holds::Data, Value::String(target)) if keyword.starts_with('$') => {
                check_reference(keyword, target)?;
            }
            (Holds::Data, _) => {}
            (Holds::SchemasByName, Value::Object(parts)) => parts.values_mut().try_for_each(add)?,
            // A `$ref` can make a schema of whatever is under an unknown keyword.
            (_, value) => add(value)?,
        }
    }
    keywords.entry(TOLL).or_insert(TOLL_VALUE.into());
    Ok(())
}

/// Data cannot be given a toll, so it must not be used as a schema. The standard leaves that undefined.
fn check_reference(keyword: &str, target: &str) -> Result<(), Flaw> {
    let is_reference = matches!(keyword, "$ref" | "$dynamicRef" | "$recursiveRef");
    let Some((_, pointer)) = target.split_once('#').filter(|_| is_reference) else { return Ok(()) };
    let pointer = percent_decode_str(pointer).decode_utf8_lossy();
    let mut tokens = pointer.split('/').skip(1);
    while let Some(token) = tokens.next() {
        match Holds::of(token) {
            Holds::Data => {
                return Err(Flaw {
                    hint: Some("move the schema under `$defs`".into()),
                    ..Flaw::of_whole(&format!("a `{keyword}` points into `{token}`, which is data"))
                });
            }
            Holds::SchemasByName => drop(tokens.next()),
            Holds::Schemas | Holds::Unknown => {}
        }
    }
    Ok(())
}
