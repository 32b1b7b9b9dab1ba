//! What the templates and expressions of one decision may spend between them.

use std::cell::Cell;

use crate::{effort, limits};

/// The work and the output that are still allowed. It is counted, never timed, so an audit comes to
/// the same result as the run did.
#[derive(Debug, Default)]
pub struct Budget {
    pub(super) fuel_used: Cell<u64>,
    /// The size of the results of expressions so far, as JSON.
    pub(super) result_bytes: Cell<usize>,
}

impl Budget {
    /// Charges for parsing a stored value of this size.
    pub fn charge_loading(&self, bytes: usize) -> Result<(), String> {
        self.fuel_used.set(self.fuel_used.get() + bytes as u64 / 16);
        if self.fuel_used.get() > effort::allowance(limits::TEMPLATE_FUEL) {
            effort::give_up_if_brief();
            return Err(
                "it reads more stored values than one step may; name the ones that it needs".into(),
            );
        }
        Ok(())
    }
}
