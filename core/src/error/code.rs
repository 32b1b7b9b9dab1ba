//! The kinds of error, which programs match on.

use serde::Serialize;
use strum::Display;

/// What kind of thing went wrong. The kebab-case names are stable.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Code {
    /// The patch is not a well-formed JSON Patch.
    InvalidPatch,
    /// An operation does not fit the current value, or a `test` failed.
    PatchFailed,
    /// This actor may not do that.
    NotPermitted,
    /// The patched settings fail their schema.
    InvalidSettings,
    /// The expected change number is not the current one.
    StaleChangeNumber,
    /// The request ID was used for something else.
    RequestConflict,
    /// What was to be recorded holds a secret.
    HoldsSecret,
    /// Something is larger than its limit.
    LimitExceeded,
    /// The run has ended.
    RunFinished,
    /// The run has not ended.
    RunUnfinished,
    /// The workflow declares no settings.
    NoSettings,
    /// The included workflow that owned the scope has ended.
    ScopeClosed,
    /// Several scopes are open and none was named.
    AmbiguousScope,
    /// Several runs match and none was named.
    AmbiguousRun,
    /// No such run, scope, request, follow-up, value or file.
    NotFound,
    /// The session has an unfinished run, or another owner.
    SessionBusy,
    /// The run's input fails its schema.
    InvalidInput,
    /// A submission or answer is not what the step asks for.
    InvalidOutput,
    /// The workflow has errors.
    InvalidWorkflow,
    /// Stored data failed verification.
    Corrupt,
    /// A table that is made from the log disagrees with it. `rebuild` mends that.
    StaleProjection,
    /// The file is not a store that this release can open, or a later release wrote part of it.
    UnsupportedStore,
    /// SQLite failed for a reason that says nothing about the stored history.
    Database,
    /// The store's file was deleted or replaced while this process had it open.
    StoreReplaced,
    /// Another process has held the store's write lock for too long.
    Busy,
    /// The operating system refused, as when the disk is full.
    Io,
    /// The arguments make no sense.
    Usage,
}

impl Code {
    /// Whether the store is at fault, and not what was asked of it.
    pub fn is_store_fault(self) -> bool {
        use Code::{Busy, Corrupt, Database, Io, StaleProjection, StoreReplaced, UnsupportedStore};
        matches!(
            self,
            Busy | Corrupt | Database | Io | StaleProjection | StoreReplaced | UnsupportedStore
        )
    }
}
