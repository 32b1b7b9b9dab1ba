//! The JSON Schema of a workflow file, and the errors in a file's shape.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde_json::Value;

use super::Workflow;
use super::problem::Problems;
use crate::json::{abbreviate, as_text, child};
use crate::text::{list, suggest};

const GENERAL_HINT: &str = "the JSON Schema of a workflow file describes every key";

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
        report(&error, failed_part(&schema, &error), problems);
        if let ValidationErrorKind::AdditionalProperties { unexpected } = error.kind()
            && let Some(Value::Object(members)) =
                trimmed.pointer_mut(error.instance_path().as_str())
        {
            for key in unexpected {
                members.remove(key);
            }
        }
    }
    if problems.0.is_empty() {
        problems.at_value("", first_error.to_string(), GENERAL_HINT);
    }
    Workflow::deserialize(&trimmed).ok()
}

/// The part of `schema` that holds the keyword which failed.
fn failed_part<'a>(schema: &'a Value, error: &ValidationError<'_>) -> &'a Value {
    let keyword_path = error.schema_path().as_str();
    let part = keyword_path.rsplit_once('/').and_then(|(parent, _)| schema.pointer(parent));
    part.unwrap_or(&Value::Null)
}

/// Words a validator's error for someone who is writing a workflow.
fn report(error: &ValidationError<'_>, part: &Value, problems: &mut Problems) {
    let at = error.instance_path().as_str();
    let description = part["description"].as_str();
    let found = || abbreviate(error.instance(), 60);
    match error.kind() {
        ValidationErrorKind::AdditionalProperties { unexpected } => {
            for key in unexpected {
                let hint = suggest(key, keys(part));
                problems.at_key(&child(at, key), format!("unknown key `{key}`"), hint);
            }
        }
        ValidationErrorKind::Required { property } => {
            let name = property.as_str().unwrap_or_default();
            let hint = part["properties"][name]["description"].as_str().unwrap_or("add it");
            problems.at_key(at, format!("`{name}` is missing"), hint);
        }
        ValidationErrorKind::Type { .. } => {
            let (wanted, how_to_write) = wanted_type(part);
            let is_empty_file = at.is_empty() && error.instance().is_null();
            let found = if is_empty_file { "an empty file".into() } else { found() };
            let hint = format!("{how_to_write}{}", description.unwrap_or_default());
            problems.at_value(at, format!("expected {wanted}, found {found}"), hint.trim());
        }
        // The kinds of actor are the only `oneOf` in the schema.
        ValidationErrorKind::OneOfNotValid { .. } => {
            let options = part["oneOf"].as_array().into_iter().flatten();
            let known = options.filter_map(|option| option["const"].as_str());
            let hint = suggest(&as_text(error.instance()), known);
            problems.at_value(at, format!("unknown actor {}", found()), hint);
        }
        _ => {
            let message = error.masked_with(found()).to_string();
            problems.at_value(at, message, description.unwrap_or(GENERAL_HINT));
        }
    }
}

/// The type that `part` asks for, in plain words, and a sentence on how to write one.
fn wanted_type(part: &Value) -> (&'static str, String) {
    // An optional key lists its own type and `null`.
    let own_type =
        part["type"].as_array().and_then(|types| types.iter().find(|name| **name != "null"));
    match own_type.unwrap_or(&part["type"]).as_str().unwrap_or_default() {
        "array" => ("a list", "write it as [first, second]. ".into()),
        "object" if keys(part).next().is_none() => ("a map", String::new()),
        "object" => ("a map", format!("its keys are {}. ", list(keys(part)))),
        "string" => ("text", "put it in quotes. ".into()),
        "boolean" => ("true or false", String::new()),
        _ => ("a whole number", String::new()),
    }
}

fn keys(schema: &Value) -> impl Iterator<Item = &str> {
    schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str())
}
