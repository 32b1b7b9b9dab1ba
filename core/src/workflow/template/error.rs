//! Makes minijinja's errors, and words them for a workflow's author.

use std::ops::Range;

use minijinja::{Error, ErrorKind};

use crate::text::clip;

pub fn invalid(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidOperation, why.to_string())
}

/// Says what went wrong, and quotes the part of `source` where it did.
pub fn describe(error: &Error, source: &str) -> String {
    // The range of a failed lookup leaves out the names before it.
    let whole = |range: Range<usize>| {
        let before = source
            .get(..range.start)?
            .trim_end_matches(|c: char| c.is_alphanumeric() || "_.".contains(c));
        source.get(before.len()..range.end)
    };
    let place = clip(error.range().and_then(whole).unwrap_or(source).trim(), 120);
    match (error.kind(), error.detail()) {
        (ErrorKind::UndefinedError, _) => format!("`{place}` uses an undefined value"),
        (ErrorKind::OutOfFuel, _) => {
            format!(
                "it ran out of fuel at `{place}`: that is more work than one step may do, so use a command"
            )
        }
        (kind, Some(detail)) => format!("{kind} at `{place}`: {detail}"),
        (kind, None) => format!("{kind} at `{place}`"),
    }
}
