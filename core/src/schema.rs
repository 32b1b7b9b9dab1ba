//! JSON Schemas in a workflow. They compile on first use and never fetch anything.

use std::sync::OnceLock;

use jsonschema::Validator;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::json::child;
use crate::text::{clip, suggest};

/// Keywords whose value is a schema or a list of them.
const APPLICATORS: &str = "additionalItems additionalProperties allOf anyOf contains contentSchema \
    else if items not oneOf prefixItems propertyNames then unevaluatedItems unevaluatedProperties";
/// Keywords whose value maps names to schemas.
const MAPS: &str = "$defs definitions dependencies dependentSchemas patternProperties properties";
const PLAIN: &str = "$anchor $comment $dynamicAnchor $dynamicRef $id $recursiveAnchor $recursiveRef \
    $ref $schema $vocabulary const contentEncoding contentMediaType default dependentRequired \
    deprecated description enum examples exclusiveMaximum exclusiveMinimum format maxContains \
    maxItems maxLength maxProperties maximum minContains minItems minLength minProperties minimum \
    multipleOf pattern readOnly required title type uniqueItems writeOnly";

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Schema {
    #[schemars(extend("type" = ["object", "boolean"]))]
    pub source: Value,
    #[serde(skip)]
    validator: OnceLock<Result<Validator, Flaw>>,
}

/// Something wrong at a place in a value.
#[derive(Clone, Debug)]
pub struct Flaw {
    pub pointer: String,
    pub message: String,
    pub hint: Option<String>,
}

impl Flaw {
    fn of(error: &jsonschema::ValidationError<'_>) -> Self {
        // The library quotes the whole value, which can be megabytes.
        let shown = crate::json::sketch(error.instance(), 80);
        let message = clip(&error.masked_with(shown).to_string(), 400).into_owned();
        Self { pointer: error.instance_path().to_string(), message, hint: None }
    }
}

impl Schema {
    pub fn new(source: Value) -> Self {
        Self { source, validator: OnceLock::new() }
    }

    pub(crate) fn validator(&self) -> Result<&Validator, &Flaw> {
        let compile =
            || jsonschema::options().offline().build(&self.source).map_err(|e| Flaw::of(&e));
        self.validator.get_or_init(compile).as_ref()
    }

    /// Each way in which `value` fails the schema.
    pub fn flaws(&self, value: &Value) -> Vec<Flaw> {
        match self.validator() {
            Ok(validator) if validator.is_valid(value) => vec![],
            Ok(validator) => validator.iter_errors(value).take(20).map(|e| Flaw::of(&e)).collect(),
            Err(flaw) => vec![flaw.clone()],
        }
    }

    /// Describes the first few flaws of `value`, if it has any.
    pub fn validate(&self, value: &Value) -> Result<(), String> {
        let describe = |flaw: &Flaw| match flaw.pointer.as_str() {
            "" => flaw.message.clone(),
            pointer => format!("at {}, {}", clip(pointer, 100), flaw.message),
        };
        let flaws: Vec<String> = self.flaws(value).iter().take(3).map(describe).collect();
        if flaws.is_empty() { Ok(()) } else { Err(flaws.join("; ")) }
    }

    /// What is wrong with the schema itself. Validators ignore a misspelt keyword, so this does not.
    pub fn lint(&self) -> Vec<Flaw> {
        let mut flaws: Vec<Flaw> = self.validator().err().cloned().into_iter().collect();
        unknown_keywords(&self.source, "", &mut flaws);
        flaws
    }

    /// Adds each missing member for which the schema has a `default`.
    pub fn fill_defaults(&self, value: &mut Value) {
        self.fill(&self.source, value, crate::limits::DEPTH.max);
    }

    fn fill(&self, schema: &Value, value: &mut Value, depth: usize) {
        let properties = self.follow(schema)["properties"].as_object();
        let (Some(properties), Some(members), 1..) = (properties, value.as_object_mut(), depth)
        else {
            return;
        };
        for (name, property) in properties {
            if let Some(default) = property.get("default").or(self.follow(property).get("default"))
            {
                members.entry(name).or_insert_with(|| default.clone());
            }
            if let Some(member) = members.get_mut(name) {
                self.fill(property, member, depth - 1);
            }
        }
    }

    /// The part of the schema that describes the member at `path`.
    pub fn member<'a>(&self, path: impl IntoIterator<Item = &'a str>) -> Option<&Value> {
        path.into_iter().try_fold(self.follow(&self.source), |schema, name| {
            Some(self.follow(schema.get("properties")?.get(name)?))
        })
    }

    /// Every value that `part` of this schema allows, if it lists them.
    pub fn choices(&self, part: &Value) -> Option<Vec<Value>> {
        let listed = |schema: &Value| match (&schema["enum"], schema.get("const")) {
            (Value::Array(values), _) => Some(values.clone()),
            (_, Some(value)) => Some(vec![value.clone()]),
            _ => (schema["type"] == "boolean").then(|| vec![true.into(), false.into()]),
        };
        listed(part).or_else(|| {
            let options = part.get("oneOf").or(part.get("anyOf"))?.as_array()?;
            let each: Option<Vec<_>> = options.iter().map(|one| listed(self.follow(one))).collect();
            Some(each?.concat())
        })
    }

    fn follow<'a>(&'a self, schema: &'a Value) -> &'a Value {
        let target = schema["$ref"].as_str().and_then(|uri| uri.strip_prefix('#'));
        target.and_then(|pointer| self.source.pointer(pointer)).unwrap_or(schema)
    }
}

fn unknown_keywords(schema: &Value, at: &str, flaws: &mut Vec<Flaw>) {
    let among = |names: &str, name: &str| names.split(' ').any(|known| known == name);
    for (index, item) in schema.as_array().into_iter().flatten().enumerate() {
        unknown_keywords(item, &child(at, index), flaws);
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let pointer = child(at, keyword);
        if among(APPLICATORS, keyword) {
            unknown_keywords(value, &pointer, flaws);
        } else if among(MAPS, keyword) {
            for (name, member) in value.as_object().into_iter().flatten() {
                unknown_keywords(member, &child(&pointer, name), flaws);
            }
        } else if !among(PLAIN, keyword) && !keyword.starts_with("x-") {
            let known = [APPLICATORS, MAPS, PLAIN].into_iter().flat_map(|names| names.split(' '));
            let hint = Some(suggest(keyword, known)).filter(|hint| hint.ends_with('?'));
            let hint = hint.or(Some(
                "list members under `properties`; start your own keywords with `x-`".into(),
            ));
            flaws.push(Flaw {
                pointer,
                message: format!("unknown schema keyword `{keyword}`"),
                hint,
            });
        }
    }
}
