//! The environment that templates run in: minijinja's filters and tests, each held to our rules.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, State, UndefinedBehavior, Value};

use super::convert::text;
use super::error::invalid;
use super::operators::{self, order, require_whole};
use super::value_limits::{admit, admit_member, charge_scan, charge_walk};
use crate::limits;

// The filters that rewritten templates call. No author can write these names.
pub const ADMIT: &str = "@admit";
pub const ADMIT_MEMBER: &str = "@admit-member";
pub const CHARGE: &str = "@charge";
pub const COMPARE: &str = "@compare";
pub const CONCATENATE: &str = "@concatenate";
pub const DEFINED: &str = "@defined";
pub const INSERT: &str = "@insert";
pub const SCAN: &str = "@charge_scan";

/// What a filter does with its input, which decides what is done for it beforehand.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// It picks a part or counts, whatever the size.
    Picks,
    /// It changes how text looks. The mark on an output that was cut stays in it.
    Reshapes,
    /// It looks into text.
    ReadsText,
    /// It reads a number from text.
    Parses,
    /// It fills the fields of a format string.
    Formats,
    /// It compares items with one another.
    Orders,
    /// It applies another filter, which it is given by name.
    Maps,
    /// It goes through the whole of its input.
    Walks,
}

const KINDS: [(Kind, &str); 8] = [
    (Kind::Picks, "attr count first last length"),
    (Kind::Reshapes, "indent safe string trim"),
    (Kind::ReadsText, "capitalize e escape lines lower replace split title upper"),
    (Kind::Parses, "float int"),
    (Kind::Formats, "format"),
    (Kind::Orders, "dictsort max min sort"),
    (Kind::Maps, "map"),
    (
        Kind::Walks,
        "abs batch chain groupby items join list pprint reject rejectattr reverse round select \
         selectattr slice sum tojson unique urlencode zip",
    ),
];

/// The tests that may go through the whole of a text.
pub const SCANNING_TESTS: [&str; 5] = ["endingwith", "iterable", "lower", "startingwith", "upper"];

const COMPARING_TESTS: [(&str, &str); 7] = [
    ("==", "== eq equalto"),
    ("!=", "!= ne"),
    ("<", "< lt lessthan"),
    ("<=", "<= le"),
    (">", "> gt greaterthan"),
    (">=", ">= ge"),
    ("in", "in"),
];

/// The name of the checked form of each filter, and its kind.
static CHECKED: LazyLock<BTreeMap<&str, (String, Kind)>> = LazyLock::new(|| {
    let named =
        KINDS.iter().flat_map(|(kind, names)| names.split(' ').map(move |name| (name, *kind)));
    named.map(|(name, kind)| (name, (format!("@{name}"), kind))).collect()
});

pub static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    let syntax = SyntaxConfig::builder().keep_trailing_newline(true).build();
    environment.set_syntax(syntax.expect("the default delimiters are valid"));
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(limits::TEMPLATE_FUEL));
    // A debug build needs several kilobytes of stack for each level, and a thread may have 2 MiB.
    environment.set_recursion_limit(150);
    // Debug output differs between builds, and errors are recorded.
    environment.set_debug(false);
    environment.remove_global("debug");
    environment.set_formatter(|out, state, value| {
        // Strict mode lets only an inline `if` without an `else` get here undefined.
        if value.is_undefined() { Ok(()) } else { Ok(write!(out, "{}", text(state, value)?)?) }
    });

    add_internal_filters(&mut environment);
    add_checked_filters(&mut environment);
    add_comparing_tests(&mut environment);
    environment
});

fn add_internal_filters(environment: &mut Environment<'static>) {
    environment.add_filter(ADMIT, admit);
    environment.add_filter(ADMIT_MEMBER, admit_member);
    environment.add_filter(CHARGE, |state: &State<'_, '_>, fuel: u64| state.consume_fuel(fuel));
    environment.add_filter(COMPARE, operators::compare);
    environment.add_filter(CONCATENATE, operators::concatenate);
    environment.add_filter(DEFINED, operators::defined);
    environment.add_filter(INSERT, insert);
    environment.add_filter(SCAN, charge_scan);
}

fn add_checked_filters(environment: &mut Environment<'static>) {
    environment.add_filter("join", join);
    environment.add_filter("pprint", text);
    for (name, (checked_name, kind)) in CHECKED.iter() {
        environment.add_filter(
            checked_name.as_str(),
            |state: &mut State<'_, '_>, arguments: Rest<ValueOrKwargs>| {
                let mut arguments = arguments.into_values();
                prepare(state, name, *kind, &mut arguments)?;
                let result = state.apply_filter(name, &arguments)?;
                if *kind == Kind::Picks { Ok(result) } else { admit(state, result) }
            },
        );
    }
}

fn add_comparing_tests(environment: &mut Environment<'static>) {
    for (operator, names) in COMPARING_TESTS {
        for name in names.split(' ') {
            environment.add_test(
                name,
                move |state: &State<'_, '_>, left: &Value, right: &Value| {
                    operators::holds(state, left, operator, right)
                },
            );
        }
    }
}

