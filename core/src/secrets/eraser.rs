//! Takes a text out of stored events and values.

use serde_json::Value;

use super::{ERASED, Secrets};
use crate::json::canonical_string;
use crate::{Code, Error, Result, limits};

/// The members of an event that hold what a person, a model or a program wrote. All else is structure.
const FREE_TEXT: [&str; 12] = [
    "command", "cwd", "detail", "error", "folder", "from", "key", "note", "path", "problem",
    "reason", "value",
];
/// What midrun itself writes inside values.
const OWN_WORDS: [&str; 2] = [ERASED, "exitCode"];

/// One text to erase, in all the forms in which a secret is masked.
pub struct Eraser(Secrets);

impl Eraser {
    pub fn new(text: &str) -> Result<Self> {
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
        let secrets = Secrets::new([("redacted", text.as_bytes())]);
        if OWN_WORDS.iter().any(|word| secrets.is_in(word.as_bytes())) {
            return Err(is_structure());
        }
        Ok(Self(secrets))
    }

    /// Whether the stored text of an event or a value holds it.
    pub fn is_in(&self, stored: &[u8]) -> bool {
        // Only an escape can hide it, so most of what is stored need not be parsed.
        let is_in_parsed = |value: Value| self.0.name_in(&value).is_some();
        self.0.is_in(stored)
            || (stored.contains(&b'\\') && serde_json::from_slice(stored).is_ok_and(is_in_parsed))
    }

    /// The text to store in place of a value's.
    pub fn erase_from_value(&self, stored: &[u8]) -> Result<String> {
        self.finish(&self.0.mask_value(parse(stored)?))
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
                *member = self.0.mask_value(member.take());
            } else {
                self.mask_free_text(member);
            }
        }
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
    .with_hint("nothing was erased. Give only the secret, or prune the runs that hold it")
}
