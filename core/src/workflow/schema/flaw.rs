//! What a schema finds wrong with a value, or what is wrong with the schema itself.

use crate::text::clip;

/// Something wrong at a place in a value.
#[derive(Clone, Debug)]
pub struct Flaw {
    pub pointer: String,
    pub message: String,
    pub hint: Option<String>,
}

impl Flaw {
    pub(super) fn of_whole(message: &str) -> Self {
        Self { pointer: String::new(), message: message.into(), hint: None }
    }

    pub(super) fn of(error: &jsonschema::ValidationError<'_>) -> Self {
        // The library quotes the whole value, which can be megabytes.
        let shown = crate::json::abbreviate(error.instance(), 80);
        let message = clip(&error.masked_with(shown).to_string(), 400).into_owned();
        Self { pointer: error.instance_path().to_string(), message, hint: None }
    }
}
