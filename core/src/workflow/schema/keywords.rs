//! The keywords of JSON Schema. A validator silently ignores a misspelt one, so this finds those.

use serde_json::Value;

use super::Flaw;
use crate::json::child;
use crate::text::suggest;

/// Keywords whose value is a schema or a list of them.
const APPLICATORS: &str = "additionalItems additionalProperties allOf anyOf contains contentSchema \
    else if items not oneOf prefixItems propertyNames then unevaluatedItems unevaluatedProperties";
/// Keywords whose value maps names to schemas.
const MAPS: &str = "$defs definitions dependencies dependentSchemas patternProperties properties";
/// Keywords whose value holds no schema.
const PLAIN: &str = "$anchor $comment $dynamicAnchor $dynamicRef $id $recursiveAnchor $recursiveRef \
    $ref $schema $vocabulary const contentEncoding contentMediaType default dependentRequired \
    deprecated description enum examples exclusiveMaximum exclusiveMinimum format maxContains \
    maxItems maxLength maxProperties maximum minContains minItems minLength minProperties minimum \
    multipleOf pattern readOnly required title type uniqueItems writeOnly";

/// What the value of a keyword holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    Schemas,
    SchemasByName,
    Data,
    Unknown,
}

impl Holds {
    pub fn of(keyword: &str) -> Self {
        let kinds =
            [(APPLICATORS, Self::Schemas), (MAPS, Self::SchemasByName), (PLAIN, Self::Data)];
        let found =
            kinds.into_iter().find(|(names, _)| names.split(' ').any(|name| name == keyword));
        found.map_or(Self::Unknown, |(_, holds)| holds)
    }
}

/// Looks through the schema, or the list of schemas, at the pointer `at`.
pub fn find_unknown(schema: &Value, at: &str, flaws: &mut Vec<Flaw>) {
    match schema {
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                find_unknown(item, &child(at, index), flaws);
            }
        }
        Value::Object(members) => {
            for (keyword, value) in members {
                check_keyword(keyword, value, child(at, keyword), flaws);
            }
        }
        _ => {}
    }
}

fn check_keyword(keyword: &str, value: &Value, pointer: String, flaws: &mut Vec<Flaw>) {
    match (Holds::of(keyword), value) {
        (Holds::Schemas, _) => find_unknown(value, &pointer, flaws),
        (Holds::SchemasByName, Value::Object(members)) => {
            for (name, member) in members {
                find_unknown(member, &child(&pointer, name), flaws);
            }
        }
        (Holds::Data, Value::String(format)) if keyword == "format" => {
            flaws.extend(misspelt_format(format, pointer));
        }
        (Holds::Unknown, _) if !keyword.starts_with("x-") => {
            flaws.push(unknown_keyword(keyword, pointer));
        }
        _ => {}
    }
}

fn unknown_keyword(keyword: &str, pointer: String) -> Flaw {
    let known = [APPLICATORS, MAPS, PLAIN].into_iter().flat_map(|names| names.split(' '));
    let mut hint = suggest(keyword, known);
    // Without a close match the suggestion lists every keyword, which is too many to help.
    let is_close_match = hint.ends_with('?');
    if !is_close_match {
        hint = "list members under `properties`; start your own keywords with `x-`".into();
    }
    Flaw { pointer, message: format!("unknown schema keyword `{keyword}`"), hint: Some(hint) }
}

/// Generators write formats of their own, such as `uint32`, so only a near miss is refused.
fn misspelt_format(format: &str, pointer: String) -> Option<Flaw> {
    let options = jsonschema::options();
    let known = options.known_formats(jsonschema::Draft::Draft202012);
    if known.contains(&format) {
        return None;
    }
    let lowercase = format.to_lowercase();
    let meant = known.iter().find(|name| strsim::damerau_levenshtein(name, &lowercase) <= 1)?;
    let hint = Some(format!("did you mean `{meant}`?"));
    Some(Flaw { pointer, message: format!("unknown format `{format}`"), hint })
}
