//! The log, the value store, the projection tables and the one commit path. All SQL lives here.

mod backup;
mod cache;
mod commit;
mod db;
mod file;
mod inspect;
mod launch;
mod log;
mod open;
mod patience;
mod sessions;
mod tables;
mod transaction;
mod turnstile;
mod upkeep;

use std::path::{Path, PathBuf};

use midrun_core::event::Record;
use midrun_core::id::RunId;
use midrun_core::time::Timestamp;
use midrun_core::{Code, Error, Result};

pub use cache::Loaded;
pub use commit::{Call, Committed};
pub use db::Reader;
pub use inspect::Tables;
pub use launch::{Launched, NewRun};
pub use log::{Row, Stream};
pub use open::{FORMAT, check_format};
pub use sessions::{Holder, Lease, Process};
pub use tables::{Filter, Snapshot};
pub use transaction::Transaction;
pub use upkeep::Pruned;

use cache::Cache;
use file::FileId;
use turnstile::Turnstile;

/// One connection to a store.
pub struct Store {
    reader: Reader,
    cache: Cache,
    /// `None` in memory.
    path: Option<PathBuf>,
    /// The file that was at `path` when it was opened.
    file: Option<FileId>,
    /// Opened by the first write, so that reading creates nothing.
    turnstile: Option<Turnstile>,
}

impl Store {
    /// The file, with every link resolved.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The folder beside the file that holds its locks.
    pub fn locks(&self) -> Option<PathBuf> {
        self.path().map(|path| file::beside(path, "-locks"))
    }

    /// The same for a store that is not open, and may be too damaged to be.
    pub fn locks_of(path: &Path) -> PathBuf {
        file::beside(&path.canonicalize().unwrap_or_else(|_| path.into()), "-locks")
    }

    /// Each query through this sees the latest commit.
    pub fn reader(&self) -> &Reader {
        &self.reader
    }

    /// Runs `work` in one immediate transaction, which is durable when this returns. If `work` or the
    /// commit fails, nothing is left behind, in the file or in memory.
    pub fn write<T>(
        &mut self,
        now: Timestamp,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T>,
    ) -> Result<T> {
        self.begin_write()?;
        self.complete_write(now, work)
    }

    /// Like [`Self::write`], but `busy` at once if another writer is at work or waiting.
    pub fn try_write<T>(
        &mut self,
        now: Timestamp,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T>,
    ) -> Result<T> {
        let begin = || patience::without_waiting(|| self.reader.begin_immediate());
        let begun = self.turnstile.as_ref().and_then(|turnstile| turnstile.try_pass(begin));
        begun.unwrap_or_else(|| Err(db::busy()))?;
        self.complete_write(now, work)
    }

    /// The current state of a run, from its snapshot and the events after it.
    pub fn load(&mut self, id: &RunId) -> Result<&Loaded> {
        let Self { reader, cache, .. } = self;
        reader.consistently(|| {
            cache.observe(reader)?;
            cache.refresh(reader, id).map(drop)
        })?;
        Ok(&cache.runs[id])
    }

    /// Makes a verified state the one that this connection acts on. From then on it moves only by
    /// events whose links were checked.
    pub fn trust(&mut self, loaded: Loaded) {
        self.cache.runs.insert(loaded.stream.id.clone(), loaded);
    }

    /// The state of a run as this connection last saw it.
    pub fn cached(&self, id: &RunId) -> Option<&Loaded> {
        self.cache.runs.get(id)
    }

    pub fn forget(&mut self, id: &RunId) {
        self.cache.runs.remove(id);
    }

    /// Whether another connection has committed since this one last wrote.
    pub fn is_behind(&self) -> Result<bool> {
        self.check_in_place()?;
        Ok(self.cache.overtaken || self.cache.data_version != Some(self.reader.data_version()?))
    }

    /// Starts collecting the events that this connection writes or catches up on.
    pub fn keep_journal(&mut self) {
        self.cache.journal.get_or_insert_default();
    }

    pub fn take_journal(&mut self) -> Vec<Record> {
        self.cache.journal.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// SQLite would go on with a file that has been deleted or replaced, where nobody else could see
    /// or steer what this connection does.
    fn check_in_place(&self) -> Result<()> {
        match self.path() {
            Some(path) if FileId::of(path) != self.file => {
                let message = format!(
                    "the store {} was deleted or replaced while it was in use",
                    path.display()
                );
                Err(Error::new(Code::StoreReplaced, message)
                    .with_hint("start again; `midrun runs` shows what is there now"))
            }
            _ => Ok(()),
        }
    }

    fn begin_write(&mut self) -> Result<()> {
        self.check_in_place()?;
        if let (None, Some(_)) = (&self.turnstile, &self.path) {
            let locks = self.locks().unwrap_or_default();
            self.prepare_for_writing()?;
            self.turnstile = Some(
                Turnstile::open(&locks)
                    .map_err(|error| Error::io("open the store's locks", error))?,
            );
        }
        let begin = || self.reader.begin_immediate();
        self.turnstile.as_ref().map_or_else(begin, |turnstile| turnstile.pass(begin))
    }

    fn complete_write<T>(
        &mut self,
        now: Timestamp,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T>,
    ) -> Result<T> {
        // The wait for the lock can be long, so this is asked again now that it is over.
        self.check_in_place().inspect_err(|_| self.reader.roll_back())?;
        let mut transaction = Transaction::new(&self.reader, &mut self.cache, now);
        let result =
            transaction.catch_up().and_then(|()| work(&mut transaction)).and_then(|value| {
                transaction.flush()?;
                transaction.upgrade()?;
                self.reader.execute("COMMIT", [])?;
                Ok(value)
            });
        transaction.finish(result.is_ok());
        result
    }
}
