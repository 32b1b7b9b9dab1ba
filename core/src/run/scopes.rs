//! Finding a run's settings scopes by name.

use crate::log::ScopeId;
use crate::run::{Frame, Run, Scope};
use crate::{Advice, Code, Error, Result, text};

impl Run {
    /// The open scopes and their frames, outermost first.
    pub fn scopes(&self) -> impl DoubleEndedIterator<Item = (&Frame, &Scope)> {
        self.frames.iter().filter_map(|frame| Some((frame, frame.scope.as_ref()?)))
    }

    /// The open scope that `name` means: an ID, a mount path or `root`.
    pub fn scope(&self, name: &str) -> Result<(&Frame, &Scope)> {
        for (frame, scope) in self.scopes() {
            if frame.label() == name || scope.id.as_str() == name {
                return Ok((frame, scope));
            }
        }
        let shown = text::clip(name, 80);
        let error = if self.frames.iter().any(|frame| frame.label() == name) {
            Error::new(Code::NoSettings, format!("the workflow at `{shown}` declares no settings"))
        } else if self.was_ever_open(name) {
            Error::new(
                Code::ScopeClosed,
                format!("the scope `{shown}` closed when its workflow ended"),
            )
        } else {
            Error::new(Code::NotFound, format!("{} has no open scope `{shown}`", self.id))
        };
        Err(error.with_hint(self.scope_advice()))
    }

    /// Says which scopes could be named.
    pub(crate) fn scope_advice(&self) -> Advice {
        if self.scopes().next().is_none() {
            return "a workflow declares settings under its `settings` key".into();
        }
        let open = self.scopes().map(|(frame, scope)| format!("{} ({})", frame.label(), scope.id));
        Advice::NameScope { open: text::list(open) }
    }

    /// Whether `name` is the path of an include that has been entered, or the ID of such an entry.
    fn was_ever_open(&self, name: &str) -> bool {
        if self.invocations.contains_key(name) {
            return true;
        }
        let id = ScopeId::from(name);
        let Some(invocation) = id.invocation() else { return false };
        self.invocations.iter().any(|(mount, &entries)| {
            (1..=entries).contains(&invocation)
                && ScopeId::new(&self.id, mount.as_str(), invocation) == id
        })
    }
}
