//! Read models as pure folds, and the views that the command line, the viewer, Pi's card and the
//! Rust API all show.
//!
//! Views are bounded, and private by default: prompts, session IDs and actors' names appear only
//! with [`Detail::Full`].

mod detail;
mod fold;
mod history;
mod line;
mod next_step;
mod receipt;
mod status;

pub use detail::Detail;
pub use fold::{Projection, Summary};
pub use history::{ChangeView, RefusalView, RunRow, SettingsView, Source, StepView};
pub use line::{Line, Tone};
pub use next_step::{NextAction, NextStep};
pub use receipt::{
    Acknowledged, ChangeReceipt, Committed, Erased, FollowUpReceipt, Launched, Pruned,
};
pub use status::{FollowUpView, RequestView, ScopeView, StatusView};
