//! Resuming a run: verify it, move it if asked, lift its pause, and own its session if nobody does.

use midrun_core::Result;
use midrun_core::decide::command::{Command, Settle};
use midrun_core::decide::takeover::{self, Resumption};
use midrun_core::decide::{Call, Caller};
use midrun_core::log::{RunId, SessionId};
use midrun_runtime::{OwnChoice, Owner, Setup, Trust};
use midrun_store::Loaded;

use crate::App;

impl App {
    /// Returns the owner to run, unless the session has one already or there is nothing left to do.
    pub fn resume(
        &mut self,
        id: &RunId,
        call: Call<'_>,
        how: &Resumption,
        setup: &Setup,
    ) -> Result<Option<Owner>> {
        let take = |app: &Self, session: &SessionId, verified: Loaded| {
            let run = verified.run();
            let own_choice = call.caller.actor.is_model().then(|| OwnChoice {
                definition: run.definition,
                host: how.host.as_ref().unwrap_or(&run.conversation.host).clone(),
            });
            let trust = Trust { config: app.config.clone(), own_choice };
            Owner::take(app.reopen()?.store, session, setup, trust, Some(verified))
        };
        self.resume_with(id, call, how, take, Owner::leave)
    }

    /// Like [`Self::resume`], for any kind of owner. `take` tries to become the session's owner, and is
    /// given the run as it was verified. `leave` gives the session up, if the pause cannot be lifted.
    pub fn resume_with<O>(
        &mut self,
        id: &RunId,
        call: Call<'_>,
        how: &Resumption,
        mut take: impl FnMut(&Self, &SessionId, Loaded) -> Result<Option<O>>,
        leave: impl FnOnce(O) -> Result<()>,
    ) -> Result<Option<O>> {
        let verified =
            midrun_replay::check_to_run(self.store.reader(), id, &self.config.keyring()?)?;
        self.store.trust(verified.clone());
        let repeated = match call.keyed_request(&Command::Resume { settle: how.settle })? {
            Some(request) => {
                self.store.reader().repeated_event(&verified.stream, call, &request)?
            }
            None => None,
        };
        how.check_allowed(verified.run(), &call.caller.actor, repeated.transpose()?.is_some())
            .map_err(|error| call.caller.explain(error))?;
        let session = self.move_run(id, call.caller, how)?;
        let mut take = |app: &Self| {
            if verified.run().is_open() { take(app, &session, verified.clone()) } else { Ok(None) }
        };

        let owner = take(self)?;
        if how.lifts_pause(verified.run(), self.run(id)?)
            && let Err(refusal) = self.lift_pause(id, call, how.settle)
        {
            owner.map(leave).transpose()?;
            return Err(refusal);
        }
        if owner.is_some() {
            return Ok(owner);
        }
        // The owner that was there may have left before the pause was lifted.
        take(self)
    }

    /// Owns a session if nobody does, without lifting any pause.
    pub fn own_session(&self, session: &SessionId, setup: &Setup) -> Result<Option<Owner>> {
        if self.is_owned(session) {
            return Ok(None);
        }
        let trust = Trust { config: self.config.clone(), own_choice: None };
        Owner::take(self.reopen()?.store, session, setup, trust, None)
    }

    /// Lifts the run's pause, and that of each finished run whose messages were paused with it.
    pub(crate) fn lift_pause(
        &mut self,
        id: &RunId,
        call: Call<'_>,
        settle: Option<Settle>,
    ) -> Result<()> {
        self.with_consent(call, |app, call| app.try_to_lift_pause(id, call, settle))
    }

    fn try_to_lift_pause(
        &mut self,
        id: &RunId,
        call: Call<'_>,
        settle: Option<Settle>,
    ) -> Result<()> {
        self.store.write(self.machine.now(), |transaction| {
            if transaction.command(id, call, &Command::Resume { settle })??.repeated {
                return Ok(());
            }
            let session = transaction.run(id)?.conversation.session.clone();
            let open_runs = transaction.open_runs(&session)?;
            for other in takeover::resumed_along_with(id, &transaction.runs(&open_runs)?) {
                // A model may be refused these, and that takes nothing from its own request.
                let _ = transaction.command(
                    &other,
                    call.caller.call(),
                    &Command::Resume { settle: None },
                )?;
            }
            Ok(())
        })
    }

    /// Gives the run the folder, session and agent that `how` asks for, and returns its session.
    pub(crate) fn move_run(
        &mut self,
        id: &RunId,
        caller: &Caller,
        how: &Resumption,
    ) -> Result<SessionId> {
        let entropy = self.machine.entropy()?;
        let run = self.run(id)?;
        let destination = how.destination(run, entropy)?;
        let is_there_already = destination == run.conversation;
        if let Some(folder) = &how.folder {
            self.command(id, caller.call(), &Command::ChangeFolder(folder.clone()))?;
        }
        if is_there_already {
            return Ok(destination.session);
        }
        self.store.write(self.machine.now(), |transaction| {
            let run = transaction.run(id)?.clone();
            let others = transaction.open_runs(&destination.session)?;
            takeover::check_destination(&run, &destination.session, &transaction.runs(&others)?)?;
            transaction.command(id, caller.call(), &Command::Move(destination.clone()))??;
            if !self.machine.clear_session(&run.conversation.session)? {
                return Err(takeover::still_owned(id));
            }
            Ok(destination.session.clone())
        })
    }
}
