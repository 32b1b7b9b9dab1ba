//! Tells an erased event or value from a damaged one.

use std::collections::HashMap;
use std::sync::Arc;

use crate::log::Event;
use crate::log::fact::Fact;
use crate::{Error, Hash, Result};

/// The `redacted` event that accounts for an event or a value, if that has been replaced.
pub type ErasedBy = Option<Arc<Event>>;

/// The replacements that redactions have made.
pub trait Replacements {
    /// The redaction that put what has the hash `found` in place of what had the hash `kept`.
    fn find(&self, kept: Hash, found: Hash) -> Result<ErasedBy>;

    /// Fails if the two hashes of `what` differ, and no redaction accounts for that.
    fn account_for(&self, what: &str, kept: Hash, found: Hash) -> Result<ErasedBy> {
        if kept == found {
            return Ok(None);
        }
        self.find(kept, found)?.map(Some).ok_or_else(|| Error::mismatch(what, kept, found))
    }
}

/// The replacements of the redactions that have been read so far.
#[derive(Debug, Default)]
pub struct KnownReplacements(HashMap<(Hash, Hash), Arc<Event>>);

impl KnownReplacements {
    /// Any event but a redaction adds nothing.
    pub fn learn(&mut self, event: &Arc<Event>) {
        if let Fact::Redacted(redaction) = &event.fact {
            for (kept, found) in &redaction.replaced {
                self.0.entry((*kept, *found)).or_insert_with(|| event.clone());
            }
        }
    }
}

impl Replacements for KnownReplacements {
    fn find(&self, kept: Hash, found: Hash) -> Result<ErasedBy> {
        Ok(self.0.get(&(kept, found)).cloned())
    }
}
