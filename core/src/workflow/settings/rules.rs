//! Path rules: who may do what, where.

use json_patch::jsonptr::Pointer;
use schemars::JsonSchema;
use serde::Deserialize;
use strum::Display;

use crate::log::ActorType;
use crate::log::patch::describe_path;
use crate::text::list;
use crate::{Code, Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Permission {
    Read,
    Add,
    Remove,
    Replace,
}

impl Permission {
    pub const ALL: [Self; 4] = [Self::Read, Self::Add, Self::Remove, Self::Replace];
}

/// Who may do what at a path and below it. The deepest rule decides, and inherits nothing.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// A JSON Pointer. The empty string is the whole value.
    pub path: String,
    /// Who may `test` it, and `copy` or `move` from it.
    #[serde(default)]
    read: Vec<ActorType>,
    /// Who may add what is not there.
    #[serde(default)]
    add: Vec<ActorType>,
    /// Who may remove it.
    #[serde(default)]
    remove: Vec<ActorType>,
    /// Who may overwrite it.
    #[serde(default)]
    replace: Vec<ActorType>,
    /// Who may add, remove and replace.
    #[serde(default)]
    write: Vec<ActorType>,
}

impl Rule {
    pub fn allows(&self, actor: ActorType, permission: Permission) -> bool {
        let named = match permission {
            Permission::Read => return self.read.contains(&actor),
            Permission::Add => &self.add,
            Permission::Remove => &self.remove,
            Permission::Replace => &self.replace,
        };
        named.contains(&actor) || self.write.contains(&actor)
    }

    /// The kinds of actor that hold `permission`.
    pub fn holders(&self, permission: Permission) -> Vec<ActorType> {
        let kinds = [ActorType::Session, ActorType::Human, ActorType::Controller];
        kinds.into_iter().filter(|&kind| self.allows(kind, permission)).collect()
    }

    pub(super) fn require(&self, actor: ActorType, permission: Permission) -> Result<()> {
        if self.allows(actor, permission) {
            return Ok(());
        }
        let place = if self.path.is_empty() { "the whole value" } else { &self.path };
        let holders = self.holders(permission);
        let hint = if holders.is_empty() {
            format!("the workflow lets nobody {permission} there")
        } else {
            format!("those who may: {}", list(holders))
        };
        let message = format!("the rule on {place} does not let a {actor} {permission}");
        Err(Error::new(Code::NotPermitted, message).with_hint(hint))
    }
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Rules(pub Vec<Rule>);

impl Rules {
    /// Asks the deepest rule that governs `path`.
    pub(super) fn require(
        &self,
        actor: ActorType,
        permission: Permission,
        path: &Pointer,
    ) -> Result<()> {
        let governing = self.0.iter().filter(|rule| is_within(path.as_str(), &rule.path));
        match governing.max_by_key(|rule| rule.path.len()) {
            Some(rule) => rule.require(actor, permission),
            None => {
                let open = self.grants(actor);
                let open = if open.is_empty() { "nothing".into() } else { open.join("; ") };
                Err(Error::new(
                    Code::NotPermitted,
                    format!("no rule covers {}", describe_path(path)),
                )
                .with_hint(format!("a {actor} may change: {}", crate::text::clip(&open, 400))))
            }
        }
    }

    /// The rules at `path` or below it.
    pub(super) fn at_or_below<'a>(&'a self, path: &Pointer) -> impl Iterator<Item = &'a Rule> {
        self.0.iter().filter(move |rule| is_within(&rule.path, path.as_str()))
    }

    /// What `actor` may write, a path a line: `/merge (replace)`.
    pub fn grants(&self, actor: ActorType) -> Vec<String> {
        let mut lines = Vec::new();
        for rule in &self.0 {
            let mut held = vec![Permission::Add, Permission::Remove, Permission::Replace];
            held.retain(|&permission| rule.allows(actor, permission));
            if held.is_empty() {
                continue;
            }
            let path = if rule.path.is_empty() {
                "any path without a rule of its own"
            } else {
                &rule.path
            };
            lines.push(format!("{path} ({})", list(held)));
        }
        lines
    }
}

/// Whether `path` is `ancestor` or lies below it: `/a/b` is within `/a`, and `/ab` is not.
pub(super) fn is_within(path: &str, ancestor: &str) -> bool {
    matches!(path.as_bytes().get(ancestor.len()), None | Some(b'/')) && path.starts_with(ancestor)
}
