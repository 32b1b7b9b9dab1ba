//! Finds everything in a store that holds a text, and checks that it may be erased.

use std::collections::HashSet;
use std::sync::Arc;

use midrun_core::decide::redaction;
use midrun_core::json::to_canonical;
use midrun_core::keys::Keyring;
use midrun_core::log::fact::Redaction;
use midrun_core::log::{RunId, hashes_in};
use midrun_core::secrets::{Eraser, is_structure};
use midrun_core::{Code, Error, Hash, Result, limits};
use midrun_projections::Erased;
use midrun_replay::{VerifyOptions, verify_run, verify_store};
use midrun_store::{Place, Reader, Stream};

use super::replacement::{Replacement, replace};

/// Everything in a store that holds a text.
#[derive(Default)]
pub struct Holders {
    pub places: Vec<Place>,
    streams: Vec<Stream>,
    pub runs: Vec<Erased>,
    /// The position of the newest event before the search.
    position: i64,
}

impl Holders {
    /// This searches the log itself, and takes no projection at its word.
    pub fn find(reader: &Reader, eraser: &Eraser) -> Result<Self> {
        let mut holders = Self { position: reader.position()?, ..Self::default() };
        let mut values = HashSet::new();
        reader.each_value(|hash| {
            if value_holds(reader, eraser, hash)? {
                values.insert(hash);
                holders.places.push(Place::Value(hash));
            }
            Ok(())
        })?;

        for stream in reader.streams(None)? {
            let mut events = 0;
            let mut used = HashSet::new();
            reader.scan(&stream, 1..=stream.head.length, |row| {
                if eraser.is_in(row.body) {
                    events += 1;
                    holders
                        .places
                        .push(Place::Event { stream: stream.clone(), number: row.number });
                }
                used.extend(hashes_in(row.body).filter(|hash| values.contains(hash)));
                Ok(())
            })?;
            let is_index = stream.id == RunId::INDEX;
            if is_index && events > 0 {
                return Err(is_structure());
            }
            // The index names values only as what earlier redactions replaced.
            if is_index || (events == 0 && used.is_empty()) {
                continue;
            }
            let workflow = reader.summary(&stream.id)?.workflow;
            holders.runs.push(Erased {
                run_id: stream.id.clone(),
                workflow,
                events,
                values: used.len(),
            });
            holders.streams.push(stream);
        }
        Ok(holders)
    }

    pub fn redaction(&self, reader: &Reader, eraser: &Eraser) -> Result<Redaction> {
        limits::REDACTION.check(self.places.len() + self.streams.len())?;
        let mut redaction = Redaction::default();
        for place in &self.places {
            let Replacement { kept, hash, .. } = replace(reader, eraser, place)?;
            redaction.replaced.insert(kept, hash);
        }
        redaction.runs.extend(self.streams.iter().map(|stream| (stream.id.clone(), stream.head)));
        Ok(redaction)
    }

    /// They must be sound too, or the redaction would vouch for damage or a forgery.
    pub fn check_are_finished(&self, reader: &Reader, keyring: &Arc<Keyring>) -> Result<()> {
        let unsound = |error: Error| {
            error.with_hint(
                "nothing was erased. That run holds the text, so mend it or prune it first",
            )
        };
        let mut open = Vec::new();
        for Stream { id, .. } in &self.streams {
            if verify_run(reader, id).map_err(unsound)?.run().is_open() {
                open.push(id.clone());
            } else if !keyring.is_empty() {
                let options = VerifyOptions {
                    run: Some(id),
                    audit: true,
                    keyring: Some(keyring),
                    ..Default::default()
                };
                verify_store(reader, &options)?.verdict().map_err(unsound)?;
            }
        }
        if open.is_empty() { Ok(()) } else { Err(redaction::still_in_use(&open)) }
    }

    /// The search held no lock, so this looks at what has been written since it began.
    pub fn check_are_still_all(&self, reader: &Reader, eraser: &Eraser) -> Result<()> {
        let mut position = self.position;
        while let batch @ [.., (last, _)] = reader.after_position(position)?.as_slice() {
            position = *last;
            for (_, record) in batch {
                let event = &record.event;
                let mut is_affected = eraser.is_in(to_canonical(event).as_bytes())
                    || matches!(event.fact.kind(), "redacted" | "run-pruned");
                for hash in event.fact.values() {
                    is_affected |= value_holds(reader, eraser, hash)?;
                }
                if is_affected {
                    return Err(Error::new(
                        Code::Busy,
                        "what holds the text changed during the search",
                    )
                    .with_hint("nothing was erased. Try again"));
                }
            }
        }
        Ok(())
    }

    pub fn check_are_readable(&self, reader: &Reader) -> Result<()> {
        for stream in &self.streams {
            reader.definition(verify_run(reader, &stream.id)?.run().definition)?;
        }
        Ok(())
    }
}

fn value_holds(reader: &Reader, eraser: &Eraser, hash: Hash) -> Result<bool> {
    reader.blob(hash, |stored| Ok(stored.is_some_and(|stored| eraser.is_in(stored))))
}
