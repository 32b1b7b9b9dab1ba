//! Takes a text out of stored events and values.

use memchr::memmem;
use serde_json::Value;

use super::{Secrets, map_texts, mask_for};
use crate::json::canonical_string;
use crate::{Code, Error, Result, limits};

/// The members of an event that hold what a person, a model or a program wrote. All else is structure.
const FREE_TEXT: [&str; 12] = [
    "command", "cwd", "detail", "error", "folder", "from", "key", "note", "path", "problem",
    "reason", "value",
];
/// What midrun itself writes inside values.
const OWN_WORDS: [&str; 2] = ["[masked:redacted]", "exitCode"];

/// One text to erase, in all the forms in which a secret is masked.
pub struct Eraser {
    secrets: Secrets,
    mask: String,
}

impl Eraser {
    /// Each of a store's redactions has a mask of its own, so that two erased names stay different.
    pub fn new(text: &str, earlier_redactions: usize) -> Result<Self> {
        limits::REDACTED_TEXT.check(text.len())?;
        let length = text.trim().len();
        if length < limits::REDACTED_BYTES {
            let least = limits::REDACTED_BYTES;
            let message = format!(
                "the text is too short to be a secret: {length} bytes, and the least is {least}"
            );
            return Err(Error::new(Code::Usage, message)
                .with_hint("it would be erased from ordinary words too. Give all of the secret"));
        }
        let name = match earlier_redactions {
            0 => "redacted".into(),
            earlier => format!("redacted_{}", earlier + 1),
        };
        let secrets = Secrets::new([(name.as_str(), text.as_bytes())]);
        if OWN_WORDS.iter().any(|word| secrets.is_in(word.as_bytes())) {
            return Err(is_structure());
        }
        Ok(Self { secrets, mask: mask_for(&name) })
    }

    /// Whether the stored text of an event or a value holds it.
    pub fn is_in(&self, stored: &[u8]) -> bool {
        // Only an escape or a cut can hide it, so most of what is stored need not be parsed.
        let may_hide_it =
            || stored.contains(&b'\\') || memmem::find(stored, "…".as_bytes()).is_some();
        let is_in_parsed = |value: Value| self.erase(value.clone()) != value;
        self.secrets.is_in(stored)
            || (may_hide_it() && serde_json::from_slice(stored).is_ok_and(is_in_parsed))
    }

    /// The text to store in place of a value's.
    pub fn erase_from_value(&self, stored: &[u8]) -> Result<String> {
        self.finish(&self.erase(parse(stored)?))
    }

    /// The text to store in place of an event's.
    pub fn erase_from_event(&self, stored: &[u8]) -> Result<String> {
        let mut event = parse(stored)?;
        self.mask_free_text(&mut event);
        self.finish(&event)
    }

    fn mask_free_text(&self, part: &mut Value) {
        for item in part.as_array_mut().into_iter().flatten() {
            self.mask_free_text(item);
        }
        for (name, member) in part.as_object_mut().into_iter().flatten() {
            if FREE_TEXT.contains(&name.as_str()) {
                *member = self.erase(member.take());
            } else {
                self.mask_free_text(member);
            }
        }
    }

    fn erase(&self, value: Value) -> Value {
        map_texts(value, &|text| {
            let masked = self.secrets.mask(text);
            if masked.contains('…') {
                self.secrets.mask_remains(&masked, &self.mask)
            } else {
                masked.into()
            }
        })
    }

    fn finish(&self, erased: &Value) -> Result<String> {
        let text = canonical_string(erased);
        if self.is_in(text.as_bytes()) { Err(is_structure()) } else { Ok(text) }
    }
}

fn parse(stored: &[u8]) -> Result<Value> {
    let text = str::from_utf8(stored).map_err(|error| Error::corrupt(error.to_string()))?;
    crate::json::parse(text, Code::Corrupt)
}

/// The refusal of a text without which history could not be read.
pub fn is_structure() -> Error {
    Error::new(
        Code::Usage,
        "the text is part of the log's own structure, such as a name, an ID or a hash",
    )
    .with_hint("nothing was erased. Give only the secret, or prune that run")
}
