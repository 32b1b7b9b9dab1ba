//! The version of the stored format.

use crate::{Code, Error, Result, VERSION};

/// The format that this release writes. A store keeps its own in SQLite's `user_version`.
pub const FORMAT: i64 = 2;

/// Refuses a store, an export or an anchor of a format that this release does not know.
pub fn check_format(what: &str, format: i64) -> Result<()> {
    if (1..=FORMAT).contains(&format) {
        return Ok(());
    }
    let message =
        format!("{what} has format {format}, and midrun {VERSION} reads formats 1 to {FORMAT}");
    Err(Error::new(Code::UnsupportedStore, message)
        .with_hint("it was left untouched. Upgrade midrun"))
}
