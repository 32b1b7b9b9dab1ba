//! Judges an event's signature against its run, and against keys that are held outside the store.
//!
//! The run's own keys are not enough, since whoever forges its first event can choose them.

use midrun_core::decide::{consent, redaction};
use midrun_core::keys::{Key, Keyring};
use midrun_core::log::{Act, Event};
use midrun_core::run::Run;
use midrun_core::{Error, Hash, Result};

/// Whether a keyring vouches for an event.
pub enum Vouching<'k> {
    /// It is not reserved for a person, or there are no keys.
    NotNeeded,
    By(&'k Key),
    Missing(Error),
}

/// `reserved` is the act that the event amounts to, if only a person may do that. `hash_of` gives the
/// hash of an earlier event of the run.
pub fn judge<'k>(
    run: &Run,
    event: &Event,
    reserved: Option<&Act>,
    keyring: &'k Keyring,
    hash_of: impl Fn(u64) -> Option<Hash>,
) -> Result<Vouching<'k>> {
    let signing_key = consent::check_recorded(run, event, reserved)?;
    if let Some(signature) = &event.signature {
        let head = signature.statement.head;
        if head.length >= event.number || hash_of(head.length) != Some(head.hash) {
            return Err(Error::corrupt("its signature was made after another history than this"));
        }
    }
    if reserved.is_none() {
        return Ok(Vouching::NotNeeded);
    }
    let what = format!("this {}, which only a person may record", event.fact.kind());
    Ok(vouching(keyring, signing_key, &what))
}

pub fn judge_redaction<'k>(event: &Event, keyring: &'k Keyring) -> Result<Vouching<'k>> {
    let signing_key = redaction::check_recorded(event)
        .map_err(|error| Error::corrupt(format!("a redaction was forged: {}", error.message())))?;
    Ok(vouching(keyring, signing_key, "the redaction that replaced a part of it"))
}

/// What the keyring makes of `what`, which must be signed wherever there are keys.
fn vouching<'k>(keyring: &'k Keyring, signing_key: Option<String>, what: &str) -> Vouching<'k> {
    if keyring.is_empty() {
        return Vouching::NotNeeded;
    }
    match signing_key.and_then(|public| keyring.find(&public)) {
        Some(key) => Vouching::By(key),
        None => Vouching::Missing(unsigned(what)),
    }
}

pub fn unsigned(what: &str) -> Error {
    Error::corrupt(format!("none of the keys has signed {what}")).with_hint(
        "it was forged, or is from before these keys were enrolled. Cancel the run if it is \
         unfinished, and start a new one",
    )
}
