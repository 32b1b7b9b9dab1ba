//! One error type: a code for programs, and a cause and a next step for people.

mod advice;
mod code;
mod diagnostic;

use std::fmt;
use std::sync::Arc;

pub use advice::Advice;
pub use code::Code;
pub use diagnostic::Diagnostic;
use serde::Serialize;

/// The result of anything that midrun can refuse.
pub type Result<T, E = Error> = std::result::Result<T, E>;

type Source = dyn std::error::Error + Send + Sync;

/// A refusal or failure.
#[derive(Clone, Debug, Serialize)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, Serialize)]
struct Details {
    code: Code,
    message: String,
    /// The wording of `advice`.
    hint: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    diagnostics: Vec<Diagnostic>,
    #[serde(skip)]
    advice: Advice,
    #[serde(skip)]
    is_for_person: bool,
    #[serde(skip)]
    source: Option<Arc<Source>>,
}

impl Error {
    /// An error whose `message` names the cause. It has the usual advice for its `code`.
    #[cold]
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        let advice = match code {
            Code::Corrupt => Advice::RestoreOrCancel,
            Code::Usage => Advice::SeeUsage,
            Code::Io => "check the path, its permissions and the free space, and try again".into(),
            Code::InvalidWorkflow => Advice::CheckWorkflow,
            Code::InvalidPatch | Code::InvalidInput | Code::InvalidOutput => {
                "correct it and try again".into()
            }
            _ => Advice::SeeStatus,
        };
        Self(Box::new(Details {
            code,
            message: message.into(),
            hint: advice.wording(),
            diagnostics: Vec::new(),
            advice,
            is_for_person: false,
            source: None,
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
        self.recoded(Code::StaleProjection).with_hint(Advice::Rebuild)
    }

    /// An operating-system error met while `doing` something.
    pub fn io(doing: impl fmt::Display, cause: impl Into<Box<Source>>) -> Self {
        let cause = cause.into();
        Self::new(Code::Io, format!("cannot {doing}: {cause}")).caused_by(cause)
    }

    /// Keeps the error of SQLite or the operating system that led to this one, as its `source`.
    #[must_use]
    pub fn caused_by(mut self, source: impl Into<Box<Source>>) -> Self {
        self.0.source = Some(source.into().into());
        self
    }

    /// Says what would work.
    #[must_use]
    pub fn with_hint(mut self, advice: impl Into<Advice>) -> Self {
        self.0.advice = advice.into();
        self.0.hint = self.0.advice.wording();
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

    /// Notes that a person who asked for the same thing would not be refused.
    #[doc(hidden)]
    #[must_use]
    pub fn for_person(mut self) -> Self {
        self.0.is_for_person = true;
        self
    }

    /// Whether an interface should say what a person would type.
    #[doc(hidden)]
    pub fn is_for_person(&self) -> bool {
        self.0.is_for_person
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

    /// What would work, as a value that an interface can word for itself.
    #[doc(hidden)]
    pub fn advice(&self) -> &Advice {
        &self.0.advice
    }

    /// Each problem of an invalid workflow.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0.diagnostics
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())?;
        for diagnostic in self.diagnostics() {
            write!(f, "\n{diagnostic}")?;
        }
        Ok(())
    }
}

/// Sources cannot be compared, and the message quotes its source.
impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        self.code() == other.code()
            && self.message() == other.message()
            && self.advice() == other.advice()
            && self.diagnostics() == other.diagnostics()
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.source.as_deref()?)
    }
}
