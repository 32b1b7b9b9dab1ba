//! How long a connection waits for SQLite's locks.

use std::cell::Cell;
use std::thread::sleep;
use std::time::Duration;

thread_local! {
    static PATIENT: Cell<bool> = const { Cell::new(true) };
}

/// SQLite's busy handler: quick at first, since most transactions are, and giving up after five seconds.
pub fn wait(tries: i32) -> bool {
    let pause = match tries {
        _ if !PATIENT.get() => return false,
        0..50 => 20,
        50..150 => 300,
        150..1140 => 5000,
        _ => return false,
    };
    sleep(Duration::from_micros(pause));
    true
}

/// Makes a call to SQLite that gives up on any lock which is taken.
pub fn without_waiting<T>(call: impl FnOnce() -> T) -> T {
    PATIENT.set(false);
    let result = call();
    PATIENT.set(true);
    result
}
