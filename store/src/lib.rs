//! The log, the value store, the projection tables and the one commit path.
//!
//! All SQL lives here, and no rules: what may be recorded is decided in `midrun_core::decide`.

mod backup;
mod busy_handler;
mod cache;
mod commit;
mod file;
mod inspect;
mod launch;
mod lease;
mod log;
mod long_evaluation;
mod open;
mod reader;
mod redact;
mod sessions;
mod sqlite_error;
mod store;
mod tables;
mod transaction;
mod upkeep;
mod value_cache;
mod writer_queue;

pub use cache::{Judge, KnownWorkflow, Loaded, News};
pub use commit::OwnerOutcome;
pub use inspect::Tables;
pub use lease::{Holder, Lease, Process};
pub use log::{Row, StoredRecord, Stream};
pub use reader::Reader;
pub use redact::{Place, RedactionJudge};
pub use store::Store;
pub use tables::{Filter, Snapshot};
pub use transaction::Transaction;
