//! Asking a person for their consent, which is never done while the store is locked.

use midrun_core::decide::consent::Consent;
use midrun_core::decide::{Call, Caller, Proposal};
use midrun_core::json::to_canonical;
use midrun_core::log::Proof;
use midrun_core::{Error, Result};

use crate::{App, person};

impl App {
    /// Makes a call. For as long as it is refused for want of consent, asks and makes it again.
    pub(crate) fn with_consent<T>(
        &mut self,
        call: Call<'_>,
        mut attempt: impl FnMut(&mut Self, Call<'_>) -> Result<T>,
    ) -> Result<T> {
        let mut consent = None;
        loop {
            match attempt(self, Call { consent: consent.as_ref(), ..call }) {
                Ok(value) => return Ok(value),
                Err(refusal) => consent = Some(self.consent_for(refusal, call.caller)?),
            }
        }
    }

    /// Gives the refusal back if consent would not help, or cannot be had.
    fn consent_for(&self, refusal: Error, caller: &Caller) -> Result<Consent> {
        let Some(Proposal { description, statement, signers }) = Proposal::carried_by(&refusal)
        else {
            return Err(refusal);
        };
        let keyring = self.config.keyring()?;
        let keys = keyring.usable_for(signers)?;
        let was_typed = caller.actor.proof == Some(Proof::Confirmed);
        let ssh = match &self.person {
            _ if was_typed && keys.is_empty() => None,
            Some(person) => person::ask(&**person, description, &to_canonical(statement), &keys)?,
            None => return Err(refusal),
        };
        Ok(Consent { statement: statement.clone(), ssh })
    }
}
