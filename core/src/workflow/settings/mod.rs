//! Settings: a JSON value that changes only by patches, under the workflow's rules.

mod assignment;
mod draft;
mod refusal;
mod rules;

use std::sync::Arc;

pub use assignment::{assignments, removals};
pub use refusal::Refusal;
pub use rules::{Permission, Rule, Rules};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::log::{Actor, Patch};
use crate::workflow::schema::Schema;
use crate::workflow::template::{Budget, Expr, Names};
use crate::{Code, Error, Hash, Result, json, limits};

/// How a refusal begins when a guard gave an error, and so no answer.
pub const UNEVALUATED_GUARD: &str = "a guard could not be evaluated, so it refuses";

/// A value that can be changed while the workflow runs, and who may change what.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The value at change 0. It is literal, so a run's input cannot grant authority.
    pub initial: Value,
    /// A JSON Schema that the whole value must pass after every change.
    pub schema: Option<Schema>,
    /// Who may read and write each path. Anything not granted is refused.
    #[serde(default)]
    pub rules: Rules,
    /// Conditions under which a change is refused although the rules allow it.
    #[serde(default)]
    pub guards: Vec<Guard>,
}

/// A condition on a whole change.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Guard {
    /// An expression over `before`, `after` and `actor`. The change is refused if it is true.
    pub refuse: Expr,
    /// What the refused actor is told.
    pub message: Option<String>,
}

impl Settings {
    /// Judges a change to `before`, and returns the hash of the value that it leads to.
    pub fn judge(
        &self,
        before: &Arc<Value>,
        patch: &Patch,
        actor: &Actor,
    ) -> Result<Hash, Refusal> {
        let (after, hash) = draft::apply(before, patch, &self.rules, actor.kind)?;
        let refusal = |error| Refusal { path: patch.first_written_path().into(), error };
        self.validate(&after).map_err(refusal)?;
        self.check_guards(before, after, actor).map_err(refusal)?;
        Ok(hash)
    }

    /// Whether the rules on paths allow a change, whatever the schema and the guards say.
    pub fn rules_allow(&self, before: &Arc<Value>, patch: &Patch, actor: &Actor) -> bool {
        draft::apply(before, patch, &self.rules, actor.kind).is_ok()
    }

    /// Checks a value that a scope is to begin with.
    pub fn check_initial(&self, value: &Value) -> Result<()> {
        limits::DEPTH.check(json::depth(value))?;
        limits::SETTINGS.check(json::canonical_len(value))?;
        self.validate(value)
    }

    fn validate(&self, value: &Value) -> Result<()> {
        let Some(schema) = &self.schema else { return Ok(()) };
        schema.validate(value).map_err(|flaws| {
            Error::new(
                Code::InvalidSettings,
                format!("the settings would fail their schema: {flaws}"),
            )
            .with_hint("`/path=text` sets a string, and `/path:=3` sets any other JSON value")
        })
    }

    fn check_guards(&self, before: &Arc<Value>, after: Value, actor: &Actor) -> Result<()> {
        if self.guards.is_empty() {
            return Ok(());
        }
        let mut names = Names::default();
        names.insert("before", before.clone());
        names.insert("after", after);
        names.insert("actor", json!({"type": actor.kind, "name": actor.name}));
        let budget = Budget::default();
        for Guard { refuse, message } in &self.guards {
            let reason = match (refuse.is_true(&names, &budget), message) {
                (Ok(false), _) => continue,
                (Ok(true), Some(message)) => message.clone(),
                (Ok(true), None) => format!("a guard refuses it: {}", refuse.source()),
                (Err(why), _) => format!("{UNEVALUATED_GUARD}: {why}"),
            };
            return Err(Error::new(Code::NotPermitted, reason)
                .with_hint("ask someone whom the workflow allows to make this change"));
        }
        Ok(())
    }
}
