//! The names that a template or expression looks up.

use std::collections::BTreeSet;

use smol_str::SmolStr;

/// A name, such as `outputs`, and the member of it that is looked up unless it is used whole.
type Name = (SmolStr, Option<SmolStr>);

/// It may list more than a run of the template looks up, but never less.
#[derive(Debug, Default)]
pub struct Reads {
    pub(super) used: BTreeSet<Name>,
    /// Members that it only asks about, as in `"review" in outputs`. They need not exist.
    pub(super) tested: BTreeSet<Name>,
    /// The names that it assigns somewhere.
    pub(super) locals: BTreeSet<SmolStr>,
}

impl Reads {
    pub(super) const NONE: &'static Self =
        &Self { used: BTreeSet::new(), tested: BTreeSet::new(), locals: BTreeSet::new() };

    /// Each name that must come from outside, with its member unless it is used whole.
    pub fn required(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let used = self.used.iter().map(|(root, member)| (root.as_str(), member.as_deref()));
        let tested = self.tested.iter().map(|(root, _)| (root.as_str(), None));
        used.chain(tested).filter(|(root, _)| !self.locals.contains(*root))
    }

    pub fn uses(&self, root: &str) -> bool {
        self.all().any(|(used, _)| used == root)
    }

    /// Whether `root.member` may be looked up.
    pub fn reaches(&self, root: &str, member: &str) -> bool {
        self.all()
            .any(|(used, below)| used == root && below.as_ref().is_none_or(|name| name == member))
    }

    fn all(&self) -> impl Iterator<Item = &Name> {
        self.used.iter().chain(&self.tested)
    }
}
