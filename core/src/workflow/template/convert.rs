//! Turns minijinja's values into JSON and into text.

use minijinja::value::ValueKind;
use minijinja::{Error, ErrorKind, State, Value};

use super::error::invalid;
use super::value_limits::charge_walk;
use crate::limits::{self, Limit};
use crate::{Code, json};

/// Text as it is and anything else as JSON, where minijinja would print `True`, `None` or nothing.
pub fn text(state: &State<'_, '_>, value: &Value) -> Result<Value, Error> {
    if value.kind() == ValueKind::String {
        return Ok(value.clone());
    }
    charge_walk(state, value)?;
    let mut size = Size { bytes: 0, limit: limits::INSERTED };
    let printed = json::canonical_string(&to_json(value, &mut size, 0)?);
    state.consume_fuel(size.bytes as u64 / 4)?;
    Ok(printed.into())
}

/// A lower bound on the size of the JSON that has been built so far.
pub struct Size {
    pub bytes: usize,
    pub limit: Limit,
}

impl Size {
    fn add(&mut self, bytes: usize) -> Result<(), Error> {
        self.bytes += bytes;
        let too_large = || invalid(self.limit.exceeded(format_args!("at least {}", self.bytes)));
        if self.bytes > self.limit.max { Err(too_large()) } else { Ok(()) }
    }
}

/// Serde would turn an undefined value into null, and could not stop at a limit, so this walks it.
pub fn to_json(value: &Value, size: &mut Size, depth: usize) -> Result<serde_json::Value, Error> {
    limits::DEPTH.check(depth).map_err(invalid)?;
    // Every value has at least one byte of its own, and all but the outermost have a separator.
    let separator = if depth > 0 { 1 } else { 0 };
    size.add(value.as_str().map_or(1, str::len) + separator)?;
    match value.kind() {
        ValueKind::Undefined => Err(ErrorKind::UndefinedError.into()),
        ValueKind::Seq | ValueKind::Iterable => {
            value.try_iter()?.map(|item| to_json(&item, size, depth + 1)).collect()
        }
        ValueKind::Map => {
            let mut members = serde_json::Map::new();
            for key in value.try_iter()? {
                let name = json::as_text(&to_json(&key, size, depth + 1)?);
                size.add(2)?;
                json::check_member_name(&name, &members).map_err(invalid)?;
                members.insert(name, to_json(&value.get_item(&key)?, size, depth + 1)?);
            }
            Ok(members.into())
        }
        ValueKind::Number if !value.is_integer() => {
            json::from_float(value.clone().try_into()?).map_err(invalid)
        }
        _ => json::normalise(serde_json::to_value(value).map_err(invalid)?, Code::InvalidOutput)
            .map_err(invalid),
    }
}
