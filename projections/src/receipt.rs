//! Receipts. Each is read off the event itself, so a repeated request gets the original.

use std::fmt;

use midrun_core::Hash;
use midrun_core::event::Event;
use midrun_core::fact::Fact;
use midrun_core::id::{FollowUpId, NodePath, RunId, ScopeId};
use serde::Serialize;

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
        self.still_running.iter().try_for_each(|node| {
            write!(f, " `{node}` goes on with the settings that it started with.")
        })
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
