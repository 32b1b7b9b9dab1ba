//! Erasing a text from every finished run.

use std::collections::HashSet;
use std::sync::Arc;

use midrun_core::decide::consent::Consent;
use midrun_core::decide::{Call, Caller, redaction};
use midrun_core::json::to_canonical;
use midrun_core::keys::Keyring;
use midrun_core::log::fact::Redaction;
use midrun_core::log::{RunId, check_value, hashes_in};
use midrun_core::secrets::{Eraser, is_structure};
use midrun_core::text::count;
use midrun_core::{Code, Error, Hash, Result, limits};
use midrun_projections::Erased;
use midrun_replay::{VerifyOptions, verify_run, verify_store};
use midrun_store::{Place, Reader, Stream};

use crate::{App, person};

/// Everything in a store that holds a text.
#[derive(Default)]
struct Holders {
    places: Vec<Place>,
    streams: Vec<Stream>,
    runs: Vec<Erased>,
    /// The position of the newest event before the search.
    position: i64,
}

impl App {
    /// Erases `text`, and leaves no copy of it in the file. It returns the runs that held it. A
    /// `dry_run` makes every check, and changes nothing.
    pub fn redact(&mut self, caller: &Caller, text: &str, dry_run: bool) -> Result<Vec<Erased>> {
        let keyring = Arc::new(self.config.keyring()?);
        redaction::check_allowed(&caller.actor, &keyring).map_err(|error| caller.explain(error))?;
        let eraser = Eraser::new(text)?;
        let reader = self.store.reader();
        let holders = Holders::find(reader, &eraser)?;
        let redaction = holders.redaction(reader, &eraser)?;
        holders.check_are_finished(reader, &keyring)?;

        if !holders.places.is_empty() {
            let consent = if dry_run { None } else { self.sign(&redaction, &keyring)? };
            let call = Call { consent: consent.as_ref(), ..caller.call() };
            let written = self.store.write_once(self.machine.now(), |transaction| {
                let reader = transaction.reader();
                holders.check_are_still_all(reader, &eraser)?;
                let replacement = |place: &Place| Ok(replace(reader, &eraser, place)?.text);
                transaction
                    .redact(call, &redaction, &holders.places, replacement)
                    .and_then(|()| holders.check_are_readable(reader))
                    .map_err(
                        |error| if error.code() == Code::Corrupt { is_structure() } else { error },
                    )?;
                if dry_run {
                    transaction.discard();
                }
                Ok(())
            });
            self.store.forget_finished();
            written?;
        }
        // This is done even if nothing was found, since an earlier try may have been killed before it.
        if !dry_run {
            self.store.shrink().map_err(|error| {
                error
                    .at("the text is out of the log, but the file still holds it")
                    .with_hint("run the same redaction again once that process has finished")
            })?;
        }
        Ok(holders.runs)
    }

    fn sign(&self, redaction: &Redaction, keyring: &Keyring) -> Result<Option<Consent>> {
        if keyring.is_empty() {
            return Ok(None);
        }
        let Some(person) = &self.person else {
            return Err(Error::new(
                Code::NotPermitted,
                "a redaction must be signed, at a terminal",
            ));
        };
        let statement =
            redaction::statement(redaction, self.store.reader().stream(&RunId::INDEX)?.head);
        let description = format!(
            "Erase the text from {}. That cannot be undone.",
            count(redaction.runs.len() as u64, "run")
        );
        let keys = keyring.usable_for(&[])?;
        let ssh = person::ask(&**person, &description, &to_canonical(&statement), &keys)?;
        Ok(Some(Consent { statement, ssh }))
    }
}

impl Holders {
    /// This searches the log itself, and takes no projection at its word.
    fn find(reader: &Reader, eraser: &Eraser) -> Result<Self> {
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
            if events == 0 && used.is_empty() {
                continue;
            }
            if stream.id == RunId::INDEX {
                return Err(is_structure());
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

    fn redaction(&self, reader: &Reader, eraser: &Eraser) -> Result<Redaction> {
        let mut redaction = Redaction::default();
        for place in &self.places {
            let Replacement { kept, hash, .. } = replace(reader, eraser, place)?;
            redaction.replaced.insert(kept, hash);
        }
        limits::REDACTION.check(self.places.len() + self.streams.len())?;
        redaction.runs.extend(self.streams.iter().map(|stream| (stream.id.clone(), stream.head)));
        Ok(redaction)
    }

    /// They must be sound too, or the redaction would vouch for damage or a forgery.
    fn check_are_finished(&self, reader: &Reader, keyring: &Arc<Keyring>) -> Result<()> {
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
    fn check_are_still_all(&self, reader: &Reader, eraser: &Eraser) -> Result<()> {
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

    fn check_are_readable(&self, reader: &Reader) -> Result<()> {
        for stream in &self.streams {
            reader.definition(verify_run(reader, &stream.id)?.run().definition)?;
        }
        Ok(())
    }
}

fn value_holds(reader: &Reader, eraser: &Eraser, hash: Hash) -> Result<bool> {
    reader.blob(hash, |stored| Ok(stored.is_some_and(|stored| eraser.is_in(stored))))
}

/// What is to stand in a place.
#[derive(Default)]
struct Replacement {
    /// The hash that the place keeps.
    kept: Hash,
    hash: Hash,
    text: String,
}

fn replace(reader: &Reader, eraser: &Eraser, place: &Place) -> Result<Replacement> {
    match place {
        Place::Value(kept) => reader.blob(*kept, |stored| {
            let text = eraser.erase_from_value(check_value(*kept, stored, reader)?.0)?;
            Ok(Replacement { kept: *kept, hash: Hash::of(text.as_bytes()), text })
        }),
        Place::Event { stream, number } => {
            let mut previous = Hash::default();
            let mut replacement = Replacement::default();
            reader.scan(stream, number - 1..=*number, |row| {
                if row.number == *number {
                    let text = eraser.erase_from_event(row.body)?;
                    replacement = Replacement {
                        kept: row.hash()?,
                        hash: previous.link(text.as_bytes()),
                        text,
                    };
                }
                previous = row.hash()?;
                Ok(())
            })?;
            Ok(replacement)
        }
    }
}
