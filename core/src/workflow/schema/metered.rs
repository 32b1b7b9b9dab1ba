//! JSON that counts how often a validator looks at it, and stops the validator at a limit.
//!
//! A short schema can take exponential time and memory over a short value, and the library has no
//! limit of its own. It does let us supply the value's type, so every look passes through here.

use std::borrow::Cow;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use jsonschema::JsonType;
use jsonschema::json::{self, Json, NodeIdentity, SerdeJson};
use serde_json::{Map, Number, Value};

use super::prices::Prices;
use crate::effort;
use crate::json::canonical_len;

/// The library takes a whole value when it builds an error, which costs about this many looks.
const LOOKS_PER_ERROR: u64 = 200;
/// `multipleOf` works in exact fractions.
const LOOKS_PER_DIVISION: u64 = 40;
/// Checking a `format` parses the text.
const LOOKS_PER_FORMAT: u64 = 10;

/// How often a pattern with look-around or a back-reference may backtrack in one text.
pub const BACKTRACKS: u64 = 10_000;

thread_local! {
    static PRICES: Cell<Prices> = Cell::default();
    /// The library also makes nodes of its own from member names, so the count cannot live in a node.
    static LOOKS_LEFT: Cell<u64> = const { Cell::new(0) };
}

/// Unwinding is the only way out of a validator. This is not a panic, and prints nothing.
struct OutOfLooks;

/// Runs `check`, unless it takes more than this many looks at the nodes that it is given.
pub fn run_within<T>(looks: u64, prices: Prices, check: impl FnOnce() -> T) -> Option<T> {
    PRICES.set(prices);
    LOOKS_LEFT.set(effort::allowance(looks) / (1 + prices.unseen_references / 2));
    match catch_unwind(AssertUnwindSafe(check)) {
        Ok(result) => Some(result),
        Err(cause) if cause.is::<OutOfLooks>() => {
            effort::give_up_if_brief();
            None
        }
        Err(panic) => resume_unwind(panic),
    }
}

fn spend(looks: u64) {
    match LOOKS_LEFT.get().checked_sub(looks) {
        Some(left) => LOOKS_LEFT.set(left),
        None => resume_unwind(Box::new(OutOfLooks)),
    }
}

/// The most that reading `text`, and matching a pattern with this many `positions` against it, can cost.
fn price_of_text(text: &str, positions: u64) -> u64 {
    let bytes = text.len() as u64;
    let matching = bytes / 16 + bytes.saturating_mul(positions) / 4;
    if positions == 0 || !PRICES.get().backtracks {
        return matching;
    }
    // The match may start at each place in the text, and read to the end from there.
    matching.saturating_add(BACKTRACKS / 4 + bytes * bytes.min(BACKTRACKS) / 16)
}

#[derive(Debug)]
pub struct Metered;

#[derive(Clone, Copy)]
pub struct Node<'a>(pub &'a Value);

pub struct Object<'a>(&'a Map<String, Value>);

pub struct Array<'a>(&'a [Value]);

impl Json for Metered {
    type Node<'a> = Node<'a>;
    type PreparedKey = String;
    type StringBuffer = ();

    fn prepare_key(key: &str) -> String {
        key.into()
    }

    fn with_string_node<T>((): &mut (), string: &str, visit: impl FnOnce(Node<'_>) -> T) -> T {
        visit(Node(&string.into()))
    }
}

impl<'a> Node<'a> {
    fn look(self) -> &'a Value {
        spend(1);
        self.0
    }
}

impl<'a> json::Node<'a, Metered> for Node<'a> {
    type Object = Object<'a>;
    type Array = Array<'a>;
    type Number = &'a Number;

    fn as_object(&self) -> Option<Object<'a>> {
        self.look().as_object().map(Object)
    }

    fn as_array(&self) -> Option<Array<'a>> {
        self.look().as_array().map(|items| Array(items))
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        let text = self.look().as_str()?;
        let prices = PRICES.get();
        spend(price_of_text(text, prices.patterns.positions_for_texts));
        if prices.has_formats {
            spend(LOOKS_PER_FORMAT + text.len() as u64 / 2);
        }
        Some(text.into())
    }

    fn string_length(&self) -> Option<u64> {
        let text = self.look().as_str()?;
        spend(price_of_text(text, 0));
        Some(text.chars().count() as u64)
    }

    fn as_number(&self) -> Option<&'a Number> {
        let number = self.look().as_number()?;
        if PRICES.get().divides {
            spend(LOOKS_PER_DIVISION);
        }
        Some(number)
    }

    fn as_boolean(&self) -> Option<bool> {
        self.look().as_bool()
    }

    fn is_null(&self) -> bool {
        self.look().is_null()
    }

    fn json_type(&self) -> JsonType {
        json::Node::<SerdeJson>::json_type(&self.look())
    }

    fn equals_value(&self, expected: &Value) -> bool {
        spend(canonical_len(expected) as u64 / 2);
        json::cmp::equal(self.look(), expected)
    }

    fn to_value(&self) -> Cow<'a, Value> {
        // The errors of the branches of a `oneOf` each keep a copy of their value.
        spend(LOOKS_PER_ERROR + canonical_len(self.0) as u64 + PRICES.get().quoted_bytes);
        Cow::Borrowed(self.0)
    }

    fn identity(&self) -> Option<NodeIdentity> {
        json::Node::<SerdeJson>::identity(&self.look())
    }
}

impl<'a> json::Object<'a, Metered> for Object<'a> {
    type Node = Node<'a>;
    type MemberName = &'a str;
    type MembersIter = std::iter::Map<
        serde_json::map::Iter<'a>,
        fn((&'a String, &'a Value)) -> (&'a str, Node<'a>),
    >;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn get(&self, key: &String) -> Option<Node<'a>> {
        spend(1 + key.len() as u64 / 16);
        self.0.get(key).map(Node)
    }

    fn members(&self) -> Self::MembersIter {
        let Prices { patterns, patterns_per_name, .. } = PRICES.get();
        for name in self.0.keys() {
            let each = 1 + price_of_text(name, patterns.positions_for_names);
            spend(each.saturating_mul(patterns_per_name.max(1)));
        }
        self.0.iter().map(|(name, value)| (name, Node(value)))
    }
}

impl<'a> json::Array<'a, Metered> for Array<'a> {
    type Node = Node<'a>;
    type ElementsIter = std::iter::Map<std::slice::Iter<'a, Value>, fn(&'a Value) -> Node<'a>>;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn elements(&self) -> Self::ElementsIter {
        spend(self.0.len() as u64);
        self.0.iter().map(Node)
    }

    fn is_unique(&self) -> bool {
        spend(self.0.iter().map(canonical_len).sum::<usize>() as u64);
        json::Array::<SerdeJson>::is_unique(&self.0)
    }
}
