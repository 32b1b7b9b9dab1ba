//! Commands to a run that exists.

use midrun_core::decide::command::Command;
use midrun_core::decide::{Call, Proposal};
use midrun_core::log::RunId;
use midrun_core::{Code, Error, Result, effort};
use midrun_projections::Committed;
use midrun_store::Transaction;

use crate::App;

impl App {
    /// Carries out one command, which is durable when this returns.
    pub fn command(&mut self, id: &RunId, call: Call<'_>, command: &Command) -> Result<Committed> {
        self.learn_secrets_of_run(id)?;
        self.with_consent(call, |app, call| {
            app.store
                .write(app.machine.now(), |transaction| transaction.command(id, call, command))?
        })
    }

    /// Carries out several commands to a run in one commit. Other writers wait until `work` has returned.
    pub fn batch<T>(
        &mut self,
        id: &RunId,
        work: impl FnOnce(&mut Batch<'_, '_>) -> Result<T>,
    ) -> Result<T> {
        self.learn_secrets_of_run(id)?;
        self.store
            .write_once(self.machine.now(), |transaction| work(&mut Batch { transaction, id }))
    }

    /// Cancels a run. One whose log is damaged cannot take another event, and is abandoned instead.
    /// That cannot be undone, so no other failure leads to it.
    pub fn cancel(&mut self, id: &RunId, call: Call<'_>) -> Result<Committed> {
        // A live owner has verified its run already, and a person who cancels should not wait for that.
        if self.is_owned(&self.store.reader().summary(id)?.session) {
            match self.command(id, call, &Command::Cancel) {
                Err(error) if error.code() == Code::Corrupt => {}
                result => return result,
            }
        }
        match midrun_replay::verify_run(self.store.reader(), id) {
            Ok(_) => self.command(id, call, &Command::Cancel),
            Err(error) if error.code() == Code::Corrupt => {
                self.store.write(self.machine.now(), |transaction| {
                    transaction.abandon(id, call.caller)
                })?;
                Ok(Committed { event: None, repeated: false })
            }
            Err(error) => Err(error),
        }
    }
}

/// Commands that share a commit.
pub struct Batch<'a, 't> {
    transaction: &'a mut Transaction<'t>,
    id: &'a RunId,
}

impl Batch<'_, '_> {
    /// The inner error is a refusal of this command alone. The outer one fails the whole batch.
    ///
    /// There is no outcome if the command needs a person's consent or a long evaluation. Others must
    /// not wait for those, so it is to be given to [`App::command`] once the batch has ended.
    pub fn command(
        &mut self,
        call: Call<'_>,
        command: &Command,
    ) -> Result<Option<Result<Committed>>> {
        let outcome =
            effort::if_brief(|| self.transaction.command(self.id, call, command)).transpose()?;
        let asks = |refusal: &Error| Proposal::carried_by(refusal).is_some();
        Ok(outcome.filter(|outcome| !outcome.as_ref().is_err_and(asks)))
    }
}
