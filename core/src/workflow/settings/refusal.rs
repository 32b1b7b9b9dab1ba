//! Why a change to settings was not made.

use crate::Error;

/// A change that was turned down.
#[derive(Debug)]
pub struct Refusal {
    /// The path at which it was refused.
    pub path: String,
    pub error: Error,
}
