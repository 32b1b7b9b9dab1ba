//! One request by a caller, and what makes it safe to repeat.

use serde::Serialize;

use crate::decide::Caller;
use crate::decide::consent::Consent;
use crate::log::{Event, IdempotencyKey, KeyedRequest, check_name};
use crate::{Code, Error, Result};

/// Who is writing, and the key that makes the write safe to repeat.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    pub caller: &'a Caller,
    pub key: Option<&'a IdempotencyKey>,
    /// What the person has agreed to, if this call is being made again after asking them.
    pub consent: Option<&'a Consent>,
}

impl Caller {
    /// A call that has no idempotency key.
    pub fn call(&self) -> Call<'_> {
        self.keyed_call(None)
    }

    pub fn keyed_call<'a>(&'a self, key: Option<&'a IdempotencyKey>) -> Call<'a> {
        Call { caller: self, key, consent: None }
    }
}

impl Call<'_> {
    /// What the first event of this call records, if the call has a key.
    pub fn keyed_request(self, content: &impl Serialize) -> Result<Option<KeyedRequest>> {
        let Some(key) = self.key else { return Ok(None) };
        check_name("request ID", key.as_str())?;
        Ok(Some(KeyedRequest::new(key.clone(), content)))
    }

    /// A key may be used again only by the same actor, for the same content. `earlier` is the event
    /// that already carries the key of `request`.
    pub fn check_repeat(self, request: &KeyedRequest, earlier: &Event) -> Result<()> {
        let difference = if !earlier.actor.is_same_as(&self.caller.actor) {
            "by another actor"
        } else if earlier.request.as_ref() != Some(request) {
            "with other content"
        } else {
            return Ok(());
        };
        let message = format!("the request ID `{}` was used {difference}", request.id);
        Err(Error::new(Code::RequestConflict, message)
            .with_hint("use a new request ID for a new request"))
    }
}
