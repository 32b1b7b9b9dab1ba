//! Tells a brief evaluation from a long one.
//!
//! Templates and schemas may take up to their limits, which is too long to hold the store's write lock.
//! So the holder tries them with a far smaller allowance first, and lets go if that is not enough.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

#[cfg(panic = "abort")]
compile_error!("midrun ends an evaluation by unwinding, so it needs `panic = \"unwind\"`");

/// The part of each limit on work that a brief evaluation may use. That is a few milliseconds.
const BRIEF_PART: u64 = 50;

thread_local! {
    static IS_BRIEF: Cell<bool> = const { Cell::new(false) };
}

/// What a long evaluation unwinds with. This is not a panic, and prints nothing.
struct TooLong;

/// Runs `work`, unless it comes to a long evaluation. A result is the same as it would be without
/// this. Where calls are nested, the outermost is the one that gives up.
pub fn if_brief<T>(work: impl FnOnce() -> T) -> Option<T> {
    if IS_BRIEF.replace(true) {
        return Some(work());
    }
    let outcome = catch_unwind(AssertUnwindSafe(work));
    IS_BRIEF.set(false);
    match outcome {
        Ok(result) => Some(result),
        Err(cause) if cause.is::<TooLong>() => None,
        Err(panic) => resume_unwind(panic),
    }
}

/// How much of a limit on work may be used at present.
pub(crate) fn allowance(limit: u64) -> u64 {
    if IS_BRIEF.get() { limit / BRIEF_PART } else { limit }
}

/// Says that an [`allowance`] may not have been enough. This returns only if that was the whole limit.
pub(crate) fn give_up_if_brief() {
    if IS_BRIEF.get() {
        resume_unwind(Box::new(TooLong));
    }
}
