//! Every operation and query of midrun.
//!
//! The command line, the host protocol and the Rust API parse what they are given, call an [`App`],
//! and present what it returns. None of them reaches the store, and none holds a rule: the rules are
//! in `midrun_core::decide`.

mod app;
mod consent;
mod feed;
mod find;
mod history;
mod inspect;
mod launch;
mod machine;
mod moment;
mod next_command;
mod page;
pub mod person;
mod redact;
mod resume;
mod settings;
mod status;
mod steer;
pub mod tool;
mod upkeep;

pub use app::App;
pub use feed::{FEED_POLL, Feed, Polled, Revision};
pub use find::Want;
pub use history::{LogFilter, Steering};
pub use machine::Machine;
pub use midrun_replay::{
    Anchor, Blame, Damage, Redacted, SignedAct, Timeline, Unchecked, VerifyOptions, VerifyReport,
    verify_export,
};
pub use midrun_runtime::Config;
pub use moment::Moment;
pub use page::Page;
pub use person::Person;
pub use settings::{Difference, SettingsDiff};
pub use status::note_missing_action;
pub use steer::Batch;
pub use upkeep::{PruneRequest, restore};
