//! A connection to a store, and its transactions.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use midrun_core::log::{Record, RunId};
use midrun_core::secrets::Variables;
use midrun_core::time::Timestamp;
use midrun_core::{Advice, Code, Error, Result};

use crate::cache::Cache;
use crate::file::FileId;
use crate::value_cache::ValueCache;
use crate::writer_queue::WriterQueue;
use crate::{Judge, KnownWorkflow, Loaded, Reader, RedactionJudge, Transaction, file};

/// How often a write starts again after a long evaluation, before it gives up.
const RETRIES: usize = 20;

/// One connection to a store.
pub struct Store {
    pub(crate) reader: Reader,
    pub(crate) cache: Cache,
    /// `None` in memory.
    path: Option<PathBuf>,
    /// The file that was at `path` when it was opened.
    file: Option<FileId>,
    /// Opened by the first write, so that reading creates nothing.
    writer_queue: Option<WriterQueue>,
}

impl Store {
    pub(crate) fn new(reader: Reader, path: Option<PathBuf>) -> Self {
        let file = path.as_deref().and_then(FileId::of);
        Self { reader, cache: Cache::default(), path, file, writer_queue: None }
    }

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
    ///
    /// `work` is called again after a long evaluation, since other writers are let in during one.
    pub fn write<T>(
        &mut self,
        now: Timestamp,
        mut work: impl FnMut(&mut Transaction<'_>) -> Result<T>,
    ) -> Result<T> {
        for _ in 0..RETRIES {
            let result = self.write_once(now, &mut work);
            if !self.reader.has_left_write_lock.take() {
                return result;
            }
        }
        self.write_once(now, work)
    }

    /// The same for work that cannot be repeated. A long evaluation fails it.
    pub fn write_once<T>(
        &mut self,
        now: Timestamp,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T>,
    ) -> Result<T> {
        self.begin_write()?;
        // The wait for the lock can be long, so this is asked again now that it is over.
        self.check_in_place().inspect_err(|_| self.reader.roll_back())?;
        let mut transaction = Transaction::begin(&self.reader, &mut self.cache, now)?;
        let value = work(&mut transaction)?;
        transaction.commit()?;
        Ok(value)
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

    /// Gives it the environment of its process, so that it records none of the secrets there.
    pub fn set_variables(&mut self, variables: Arc<Variables>) {
        self.cache.variables = variables;
        self.cache.workflows.clear();
    }

    /// The same for the environment of the owner whose run it is about to write to.
    pub fn set_owners_variables(&mut self, variables: Variables) {
        if self.cache.owners_variables != variables {
            self.cache.owners_variables = variables;
            self.cache.workflows.clear();
        }
    }

    pub fn variables(&self) -> &Arc<Variables> {
        &self.cache.variables
    }

    /// The workflow that a run recorded.
    pub fn workflow(&mut self, id: &RunId) -> Result<KnownWorkflow> {
        let hash = match self.cached(id) {
            Some(loaded) => loaded.run().definition,
            None => self.load(id)?.run().definition,
        };
        self.cache.workflow(&self.reader, hash)
    }

    /// Makes a verified state the one that this connection acts on. From then on it moves only by
    /// events whose links were checked.
    pub fn trust(&mut self, loaded: Loaded) {
        self.cache.runs.insert(loaded.stream.id.clone(), loaded);
    }

    /// From now on, an event that another connection adds to a run in memory must pass `judge`.
    pub fn judge_news_with(&mut self, judge: Judge) {
        self.cache.judge = Some(judge);
    }

    /// From now on, a value that has been erased is used only if its redaction passes `judge`.
    pub fn judge_redactions_with(&mut self, judge: RedactionJudge) {
        self.reader.redactions.judge = Some(judge);
        self.forget_finished();
    }

    /// Drops from memory whatever a redaction may have changed.
    pub fn forget_finished(&mut self) {
        self.cache.forget_finished();
        self.reader.values.replace(ValueCache::new());
        self.reader.redactions.forget();
    }

    /// The state of a run as this connection last saw it.
    pub fn cached(&self, id: &RunId) -> Option<&Loaded> {
        self.cache.runs.get(id)
    }

    /// Drops a run from memory, so that it is next loaded from its snapshot.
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

    /// The events that have been collected since this was last called.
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
                Err(Error::new(Code::StoreReplaced, message).with_hint(Advice::ReopenStore))
            }
            _ => Ok(()),
        }
    }

    /// Waits for the write lock, and begins a transaction.
    pub(crate) fn begin_write(&mut self) -> Result<()> {
        self.check_in_place()?;
        if self.writer_queue.is_none()
            && let Some(locks) = self.locks()
        {
            self.reader.prepare_for_writing()?;
            let queue = WriterQueue::open(&locks)
                .map_err(|error| Error::io("open the store's locks", error))?;
            self.writer_queue = Some(queue);
        }
        match &self.writer_queue {
            Some(queue) => queue.in_turn(|| self.reader.begin_immediate()),
            None => self.reader.begin_immediate(),
        }
    }
}
