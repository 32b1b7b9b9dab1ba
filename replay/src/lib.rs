//! Verify, audit, time travel and export. A store and an exported file go through the same checks.

mod anchor;
mod audit;
mod blame;
mod earlier_rules;
mod export;
mod export_lines;
mod import;
mod index;
mod inquiry;
mod lineage;
mod replay;
mod settings_check;
mod travel;
mod verify;

pub use anchor::Anchor;
pub use blame::{Blame, blame};
pub use export::export;
pub use import::verify_export;
pub use inquiry::{Damage, Inquiry, Report, Unchecked};
pub use travel::{Timeline, scope_id, settings_at};
pub use verify::{rebuild, verify_run, verify_store};
