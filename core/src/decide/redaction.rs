//! Who may erase a text from history, and how they vouch for that.

use crate::decide::{deny_to_models, require_person};
use crate::json::to_canonical;
use crate::keys::{self, Keyring};
use crate::log::chain::Head;
use crate::log::fact::{Fact, Redaction};
use crate::log::{Act, Actor, ActorType, Event, RunId, Statement};
use crate::text::list;
use crate::{Code, Error, Hash, Result};

/// A replacement could say anything, so where there are keys it takes a person, who signs it.
pub fn check_allowed(actor: &Actor, keyring: &Keyring) -> Result<()> {
    deny_to_models(actor, "erase text from history")?;
    if keyring.is_empty() {
        Ok(())
    } else {
        require_person(actor, "erase text where keys are enrolled")
    }
}

/// The refusal to erase a text that these runs, which may still use it, hold.
pub fn still_in_use(runs: &[RunId]) -> Error {
    let message = format!("the text is in what has not finished: {}", list(runs));
    Error::new(Code::RunUnfinished, message).with_hint(
        "nothing was erased. Finish or cancel each, remove its follow-ups, and try again",
    )
}

/// The refusal of a new run whose input, settings or workflow is a value that has been erased.
pub fn was_erased() -> Error {
    Error::new(Code::HoldsSecret, "its input, settings or workflow hold a text that has been redacted")
        .with_hint("take that text out, or redact it again. If it is no secret, prune the runs that it was erased from")
}

/// What a person signs. `head` is that of the index stream, which has no definition.
pub fn statement(redaction: &Redaction, head: Head) -> Statement {
    let act = Act::Redact { redaction: redaction.digest() };
    Statement { act, definition: Hash::default(), head, run: RunId::INDEX }
}

/// Checks a recorded redaction, and returns the public key that signed it.
pub fn check_recorded(event: &Event) -> Result<Option<String>> {
    let Fact::Redacted(redaction) = &event.fact else {
        return Err(Error::mismatch("its type", "redacted", event.fact.kind()));
    };
    if event.actor.kind == ActorType::Policy || event.actor.is_model() {
        return Err(Error::corrupt("only a person or a controller erases text"));
    }
    let Some(signature) = &event.signature else { return Ok(None) };
    if signature.statement != statement(redaction, signature.statement.head) {
        return Err(Error::corrupt("its signature is for another redaction"));
    }
    keys::verify(&to_canonical(&signature.statement), &signature.ssh).map(Some)
}
