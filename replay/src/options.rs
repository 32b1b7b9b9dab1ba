//! What a verification is to check.

use midrun_core::log::RunId;

use crate::Anchor;

#[derive(Clone, Copy, Default)]
pub struct VerifyOptions<'a> {
    /// One run. Without it, everything.
    pub run: Option<&'a RunId>,
    /// Also judge history again by the recorded definitions.
    pub audit: bool,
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
