//! Values that events carry or name: small ones inline, large ones by hash.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::limits::{self, Limit};
use crate::log::replacements::{ErasedBy, KnownReplacements, Replacements};
use crate::{Code, Error, Hash, Result, json, text};

/// Read access to the value store.
pub trait Values {
    /// The value with this hash, checked against it. A missing one is a `corrupt` error.
    fn value(&self, hash: Hash) -> Result<Arc<Value>>;
}

/// A value in an event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub enum Payload {
    /// A small value, in place.
    Value(Arc<Value>),
    /// A value in the value store.
    Stored {
        /// The size of its canonical form.
        bytes: usize,
        /// Its name in the store.
        hash: Hash,
    },
}

impl Payload {
    pub fn load(&self, values: &dyn Values) -> Result<Arc<Value>> {
        match self {
            Self::Value(value) => Ok(value.clone()),
            Self::Stored { hash, .. } => values.value(*hash),
        }
    }

    pub fn load_text(&self, values: &dyn Values) -> Result<String> {
        self.load(values).map(|value| json::as_text(&value))
    }

    /// The hashes of those payloads that are in the value store.
    pub fn hashes<'a>(payloads: impl IntoIterator<Item = &'a Self>) -> Vec<Hash> {
        payloads.into_iter().filter_map(Self::hash).collect()
    }

    pub fn hash(&self) -> Option<Hash> {
        match self {
            Self::Value(_) => None,
            Self::Stored { hash, .. } => Some(*hash),
        }
    }
}

/// A rendered template. Large insertions are pieces of their own, so each is stored once however
/// many prompts quote it, and can be shortened without touching the author's words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Text(pub Vec<Payload>);

impl Text {
    /// The text in at most `budget` bytes. The largest pieces lose their middles, and say how to
    /// fetch them whole.
    pub fn load(&self, values: &dyn Values, budget: usize) -> Result<String> {
        let pieces =
            self.0.iter().map(|piece| piece.load_text(values)).collect::<Result<Vec<_>>>()?;
        let share = text::fair_share(pieces.iter().map(String::len), budget);
        let shorten = |(piece, payload): (String, &Payload)| match payload.hash() {
            Some(hash) if piece.len() > share => {
                let marker = format!(
                    "\n[… cut from {} bytes. For all of it, run: midrun value {hash} …]\n",
                    piece.len()
                );
                text::cut_middle(&piece, share, &marker)
            }
            _ => piece,
        };
        Ok(pieces.into_iter().zip(&self.0).map(shorten).collect())
    }
}

/// The values that a decision adds to the value store, as canonical JSON.
#[derive(Clone, Debug, Default)]
pub struct NewValues(pub BTreeMap<Hash, String>);

impl NewValues {
    /// Stores `value` whatever its size.
    pub fn store(&mut self, value: &Value) -> Hash {
        self.insert(json::canonical_string(value))
    }

    /// Makes `value` a payload if it is within `limit`.
    pub fn keep(&mut self, value: Value, limit: Limit) -> Result<Payload> {
        limits::DEPTH.check(json::depth(&value))?;
        limit.check(json::canonical_len(&value))?;
        Ok(self.payload(value))
    }

    pub fn payload(&mut self, value: Value) -> Payload {
        let canonical = json::canonical_string(&value);
        match canonical.len() {
            ..=limits::INLINE_BYTES => Payload::Value(value.into()),
            bytes => Payload::Stored { bytes, hash: self.insert(canonical) },
        }
    }

    /// Splits `text` at the largest of its `insertions`.
    pub fn text(&mut self, text: &str, mut insertions: Vec<Range<usize>>) -> Text {
        insertions.retain(|range| range.len() >= limits::PIECE_BYTES);
        insertions.sort_by_key(|range| std::cmp::Reverse(range.len()));
        insertions.truncate(limits::PIECES);
        let mut cuts: Vec<usize> =
            insertions.iter().flat_map(|range| [range.start, range.end]).collect();
        cuts.extend([0, text.len()]);
        cuts.sort_unstable();
        cuts.dedup();
        let pieces =
            cuts.array_windows().map(|&[start, end]| self.payload(text[start..end].into()));
        Text(pieces.collect())
    }

    fn insert(&mut self, canonical: String) -> Hash {
        let hash = Hash::of(canonical.as_bytes());
        self.0.insert(hash, canonical);
        hash
    }
}

impl Values for NewValues {
    fn value(&self, hash: Hash) -> Result<Arc<Value>> {
        let stored = self.0.get(&hash).map(String::as_bytes);
        read_value(hash, check_value(hash, stored, &KnownReplacements::default())?.0)
    }
}

/// Checks what a store holds under `hash`.
pub fn check_value<'a>(
    hash: Hash,
    stored: Option<&'a [u8]>,
    replacements: &dyn Replacements,
) -> Result<(&'a [u8], ErasedBy)> {
    let bytes = stored.ok_or_else(|| Error::corrupt(format!("value {hash} is missing")))?;
    Ok((bytes, replacements.account_for("the hash of a stored value", hash, Hash::of(bytes))?))
}

/// Parses a value that has been checked.
pub fn read_value(hash: Hash, checked: &[u8]) -> Result<Arc<Value>> {
    let unreadable =
        |why: &dyn std::fmt::Display| Error::corrupt(format!("value {hash} cannot be read: {why}"));
    let text = str::from_utf8(checked).map_err(|error| unreadable(&error))?;
    json::parse(text, Code::Corrupt).map(Arc::new).map_err(|error| unreadable(&error))
}

/// Every hash in the stored text of an event. This needs no parsing, and so works on a damaged one too.
pub fn hashes_in(stored: &[u8]) -> impl Iterator<Item = Hash> {
    let quoted = stored.split(|&byte| byte == b'"').filter(|word| word.len() == 64);
    quoted.filter_map(|word| str::from_utf8(word).ok()?.parse().ok())
}
