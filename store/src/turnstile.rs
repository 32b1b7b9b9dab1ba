//! Fair access to SQLite's write lock.
//!
//! SQLite's waiters poll, so a writer that comes straight back always wins. Here a writer holds the
//! turnstile while it waits for the lock, and the one before it cannot come back until it is through.

use std::fs::{DirBuilder, File, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// Fairness only: a process that was stopped inside the turnstile must not block the rest.
const TURNSTILE_PATIENCE: Duration = Duration::from_millis(250);

pub struct Turnstile(File);

impl Turnstile {
    pub fn open(locks: &Path) -> std::io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(locks)?;
        OpenOptions::new()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(locks.join("turnstile"))
            .map(Self)
    }

    pub fn pass<T>(&self, take_lock: impl FnOnce() -> T) -> T {
        let arrived = Instant::now();
        while self.0.try_lock().is_err() && arrived.elapsed() < TURNSTILE_PATIENCE {
            sleep(Duration::from_micros(500));
        }
        let result = take_lock();
        // If this fails, the others' patience covers it.
        let _ = self.0.unlock();
        result
    }
}

/// SQLite's busy handler: quick at first, since most transactions are, and giving up after five seconds.
pub fn wait(tries: i32) -> bool {
    let pause = match tries {
        0..50 => 50,
        50..150 => 500,
        150..1140 => 5000,
        _ => return false,
    };
    sleep(Duration::from_micros(pause));
    true
}
