//! What an owner checks before it acts on a run. Where there are keys, that is a whole audit, since a
//! forged route would serve a forger as well as a forged grant.

use std::sync::Arc;

use midrun_core::Result;
use midrun_core::decide::consent;
use midrun_core::keys::Keyring;
use midrun_core::log::{Event, RunId};
use midrun_core::time::Timestamp;
use midrun_store::{Loaded, News, Reader};

use crate::lineage::Lineage;
use crate::signatures::{self, Vouching};
use crate::stored_stream::SoundStream;
use crate::{VerifyOptions, audit, verify_run};

/// Checks a run that is to be executed. One that has nothing left to do is only verified.
pub fn check_to_run(reader: &Reader, id: &RunId, keyring: &Keyring) -> Result<Loaded> {
    let verified = verify_run(reader, id)?;
    if verified.run().is_open() { audit_if_keyed(reader, verified, keyring) } else { Ok(verified) }
}

/// Checks a run that is to be restarted.
pub fn check_to_restart(reader: &Reader, id: &RunId, keyring: &Keyring) -> Result<Loaded> {
    audit_if_keyed(reader, verify_run(reader, id)?, keyring)
}

/// Judges an event that another process has added to a run since it was checked.
pub fn judge_news(keyring: &Keyring, news: News<'_>) -> Result<()> {
    let News { run, event, definition, stream, reader } = news;
    if !keyring.applies_to(run) {
        return Ok(());
    }
    let judge = || {
        consent::check_proof_fits(event)?;
        let context = audit::context_of(event, definition, reader);
        let reserved = audit::judge_in_run(run, &event.fact, context)?;
        let hash_of = |number| Some(reader.record(stream, number).ok()?.hash);
        signatures::judge(run, event, reserved.as_ref(), keyring, hash_of)
    };
    // The first key may have been enrolled between the event and this look at it.
    let is_accepted = keyring.accepted.get(&run.id).is_some_and(|head| event.number <= head.length);
    match judge().map_err(|objection| audit::forgery(event, &objection))? {
        Vouching::Missing(fault) if !is_accepted => Err(fault),
        _ => Ok(()),
    }
}

/// Judges the redaction of a value that an owner is about to use.
pub fn judge_redaction(keyring: &Keyring, redaction: &Event) -> Result<()> {
    match signatures::judge_redaction(redaction, keyring)? {
        Vouching::Missing(fault) => Err(fault),
        Vouching::NotNeeded | Vouching::By(_) => Ok(()),
    }
}

/// Audits the run, after those that it was restarted from.
fn audit_if_keyed(reader: &Reader, verified: Loaded, keyring: &Keyring) -> Result<Loaded> {
    if !keyring.applies_to(verified.run()) {
        return Ok(verified);
    }
    let id = &verified.stream.id;
    // What was not vouched for in an earlier run matters only if this one inherits it.
    let excusing_ended = Arc::new(Keyring { since: Some(Timestamp(u64::MAX)), ..keyring.clone() });
    let options =
        VerifyOptions { audit: true, keyring: Some(&excusing_ended), ..VerifyOptions::default() };
    let mut lineage = Lineage::default();
    for earlier in reader.restart_line(id)?.iter().filter(|stream| stream.id != *id) {
        SoundStream::check(reader, reader.tables(&earlier.id)?, &options, &mut lineage)?;
    }
    let sound = SoundStream::check(reader, reader.tables(id)?, &options, &mut lineage)?;
    match sound.replay.unvouched() {
        Some(fault) => Err(fault.clone()),
        None => sound.into_loaded(),
    }
}
