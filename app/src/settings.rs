//! A scope's value, now and earlier, and who made it so.

use std::ops::Range;
use std::sync::Arc;

use json_patch::PatchOperation;
use midrun_core::Result;
use midrun_core::decide::command::target_scope;
use midrun_core::log::fact::Fact;
use midrun_core::log::{Actor, Record, RunId, ScopeId};
use midrun_projections::{Detail, RefusalView, SettingsView};
use midrun_replay::{scope_id, settings_at};
use serde::Serialize;
use serde_json::Value;

use crate::{App, Blame, Page};

/// No more refusals than this are shown beside a value.
const SHOWN_REFUSALS: usize = 20;

/// How a scope's value at one change number differs from that at another.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SettingsDiff {
    pub scope_id: ScopeId,
    pub from: u64,
    pub to: u64,
    pub patch: json_patch::Patch,
    /// The changes that were refused between the two.
    pub refusals: Vec<RefusalView>,
    /// What each operation of the patch does.
    #[serde(skip)]
    pub differences: Vec<Difference>,
}

pub struct Difference {
    pub path: String,
    pub removed: Option<Value>,
    pub added: Option<Value>,
}

impl App {
    /// The scope, open or closed, that a reader means. Without a `name`, that is the one which the
    /// reader's change would go to, or else the outermost.
    pub fn scope_to_read(
        &mut self,
        id: &RunId,
        name: Option<&str>,
        reader: &Actor,
    ) -> Result<ScopeId> {
        let run = self.run(id)?;
        if let Some(name) = name {
            return scope_id(run, name);
        }
        let (_, scope) =
            target_scope(run, None, reader).or_else(|error| run.scopes().next().ok_or(error))?;
        Ok(scope.id.clone())
    }

    /// A scope's value at a change number, or else its last.
    pub fn settings(
        &mut self,
        id: &RunId,
        scope: &ScopeId,
        change: Option<u64>,
    ) -> Result<SettingsView> {
        let loaded = self.store.load(id)?;
        if let Ok((frame, open)) = loaded.run().scope(scope.as_str())
            && change.is_none_or(|change| change == open.change)
        {
            return Ok(SettingsView::of((frame, open)));
        }
        let stream = loaded.stream.clone();
        settings_at(self.store.reader(), &stream, scope, change)
    }

    pub fn diff(
        &mut self,
        id: &RunId,
        scope: &ScopeId,
        from: u64,
        to: u64,
        detail: Detail,
    ) -> Result<SettingsDiff> {
        let before = self.settings(id, scope, Some(from))?.value;
        let after = self.settings(id, scope, Some(to))?.value;
        let patch = json_patch::diff(&before, &after);
        Ok(SettingsDiff {
            scope_id: scope.clone(),
            from,
            to,
            differences: differences(Arc::unwrap_or_clone(before), &patch)?,
            patch,
            refusals: self.refusals_at(id, scope, from.min(to)..from.max(to), detail)?,
        })
    }

    /// Who last set each value at or below `path`.
    pub fn blame(
        &mut self,
        id: &RunId,
        scope: &ScopeId,
        path: &str,
        detail: Detail,
    ) -> Result<Vec<Blame>> {
        let stream = self.store.load(id)?.stream.clone();
        midrun_replay::blame(self.store.reader(), &stream, scope, path, detail)
    }

    /// The latest changes that were refused while the scope stood at one of these change numbers.
    pub fn refusals_at(
        &mut self,
        id: &RunId,
        scope: &ScopeId,
        changes: Range<u64>,
        detail: Detail,
    ) -> Result<Vec<RefusalView>> {
        let loaded = self.store.load(id)?;
        if loaded.run().refusals == 0 {
            return Ok(Vec::new());
        }
        let stream = loaded.stream.clone();
        let mut found = Vec::new();
        // The log is read backwards, so a refusal's change number is known only at the change before it.
        let mut unplaced = Vec::new();
        self.store.reader().latest(
            &stream,
            &["change-refused", "settings-changed"],
            |Record { event, .. }| {
                unplaced.extend(
                    RefusalView::of(&event, detail).filter(|refusal| refusal.scope_id == *scope),
                );
                match event.fact {
                    Fact::SettingsChanged(made) if made.scope == *scope => {
                        if changes.contains(&made.change) {
                            found.append(&mut unplaced);
                        }
                        unplaced.clear();
                        made.change > changes.start
                    }
                    _ => true,
                }
            },
        )?;
        // What is left came before the first change.
        if changes.contains(&0) {
            found.append(&mut unplaced);
        }
        Ok(Page::latest(found, SHOWN_REFUSALS).rows)
    }
}

fn differences(mut value: Value, patch: &json_patch::Patch) -> Result<Vec<Difference>> {
    let mut differences = Vec::new();
    for operation in patch.iter() {
        let path = operation.path().to_string();
        let before = value.pointer(&path).cloned();
        midrun_core::log::patch::apply(&mut value, operation)?;
        let after = value.pointer(&path).cloned();
        // In a list, the same path names a neighbour before an item is added, and after one is removed.
        let (removed, added) = match operation {
            PatchOperation::Add(_) => (None, after),
            PatchOperation::Remove(_) => (before, None),
            _ => (before, after),
        };
        differences.push(Difference { path, removed, added });
    }
    Ok(differences)
}
