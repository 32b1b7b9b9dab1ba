//! The fact that a text was erased from history.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Hash;
use crate::log::RunId;
use crate::log::head::Head;

/// What was erased. Each event and value keeps its old hash, so that chains and anchors still hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Redaction {
    /// Each hash that was kept, with the hash that its replacement would have had in its place.
    pub replaced: BTreeMap<Hash, Hash>,
    /// The runs that held the text, as they ended at that moment.
    pub runs: BTreeMap<RunId, Head>,
}

impl Redaction {
    pub fn digest(&self) -> Hash {
        Hash::of(crate::json::to_canonical(self).as_bytes())
    }
}
