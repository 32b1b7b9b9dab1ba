//! Comparing and joining values. Where minijinja would give some answer to a question that has none,
//! such as whether `"12" >= 80`, these give an error.

use std::cmp::Ordering;

use minijinja::value::{Rest, ValueKind};
use minijinja::{Error, ErrorKind, State, Value};

use super::convert::text;
use super::error::invalid;
use super::value_limits::charge_walk;
use crate::text::{clip, is_cut};

/// Takes operands with the name of an operator between each two, as in `1, "<", x, "<", 5`.
pub fn compare(state: &mut State<'_, '_>, Rest(chain): Rest<Value>) -> Result<bool, Error> {
    for link in chain.windows(3).step_by(2) {
        if !holds(state, &link[0], link[1].as_str().unwrap_or_default(), &link[2])? {
            return Ok(false);
        }
    }
    Ok(true)
}

pub fn holds(
    state: &State<'_, '_>,
    left: &Value,
    operator: &str,
    right: &Value,
) -> Result<bool, Error> {
    defined(left.clone())?;
    defined(right.clone())?;
    Ok(match operator {
        "==" => equals(state, left, right)?,
        "!=" => !equals(state, left, right)?,
        "in" => contains(state, right, left)?,
        "not in" => !contains(state, right, left)?,
        "<" => order(state, left, right)?.is_lt(),
        "<=" => order(state, left, right)?.is_le(),
        ">" => order(state, left, right)?.is_gt(),
        _ => order(state, left, right)?.is_ge(),
    })
}

pub fn concatenate(state: &State<'_, '_>, left: &Value, right: &Value) -> Result<String, Error> {
    Ok(format!("{}{}", text(state, left)?, text(state, right)?))
}

pub fn defined(value: Value) -> Result<Value, Error> {
    if value.is_undefined() { Err(ErrorKind::UndefinedError.into()) } else { Ok(value) }
}

/// Refuses to draw a conclusion from a command's output whose middle is missing.
pub fn require_whole(value: &Value) -> Result<(), Error> {
    if value.as_str().is_some_and(is_cut) {
        return Err(invalid(
            "this output was cut. Take a slice of one end, or have the command write a file",
        ));
    }
    Ok(())
}

fn equals(state: &State<'_, '_>, left: &Value, right: &Value) -> Result<bool, Error> {
    if left.kind() == right.kind() && left.len() == right.len() {
        charge_walk(state, left)?;
    }
    if let (Some(left), Some(right)) = (left.as_str(), right.as_str()) {
        state.consume_fuel((left.len() + right.len()) as u64 / 256)?;
        let [first, second] = [left, right].map(|text| text.trim_end_matches(['\r', '\n']));
        let only_one_has_a_break = (first == left) != (second == right);
        if first == second && only_one_has_a_break {
            return Err(invalid(format!(
                "{:?} and {:?} differ only in a final line break; add `| trim`",
                clip(left, 40),
                clip(right, 40)
            )));
        }
    }
    Ok(left == right)
}

fn contains(state: &State<'_, '_>, container: &Value, item: &Value) -> Result<bool, Error> {
    match container.kind() {
        ValueKind::String => {
            charge_walk(state, container)?;
            let part = text(state, item)?;
            let found =
                container.as_str().zip(part.as_str()).is_some_and(|(all, part)| all.contains(part));
            if !found {
                require_whole(container)?;
            }
            Ok(found)
        }
        ValueKind::Map => {
            charge_walk(state, item)?;
            let has =
                |key: &Value| container.get_item(key).is_ok_and(|found| !found.is_undefined());
            let trimmed = item.as_str().map(|key| Value::from(key.trim_end_matches(['\r', '\n'])));
            match trimmed {
                Some(trimmed) if !has(item) && has(&trimmed) => equals(state, item, &trimmed),
                _ => Ok(has(item)),
            }
        }
        ValueKind::Seq | ValueKind::Iterable => {
            for candidate in container.try_iter()? {
                state.consume_fuel(1)?;
                if equals(state, item, &candidate)? {
                    return Ok(true);
                }
            }
            Ok(false)
        }
        _ => Err(invalid(format!("`in` cannot look inside {}", describe(container)))),
    }
}

/// Numbers, texts and booleans have an order among their own kind, and lists go by their items.
pub fn order(state: &State<'_, '_>, left: &Value, right: &Value) -> Result<Ordering, Error> {
    use ValueKind::{Bool, Iterable, Number, Seq, String};
    match (left.kind(), right.kind()) {
        (Number, Number) | (String, String) | (Bool, Bool) => {
            charge_walk(state, left)?;
            Ok(left.cmp(right))
        }
        (Seq | Iterable, Seq | Iterable) => {
            for (left, right) in left.try_iter()?.zip(right.try_iter()?) {
                state.consume_fuel(1)?;
                let ordering = order(state, &left, &right)?;
                if ordering.is_ne() {
                    return Ok(ordering);
                }
            }
            Ok(left.try_iter()?.count().cmp(&right.try_iter()?.count()))
        }
        kinds => {
            let hint = match kinds {
                (String, Number) | (Number, String) => {
                    "make the text a number with `| int` or `| float`"
                }
                (ValueKind::None, _) | (_, ValueKind::None) => "test for it first with `is none`",
                _ => "compare two numbers, or two texts",
            };
            Err(invalid(format!(
                "{} and {} have no order; {hint}",
                describe(left),
                describe(right)
            )))
        }
    }
}

fn describe(value: &Value) -> String {
    match value.kind() {
        ValueKind::String => format!("the text {:?}", clip(value.as_str().unwrap_or_default(), 40)),
        ValueKind::Number => format!("the number {value}"),
        ValueKind::None => "null".into(),
        ValueKind::Bool => value.is_true().to_string(),
        ValueKind::Seq | ValueKind::Iterable => "a list".into(),
        kind => format!("a {kind}"),
    }
}
