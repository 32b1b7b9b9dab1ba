//! One error type: a code for programs, a cause and a next step for people.

use std::fmt;

use serde::Serialize;

use crate::workflow::Diagnostic;

/// The result of anything that midrun can refuse.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong. The kebab-case names are stable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Code {
    /// The patch is not a well-formed JSON Patch.
    InvalidPatch,
    /// An operation does not fit the current value, or a `test` failed.
    PatchFailed,
    /// This actor may not do that.
    NotPermitted,
    /// The patched settings fail their schema.
    InvalidSettings,
    /// The expected change number is not the current one.
    StaleChangeNumber,
    /// The request ID was used for something else.
    RequestConflict,
    /// Something is larger than its limit.
    LimitExceeded,
    /// The run has ended.
    RunFinished,
    /// The run has not ended.
    RunUnfinished,
    /// The workflow declares no settings.
    NoSettings,
    /// The included workflow that owned the scope has ended.
    ScopeClosed,
    /// Several scopes are open and none was named.
    AmbiguousScope,
    /// Several runs match and none was named.
    AmbiguousRun,
    /// No such run, scope, request, follow-up, value or file.
    NotFound,
    /// The session has an unfinished run, or another owner.
    SessionBusy,
    /// The run's input fails its schema.
    InvalidInput,
    /// A submission or answer is not what the step asks for.
    InvalidOutput,
    /// The workflow has errors.
    InvalidWorkflow,
    /// Stored data failed verification.
    Corrupt,
    /// A table that is made from the log disagrees with it. `rebuild` mends that.
    StaleProjection,
    /// The file is not a store that this release can open, or a later release wrote part of it.
    UnsupportedStore,
    /// SQLite failed for a reason that says nothing about the stored history.
    Database,
    /// The store's file was deleted or replaced while this process had it open.
    StoreReplaced,
    /// Another process has held the store's write lock for too long.
    Busy,
    /// The operating system refused, as when the disk is full.
    Io,
    /// The arguments make no sense.
    Usage,
}

impl Code {
    /// Whether the store is at fault, and not what was asked of it.
    pub fn is_store_fault(self) -> bool {
        use Code::{Busy, Corrupt, Database, Io, StaleProjection, StoreReplaced, UnsupportedStore};
        matches!(
            self,
            Busy | Corrupt | Database | Io | StaleProjection | StoreReplaced | UnsupportedStore
        )
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        crate::text::variant_name(self, f)
    }
}

/// A refusal or failure.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Serialize)]
struct Details {
    code: Code,
    message: String,
    hint: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    diagnostics: Vec<Diagnostic>,
}

impl Error {
    /// An error whose `message` names the cause.
    #[cold]
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        // The next step for this kind of error, unless `with_hint` has a better one.
        let hint = match code {
            Code::Corrupt => {
                "nothing was repaired. Put a backup in place with `midrun restore`, or cancel the damaged run"
            }
            Code::Usage => "see --help",
            Code::Io => "check the path, its permissions and the free space, and try again",
            Code::InvalidWorkflow => "`midrun check` lists what to fix",
            Code::InvalidPatch | Code::InvalidInput | Code::InvalidOutput => {
                "correct it and try again"
            }
            _ => "`midrun status` shows where the run stands",
        };
        Self(Box::new(Details {
            code,
            message: message.into(),
            hint: hint.into(),
            diagnostics: vec![],
        }))
    }

    /// Stored data that contradicts itself.
    pub fn corrupt(message: impl Into<String>) -> Self {
        Self::new(Code::Corrupt, message)
    }

    /// Stored data that holds `found` where `expected` belongs.
    pub fn mismatch(what: &str, expected: impl fmt::Display, found: impl fmt::Display) -> Self {
        Self::corrupt(format!("{what}: expected {expected}, found {found}"))
    }

    /// The same mismatch, where it is a projection that is wrong and not the log.
    #[must_use]
    pub fn in_projection(self) -> Self {
        if self.code() != Code::Corrupt {
            return self;
        }
        self.recoded(Code::StaleProjection)
            .with_hint("if the log itself verifies, `midrun rebuild` makes the tables again")
    }

    /// An operating-system error met while `doing` something.
    pub fn io(doing: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self::new(Code::Io, format!("cannot {doing}: {cause}"))
    }

    /// Says what would work.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = hint.into();
        self
    }

    /// Puts the place where it happened before the cause.
    #[must_use]
    pub fn at(mut self, place: impl fmt::Display) -> Self {
        self.0.message = format!("{place}: {}", self.0.message);
        self
    }

    /// The same error, of another kind.
    #[must_use]
    pub fn recoded(mut self, code: Code) -> Self {
        self.0.code = code;
        self
    }

    /// Adds a sentence after the cause.
    #[must_use]
    pub fn and(mut self, sentence: impl fmt::Display) -> Self {
        self.0.message = format!("{}. {sentence}", self.0.message.trim_end_matches('.'));
        self
    }

    pub(crate) fn with_diagnostics(mut self, diagnostics: Vec<Diagnostic>) -> Self {
        self.0.diagnostics = diagnostics;
        self
    }

    /// The kind of error.
    pub fn code(&self) -> Code {
        self.0.code
    }

    /// The cause.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What would work.
    pub fn hint(&self) -> &str {
        &self.0.hint
    }

    /// Each problem of an invalid workflow.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0.diagnostics
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())?;
        self.diagnostics().iter().try_for_each(|diagnostic| write!(f, "\n{diagnostic}"))
    }
}

impl std::error::Error for Error {}
