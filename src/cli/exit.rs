//! The exit codes.

use midrun::{Code, Error};

/// How the process ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    /// Refused, or the run failed, timed out or was cancelled.
    Refused = 1,
    Usage = 2,
    /// The run is saved and can go on later.
    Saved = 3,
    Untrusted = 4,
}

impl From<&Error> for Exit {
    fn from(error: &Error) -> Self {
        match error.code() {
            Code::Usage | Code::InvalidWorkflow | Code::InvalidInput => Self::Usage,
            Code::Corrupt
            | Code::StaleProjection
            | Code::StoreReplaced
            | Code::UnsupportedStore => Self::Untrusted,
            _ => Self::Refused,
        }
    }
}
