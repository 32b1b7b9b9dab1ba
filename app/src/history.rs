//! What has happened to a run: its steps, its changes and its events.

use midrun_core::Hash;
use std::sync::Arc;

use midrun_core::log::fact::Fact;
use midrun_core::log::{Event, Record, RunId, ScopeId, Values};
use midrun_core::time::Timestamp;
use midrun_core::{Code, Error, Result};
use midrun_projections::{ChangeView, Detail, Line, RefusalView, StepView};
use midrun_replay::scope_id;
use midrun_store::Stream;
use serde_json::Value;

use crate::{App, Feed, Page};

/// Accepted changes, and the refused ones among them.
pub struct Steering {
    pub changes: Page<ChangeView>,
    /// Newest first.
    pub refusals: Vec<RefusalView>,
}

/// Which events to show. What is empty or unset lets everything through.
#[derive(Clone, Debug, Default)]
pub struct LogFilter {
    pub kinds: Vec<String>,
    /// The type of actor.
    pub actor: Option<String>,
    /// A node that the event starts or ends.
    pub node: Option<String>,
    pub since: Option<Timestamp>,
}

impl LogFilter {
    pub fn admits(&self, event: &Event) -> bool {
        let node = match &event.fact {
            Fact::StepStarted { step, .. } | Fact::StepStopped { step, .. } => {
                Some(step.node.as_str())
            }
            Fact::StepFinished(finish) => Some(finish.step.node.as_str()),
            _ => None,
        };
        let kind_matches =
            self.kinds.is_empty() || self.kinds.iter().any(|kind| kind == event.fact.kind());
        let actor_matches =
            self.actor.as_ref().is_none_or(|actor| *actor == event.actor.kind.to_string());
        let node_matches = self.node.is_none() || self.node.as_deref() == node;
        let is_recent = self.since.is_none_or(|since| event.at >= since);
        kind_matches && actor_matches && node_matches && is_recent
    }
}

impl App {
    /// The latest attempts, in order.
    pub fn steps(&mut self, id: &RunId, limit: usize, detail: Detail) -> Result<Page<StepView>> {
        let loaded = self.store.load(id)?;
        let stream = loaded.stream.clone();
        let mut rows: Vec<StepView> = StepView::under_way(loaded.run()).collect();
        rows.reverse();
        self.store.reader().latest(&stream, StepView::KINDS, |record| {
            rows.extend(StepView::of(&record.event, detail));
            rows.len() <= limit
        })?;
        let mut page = Page::latest(rows, limit);
        // An uncertain step that was skipped has two endings, which this sort keeps in order.
        page.rows.sort_by_key(|step| step.attempt);
        Ok(page)
    }

    /// The latest changes to one scope or to all.
    pub fn changes(
        &mut self,
        id: &RunId,
        scope: Option<&str>,
        limit: usize,
        detail: Detail,
    ) -> Result<Steering> {
        let (stream, scope) = self.stream_and_scope(id, scope)?;
        let is_wanted = |id: &ScopeId| scope.as_ref().is_none_or(|scope| scope == id);
        let mut changes = Vec::new();
        let mut refusals = Vec::new();
        self.store.reader().latest(
            &stream,
            &["change-refused", "settings-changed"],
            |Record { event, .. }| {
                changes.extend(
                    ChangeView::of(&event, detail).filter(|change| is_wanted(&change.scope_id)),
                );
                if refusals.len() <= limit {
                    refusals.extend(
                        RefusalView::of(&event, detail)
                            .filter(|refusal| is_wanted(&refusal.scope_id)),
                    );
                }
                changes.len() <= limit
            },
        )?;
        Ok(Steering { changes: Page::latest(changes, limit), refusals })
    }

    /// The latest refused changes to one scope or to all.
    pub fn refusals(
        &mut self,
        id: &RunId,
        scope: Option<&str>,
        limit: usize,
        detail: Detail,
    ) -> Result<Page<RefusalView>> {
        let (stream, scope) = self.stream_and_scope(id, scope)?;
        let is_wanted =
            |refusal: &RefusalView| scope.as_ref().is_none_or(|scope| *scope == refusal.scope_id);
        let mut refusals = Vec::new();
        self.store.reader().latest(&stream, &["change-refused"], |record| {
            refusals.extend(RefusalView::of(&record.event, detail).filter(is_wanted));
            refusals.len() <= limit
        })?;
        Ok(Page::latest(refusals, limit))
    }

    /// The latest events that pass the filter, and a feed of all those that come after them.
    pub fn log(
        &self,
        id: &RunId,
        filter: &LogFilter,
        limit: usize,
        detail: Detail,
    ) -> Result<(Page<Line>, Feed)> {
        let stream = self.store.reader().stream(id)?;
        let kinds: Vec<&str> = filter.kinds.iter().map(String::as_str).collect();
        let mut lines = Vec::new();
        self.store.reader().latest(&stream, &kinds, |record| {
            if filter.admits(&record.event) {
                lines.push(Line::of(&record, detail));
            }
            lines.len() <= limit
        })?;
        Ok((Page::latest(lines, limit), Feed::of_run_after(stream.id, stream.head)))
    }

    /// An entry of the value store.
    pub fn value(&self, hash: Hash) -> Result<Arc<Value>> {
        let reader = self.store.reader();
        if reader.blob(hash, |stored| Ok(stored.is_none()))? {
            return Err(Error::new(Code::NotFound, format!("the store has no value {hash}"))
                .with_hint("its run may have been pruned"));
        }
        reader.value(hash)
    }

    fn stream_and_scope(
        &mut self,
        id: &RunId,
        scope: Option<&str>,
    ) -> Result<(Stream, Option<ScopeId>)> {
        let loaded = self.store.load(id)?;
        let scope = scope.map(|name| scope_id(loaded.run(), name)).transpose()?;
        Ok((loaded.stream.clone(), scope))
    }
}
