//! What each run records about the release that created it.

/// The version of the rules that runs are decided by. Raise it whenever a template, a schema or a
/// command can give another result than before, and teach the audit how.
pub const RULES: u32 = 2;

/// This release.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
