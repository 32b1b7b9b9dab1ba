//! The tool as a model is told of it.

use midrun_core::text::list;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::tool::Action;

/// A line for each action, with its fields.
pub fn description() -> String {
    let mut text =
        String::from("Run and steer durable workflows. Give only the fields of the action.");
    for action in actions() {
        text += &format!("\n- {}", name_of(&action));
        let required = action["required"].as_array().cloned().unwrap_or_default();
        let (needed, optional): (Vec<_>, Vec<_>) = fields_of(&action)
            .map(|(name, _)| name.clone())
            .partition(|name| required.contains(&json!(name)));
        let fields = list(needed.into_iter().chain(optional.into_iter().map(|name| name + "?")));
        if !fields.is_empty() {
            text += &format!(" ({fields})");
        }
        if let Some(purpose) = action["description"].as_str() {
            text += &format!(": {purpose}");
        }
    }
    text
}

/// The JSON Schema of the tool's arguments. It is one flat object with the fields of all the actions,
/// because some providers are sent a root `oneOf` as an empty schema.
pub fn parameters() -> Value {
    let actions = actions();
    let names: Vec<&str> = actions.iter().map(name_of).collect();
    let mut properties = Map::new();
    properties.insert("action".into(), json!({"type": "string", "enum": names}));
    for (name, field) in actions.iter().flat_map(fields_of) {
        let mut field = simplify(field);
        // Where two actions share a field, each may have a sentence about it.
        if let Some(earlier) =
            properties.get(name).and_then(|earlier| earlier["description"].as_str())
        {
            let own = field["description"].as_str().unwrap_or_default();
            field["description"] = format!("{earlier} {own}").trim_end().into();
        }
        properties.insert(name.clone(), field);
    }
    json!({"type": "object", "required": ["action"], "properties": properties})
}

/// The schema of each action.
fn actions() -> Vec<Value> {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let schema = Value::from(settings.into_generator().into_root_schema_for::<Action>());
    schema["oneOf"].as_array().cloned().expect("the schema of an enum lists its variants")
}

fn name_of(action: &Value) -> &str {
    action["properties"]["action"]["const"].as_str().expect("each variant has its tag")
}

fn fields_of(action: &Value) -> impl Iterator<Item = (&String, &Value)> {
    action["properties"].as_object().into_iter().flatten().filter(|(name, _)| *name != "action")
}

/// Keeps the keywords that every provider takes. A field that may be any JSON has no `type`, which
/// also keeps Pi from coercing it.
fn simplify(schema: &Value) -> Value {
    let mut simple = json!({});
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        simple[keyword] = match (keyword.as_str(), value) {
            // An optional field has its own type first, and then `null`.
            ("type", Value::Array(types)) => types[0].clone(),
            ("properties", Value::Object(fields)) => {
                fields.iter().map(|(name, field)| (name, simplify(field))).collect()
            }
            ("type" | "description" | "items" | "required", _) => value.clone(),
            _ => continue,
        };
    }
    simple
}
