//! Every limit. All are inclusive, and sizes are canonical UTF-8 bytes.

use crate::time::Millis;
use crate::{Code, Error, Result};

const KIB: usize = 1024;
const MIB: usize = KIB * KIB;

/// A bound whose breach is a `limit-exceeded` error.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub max: usize,
    what: &'static str,
    unit: &'static str,
    advice: &'static str,
}

impl Limit {
    const fn new(what: &'static str, max: usize, unit: &'static str, advice: &'static str) -> Self {
        Self { max, what, unit, advice }
    }

    pub fn check(self, actual: usize) -> Result<()> {
        if actual <= self.max { Ok(()) } else { Err(self.exceeded(actual)) }
    }

    pub fn exceeded(self, actual: impl std::fmt::Display) -> Error {
        let Self { max, what, unit, advice } = self;
        Error::new(Code::LimitExceeded, format!("{what}: {actual} {unit}, and the limit is {max}"))
            .with_hint(advice)
    }

    /// How much text can be worth reading for a value within this limit, allowing for `\u` escapes
    /// and indentation.
    pub const fn max_text(self) -> usize {
        // A limit that is already large is on text.
        if self.max > 32 * MIB { self.max } else { self.max * 8 }
    }
}

const SPLIT: &str = "split it into several changes";
const BY_PATH: &str = "keep large data in a file and pass its path";
const FLATTEN: &str = "flatten the value";
const SHORTEN: &str = "use a shorter one";

pub const PATCH_OPERATIONS: Limit = Limit::new("the patch is too long", 256, "operations", SPLIT);
pub const PATCH: Limit = Limit::new("the patch is too large", 64 * KIB, "bytes", SPLIT);
pub const POINTER: Limit = Limit::new("the pointer is too long", KIB, "bytes", SHORTEN);
pub const SETTINGS: Limit = Limit::new("the settings are too large", 256 * KIB, "bytes", BY_PATH);
pub const DEPTH: Limit = Limit::new("the value is too deep", 64, "levels", FLATTEN);
pub const FOLLOW_UP: Limit = Limit::new("the follow-up is too long", 64 * KIB, "bytes", BY_PATH);
pub const UNSENT_FOLLOW_UPS: Limit =
    Limit::new("the queue is full", 1000, "unsent follow-ups", "remove or combine some");
pub const FOLLOW_UPS: Limit = Limit::new(
    "the run has had too many follow-ups",
    10_000,
    "with the removed ones",
    "queue it on a later run",
);
pub const INPUT: Limit = Limit::new("the input is too large", 4 * MIB, "bytes", BY_PATH);
pub const OUTPUT: Limit = Limit::new("the output is too large", 4 * MIB, "bytes", BY_PATH);
pub const RENDERED: Limit = Limit::new("the rendered text is too long", 32 * MIB, "bytes", BY_PATH);
/// A value that an expression makes on its way to a result, with shared parts counted each time.
pub const INTERMEDIATE: Limit = Limit::new("the value is too large", 32 * MIB, "bytes", BY_PATH);
/// A list or a map that a template inserts as JSON.
pub const INSERTED: Limit =
    Limit::new("the value is too large to insert", 8 * MIB, "bytes", BY_PATH);
/// The brackets, keys and items of JSON text, which take far more memory than the text does.
pub const JSON_STRUCTURE: Limit =
    Limit::new("the JSON has too many parts", 4 * MIB + 64 * KIB, "bytes of them", BY_PATH);
pub const NOTE: Limit = Limit::new("the note is too long", 4 * KIB, "bytes", SHORTEN);
pub const PROGRESS: Limit = Limit::new("the update is too large", 4 * KIB, "bytes", BY_PATH);
pub const PROGRESS_KEYS: Limit =
    Limit::new("the step has too many progress keys", 32, "keys", "reuse a key");
/// Request IDs, session and controller names, and progress keys.
pub const NAME: Limit = Limit::new("the name is too long", 256, "bytes", SHORTEN);
pub const WORKFLOW_FILE: Limit =
    Limit::new("the workflow file is too large", MIB, "bytes", "split it with `include`");
pub const INCLUDE_DEPTH: Limit =
    Limit::new("includes nest too deeply", 16, "levels", "inline some of them");
