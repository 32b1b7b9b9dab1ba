//! The JSON Schema of a workflow file, and the errors in a file's shape.

use jsonschema::error::ValidationErrorKind;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde_json::Value;

use super::Workflow;
use super::diagnostic::Problems;
use crate::json::{child, sketch};
use crate::text::{list, suggest};

/// The schema for editors, generated from the types that read the file.
pub fn json_schema() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<Workflow>().into()
}

fn keys(schema: &Value) -> impl Iterator<Item = &str> {
    schema["properties"].as_object().into_iter().flat_map(|it| it.keys()).map(String::as_str)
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
                    let hint = suggest(key, keys(part));
                    problems.at_key(&child(at, key), format!("unknown key `{key}`"), hint);
                    trimmed.pointer_mut(at).and_then(|it| it.as_object_mut()?.remove(key));
                }
            }
            ValidationErrorKind::Required { property } => {
                let name = property.as_str().unwrap_or_default();
                let about = part["properties"][name]["description"].as_str();
                problems.at_key(at, format!("`{name}` is missing"), about.unwrap_or("add it"));
            }
            ValidationErrorKind::Type { .. } => {
                let types = part["type"]
                    .as_array()
                    .and_then(|types| types.iter().find(|it| **it != "null"));
                let (wanted, form) =
                    match types.unwrap_or(&part["type"]).as_str().unwrap_or_default() {
                        "array" => ("a list", "write it as [first, second]. ".into()),
                        "object" => (
                            "a map",
                            keys(part).next().map_or(String::new(), |_| {
                                format!("its keys are {}. ", list(keys(part)))
                            }),
                        ),
                        "string" => ("text", "put it in quotes. ".into()),
                        "boolean" => ("true or false", String::new()),
                        _ => ("a whole number", String::new()),
                    };
                let found = if at.is_empty() && data.is_null() {
                    "an empty file".into()
                } else {
                    sketch(error.instance(), 60)
                };
                let about = part["description"].as_str().unwrap_or_default();
                problems.at_value(
                    at,
                    format!("expected {wanted}, found {found}"),
                    format!("{form}{about}").trim(),
                );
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
