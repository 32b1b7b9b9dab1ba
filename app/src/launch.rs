//! Creating and restarting runs.

use midrun_core::decide::Call;
use midrun_core::decide::launch::{Configured, NewRun, Restart};
use midrun_core::log::fact::Fact;
use midrun_core::log::{IdempotencyKey, RunId};
use midrun_core::workflow::Definition;
use midrun_core::{RULES, Result};
use midrun_projections::Launched;

use crate::App;

impl App {
    /// Saves a new run, without executing it.
    pub fn create(&mut self, call: Call<'_>, new: &NewRun<'_>) -> Result<Launched> {
        let session = call.caller.actor.session();
        if let Some(session) = &session {
            self.learn_secrets_of_session(session)?;
        }
        let configured = Configured {
            is_trusted: session.is_some() && self.config.trusts(new.definition.hash()),
            signers: self.config.keyring()?.public_keys(),
        };
        // Consent to its overrides names the run and its first event, so each try must make the same.
        let entropy = self.machine.entropy()?;
        let now = self.machine.now();
        self.with_consent(call, |app, call| {
            app.store.write(now, |transaction| transaction.create(call, entropy, new, &configured))
        })
    }

    /// Checks `parent`, and makes a new run from it.
    pub fn restart(&mut self, parent: &RunId, call: Call<'_>, how: Restart) -> Result<Launched> {
        let keyring = self.config.keyring()?;
        self.store.trust(midrun_replay::check_to_restart(self.store.reader(), parent, &keyring)?);
        let entropy = self.machine.entropy()?;
        self.store.write(self.machine.now(), |transaction| {
            transaction.restart(call, parent, how, entropy)
        })
    }

    /// The definition of the run that an earlier release created under this key. Today's release may
    /// refuse that workflow, or have another built-in of its name, and a repeat must still find the run.
    pub fn definition_from_earlier_release(
        &mut self,
        key: &IdempotencyKey,
    ) -> Result<Option<Definition>> {
        let reader = self.store.reader();
        let event = reader.keyed_event(&reader.stream(&RunId::INDEX)?, key)?;
        let Some(Fact::RunIndexed { run, .. }) = event.map(|event| event.fact) else {
            return Ok(None);
        };
        // It may have been pruned since.
        if !self.run(&run).is_ok_and(|run| run.rules < RULES) {
            return Ok(None);
        }
        self.definition(&run).map(Some)
    }
}
