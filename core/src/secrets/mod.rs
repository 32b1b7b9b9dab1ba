//! Finding known secrets in text, and masking them.
//!
//! Only values that have been named are looked for. Nothing is guessed from how random a text seems,
//! since a commit's ID looks like a token.

mod anchors;
mod eraser;
mod forms;
mod remains;
mod stream;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use anchors::Anchors;
pub use eraser::{Eraser, is_structure};
use forms::{Fit, Form};
use percent_encoding::percent_decode_str;
use serde::Serialize;
use serde_json::{Map, Value};
pub use stream::MaskedStream;

use crate::json::to_canonical;
use crate::text::is_identifier;
use crate::{Code, Error, Result, limits};

/// A variable with such a name is a secret without being declared, if it is long enough.
const TELLING_ENDINGS: [&str; 4] = ["_TOKEN", "_SECRET", "_PASSWORD", "_API_KEY"];
const MASK_OPENING: &str = "[masked:";
/// How the mask that a redaction leaves begins.
pub const ERASED: &str = "[masked:redacted";

/// A process's environment variables.
pub type Variables = BTreeMap<String, Vec<u8>>;

/// Some secrets, in every form in which they are recognised.
pub struct Secrets {
    /// The longest comes first, so that a secret which begins with another is masked whole.
    forms: Vec<Form>,
    anchors: Anchors,
}

/// A secret in a text.
struct Found<'a> {
    name: &'a str,
    place: Range<usize>,
}

impl Secrets {
    pub const NONE: &'static Self = &Self { forms: Vec::new(), anchors: Anchors::NONE };

    /// Each secret is a name for its mask, and a value.
    pub fn new<'a>(secrets: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Self {
        let mut forms: Vec<Form> =
            secrets.into_iter().flat_map(|(name, value)| Form::all_of(name, value)).collect();
        forms.sort_by(|a, b| b.bytes.len().cmp(&a.bytes.len()).then(a.bytes.cmp(&b.bytes)));
        forms.dedup_by(|a, b| a.bytes == b.bytes);
        Self { anchors: Anchors::of(&forms), forms }
    }

    /// The variables that are `declared`, and those whose names say that they are secrets.
    pub fn among(environments: &[&Variables], is_declared: impl Fn(&str) -> bool) -> Self {
        let is_secret = |(name, value): &(&str, &[u8])| {
            let has_telling_name = TELLING_ENDINGS.iter().any(|ending| name.ends_with(ending));
            is_declared(name)
                || (has_telling_name && value.len() >= limits::UNDECLARED_SECRET_BYTES)
        };
        let variables = environments.iter().copied().flatten();
        Self::new(variables.map(|(name, value)| (&**name, &**value)).filter(is_secret))
    }

    pub fn is_in(&self, text: &[u8]) -> bool {
        self.find(text, 0).is_some()
    }

    pub fn mask<'t>(&self, text: &'t str) -> Cow<'t, str> {
        if !self.is_in(text.as_bytes()) {
            return text.into();
        }
        let mut stream = MaskedStream::new(self);
        let masked = [stream.push(text.as_bytes()), stream.finish()].concat();
        String::from_utf8_lossy(&masked).into_owned().into()
    }

    /// Masks every text, member's name and number in a value.
    pub fn mask_value(&self, value: Value) -> Value {
        if self.forms.is_empty() { value } else { map_texts(value, &|text| self.mask(text).into()) }
    }

    /// Refuses what someone has asked to record, if it holds a secret. Masking it would change its meaning.
    pub fn refuse_in(&self, what: &str, data: &impl Serialize) -> Result<()> {
        if self.forms.is_empty() {
            return Ok(());
        }
        let Some(name) = self.name_in(&serde_json::json!(data)) else { return Ok(()) };
        let message = format!("{what} holds the value of {name}, which would stay in the log");
        Err(Error::new(Code::HoldsSecret, message).with_hint(format!(
            "let a step read it from {name}. If the text only happens to be the same, change the secret"
        )))
    }

    /// The name of a secret that is somewhere in a value.
    pub fn name_in(&self, value: &Value) -> Option<&str> {
        if self.forms.is_empty() {
            return None;
        }
        let in_text = |text: &str| Some(self.find(text.as_bytes(), 0)?.name);
        match value {
            Value::String(text) => in_text(text),
            Value::Number(number) => in_text(&number.to_string()),
            Value::Array(items) => items.iter().find_map(|item| self.name_in(item)),
            Value::Object(members) => {
                members.iter().find_map(|(name, member)| in_text(name).or(self.name_in(member)))
            }
            Value::Null | Value::Bool(_) => None,
        }
    }

    /// The first secret that is wholly in `text`, and does not begin before `from`.
    fn find(&self, text: &[u8], from: usize) -> Option<Found<'_>> {
        let mut next = from;
        loop {
            let anchor = self.anchors.find(text, next)?;
            for start in forms::starts_for_anchor(anchor).filter(|start| *start >= from) {
                for form in &self.forms {
                    if let Fit::Whole { end } = form.fit(text, start) {
                        return Some(Found { name: &form.name, place: start..end });
                    }
                }
            }
            next = anchor + 1;
        }
    }
}

/// A blank secret counts as missing, since that is what a failed `TOKEN=$(...)` leaves.
pub fn is_set(variables: &Variables, name: &str) -> bool {
    variables.get(name).is_some_and(|value| !value.trim_ascii().is_empty())
}

/// Whether a redaction has left its mask anywhere in `data`.
pub fn has_been_erased(data: &impl Serialize) -> bool {
    to_canonical(data).contains(ERASED)
}

/// What stands in place of a secret.
pub fn mask_for(name: &str) -> String {
    let name = if is_identifier(name) { name } else { "secret" };
    format!("{MASK_OPENING}{name}]")
}

/// The first mask in `text`, if a secret has been taken out of it. A template may since have changed
/// its case, or encoded it for a URL.
pub fn mask_in(text: &str) -> Option<String> {
    let text = percent_decode_str(text).decode_utf8_lossy();
    let lowercase = text.to_ascii_lowercase();
    let name_at = |start: usize| {
        let rest = &text[start + MASK_OPENING.len()..];
        let (name, rest) = rest.split_at(rest.find(['[', ']'])?);
        rest.starts_with(']').then_some(name)
    };
    let mut names = lowercase.match_indices(MASK_OPENING).filter_map(|(start, _)| name_at(start));
    names.find(|name| is_identifier(name)).map(mask_for)
}

/// Passes every text, member's name and number through `change`. A number that it changes becomes text.
fn map_texts(value: Value, change: &impl Fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => change(&text).into(),
        Value::Number(number) => match change(&number.to_string()) {
            changed if changed == number.to_string() => number.into(),
            changed => changed.into(),
        },
        Value::Array(items) => items.into_iter().map(|item| map_texts(item, change)).collect(),
        Value::Object(members) => {
            let mut changed = Map::new();
            for (name, member) in members {
                let mut name = change(&name);
                // Two names can get the same mask, and neither member may be lost.
                while changed.contains_key(&name) {
                    name.push('\'');
                }
                changed.insert(name, map_texts(member, change));
            }
            changed.into()
        }
        Value::Null | Value::Bool(_) => value,
    }
}
