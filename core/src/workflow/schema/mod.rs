//! JSON Schemas in a workflow. They compile on first use and never fetch anything.

mod flaw;
mod keywords;
mod metered;
mod patterns;
mod prices;
mod tolls;

use std::sync::OnceLock;

pub use flaw::Flaw;
use jsonschema::{PatternOptions, Validator};
use metered::{BACKTRACKS, Metered, Node, run_within};
use patterns::Patterns;
use prices::Prices;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::json::canonical_len;
use crate::text::clip;
use crate::{effort, limits};

/// Compiling a schema that is longer than this is not [brief](effort).
const BRIEF_SCHEMA_BYTES: usize = 32 << 10;
const TOO_MUCH_WORK: &str = "checking it against the schema is more work than is allowed";

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Schema {
    #[schemars(extend("type" = ["object", "boolean"]))]
    pub source: Value,
    #[serde(skip)]
    validator: OnceLock<Result<(Validator<Metered>, Prices), Flaw>>,
}

impl Schema {
    pub fn new(source: Value) -> Self {
        Self { source, validator: OnceLock::new() }
    }

    pub(crate) fn compiles(&self) -> bool {
        self.validator().is_ok()
    }

    fn validator(&self) -> Result<&(Validator<Metered>, Prices), &Flaw> {
        self.validator.get_or_init(|| self.compile()).as_ref()
    }

    /// Only a schema with look-around or a back-reference in a pattern pays for backtracking.
    fn compile(&self) -> Result<(Validator<Metered>, Prices), Flaw> {
        if canonical_len(&self.source) > BRIEF_SCHEMA_BYTES {
            effort::give_up_if_brief();
        }
        let patterns = Patterns::of(&self.source);
        if patterns.compiled_size > effort::allowance(limits::SCHEMA_PATTERN_SIZE) {
            effort::give_up_if_brief();
            return Err(Flaw {
                hint: Some("repeat with `+`, and give the length as `maxLength`".into()),
                ..Flaw::of_whole("compiling the schema's patterns is more work than is allowed")
            });
        }
        let prices = Prices::of(&self.source, patterns);
        let mut schema = self.source.clone();
        tolls::add(&mut schema)?;

        let options =
            || jsonschema::options_for::<Metered>().offline().should_validate_formats(true);
        if let Ok(validator) =
            options().with_pattern_options(PatternOptions::regex()).build(&schema)
        {
            return Ok((validator, prices));
        }
        let engine = PatternOptions::fancy_regex().backtrack_limit(BACKTRACKS as usize);
        let validator = options().with_pattern_options(engine).build(&schema);
        Ok((validator.map_err(|error| Flaw::of(&error))?, Prices { backtracks: true, ..prices }))
    }

    /// The ways in which `value` fails the schema.
    pub fn flaws(&self, value: &Value) -> Vec<Flaw> {
        let (validator, prices) = match self.validator() {
            Ok((validator, prices)) => (validator, *prices),
            Err(flaw) => return vec![flaw.clone()],
        };
        match run_within(limits::SCHEMA_LOOKS, prices, || validator.is_valid(Node(value))) {
            Some(true) => return vec![],
            Some(false) => {}
            None => return vec![Flaw::of_whole(TOO_MUCH_WORK)],
        }
        // Explaining can cost far more than deciding, since it tries every branch of every `oneOf`.
        let looks = limits::SCHEMA_LOOKS / 2;
        let all =
            || validator.iter_errors(Node(value)).take(20).map(|error| Flaw::of(&error)).collect();
        let first = || validator.validate(Node(value)).err().iter().map(Flaw::of).collect();
        run_within(looks, prices, all)
            .or_else(|| run_within(looks, prices, first))
            .unwrap_or_else(|| vec![Flaw::of_whole("it fails the schema in too many ways to list")])
    }

    /// Whether each of `values` fits. Together they may take as much work as one value may.
    pub fn fits_each(&self, values: &[Value]) -> Result<Vec<bool>, String> {
        let (validator, prices) = self.validator().map_err(|flaw| flaw.message.clone())?;
        let each = || values.iter().map(|value| validator.is_valid(Node(value))).collect();
        run_within(limits::SCHEMA_LOOKS, *prices, each).ok_or_else(|| TOO_MUCH_WORK.into())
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
        keywords::find_unknown(&self.source, "", &mut flaws);
        flaws
    }

    /// Adds each missing member for which the schema has a `default`.
    pub fn fill_defaults(&self, value: &mut Value) -> crate::Result<()> {
        self.fill(&self.source, value, 0, &mut 0).map_err(|error| error.at("filling in defaults"))
    }

    /// A default can itself be filled in, so `added`, the size of them all so far, must be bounded.
    fn fill(
        &self,
        schema: &Value,
        value: &mut Value,
        depth: usize,
        added: &mut usize,
    ) -> crate::Result<()> {
        let Some(properties) = self.follow_ref(schema)["properties"].as_object() else {
            return Ok(());
        };
        let Some(members) = value.as_object_mut() else { return Ok(()) };
        limits::DEPTH.check(depth)?;
        for (name, property) in properties {
            // Each property counts, with or without a default, so that this bounds time too.
            *added += 1;
            let default = property.get("default").or(self.follow_ref(property).get("default"));
            if let Some(default) = default
                && !members.contains_key(name)
            {
                *added += name.len() + 3 + canonical_len(default);
                members.insert(name.clone(), default.clone());
            }
            limits::INPUT.check(*added)?;
            if let Some(member) = members.get_mut(name) {
                self.fill(property, member, depth + 1, added)?;
            }
        }
        Ok(())
    }

    /// The part of the schema that describes the member at `path`.
    pub fn member<'a>(&self, path: impl IntoIterator<Item = &'a str>) -> Option<&Value> {
        path.into_iter().try_fold(self.follow_ref(&self.source), |schema, name| {
            Some(self.follow_ref(schema.get("properties")?.get(name)?))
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
            let each: Option<Vec<_>> =
                options.iter().map(|one| listed(self.follow_ref(one))).collect();
            Some(each?.concat())
        })
    }

    fn follow_ref<'a>(&'a self, schema: &'a Value) -> &'a Value {
        let target = schema["$ref"].as_str().and_then(|uri| uri.strip_prefix('#'));
        target.and_then(|pointer| self.source.pointer(pointer)).unwrap_or(schema)
    }
}