/// The filter to call where a template names this one.
pub fn checked(name: &str) -> &str {
    CHECKED.get(name).map_or(name, |(checked_name, _)| checked_name)
}

/// The large texts that a template has inserted, in order.
#[derive(Default)]
pub struct Insertions(pub Vec<Value>);

fn insert(state: &mut State<'_, '_>, value: Value) -> Result<Value, Error> {
    if value.is_undefined() {
        return Ok(value);
    }
    let inserted = text(state, &value)?;
    if inserted.as_str().is_some_and(|text| text.len() >= limits::PIECE_BYTES) {
        state.get_or_insert_extension_with(Insertions::default).0.push(inserted.clone());
    }
    Ok(inserted)
}

fn join(state: &State<'_, '_>, items: &Value, between: Option<&str>) -> Result<String, Error> {
    let mut joined = String::new();
    for (index, item) in operators::defined(items.clone())?.try_iter()?.enumerate() {
        state.consume_fuel(1)?;
        if index > 0 {
            joined += between.unwrap_or_default();
        }
        joined += text(state, &item)?.as_str().unwrap_or_default();
        limits::INTERMEDIATE.check(joined.len()).map_err(invalid)?;
    }
    Ok(joined)
}

/// Checks, charges for and converts the arguments of a filter. The first is its input.
fn prepare(
    state: &State<'_, '_>,
    name: &str,
    kind: Kind,
    arguments: &mut [Value],
) -> Result<(), Error> {
    let Some((input, rest)) = arguments.split_first_mut() else { return Ok(()) };
    if kind != Kind::Reshapes {
        require_whole(input)?;
    }
    if kind != Kind::Picks {
        charge_walk(state, input)?;
    }
    // An inline `if` without an `else` gives an undefined value that counts as empty text.
    if matches!(kind, Kind::Reshapes | Kind::ReadsText | Kind::Formats) && !input.is_undefined() {
        *input = text(state, input)?;
    }
    match kind {
        Kind::ReadsText if name == "replace" => convert_to_text(state, rest),
        Kind::Formats => {
            require_ascii_fields(input)?;
            convert_to_text(state, rest)
        }
        Kind::Parses => trim_number(input),
        Kind::Orders => require_order(state, name, input, rest),
        Kind::Maps => {
            if let Some(filter) = rest.first_mut()
                && let Some(name) = filter.as_str()
            {
                *filter = checked(name).into();
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

/// minijinja reads the name in `%(name)s` byte by byte, and panics inside a longer character.
fn require_ascii_fields(format: &Value) -> Result<(), Error> {
    let unescaped = format.as_str().unwrap_or_default().replace("%%", "");
    for field in unescaped.split("%(").skip(1) {
        let name = field.split_once(')').map_or(field, |(name, _)| name);
        if !name.is_ascii() {
            return Err(invalid("the name of a field in `format` must be ASCII"));
        }
    }
    Ok(())
}

/// Turns the arguments that minijinja would spell as Python does into text.
fn convert_to_text(state: &State<'_, '_>, arguments: &mut [Value]) -> Result<(), Error> {
    for argument in arguments {
        // `format` takes a map for its named fields.
        if !matches!(argument.kind(), ValueKind::Number | ValueKind::Map) {
            *argument = text(state, argument)?;
        }
    }
    Ok(())
}

/// Commands pad their numbers, and end them with a line break.
fn trim_number(input: &mut Value) -> Result<(), Error> {
    let Some(trimmed) = input.as_str().map(str::trim) else { return Ok(()) };
    if trimmed.parse::<f64>().is_ok_and(|number| !number.is_finite()) {
        return Err(invalid(format!("{trimmed:.40} is not a finite number")));
    }
    *input = trimmed.into();
    Ok(())
}

/// Refuses to sort what has no order, as `<` does.
fn require_order(
    state: &State<'_, '_>,
    name: &str,
    input: &Value,
    rest: &[Value],
) -> Result<(), Error> {
    let option = |name| rest.last().and_then(|options| options.get_attr(name).ok());
    let by_value = name == "dictsort" && option("by").is_some_and(|by| by == Value::from("value"));
    let attribute = option("attribute");
    let key = |item: Value| {
        if by_value {
            return input.get_item(&item);
        }
        match attribute.as_ref().and_then(Value::as_str) {
            Some(paths) => paths.split(',').map(|path| value_at(&item, path.trim())).collect(),
            None => Ok(item),
        }
    };
    let keys = input.try_iter()?.map(key).collect::<Result<Vec<_>, _>>()?;
    for [left, right] in keys.array_windows() {
        order(state, left, right)?;
    }
    Ok(())
}

/// The value at a dotted path, such as `author.name` or `0`.
fn value_at(value: &Value, path: &str) -> Result<Value, Error> {
    path.split('.').try_fold(value.clone(), |value, part| match part.parse() {
        Ok(index) => value.get_item_by_index(index),
        Err(_) => value.get_attr(part),
    })
}
