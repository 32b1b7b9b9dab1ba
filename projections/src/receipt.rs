//! Receipts. Each is read off the event itself, so a repeated request gets the original.

use std::fmt;

use midrun_core::log::fact::Fact;
use midrun_core::log::{Event, FollowUpId, NodePath, RunId, ScopeId};
use midrun_core::{Error, Hash, Result};
use serde::Serialize;

/// A command that has been carried out.
#[derive(Clone, Debug, PartialEq)]
pub struct Committed {
    /// Its first event. There is none if it found nothing to do.
    pub event: Option<Event>,
    /// It was carried out by an earlier request with the same ID.
    pub repeated: bool,
}

impl Committed {
    /// The receipt that `read` finds in its event.
    pub fn receipt<T>(self, read: fn(Event, bool) -> Option<T>) -> Result<T> {
        let receipt = self.event.and_then(|event| read(event, self.repeated));
        receipt.ok_or_else(|| Error::corrupt("the event of this request is of another type"))
    }
}

/// A run that has been created.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launched {
    pub run: RunId,
    /// It was created by an earlier request, and nothing new was recorded.
    pub repeated: bool,
}

/// A run that has been deleted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pruned {
    pub run_id: RunId,
    pub workflow: String,
    pub events: u64,
}

/// A change is durable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ChangeReceipt {
    pub scope_id: ScopeId,
    pub change_number: u64,
    /// The hash of the new value.
    pub hash: Hash,
    /// The request had been carried out before, and nothing new was recorded.
    pub repeated: bool,
    /// A step that was running then, and keeps the older value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub still_running: Option<NodePath>,
}

impl ChangeReceipt {
    pub fn of(event: Event, repeated: bool) -> Option<Self> {
        let Fact::SettingsChanged(change) = event.fact else { return None };
        Some(Self {
            scope_id: change.scope,
            change_number: change.change,
            hash: change.after,
            repeated,
            still_running: change.running,
        })
    }
}

impl fmt::Display for ChangeReceipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let saved = if self.repeated { "Already saved" } else { "Saved" };
        write!(f, "{saved} as change {} of {}.", self.change_number, self.scope_id)?;
        if let Some(node) = &self.still_running {
            write!(f, " `{node}` goes on with the settings that it started with.")?;
        }
        Ok(())
    }
}

/// A follow-up is queued.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct FollowUpReceipt {
    #[serde(rename = "followUpId")]
    pub id: FollowUpId,
    /// Its place in the queue, from 1.
    pub order: u64,
    /// The request had been carried out before, and nothing new was recorded.
    pub repeated: bool,
}

impl FollowUpReceipt {
    pub fn of(event: Event, repeated: bool) -> Option<Self> {
        let Fact::FollowUpQueued { id, order, .. } = event.fact else { return None };
        Some(Self { id, order, repeated })
    }
}

impl fmt::Display for FollowUpReceipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let queued = if self.repeated { "Already queued" } else { "Queued" };
        write!(
            f,
            "{queued} as number {} ({}). It is sent once the run has completed.",
            self.order, self.id
        )
    }
}

/// Any other write is durable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Acknowledged {
    pub run_id: RunId,
    /// The request had been carried out before, and nothing new was recorded.
    pub repeated: bool,
}

/// A run that a text is erased from.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Erased {
    pub run_id: RunId,
    pub workflow: String,
    /// How many of its events hold the text.
    pub events: usize,
    /// How many of the stored values that it uses do.
    pub values: usize,
}
