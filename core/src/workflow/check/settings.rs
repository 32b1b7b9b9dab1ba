//! The initial value, rules and guards.

use std::collections::HashMap;

use json_patch::jsonptr::Pointer;

use super::checker::Checker;
use crate::Code;
use crate::log::ActorType;
use crate::workflow::settings::{Permission, Rule, Settings};

impl Checker<'_> {
    pub fn settings(&mut self) {
        let Some(settings) = &self.workflow.settings else { return };
        self.schema("/settings/schema", settings.schema.as_ref());
        self.initial(settings);
        let mut first_on_path: HashMap<&str, &Rule> = HashMap::new();
        for (index, rule) in settings.rules.0.iter().enumerate() {
            let at = format!("/settings/rules/{index}/path");
            let first = *first_on_path.entry(&rule.path).or_insert(rule);
            self.rule(&at, rule, first, settings);
        }
        for (index, guard) in settings.guards.iter().enumerate() {
            self.guard(&format!("/settings/guards/{index}/refuse"), &guard.refuse);
        }
    }

    /// `first` is the first rule on the same path, which may be `rule` itself.
    fn rule(&mut self, at: &str, rule: &Rule, first: &Rule, settings: &Settings) {
        let is_disputed =
            |&permission: &Permission| first.holders(permission) != rule.holders(permission);
        if Pointer::parse(&rule.path).is_err() {
            let hint = "start it with `/`; inside a key, write `~` as `~0` and `/` as `~1`";
            self.problems.at_value(at, format!("`{}` is not a JSON Pointer", rule.path), hint);
        } else if rule.path.split('/').any(|token| token == "-" || token == "*") {
            let hint = "a rule covers everything below its path, so name the parent; use a guard for the rest";
            self.problems.at_value(at, "`-` and `*` name no place in a rule", hint);
        } else if rule.path == "/" && settings.initial.get("").is_none() {
            let hint = "the path of the whole value is \"\"";
            self.problems.at_value(at, "`/` is the member whose name is empty", hint);
        } else if let Some(permission) = Permission::ALL.into_iter().find(is_disputed) {
            let message =
                format!("two rules on `{}` disagree about who may {permission}", rule.path);
            self.problems.at_value(at, message, "merge them into one rule");
        }
        if let Some(meant) = misspelt(&rule.path, settings) {
            let hint = format!("did you mean `{meant}`? If not, give that a rule of its own too");
            self.problems.at_value(
                at,
                format!("the settings have nothing at `{}`", rule.path),
                hint,
            );
        }
        if Permission::ALL.iter().any(|&permission| rule.allows(ActorType::Policy, permission)) {
            self.problems.at_key(
                at,
                "unknown actor \"policy\"",
                "choose from: session, human, controller",
            );
        }
    }

    fn initial(&mut self, settings: &Settings) {
        match (settings.check_initial(&settings.initial), &settings.schema) {
            (Ok(()), _) => {}
            (Err(error), Some(schema)) if error.code() == Code::InvalidSettings => {
                // A schema that does not compile has been reported already.
                if !schema.compiles() {
                    return;
                }
                for flaw in schema.flaws(&settings.initial) {
                    let message =
                        format!("the initial settings fail their schema: {}", flaw.message);
                    let at = format!("/settings/initial{}", flaw.pointer);
                    self.problems.at_value(&at, message, "change the value or the schema");
                }
            }
            (Err(error), _) => {
                self.problems.at_key("/settings/initial", error.message(), error.hint());
            }
        }
    }
}

/// A strict rule with a typo in its path protects nothing. This finds the member without a rule that an
/// absent path is one slip away from.
fn misspelt(path: &str, settings: &Settings) -> Option<String> {
    if settings.initial.pointer(path).is_some() {
        return None;
    }
    let (parent, name) = path.rsplit_once('/')?;
    // Short or numbered names often differ by one character on purpose.
    if name.len() <= 4 || name.contains(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let siblings = settings.initial.pointer(parent)?.as_object()?.keys();
    siblings
        .filter(|key| strsim::damerau_levenshtein(key, name) == 1)
        .map(|key| crate::json::child(parent, key))
        .find(|meant| !settings.rules.0.iter().any(|rule| rule.path == *meant))
}
