//! What a verification is to check.

use std::sync::Arc;

use midrun_core::keys::Keyring;
use midrun_core::log::RunId;

use crate::Anchor;

#[derive(Clone, Copy, Default)]
pub struct VerifyOptions<'a> {
    /// One run. Without it, everything.
    pub run: Option<&'a RunId>,
    /// Also judge history again by the recorded definitions.
    pub audit: bool,
    /// In an audit, the keys that must have signed whatever only a person may do.
    pub keyring: Option<&'a Arc<Keyring>>,
    pub anchor: Option<&'a Anchor>,
    /// Told of work as it is done: events of a store, or bytes of a file.
    pub progress: Option<&'a dyn Fn(u64)>,
}

impl VerifyOptions<'_> {
    pub(crate) fn report_progress(&self, amount: u64) {
        if let Some(progress) = self.progress {
            progress(amount);
        }
    }
}
