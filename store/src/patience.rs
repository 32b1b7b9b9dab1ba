//! How long a connection waits for SQLite's locks.

use std::cell::Cell;
use std::thread::{sleep, yield_now};
use std::time::Duration;

thread_local! {
    static PATIENT: Cell<bool> = const { Cell::new(true) };
}

/// SQLite's busy handler: quick at first, since most transactions are, and giving up after five seconds.
pub fn wait(tries: i32) -> bool {
    match tries {
        _ if !PATIENT.get() => return false,
        // Even the shortest sleep lasts as long as a commit.
        0..200 => yield_now(),
        200..300 => sleep(Duration::from_micros(300)),
        300..1290 => sleep(Duration::from_millis(5)),
        _ => return false,
    }
    true
}

/// Makes a call to SQLite that gives up on any lock which is taken.
pub fn without_waiting<T>(call: impl FnOnce() -> T) -> T {
    PATIENT.set(false);
    let result = call();
    PATIENT.set(true);
    result
}
