//! Which run a command means.

use midrun_core::decide::command::find_follow_up;
use midrun_core::log::{RunId, SessionId};
use midrun_core::text::{clip, list};
use midrun_core::{Advice, Code, Error, Result};
use midrun_projections::Summary;
use midrun_store::Filter;

use crate::App;

/// What a command does with the run that it finds when none is named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Want {
    /// It acts, so only the one open run will do.
    Open,
    /// It reads, so the latest will do if none is open.
    Any,
    /// It restarts, so the latest that has ended will do.
    Finished,
}

/// An ambiguous name is refused with this many of the runs that it could mean.
const CANDIDATES: usize = 10;

impl App {
    /// The run whose ID begins with `prefix`.
    pub fn find(&self, prefix: &str) -> Result<RunId> {
        let reader = self.store.reader();
        let found =
            reader.runs(Filter { prefix: Some(prefix), ..Filter::default() }.newest(CANDIDATES))?;
        match only(found, &format!("`{}` begins several runs", clip(prefix, 40)))? {
            Some(run) if !prefix.is_empty() => Ok(run),
            // A run whose row is damaged can still be named in full.
            _ => Ok(reader.stream(&prefix.into())?.id),
        }
    }

    /// The run that a command in `folder` means when it names none.
    pub fn default_run(&self, folder: &str, want: Want) -> Result<RunId> {
        let reader = self.store.reader();
        let here = Filter { folder: Some(folder), ..Filter::default() };
        if want == Want::Finished
            && let Some(run) = self.latest_finished(here)?
        {
            return Ok(run);
        }
        let open = reader.runs(Filter { open: true, ..here }.newest(CANDIDATES))?;
        if let Some(run) =
            only(open, "several runs in this folder are unfinished or have messages to send")?
        {
            return Ok(run);
        }
        let Some(Summary { id, phase, .. }) = reader.runs(here.newest(1))?.pop() else {
            return Err(Error::new(Code::NotFound, "no run was created in this folder")
                .with_hint(Advice::NameRun));
        };
        if want == Want::Open {
            let message = format!("this folder's latest run, {id}, has ended: it is {phase}");
            return Err(Error::new(Code::RunFinished, message).with_hint(Advice::Restart));
        }
        Ok(id)
    }

    /// The session's unfinished run, or else its newest open run, or else its latest.
    pub fn current_run(&self, session: &SessionId) -> Result<Option<RunId>> {
        let reader = self.store.reader();
        let open = reader.runs(Filter::open_in(session))?;
        if let Some(run) = open.iter().find(|run| run.ended.is_none()).or(open.first()) {
            return Ok(Some(run.id.clone()));
        }
        let latest =
            reader.runs(Filter { session: Some(session), ..Filter::default() }.newest(1))?.pop();
        Ok(latest.map(|run| run.id))
    }

    /// The session's latest run that has ended.
    pub(crate) fn finished_run(&self, session: &SessionId) -> Result<Option<RunId>> {
        self.latest_finished(Filter { session: Some(session), ..Filter::default() })
    }

    /// The session's newest open run that has a follow-up of this name.
    pub(crate) fn run_with_follow_up(
        &mut self,
        session: &SessionId,
        name: &str,
    ) -> Result<Option<RunId>> {
        for Summary { id, .. } in self.store.reader().runs(Filter::open_in(session))? {
            if find_follow_up(self.run(&id)?, name).is_ok() {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    /// It looks past one unfinished run, which is as many as a session can have.
    fn latest_finished(&self, filter: Filter<'_>) -> Result<Option<RunId>> {
        let newest = self.store.reader().runs(filter.newest(2))?;
        Ok(newest.into_iter().find(|run| run.ended.is_some()).map(|run| run.id))
    }
}

fn only(mut found: Vec<Summary>, ambiguity: &str) -> Result<Option<RunId>> {
    if found.len() < 2 {
        return Ok(found.pop().map(|summary| summary.id));
    }
    let candidates = list(found.iter().map(|run| format!("{} ({})", run.id, run.workflow)));
    Err(Error::new(Code::AmbiguousRun, format!("{ambiguity}: {candidates}"))
        .with_hint(Advice::NameRun))
}
