//! What a schema finds wrong with a value, or what is wrong with the schema itself.

use jsonschema::error::ValidationErrorKind;

use super::tolls;
use crate::json::abbreviate;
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
        let shown = abbreviate(error.instance(), 80);
        let message = match error.kind() {
            ValidationErrorKind::Not { schema } => {
                let mut schema = schema.clone();
                tolls::remove(&mut schema);
                format!("{schema} is not allowed for {shown}")
            }
            _ => error.masked_with(shown).to_string(),
        };
        let message = clip(&message, 400).into_owned();
        Self { pointer: error.instance_path().to_string(), message, hint: None }
    }
}
