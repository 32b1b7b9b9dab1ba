//! Steering and reading a store, from any process. Every entry point goes through this.

use std::path::{Path, PathBuf};

use midrun_core::actor::Evidence;
use midrun_core::command::Command;
use midrun_core::fact::Fact;
use midrun_core::id::{RequestKey, RunId, SessionId};
use midrun_core::launch::Restart;
use midrun_core::run::Phase;
use midrun_core::text::{clip, list};
use midrun_core::workflow::Definition;
use midrun_core::{Code, Error, RULES, Result};
use midrun_projections::{Detail, RunRow, StatusView, Summary};
use midrun_store::{Call, Committed, Filter, Launched, Loaded, NewRun, Store};

use crate::{ancestry, entropy, lock, now};

pub struct Client {
    pub store: Store,
    pub(crate) locks: PathBuf,
}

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

impl Client {
    pub fn open(path: &Path) -> Result<Self> {
        Store::open(path).map(Self::new)
    }

    pub fn new(store: Store) -> Self {
        Self { locks: store.locks().unwrap_or_default(), store }
    }

    /// A second connection to the same store.
    pub fn reopen(&self) -> Result<Store> {
        Store::open(self.store.path().unwrap_or(Path::new("")))
    }

    /// Adds this process's ancestry to what its entry point has observed.
    pub fn evidence(&self, observed: Evidence) -> Result<Evidence> {
        Ok(Evidence {
            ancestor: ancestry::ancestor_session(self.store.reader(), &self.locks)?,
            ..observed
        })
    }

    pub fn is_owned(&self, session: &SessionId) -> bool {
        lock::inspect(&self.locks, session).is_some()
    }

    /// The run whose ID begins with `prefix`.
    pub fn find(&self, prefix: &str) -> Result<RunId> {
        let filter = Filter { prefix: Some(prefix), limit: Some(10), ..Filter::default() };
        let found = self.store.reader().runs(filter)?;
        only(found, &format!("`{}` begins several runs", clip(prefix, 40)))?
            .filter(|_| !prefix.is_empty())
            .map_or_else(
                // A run whose row is damaged can still be named in full.
                || self.store.reader().stream(&prefix.into()).map(|stream| stream.id),
                Ok,
            )
    }

    /// The run that a command in `folder` means when it names none.
    pub fn default_run(&self, folder: &str, want: Want) -> Result<RunId> {
        let here = Filter { folder: Some(folder), ..Filter::default() };
        if want == Want::Finished
            && let Some(run) = self
                .store
                .reader()
                .runs(Filter { limit: Some(2), ..here })?
                .into_iter()
                .find(|it| it.ended.is_some())
        {
            return Ok(run.id);
        }
        let open = self.store.reader().runs(Filter { open: true, limit: Some(10), ..here })?;
        if let Some(run) =
            only(open, "several runs in this folder are unfinished or have messages to send")?
        {
            return Ok(run);
        }
        match (self.store.reader().runs(Filter { limit: Some(1), ..here })?.pop(), want) {
            (Some(latest), Want::Any | Want::Finished) => Ok(latest.id),
            (Some(Summary { id, phase, .. }), Want::Open) => Err(Error::new(
                Code::RunFinished,
                format!("this folder's latest run, {id}, has ended: it is {phase}"),
            )
            .with_hint("`midrun restart` makes a new run from it")),
            (None, _) => Err(Error::new(Code::NotFound, "no run was created in this folder")
                .with_hint("name one with --run; `midrun runs` lists them")),
        }
    }

    /// The session's newest open run, or else its latest. With `finished`, the latest that has ended.
    pub fn session_run(&self, session: &SessionId, finished: bool) -> Result<Option<RunId>> {
        let newest = |open, limit| {
            self.store.reader().runs(Filter {
                session: Some(session),
                open,
                limit,
                ..Filter::default()
            })
        };
        let found = if finished {
            // At most one is unfinished.
            newest(false, Some(2))?.into_iter().find(|run| run.ended.is_some())
        } else {
            let open = newest(true, None)?;
            let unfinished = open.iter().find(|run| run.ended.is_none());
            unfinished.or(open.first()).cloned().or(newest(false, Some(1))?.pop())
        };
        Ok(found.map(|run| run.id))
    }

    /// The session's newest open run that has a follow-up of this name.
    pub fn run_with_follow_up(&mut self, session: &SessionId, name: &str) -> Result<Option<RunId>> {
        for run in self.store.reader().runs(Filter {
            session: Some(session),
            open: true,
            ..Filter::default()
        })? {
            if self.store.load(&run.id)?.run().follow_up(name).is_ok() {
                return Ok(Some(run.id));
            }
        }
        Ok(None)
    }

    pub fn create(&mut self, call: Call<'_>, new: NewRun<'_>) -> Result<Launched> {
        let entropy = entropy()?;
        self.store.write(now(), |transaction| transaction.create(call, entropy, new))
    }

