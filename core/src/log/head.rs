//! The end of a stream's [chain](super::chain).

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Hash;

/// The end of a chain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Head {
    /// The hash of the last event.
    #[serde(rename = "head")]
    pub hash: Hash,
    /// How many events the stream has.
    pub length: u64,
}

impl fmt::Display for Head {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "event {} with hash {}", self.length, self.hash)
    }
}
