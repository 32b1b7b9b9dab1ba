//! Fair access to SQLite's write lock.
//!
//! SQLite's waiters poll, so a writer that comes straight back always wins. Here a writer holds the
//! turnstile while it waits for the lock, and the one before it cannot come back until it is through.

use std::fs::{DirBuilder, File, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc::sync_channel;
use std::thread;
use std::time::Duration;

/// Fairness only: a process that was stopped inside the turnstile must not block the rest.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Turnstile {
    file: File,
    path: PathBuf,
}

impl Turnstile {
    pub fn open(locks: &Path) -> std::io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(locks)?;
        let path = locks.join("turnstile");
        Ok(Self {
            file: OpenOptions::new().append(true).create(true).mode(0o600).open(&path)?,
            path,
        })
    }

    pub fn pass<T>(&self, take_lock: impl Fn() -> T) -> T {
        self.try_pass(&take_lock).unwrap_or_else(|| {
            let turn = self.queue();
            let result = take_lock();
            turn.iter().for_each(leave);
            result
        })
    }

    /// Passes only if nobody is in the turnstile.
    pub fn try_pass<T>(&self, take_lock: impl FnOnce() -> T) -> Option<T> {
        self.file.try_lock().ok()?;
        let result = take_lock();
        leave(&self.file);
        Some(result)
    }

    /// Waits in the kernel's queue, where a crowd costs nothing. That wait cannot time out, so a thread
    /// does it, and lets go at once if its turn comes too late.
    fn queue(&self) -> Option<File> {
        let (file, (sender, turn)) = (File::open(&self.path).ok()?, sync_channel(0));
        thread::Builder::new().spawn(move || drop(file.lock().map(|()| sender.send(file)))).ok()?;
        turn.recv_timeout(PATIENCE).ok()
    }
}

fn leave(turn: &File) {
    // If this fails, the others' patience covers it.
    let _ = turn.unlock();
}
