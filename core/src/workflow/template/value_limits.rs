//! Bounds the values that a template makes, and charges for looking through them.
//!
//! minijinja's fuel pays for the top level of a value. But a list can hold one large value many times
//! over, or nest without end, and comparing, printing or dropping it then costs all of that.

use minijinja::value::ValueKind;
use minijinja::{Error, State, Value};

use super::error::invalid;
use crate::limits;

/// What each item counts as, besides its text.
const ITEM_BYTES: usize = 8;
const BYTES_PER_FUEL: usize = 64;

/// Charges for a walk through all of `value`, and refuses one that is too large or too deep.
pub fn charge_walk(state: &State<'_, '_>, value: &Value) -> Result<(), Error> {
    let mut footprint = Footprint::default();
    footprint.add(value, 0)?;
    state.consume_fuel((footprint.items / 2 + footprint.bytes / BYTES_PER_FUEL) as u64)
}

/// Charges for a pass over `value` if it is text. Even finding one character of a text takes that.
pub fn charge_scan(state: &State<'_, '_>, value: Value) -> Result<Value, Error> {
    let bytes = value.as_str().map_or(0, str::len);
    state.consume_fuel((bytes / BYTES_PER_FUEL) as u64)?;
    Ok(value)
}

/// Checks and charges for a value that has just been made. A lazy list is filled in, because lazy
/// lists can wrap one another to a depth that cannot be measured.
pub fn admit(state: &State<'_, '_>, value: Value) -> Result<Value, Error> {
    if is_stateful(&value) {
        for member in value.try_iter()? {
            admit_member(state, value.get_item(&member)?)?;
        }
        return Ok(value);
    }
    charge_walk(state, &value)?;
    let is_list = matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable);
    let is_filled = value.is_tuple() || value.downcast_object_ref::<Vec<Value>>().is_some();
    if is_list && !is_filled { Ok(value.try_iter()?.collect()) } else { Ok(value) }
}

/// Admits a value that is about to be kept in a namespace.
pub fn admit_member(state: &State<'_, '_>, value: Value) -> Result<Value, Error> {
    refuse_stateful(&value)?;
    admit(state, value)
}

#[derive(Default)]
struct Footprint {
    items: usize,
    bytes: usize,
}

impl Footprint {
    fn add(&mut self, value: &Value, depth: usize) -> Result<(), Error> {
        self.items += 1;
        self.bytes += value.as_str().map_or(ITEM_BYTES, str::len);
        if self.bytes > limits::INTERMEDIATE.max {
            return Err(invalid(
                limits::INTERMEDIATE.exceeded(format_args!("at least {}", self.bytes)),
            ));
        }
        // A run's values stand a few levels down in `results`.
        limits::DEPTH.check(depth.saturating_sub(3)).map_err(invalid)?;
        if depth > 0 {
            refuse_stateful(value)?;
        }
        match value.kind() {
            ValueKind::Number
                if !value.is_integer() && !f64::try_from(value.clone())?.is_finite() =>
            {
                Err(invalid("the result is not a finite number"))
            }
            ValueKind::Seq | ValueKind::Iterable => {
                for item in value.try_iter()? {
                    self.add(&item, depth + 1)?;
                }
                Ok(())
            }
            ValueKind::Map if !is_stateful(value) => {
                for key in value.try_iter()? {
                    self.add(&key, depth + 1)?;
                    self.add(&value.get_item(&key)?, depth + 1)?;
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

/// Whether it is a namespace, a loop or a macro. These can change, or hold values that do not show.
fn is_stateful(value: &Value) -> bool {
    let type_name = value.as_object().map_or("", |object| object.type_name());
    ["::Namespace", "::Loop", "::Macro"].iter().any(|name| type_name.ends_with(name))
}

fn refuse_stateful(value: &Value) -> Result<(), Error> {
    if is_stateful(value) {
        return Err(invalid("a namespace, a loop or a macro cannot be put inside another value"));
    }
    Ok(())
}
