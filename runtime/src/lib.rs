//! Runs workflows: the session's owner, its processes, timers and hosts.
//!
//! [`Driver`] is the owner's whole logic, with the world left out: reports go in, a transaction
//! commits, and effects come out. [`Owner`] gives it real processes and a real clock. [`Client`] is
//! what any process uses to steer and read.

mod action;
mod ancestry;
mod client;
mod console;
pub mod driver;
mod lock;
mod owner;
mod process;
mod restore;
mod takeover;
mod workers;

use std::time::{SystemTime, UNIX_EPOCH};

use midrun_core::time::{Millis, Timestamp};

pub use action::{ActionCall, ActionFn, Actions, Progress};
pub use client::{Client, Want};
pub use driver::{Driver, Wait};
pub use owner::{Link, Observer, Owner, Setup, Sight};
pub use process::{Channel, reap};
pub use restore::restore;
pub use takeover::{Adoption, Resumption};
pub use tokio_util::sync::CancellationToken;

/// The wall clock.
pub fn now() -> Timestamp {
    Timestamp(Millis::from(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()).0)
}

fn entropy() -> midrun_core::Result<u64> {
    getrandom::u64().map_err(|error| midrun_core::Error::io("get random bits", error))
}
