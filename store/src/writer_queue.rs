//! Fair access to SQLite's write lock.
//!
//! SQLite's waiters poll, so a writer that comes straight back always wins. Here a writer first takes
//! a file lock, and keeps it while it waits for SQLite's. The writer before it cannot come back until
//! it has had its turn.

use std::fs::{DirBuilder, File, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc::sync_channel;
use std::time::Duration;
use std::{io, thread};

/// The queue is only for fairness, so a process that was stopped at its head must not block the rest.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// Every release that shares a store must queue at the same file.
const FILE_NAME: &str = "turnstile";

pub struct WriterQueue {
    file: File,
    path: PathBuf,
}

impl WriterQueue {
    pub fn open(locks: &Path) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(locks)?;
        let path = locks.join(FILE_NAME);
        let file = OpenOptions::new().append(true).create(true).mode(0o600).open(&path)?;
        Ok(Self { file, path })
    }

    /// Calls `take_write_lock` once this writer is at the head of the queue.
    pub fn in_turn<T>(&self, take_write_lock: impl FnOnce() -> T) -> T {
        let waited;
        let head = if self.file.try_lock().is_ok() {
            Some(&self.file)
        } else {
            waited = self.wait_for_turn();
            waited.as_ref()
        };
        let result = take_write_lock();
        if let Some(file) = head {
            // If this fails, the others go on after their longest wait.
            let _ = file.unlock();
        }
        result
    }

    /// Waits in the kernel's queue, where a crowd costs nothing. That wait cannot time out, so a thread
    /// does it. If its turn comes too late, nobody takes the file, and closing it lets go.
    fn wait_for_turn(&self) -> Option<File> {
        let file = File::open(&self.path).ok()?;
        let (sender, locked) = sync_channel(0);
        let wait = move || {
            if file.lock().is_ok() {
                let _ = sender.send(file);
            }
        };
        thread::Builder::new().spawn(wait).ok()?;
        locked.recv_timeout(LONGEST_WAIT).ok()
    }
}
