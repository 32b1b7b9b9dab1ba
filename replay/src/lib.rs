//! Verify, audit, time travel and export. A store and an exported file go through the same checks.

mod after_redaction;
mod anchor;
mod audit;
mod auditor;
mod authorship;
mod before_running;
mod blame;
mod earlier_rules;
mod erasures;
mod export;
mod export_lines;
mod index;
mod lineage;
mod options;
mod rebuild;
mod replay;
mod report;
mod settings_check;
mod signatures;
mod steps;
mod stored_stream;
mod travel;
mod verify_export;
mod verify_store;

pub use anchor::Anchor;
pub use before_running::{check_to_restart, check_to_run, judge_news, judge_redaction};
pub use blame::{Blame, blame};
pub use export::export;
pub use options::VerifyOptions;
pub use rebuild::rebuild;
pub use report::{Damage, Redacted, SignedAct, Unchecked, VerifyReport};
pub use travel::{Timeline, scope_id, settings_at};
pub use verify_export::verify_export;
pub use verify_store::{verify_run, verify_store};
