//! Erasing a text from every finished run.

mod holders;
mod replacement;

use std::sync::Arc;

use holders::Holders;
use midrun_core::decide::consent::Consent;
use midrun_core::decide::{Call, Caller, redaction};
use midrun_core::json::to_canonical;
use midrun_core::keys::Keyring;
use midrun_core::log::RunId;
use midrun_core::log::fact::Redaction;
use midrun_core::secrets::{Eraser, is_structure};
use midrun_core::text::count;
use midrun_core::{Code, Error, Result};
use midrun_projections::Erased;
use midrun_store::Place;
use replacement::replace;

use crate::{App, person};

impl App {
    /// Erases `text`, and leaves no copy of it in the file. It returns the runs that held it. A
    /// `dry_run` makes every check, and changes nothing.
    pub fn redact(&mut self, caller: &Caller, text: &str, dry_run: bool) -> Result<Vec<Erased>> {
        let keyring = Arc::new(self.config.keyring()?);
        redaction::check_allowed(&caller.actor, &keyring).map_err(|error| caller.explain(error))?;
        let reader = self.store.reader();
        let eraser = Eraser::new(text, reader.redaction_count()?)?;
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
                    .map_err(|error| {
                        if error.code() == Code::Corrupt {
                            is_structure().and(format_args!("Without it, {}", error.message()))
                        } else {
                            error
                        }
                    })?;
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
