//! How long a connection waits for SQLite's locks.

use std::cell::Cell;
use std::thread;
use std::time::Duration;

thread_local! {
    /// SQLite's busy handler is a plain function, so this is the only way to reach it.
    static MAY_WAIT: Cell<bool> = const { Cell::new(true) };
}

/// Sleeps before SQLite tries a lock again, and says whether it should. The sleeps are short at
/// first, since most transactions are. It gives up after about five seconds.
pub fn wait(tries: i32) -> bool {
    if !MAY_WAIT.get() {
        return false;
    }
    let nap = match tries {
        0..20 => Duration::from_micros(20),
        20..120 => Duration::from_micros(300),
        120..1110 => Duration::from_millis(5),
        _ => return false,
    };
    thread::sleep(nap);
    true
}

/// Makes a call to SQLite that gives up on any lock which is taken.
pub fn without_waiting<T>(call: impl FnOnce() -> T) -> T {
    MAY_WAIT.set(false);
    let result = call();
    MAY_WAIT.set(true);
    result
}
