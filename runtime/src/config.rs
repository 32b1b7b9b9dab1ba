//! What the user has said to believe, which is kept outside the store.

use midrun_core::keys::Keyring;
use midrun_core::{Hash, Result};

/// The user's configuration. It is read afresh each time, since an owner can live for days.
pub trait Config: Send + Sync {
    fn keyring(&self) -> Result<Keyring>;

    /// Whether a model may hand an owner the workflow that has this definition.
    fn trusts(&self, definition: Hash) -> bool;
}
