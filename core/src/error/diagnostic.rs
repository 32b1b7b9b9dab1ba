//! Problems in a workflow, and where they are.

use std::fmt;
use std::ops::Range;

use serde::Serialize;

/// A problem at a place in a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Diagnostic {
    /// The file's path, or a built-in's name.
    pub file: String,
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1, in characters.
    pub column: usize,
    /// What is wrong.
    pub message: String,
    /// What would work.
    pub hint: String,
    /// The text of the line.
    #[serde(skip)]
    pub excerpt: String,
    /// The bytes of `excerpt` to point at.
    #[serde(skip)]
    pub span: (usize, usize),
}

impl Diagnostic {
    pub(crate) fn new(
        file: &str,
        text: &str,
        span: Range<usize>,
        message: String,
        hint: String,
    ) -> Self {
        let start = text.floor_char_boundary(span.start);
        let line_start = text[..start].rfind(['\n', '\r']).map_or(0, |at| at + 1);
        let line_end = text[start..].find(['\n', '\r']).map_or(text.len(), |at| start + at);
        let end = text.floor_char_boundary(span.end).clamp(start, line_end);
        let before = &text[..line_start];
        Self {
            file: file.into(),
            line: 1 + before.matches('\n').count().max(before.matches('\r').count()),
            column: 1 + text[line_start..start].chars().count(),
            message,
            hint,
            excerpt: text[line_start..line_end].into(),
            span: (start - line_start, end - line_start),
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, line, column, message, hint, .. } = self;
        write!(f, "{file}:{line}:{column}: {message} ({hint})")
    }
}
