//! Answers GraphQL from plain JSON. Every query is first held to GitHub's published schema.

use std::sync::LazyLock;

use apollo_compiler::ast::Type;
use apollo_compiler::resolvers::{Execution, FieldError, ObjectValue, ResolveInfo, ResolvedValue};
use apollo_compiler::validation::Valid;
use apollo_compiler::{ExecutableDocument, Schema};
use serde_json::{Value, json};

use crate::support::agents::installed;

static SCHEMA: LazyLock<Valid<Schema>> = LazyLock::new(|| {
    let path = installed("tests/github/node_modules/@octokit/graphql-schema/schema.graphql");
    // GitHub's schema breaks a few of the specification's rules, none of which matters to a query.
    let schema = Schema::parse(std::fs::read_to_string(&path).unwrap(), path);
    Valid::assume_valid(schema.unwrap_or_else(|errors| errors.partial))
});

/// Gives a field that takes arguments, from its parent, its name and those arguments.
pub type Resolver<'a> = dyn Fn(&Value, &str, &Value) -> Result<Value, String> + 'a;

pub fn execute(request: &str, resolver: &Resolver<'_>) -> Value {
    let request: Value = serde_json::from_str(request).unwrap();
    let query = request["query"].as_str().unwrap();
    let document = match ExecutableDocument::parse_and_validate(&SCHEMA, query, "query") {
        Ok(document) => document,
        Err(invalid) => return json!({"errors": [{"message": invalid.errors.to_string()}]}),
    };
    let variables = serde_json::from_value(request["variables"].clone()).unwrap_or_default();
    let type_name = if query.trim_start().starts_with("mutation") { "Mutation" } else { "Query" };
    let root = Object { type_name: type_name.into(), members: Value::Null, resolver };
    let execution = Execution::new(&SCHEMA, &document).enable_schema_introspection(true);
    match execution.raw_variable_values(&variables).execute_sync(&root) {
        Ok(response) => json!(response),
        Err(error) => json!({"errors": [{"message": error.message().to_string()}]}),
    }
}

struct Object<'a> {
    type_name: String,
    members: Value,
    resolver: &'a Resolver<'a>,
}

impl ObjectValue for Object<'_> {
    fn type_name(&self) -> &str {
        &self.type_name
    }

    fn resolve_field<'a>(
        &'a self,
        info: &'a ResolveInfo<'a>,
    ) -> Result<ResolvedValue<'a>, FieldError> {
        let value = match self.members.get(info.field_name()) {
            Some(member) => member.clone(),
            None => (self.resolver)(&self.members, info.field_name(), &json!(info.arguments()))
                .map_err(|message| FieldError { message })?,
        };
        Ok(self.resolve(value, &info.field_definition().ty))
    }
}

impl Object<'_> {
    fn resolve<'a>(&'a self, value: Value, declared: &'a Type) -> ResolvedValue<'a> {
        match value {
            Value::Array(items) => {
                ResolvedValue::list(items.into_iter().map(|it| self.resolve(it, declared)))
            }
            Value::Object(_) => {
                let type_name = value["__typename"].as_str().unwrap_or(declared.inner_named_type());
                ResolvedValue::object(Object {
                    type_name: type_name.into(),
                    members: value,
                    resolver: self.resolver,
                })
            }
            leaf => ResolvedValue::leaf(leaf),
        }
    }
}
