//! An event: a fact, who recorded it, and its place in a stream.

use serde::de::value::MapDeserializer;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use smol_str::SmolStr;

use crate::Hash;
use crate::log::fact::Fact;
use crate::log::{Actor, IdempotencyKey, RunId, Signature};
use crate::time::Timestamp;

/// One entry in the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "StoredEvent")]
pub struct Event {
    /// Who recorded it.
    pub actor: Actor,
    /// When, by that process's clock.
    pub at: Timestamp,
    /// Its place in its stream, from 1.
    pub number: u64,
    /// The idempotency key that its caller supplied, which the manual calls a request ID.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<KeyedRequest>,
    /// Present if its actor's proof is `signed`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<Box<Signature>>,
    /// The entry point that it came through.
    pub source: SmolStr,
    /// Its run, or `index`.
    pub stream: RunId,
    /// What happened.
    #[serde(flatten)]
    pub fact: Fact,
}

/// An idempotency key, and a digest of the request, by which a repeat is told from a conflict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeyedRequest {
    pub digest: SmolStr,
    pub id: IdempotencyKey,
}

impl KeyedRequest {
    pub fn new(id: IdempotencyKey, content: &impl Serialize) -> Self {
        let digest = Hash::of(crate::json::to_canonical(content).as_bytes()).prefix(16).into();
        Self { digest, id }
    }
}

/// An event and its hash.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Record {
    /// Its link in the stream's chain.
    pub hash: Hash,
    /// The event.
    pub event: Event,
}

/// An event whose fact has not been parsed yet. Reading through this is much faster than `flatten`,
/// which would copy the whole fact into a tree first.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an event in canonical form")]
struct StoredEvent {
    actor: Actor,
    at: Timestamp,
    number: u64,
    request: Option<KeyedRequest>,
    signature: Option<Box<Signature>>,
    source: SmolStr,
    stream: RunId,
    #[serde(rename = "type")]
    kind: Box<RawValue>,
    with: Box<RawValue>,
}

impl TryFrom<StoredEvent> for Event {
    type Error = serde_json::Error;

    fn try_from(stored: StoredEvent) -> Result<Self, Self::Error> {
        let StoredEvent { actor, at, number, request, signature, source, stream, kind, with } =
            stored;
        let members = [("type", &*kind), ("with", &*with)];
        let fact = Fact::deserialize(MapDeserializer::new(members.into_iter()))?;
        Ok(Self { actor, at, number, request, signature, source, stream, fact })
    }
}
