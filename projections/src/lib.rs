//! Read models as pure folds, and the views that the command line, the viewer, Pi's card and the
//! Rust API all show.
//!
//! Views are bounded, and private by default: prompts, session IDs and actors' names appear only
//! with [`Detail::Full`].

mod fold;
mod history;
mod line;
mod outlook;
mod receipt;
mod status;

pub use fold::{Projection, Summary};
pub use history::{ChangeView, RefusalView, RunRow, SettingsView, Source, StepView};
pub use line::{Line, Tone};
pub use receipt::{Acknowledged, ChangeReceipt, FollowUpReceipt};
pub use status::{FollowUpView, RequestView, ScopeView, StatusView};

/// How much a view reveals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    /// IDs, order, state, actor types, hashes and short summaries.
    #[default]
    Private,
    /// Also prompts, whole values, session IDs and source details.
    Full,
}

impl Detail {
    fn reveal<T>(self, secret: impl FnOnce() -> T) -> Option<T> {
        (self == Self::Full).then(secret)
    }
}
