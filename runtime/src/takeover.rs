//! `resume`: verify, move the run if asked, lift its hold, and own its session if nobody does.

use midrun_core::command::{Command, Settle};
use midrun_core::fact::{Conversation, HoldCause, Host};
use midrun_core::id::{RunId, SessionId};
use midrun_core::{Code, Error, Result, launch};
use midrun_store::Call;

use crate::owner::seize;
use crate::{Client, Owner, Setup, entropy, now};

#[derive(Clone, Debug, Default)]
pub struct Resumption {
    pub settle: Option<Settle>,
    pub adopt: Option<Adoption>,
    /// Its host from now on.
    pub host: Option<Host>,
    /// Its folder from now on.
    pub folder: Option<String>,
    /// Leave any hold in place.
    pub keep_hold: bool,
}

/// The session that a run is to move to.
#[derive(Clone, Debug)]
pub enum Adoption {
    Into(SessionId),
    Fresh,
}

impl Client {
    /// Returns the owner to run, unless the session has one already or there is nothing left to do.
    pub fn resume(
        &mut self,
        id: &RunId,
        call: Call<'_>,
        how: &Resumption,
        setup: &Setup,
    ) -> Result<Option<Owner>> {
        let verified = midrun_replay::verify_run(self.store.reader(), id)?;
        self.store.trust(verified.clone());
        self.store
            .load(id)?
            .run()
            .admit(&call.caller.actor)
            .map_err(|error| call.explain(error))?;
        if let Some(folder) = &how.folder {
            self.command(id, Call { key: None, ..call }, &Command::ChangeFolder(folder.clone()))?;
        }
        let session = self.relocate(id, call, how)?;
        let take = |client: &Self| match verified.run().is_open() {
            true => Owner::take(client.reopen()?, &session, setup, Some(verified.clone())),
            false => Ok(None),
        };
        let owner = take(self)?;
        // Taking over may itself pause a run that keeps killing its owner, which would be pointless
        // if the same command lifted the pause.
        let held = self.store.load(id)?.run().hold.as_ref().map(|held| held.hold.cause);
        let just_paused = held == Some(HoldCause::CrashLoop) && verified.run().hold.is_none();
        if how.settle.is_some() || !(just_paused || how.keep_hold) {
            self.lift(id, call, how.settle)?;
        }
        // The owner that was there may have left before the hold was lifted.
        owner.map_or_else(|| take(self), |owner| Ok(Some(owner)))
    }

    /// Owns the run's session if its owner has left, without lifting any hold.
    pub fn take_over(&mut self, id: &RunId, setup: &Setup) -> Result<Option<Owner>> {
        let session = self.store.load(id)?.run().conversation.session.clone();
        if self.is_owned(&session) {
            Ok(None)
        } else {
            Owner::take(self.reopen()?, &session, setup, None)
        }
    }

    /// Lifts the run's hold, and that of each finished run whose messages were held with it.
    pub fn lift(&mut self, id: &RunId, call: Call<'_>, settle: Option<Settle>) -> Result<()> {
        self.store.write(now(), |transaction| {
            if transaction.command(id, call, &Command::Resume { settle })??.repeated {
                return Ok(());
            }
            let session = transaction.run(id)?.conversation.session.clone();
            for other in transaction.open_runs(&session)? {
                if other != *id && transaction.run(&other)?.ended.is_some() {
                    // A model may be refused these, and that takes nothing from its own request.
                    let _ = transaction.command(
                        &other,
                        Call { key: None, ..call },
                        &Command::Resume { settle: None },
                    )?;
                }
            }
            Ok(())
        })
    }

    /// Moves the run as `how` asks, and returns its session.
    pub fn relocate(&mut self, id: &RunId, call: Call<'_>, how: &Resumption) -> Result<SessionId> {
        let from = self.store.load(id)?.run().conversation.clone();
        let session = match &how.adopt {
            Some(Adoption::Into(session)) => session.clone(),
            Some(Adoption::Fresh) => SessionId::fresh(entropy()?),
            None => from.session.clone(),
        };
        let left_behind = how.adopt.is_some() && from.host == Host::Connected;
        let host = how.host.clone().unwrap_or(if left_behind {
            Host::Terminal
        } else {
            from.host.clone()
        });
        let to = Conversation { host, session };
        if to == from {
            return Ok(to.session);
        }
        midrun_core::id::check_name("session name", to.session.as_str())?;
        let locks = &self.locks;
        self.store.write(now(), |transaction| {
            let neighbours = transaction.open_runs(&to.session)?;
            if to.session != from.session && transaction.run(id)?.ended.is_none() {
                launch::vacancy(&transaction.runs(&neighbours)?)?;
            }
            let held_by = transaction.run(id)?.conversation.session.clone();
            transaction.command(id, Call { key: None, ..call }, &Command::Move(to.clone()))??;
            let lock = seize(locks, &held_by)?.ok_or_else(|| {
                Error::new(
                    Code::SessionBusy,
                    format!("{id} has a live owner, so it cannot change session or agent"),
                )
                .with_hint("stop that process or close that agent first")
            })?;
            lock.release();
            Ok(())
        })?;
        Ok(to.session)
    }
}
