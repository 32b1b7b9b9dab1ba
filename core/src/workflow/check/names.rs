//! The names that templates and expressions read.

use serde_json::Value;

use super::Checker;
use crate::json::child;
use crate::template::{Computed, Expr, Lint, Reads, Template};
use crate::text::suggest;
use crate::workflow::diagnostic::Focus;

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
                items
                    .iter()
                    .enumerate()
                    .for_each(|(index, it)| self.computed(&child(at, index), Some(it)));
            }
            Some(Computed::Map(members)) => {
                members.iter().for_each(|(name, it)| self.computed(&child(at, name), Some(it)));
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
            let (name, hint) = match (member, self.members(root)) {
                _ if !roots.contains(&root) => {
                    let hint = suggest(root, roots.iter().copied());
                    (
                        root.to_owned(),
                        format!("{hint} (in an expression, quote text: \"'{root}'\")"),
                    )
                }
                _ if root == "settings" && self.workflow.settings.is_none() => {
                    (root.to_owned(), "this workflow declares no `settings`".into())
                }
                (Some(member), Some(known)) if !known.contains(&member) => {
                    (format!("{root}.{member}"), suggest(member, known))
                }
                _ => continue,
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
        let keys = |value: &'a Value| {
            value.as_object().into_iter().flat_map(|it| it.keys()).map(String::as_str)
        };
        let is_open = |schema: &Value| {
            schema.get("additionalProperties").is_some_and(|more| *more != false)
                || ["patternProperties", "allOf", "anyOf", "oneOf"]
                    .iter()
                    .any(|it| schema.get(it).is_some())
        };
        let workflow = self.workflow;
        match root {
            "outputs" | "results" | "visits" => {
                Some(workflow.nodes.keys().map(String::as_str).collect())
            }
            "run" => Some(vec!["id", "scopeId", "changeNumber"]),
            "actor" => Some(vec!["type", "name"]),
            "input" => {
                let schema = workflow.input.as_ref()?.member([]).filter(|it| !is_open(it))?;
                Some(keys(schema.get("properties")?).collect())
            }
            "settings" | "before" | "after" => {
                let settings = workflow.settings.as_ref()?;
                let schema =
                    settings.schema.as_ref().and_then(|it| it.member([])).unwrap_or(&Value::Null);
                let ruled = settings.rules.0.iter().filter_map(|rule| rule.path.split('/').nth(1));
                let mut known: Vec<_> =
                    keys(&settings.initial).chain(keys(&schema["properties"])).collect();
                let described = !known.is_empty() && !is_open(schema);
                known.extend(ruled);
                known.sort_unstable();
                known.dedup();
                described.then_some(known)
            }
            _ => None,
        }
    }
}
