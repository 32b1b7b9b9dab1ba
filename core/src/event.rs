//! An event: a fact, who recorded it, and its place in a stream.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::Hash;
use crate::actor::Actor;
use crate::fact::{Fact, Memory, Subject, Task};
use crate::id::{RequestKey, RunId};
use crate::payload::Payload;
use crate::time::Timestamp;

/// One entry in the log.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Event {
    /// Who recorded it.
    pub actor: Actor,
    /// When, by that process's clock.
    pub at: Timestamp,
    /// Its place in its stream, from 1.
    pub number: u64,
    /// The request ID that its caller supplied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<Request>,
    /// The entry point that it came through.
    pub source: SmolStr,
    /// Its run, or `index`.
    pub stream: RunId,
    /// What happened.
    #[serde(flatten)]
    pub fact: Fact,
}

/// A caller's request ID, and a digest by which a repeat is told from a conflict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub digest: SmolStr,
    pub id: RequestKey,
}

impl Request {
    pub fn new(id: RequestKey, content: &impl Serialize) -> Self {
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

impl<'de> Deserialize<'de> for Event {
    /// In canonical order, `type` and `with` follow `stream` and end the object. Handing the rest of
    /// it to [`Fact`] avoids the buffering that `flatten` needs, which would dominate verification.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(field_identifier, rename_all = "lowercase")]
        enum Member {
            Actor,
            At,
            Number,
            Request,
            Source,
            Stream,
        }

        struct EventVisitor;

        impl<'de> Visitor<'de> for EventVisitor {
            type Value = Event;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an event in canonical form")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Event, A::Error> {
                let (mut actor, mut at, mut number, mut request, mut source) = Default::default();
                let missing = de::Error::missing_field;
                let stream = loop {
                    match map.next_key()?.ok_or_else(|| missing("stream"))? {
                        Member::Actor => actor = Some(map.next_value()?),
                        Member::At => at = Some(map.next_value()?),
                        Member::Number => number = Some(map.next_value()?),
                        Member::Request => request = Some(map.next_value()?),
                        Member::Source => source = Some(map.next_value()?),
                        Member::Stream => break map.next_value()?,
                    }
                };
                Ok(Event {
                    actor: actor.ok_or_else(|| missing("actor"))?,
                    at: at.ok_or_else(|| missing("at"))?,
                    number: number.ok_or_else(|| missing("number"))?,
                    request,
                    source: source.ok_or_else(|| missing("source"))?,
                    stream,
                    fact: Fact::deserialize(MapAccessDeserializer::new(map))?,
                })
            }
        }

        deserializer.deserialize_map(EventVisitor)
    }
}

/// Declares the name of each kind of fact once.
macro_rules! kinds {
    ($($variant:ident $name:literal)*) => {
        impl Fact {
            /// Every `type` that an event can have.
            pub const KINDS: &[&str] = &[$($name),*];

            /// The event's `type`.
            pub fn kind(&self) -> &'static str {
                match self {
                    $(Self::$variant { .. } => $name,)*
                }
            }
        }
    };
}

kinds! {
    RunCreated "run-created" RunMoved "run-moved" RunLaunched "run-launched" RunEnded "run-ended"
    FolderChanged "folder-changed" OwnerDied "owner-died" Paused "paused" Resumed "resumed"
    SettingsChanged "settings-changed" ChangeRefused "change-refused"
    StepStarted "step-started" StepFinished "step-finished" StepStopped "step-stopped"
    StepSuspended "step-suspended" StepRetried "step-retried" ProgressReported "progress-reported"
    FollowUpQueued "follow-up-queued" FollowUpRemoved "follow-up-removed"
    MessageQueued "message-queued" MessageClaimed "message-claimed" MessageSent "message-sent"
    MessageReleased "message-released" MessageDoubted "message-doubted"
    MessageSkipped "message-skipped" TurnEnded "turn-ended"
    RunIndexed "run-indexed" RunAbandoned "run-abandoned" RunPruned "run-pruned"
}

impl Fact {
    /// The entries of the value store that the fact refers to.
    pub fn values(&self) -> Vec<Hash> {
        let mut hashes = Vec::new();
        let mut payloads: Vec<&Payload> = Vec::new();
        match self {
            Self::RunCreated(creation) => {
                hashes.push(creation.definition);
                hashes.extend(creation.settings);
                payloads.push(&creation.input);
                if let Some(progress) = &creation.progress {
                    let mut memories: Vec<&Memory> = progress.nodes.values().collect();
                    memories.extend(progress.choices.iter().flat_map(|choice| choice.saw.values()));
                    for include in &progress.includes {
                        hashes.extend(include.settings);
                        payloads.push(&include.input);
                        memories.extend(include.nodes.values());
                    }
                    for memory in memories {
                        payloads.extend(&memory.output);
                        payloads.extend(memory.latest.iter().flat_map(|result| &result.output));
                    }
                }
            }
            Self::RunEnded(ending) => payloads.extend(&ending.output),
            Self::StepStarted { task, .. } => match &**task {
                Task::Agent { prompt, shown, .. } => {
                    payloads.extend(&prompt.0);
                    payloads.extend(shown.iter().map(|(_, summary)| summary));
                }
                Task::Checkpoint { prompt, .. } => payloads.extend(&prompt.0),
                Task::Include { input, settings, .. } => {
                    hashes.extend(*settings);
                    payloads.push(input);
                }
                Task::Job { .. } => {}
            },
            Self::StepFinished(finish) => payloads.extend(&finish.result.output),
            Self::ProgressReported { data, .. } => payloads.push(data),
            Self::FollowUpQueued { prompt, .. } => payloads.push(prompt),
            Self::MessageQueued { subject: Subject::Notice(text), .. } => payloads.extend(&text.0),
            _ => {}
        }
        hashes.extend(payloads.into_iter().filter_map(Payload::hash));
        hashes
    }
}