    /// Verifies `parent`, and makes a new run from it.
    pub fn restart(&mut self, parent: &RunId, call: Call<'_>, how: Restart) -> Result<Launched> {
        let (verified, entropy) =
            (midrun_replay::verify_run(self.store.reader(), parent)?, entropy()?);
        self.store.trust(verified);
        self.store.write(now(), |transaction| transaction.restart(call, parent, how, entropy))
    }

    pub fn command(&mut self, id: &RunId, call: Call<'_>, command: &Command) -> Result<Committed> {
        self.store.write(now(), |transaction| transaction.command(id, call, command))?
    }

    /// Like [`Self::command`], but `busy` at once if it would have to wait for another writer, or to
    /// catch up on one.
    pub fn try_command(
        &mut self,
        id: &RunId,
        call: Call<'_>,
        command: &Command,
    ) -> Result<Committed> {
        self.store.try_write(now(), |transaction| match transaction.is_current(id) {
            true => transaction.command(id, call, command),
            false => Err(Error::new(Code::Busy, "another writer has moved on")),
        })?
    }

    /// Cancels a run. One whose log is damaged cannot take another event, and is abandoned instead.
    /// That cannot be undone, so no other failure leads to it.
    pub fn cancel(&mut self, id: &RunId, call: Call<'_>) -> Result<Committed> {
        let is_owned = self.is_owned(&self.store.reader().summary(id)?.session);
        // A live owner has verified its run already, and a person who cancels should not wait for that.
        if is_owned {
            match self.command(id, call, &Command::Cancel) {
                Err(error) if error.code() == Code::Corrupt => {}
                result => return result,
            }
        }
        match midrun_replay::verify_run(self.store.reader(), id) {
            Ok(_) => self.command(id, call, &Command::Cancel),
            Err(error) if error.code() == Code::Corrupt => {
                self.store.write(now(), |transaction| transaction.abandon(id, call))?;
                Ok(Committed { event: None, repeated: false })
            }
            Err(error) => Err(error),
        }
    }

    /// The definition of the run that an earlier release created under this request ID. Today's release
    /// may refuse that workflow, or have another built-in of its name, and a repeat must still find it.
    pub fn definition_of_earlier_request(
        &mut self,
        key: &RequestKey,
    ) -> Result<Option<Definition>> {
        let reader = self.store.reader();
        let index = reader.stream(&RunId::INDEX)?;
        let Some(number) = reader.request(&index, key)? else { return Ok(None) };
        let Fact::RunIndexed { run, .. } = reader.record(&index, number)?.event.fact else {
            return Ok(None);
        };
        let Ok(loaded) = self.store.load(&run) else { return Ok(None) };
        let (rules, definition) = (loaded.run().rules, loaded.run().definition);
        (rules < RULES).then(|| self.store.reader().definition(definition)).transpose()
    }

    pub fn status(&mut self, id: &RunId, detail: Detail) -> Result<StatusView> {
        match self.store.load(id).map(drop) {
            Err(error) if error.code() == Code::RunFinished => {
                Ok(StatusView::abandoned(self.store.reader().summary(id)?, detail))
            }
            loaded => loaded.and_then(|()| {
                let loaded = self.store.cached(id).expect("it has just been loaded");
                self.view(loaded, self.is_owned(&loaded.run().conversation.session), detail)
            }),
        }
    }

    pub fn view(&self, loaded: &Loaded, owned: bool, detail: Detail) -> Result<StatusView> {
        let reader = self.store.reader();
        StatusView::of(loaded.run(), &loaded.recent(reader)?, owned, reader, detail)
    }

    /// A past state. The log does not say when there was an owner, so one is assumed once a step has
    /// started, and no next command is offered.
    pub fn view_then(&self, loaded: &Loaded, detail: Detail) -> Result<StatusView> {
        let mut view = self.view(loaded, loaded.run().attempts > 0, detail)?;
        view.next = None;
        Ok(view)
    }

    pub fn runs(&self, filter: Filter<'_>, detail: Detail) -> Result<Vec<RunRow>> {
        let row = |summary: Summary| {
            let owned = summary.phase == Phase::Active && self.is_owned(&summary.session);
            RunRow::of(summary, owned, detail)
        };
        Ok(self.store.reader().runs(filter)?.into_iter().map(row).collect())
    }
}

fn only(mut found: Vec<Summary>, ambiguity: &str) -> Result<Option<RunId>> {
    if found.len() < 2 {
        return Ok(found.pop().map(|summary| summary.id));
    }
    let candidates = list(found.iter().map(|run| format!("{} ({})", run.id, run.workflow)));
    Err(Error::new(Code::AmbiguousRun, format!("{ambiguity}: {candidates}"))
        .with_hint("name one with --run"))
}
