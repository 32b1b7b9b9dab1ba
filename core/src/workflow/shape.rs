//! The JSON Schema of a workflow file, and the errors in a file's shape.

use jsonschema::error::ValidationErrorKind;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde_json::Value;

use super::Workflow;
use super::diagnostic::Problems;
use crate::json::{child, sketch};
use crate::text::suggest;

/// The schema for editors, generated from the types that read the file.
pub fn json_schema() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<Workflow>().into()
}

/// Reads `data` as a workflow. Serde stops at its first error, so the schema finds them all; unknown
/// keys are then dropped, which lets the other checks have their say too.
pub fn read(data: &Value, problems: &mut Problems) -> Option<Workflow> {
    let first_error = match Workflow::deserialize(data) {
        Ok(workflow) => return Some(workflow),
        Err(error) => error,
    };
    let schema = json_schema();
    let validator = jsonschema::validator_for(&schema).expect("the generated schema is valid");
    let mut trimmed = data.clone();
    for error in validator.iter_errors(data) {
        let at = error.instance_path().as_str();
        let part =
            error.schema_path().as_str().rsplit_once('/').and_then(|(up, _)| schema.pointer(up));
        let part = part.unwrap_or(&Value::Null);
        match error.kind() {
            ValidationErrorKind::AdditionalProperties { unexpected } => {
                for key in unexpected {
                    let known = part["properties"].as_object().into_iter().flat_map(|it| it.keys());
                    let hint = suggest(key, known.map(String::as_str));
                    problems.at_key(&child(at, key), format!("unknown key `{key}`"), hint);
                    trimmed.pointer_mut(at).and_then(|it| it.as_object_mut()?.remove(key));
                }
            }
            ValidationErrorKind::Required { property } => {
                let name = property.as_str().unwrap_or_default();
                let about = part["properties"][name]["description"].as_str();
                problems.at_key(at, format!("`{name}` is missing"), about.unwrap_or("add it"));
            }
            ValidationErrorKind::OneOfNotValid { .. } => {
                let known = part["oneOf"].as_array().into_iter().flatten();
                let word = crate::json::as_text(error.instance());
                let hint = suggest(&word, known.filter_map(|option| option["const"].as_str()));
                problems.at_value(
                    at,
                    format!("unknown actor {}", sketch(error.instance(), 60)),
                    hint,
                );
            }
            _ => {
                let message = error.masked_with(sketch(error.instance(), 60)).to_string();
                let about = part["description"].as_str();
                problems.at_value(
                    at,
                    message,
                    about.unwrap_or("`midrun schema` describes every key"),
                );
            }
        }
    }
    if problems.0.is_empty() {
        problems.at_value("", first_error.to_string(), "`midrun schema` describes every key");
    }
    Workflow::deserialize(&trimmed).ok()
}
