//! Finds misspelt keywords and formats in a schema, which a validator would silently ignore.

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
    let is_one_of = |names: &str| names.split(' ').any(|name| name == keyword);
    if is_one_of(APPLICATORS) {
        find_unknown(value, &pointer, flaws);
    } else if is_one_of(MAPS) {
        let Some(members) = value.as_object() else { return };
        for (name, member) in members {
            find_unknown(member, &child(&pointer, name), flaws);
        }
    } else if keyword == "format"
        && let Some(format) = value.as_str()
    {
        flaws.extend(misspelt_format(format, pointer));
    } else if !is_one_of(PLAIN) && !keyword.starts_with("x-") {
        flaws.push(unknown_keyword(keyword, pointer));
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