/// minijinja recurses once per operator, which its fuel does not bound.
pub const EXPRESSION: Limit =
    Limit::new("the expression is too long", 256, "tokens", "split it over `compute` nodes");
pub const FOLDER: Limit = Limit::new("the `cwd` is too long", 4 * KIB, "bytes", SHORTEN);
pub const REPLY_VALUES: Limit =
    Limit::new("the reply holds too much JSON", 1000, "values", "give only the output");
/// An anchor, and the last line of an export, have about 110 bytes for each run.
pub const STREAM_LIST: Limit = Limit::new(
    "the list of streams is too long",
    256 * MIB,
    "bytes",
    "prune the store, or take one run at a time",
);
pub const KEY_FILE: Limit =
    Limit::new("the file of keys is too large", 1024 * KIB, "bytes", "list fewer keys");
/// Any line of an export but the last. This is longer than any that midrun writes.
pub const EXPORT_LINE: Limit =
    Limit::new("the line is too long", 64 * MIB, "bytes", "export it again");
/// One event lists them all, and must fit on a line of an export.
pub const REDACTION: Limit = Limit::new(
    "the text is in too many places",
    50_000,
    "events, values and runs",
    "prune some of the runs that hold it",
);
pub const REDACTED_TEXT: Limit =
    Limit::new("the text is too long", 128 * KIB, "bytes", "give only the secret");
pub const HOST_FRAME: Limit = Limit::new("the frame is too large", 8 * MIB, "bytes", BY_PATH);

/// A whole message to a model.
pub const MESSAGE_BYTES: usize = 96 * KIB;
/// Each of a command's stdout and stderr.
pub const CAPTURE_BYTES: usize = MIB;
/// An error or reason as it is recorded.
pub const REASON_BYTES: usize = 2 * KIB;
/// A larger value goes to the value store, and the event names its hash.
pub const INLINE_BYTES: usize = 128;
/// How many events may come between the head that a statement names and the event that carries it.
pub const STATEMENT_AGE: u64 = 65_536;
/// An insertion of this size is a piece of its own in rendered text, so it is stored once.
pub const PIECE_BYTES: usize = KIB;
/// Only this many insertions, the largest, become pieces.
pub const PIECES: usize = 32;
/// A settings summary in a step message.
pub const SUMMARY_BYTES: usize = 4 * KIB;
/// A run's output in a status or a closing message.
pub const SHOWN_OUTPUT_BYTES: usize = 16 * KIB;

/// A shorter value is no secret, and masking it would spoil ordinary text.
pub const MASKED_SECRET_BYTES: usize = 4;
/// A shorter variable is not taken for a secret by its name alone.
pub const UNDECLARED_SECRET_BYTES: usize = 16;
/// Erasing cannot be undone, so a shorter text is refused.
pub const REDACTED_BYTES: usize = 8;

pub const YAML_NODES: usize = 50_000;
pub const YAML_SCALAR_BYTES: usize = 4 * MIB;
/// The work that all the templates of one step, or all the guards of one change, may do. A unit is
/// about one instruction or 64 bytes, so this bounds both time and memory.
pub const TEMPLATE_FUEL: u64 = 4_000_000;
/// How often checking a value against a schema may look at a part of it.
pub const SCHEMA_LOOKS: u64 = 20_000_000;
/// The compiled size of all the patterns in one schema, in units of about 70 bytes.
pub const SCHEMA_PATTERN_SIZE: u64 = 400_000;

pub const DEFAULT_MAX_STEPS: u64 = 100;
pub const RECORDED_REFUSALS: u32 = 1000;
pub const REMINDERS: u32 = 2;
/// A step that has taken its owner down this often pauses the run.
pub const CRASHES: u32 = 3;
/// No step starts while this many messages wait to be sent.
pub const PENDING_MESSAGES: usize = 100;
pub const AUTOMATIC_LAUNCHES: u32 = 2;
/// For an agent step with no `timeout`, and for the turn of a follow-up.
pub const AGENT_TIMEOUT: Millis = Millis(60 * 60 * 1000);
pub const CLOSING_TURN: Millis = Millis(15 * 60 * 1000);
