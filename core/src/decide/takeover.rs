//! What resuming does to a run's session, its agent and its pause.

use crate::decide::check_access;
use crate::decide::command::{Settle, check_resume};
use crate::decide::launch::{check_host, check_no_unfinished_run};
use crate::log::fact::{Conversation, Host, PauseCause};
use crate::log::{Actor, RunId, SessionId, check_name};
use crate::run::Run;
use crate::{Code, Error, Result};

/// How a run is to be resumed.
#[derive(Clone, Debug, Default)]
pub struct Resumption {
    pub settle: Option<Settle>,
    pub adopt: Option<Adoption>,
    /// Its host from now on.
    pub host: Option<Host>,
    /// Its folder from now on.
    pub folder: Option<String>,
    /// Leave any pause in place.
    pub keep_pause: bool,
}

/// The session that a run is to move to.
#[derive(Clone, Debug)]
pub enum Adoption {
    Into(SessionId),
    Fresh,
}

impl Resumption {
    /// Refuses before the session is taken, so that a refused caller never becomes its owner.
    /// A repeated request is given its first result, whatever has followed. A move is no part of that
    /// result, so one that would move the run is judged afresh.
    pub fn check_allowed(&self, run: &Run, actor: &Actor, is_repeat: bool) -> Result<()> {
        check_access(run, actor)?;
        let changes_nothing = is_repeat && !self.moves(run);
        if !changes_nothing && self.lifts_pause(run, run) {
            check_resume(run, self.settle, actor)?;
        }
        Ok(())
    }

    /// Whether it asks for another session, agent or folder than the run has.
    fn moves(&self, run: &Run) -> bool {
        let changes_session = match &self.adopt {
            Some(Adoption::Into(session)) => *session != run.conversation.session,
            Some(Adoption::Fresh) => true,
            None => false,
        };
        changes_session
            || self.host.as_ref().is_some_and(|host| *host != run.conversation.host)
            || self.folder.as_ref().is_some_and(|folder| *folder != run.folder)
    }

    /// Where the run's messages are to go. `entropy` is random bits for a fresh session.
    pub fn destination(&self, run: &Run, entropy: u64) -> Result<Conversation> {
        let session = match &self.adopt {
            Some(Adoption::Into(session)) => session.clone(),
            Some(Adoption::Fresh) => SessionId::fresh(entropy),
            None => run.conversation.session.clone(),
        };
        check_name("session name", session.as_str())?;
        let host = match &self.host {
            Some(host) => {
                check_host(host)?;
                host.clone()
            }
            // A connected agent belongs to its session, and cannot come along to another.
            None if self.adopt.is_some() && run.agent().connects_to_owner() => Host::Terminal,
            None => run.conversation.host.clone(),
        };
        Ok(Conversation { host, session })
    }

    /// Whether to go on and lift the pause, given the run `before` and `after` its session was taken.
    pub fn lifts_pause(&self, before: &Run, after: &Run) -> bool {
        if self.settle.is_some() {
            return true;
        }
        // Taking over pauses a run that keeps killing its owner. That would be pointless if the same
        // command lifted the pause.
        let paused_for_crashes =
            after.pause.as_ref().is_some_and(|pause| pause.cause == PauseCause::CrashLoop);
        let was_just_paused = paused_for_crashes && before.pause.is_none();
        !was_just_paused && !self.keep_pause
    }
}

/// An unfinished run may join only a session that has none. `others` are that session's open runs.
pub fn check_destination(run: &Run, destination: &SessionId, others: &[&Run]) -> Result<()> {
    if run.ended.is_none() && run.conversation.session != *destination {
        check_no_unfinished_run(others)?;
    }
    Ok(())
}

/// The other runs that resuming `run` also resumes. When a turn after a run is stopped, all the
/// session's finished runs are paused together.
pub fn resumed_along_with(run: &RunId, open_runs: &[&Run]) -> Vec<RunId> {
    let finished = open_runs.iter().filter(|other| other.id != *run && other.ended.is_some());
    finished.map(|other| other.id.clone()).collect()
}

/// The refusal to move a run whose session has a live owner.
pub fn still_owned(run: &RunId) -> Error {
    Error::new(
        Code::SessionBusy,
        format!("{run} has a live owner, so it cannot change session or agent"),
    )
    .with_hint("stop that process or close that agent first")
}
