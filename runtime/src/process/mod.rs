//! Child processes, and what becomes of them when their owner dies.
//!
//! A child that is running when its owner dies is killed, with everything that it started:
//!
//! 1. A child waits at a gate until it is on record, and does nothing if the owner dies first (`spawn.rs`).
//! 2. The record goes to a small watchdog process, which kills the children at once when the owner
//!    has gone (`watchdog.rs`). If the owner was a program that embeds midrun, it reaches only each
//!    child's process group.
//! 3. The record also goes in the session's lock file. The next owner kills whatever is still listed
//!    there, before it does anything else (`reap.rs`).
//!
//! What is then recorded about the step is decided in the core's `decide/owner/recovery.rs`.

mod capture;
mod mark;
mod orphans;
mod reap;
mod spawn;
mod supervisor;
mod tree;
mod watchdog;

pub use mark::is_marked;
pub use orphans::adopt_orphans;
pub use reap::{lock_and_reap, reap};
pub use spawn::{Program, Variables};
pub use supervisor::Supervisor;
pub use tree::{Child, Processes, SessionNumber};
