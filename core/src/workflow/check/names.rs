//! The names that templates and expressions read.

use serde_json::Value;

use super::checker::Checker;
use crate::json::child;
use crate::text::suggest;
use crate::workflow::problem::Focus;
use crate::workflow::schema::Schema;
use crate::workflow::settings::Settings;
use crate::workflow::template::{Computed, Expr, Lint, Reads, Template};

const STEP_ROOTS: [&str; 6] = ["input", "settings", "outputs", "results", "visits", "run"];
const GUARD_ROOTS: [&str; 3] = ["before", "after", "actor"];

impl<'a> Checker<'a> {
    pub fn names(&mut self, at: &str, source: &impl Lint) {
        self.lint(at, source, &STEP_ROOTS);
    }

    pub fn optional_names(&mut self, at: &str, template: Option<&Template>) {
        if let Some(template) = template {
            self.names(at, template);
        }
    }

    pub fn guard(&mut self, at: &str, source: &Expr) {
        self.lint(at, source, &GUARD_ROOTS);
    }

    pub fn computed(&mut self, at: &str, computed: Option<&Computed>) {
        match computed {
            Some(Computed::Expr(expr)) => self.names(at, expr),
            Some(Computed::List(items)) => {
                for (index, item) in items.iter().enumerate() {
                    self.computed(&child(at, index), Some(item));
                }
            }
            Some(Computed::Map(members)) => {
                for (name, member) in members {
                    self.computed(&child(at, name), Some(member));
                }
            }
            Some(Computed::Literal(_)) | None => {}
        }
    }

    /// A script is never rendered, so an insertion in one would reach the shell as it stands.
    pub fn script(&mut self, at: &str, script: &str) {
        let inserted = |root: &&str| {
            let rests = script.split("{{").skip(1);
            rests
                .filter_map(|rest| rest.trim_start().strip_prefix(*root))
                .any(|rest| rest.starts_with('.'))
        };
        if let Some(root) = STEP_ROOTS.into_iter().find(inserted) {
            let hint = format!(
                "pass the value in `env: {{ NAME: \"{{{{ {root}.… }}}}\" }}` and write \"$NAME\""
            );
            self.problems.add(at, Focus::Word("{{".into()), "a `script` is not a template", hint);
        }
    }

    fn lint(&mut self, at: &str, source: &impl Lint, roots: &[&'static str]) {
        let reads = match source.lint() {
            Ok(reads) => reads,
            Err(why) => {
                return self.problems.at_value(
                    at,
                    why,
                    "this is Jinja; in an expression, text needs its own quotes: \"'text'\"",
                );
            }
        };
        for (root, member) in reads.required().filter(|(root, _)| !Reads::is_builtin(root)) {
            let (name, hint) = if !roots.contains(&root) {
                let hint = suggest(root, roots.iter().copied());
                (root.to_owned(), format!("{hint} (in an expression, quote text: \"'{root}'\")"))
            } else if root == "settings" && self.workflow.settings.is_none() {
                (root.to_owned(), "this workflow declares no `settings`".into())
            } else if let Some(member) = member
                && let Some(known) = self.members(root)
                && !known.contains(&member)
            {
                (format!("{root}.{member}"), suggest(member, known))
            } else {
                continue;
            };
            self.problems.add(
                at,
                Focus::Word(name.clone()),
                format!("unknown name `{name}`"),
                hint,
            );
        }
    }

    /// Every member that `root` can have, if the workflow says.
    fn members(&self, root: &str) -> Option<Vec<&'a str>> {
        let workflow = self.workflow;
        match root {
            "outputs" | "results" | "visits" => {
                Some(workflow.nodes.keys().map(String::as_str).collect())
            }
            "run" => Some(vec!["id", "scopeId", "changeNumber", "startedBy", "startedByModel"]),
            "actor" => Some(vec!["type", "name"]),
            "input" => input_members(workflow.input.as_ref()?),
            "settings" | "before" | "after" => settings_members(workflow.settings.as_ref()?),
            _ => None,
        }
    }
}

fn input_members(schema: &Schema) -> Option<Vec<&str>> {
    let schema = schema.member([])?;
    if allows_other_members(schema) {
        return None;
    }
    Some(keys(schema.get("properties")?).collect())
}

fn settings_members(settings: &Settings) -> Option<Vec<&str>> {
    let schema = settings.schema.as_ref().and_then(|schema| schema.member([]));
    let schema = schema.unwrap_or(&Value::Null);
    let mut known: Vec<_> = keys(&settings.initial).chain(keys(&schema["properties"])).collect();
    if known.is_empty() || allows_other_members(schema) {
        return None;
    }
    // A rule can name a member that is added only later.
    known.extend(settings.rules.0.iter().filter_map(|rule| rule.path.split('/').nth(1)));
    known.sort_unstable();
    known.dedup();
    Some(known)
}

/// Whether a schema goes out of its way to allow members that its `properties` do not list.
fn allows_other_members(schema: &Value) -> bool {
    let allows_additional = schema.get("additionalProperties").is_some_and(|more| *more != false);
    let keywords = ["patternProperties", "allOf", "anyOf", "oneOf"];
    allows_additional || keywords.iter().any(|keyword| schema.get(keyword).is_some())
}

fn keys(value: &Value) -> impl Iterator<Item = &str> {
    value.as_object().into_iter().flatten().map(|(name, _)| name.as_str())
}
