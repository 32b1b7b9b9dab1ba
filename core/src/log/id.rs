//! Names and IDs. Every ID but a run's is derived, so replaying the log yields the same ones.

use std::borrow::Borrow;
use std::fmt;

use serde::{Deserialize, Serialize};
use smol_str::{SmolStr, format_smolstr};

use crate::{Code, Error, Hash, Result, limits};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(SmolStr);

        impl $name {
            /// The ID as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    )*};
}

ids! {
    /// A run, and the stream that holds its events.
    RunId
    /// One conversation.
    SessionId
    /// One settings value of a run.
    ScopeId
    /// Names one attempt at a step. A submission, an answer or an update quotes it.
    RequestId
    /// What a caller gives to make a write safe to repeat. The manual calls it a request ID.
    IdempotencyKey
    /// A prompt queued for after a run.
    FollowUpId
    /// The hidden ID by which a host finds a message in its transcript.
    MessageId
    /// A node's name after those of the `include` nodes that lead to it: `review/fix`.
    NodePath
}

/// Refuses a caller-chosen name that is empty or too long.
pub fn check_name(what: &str, name: &str) -> Result<()> {
    if name.is_empty() {
        return Err(Error::new(Code::Usage, format!("the {what} is empty"))
            .with_hint("give it at least one character"));
    }
    limits::NAME.check(name.len()).map_err(|error| error.at(what))
}

/// The first `digits` hex digits of the hash of `parts`.
fn hash_digits(digits: usize, parts: fmt::Arguments<'_>) -> String {
    Hash::of(parts.to_string().as_bytes()).prefix(digits)
}

impl RunId {
    /// The name of the one stream that is not a run.
    pub const INDEX: Self = Self(SmolStr::new_static("index"));

    /// The ID made of these random bits.
    pub fn new(entropy: u64) -> Self {
        Self(format_smolstr!("run-{entropy:016x}"))
    }

    /// The first eight digits, which are enough to find the run.
    pub fn short(&self) -> &str {
        self.0.get(4..12).unwrap_or(&self.0)
    }
}

impl SessionId {
    /// The session of a run that was started outside any conversation.
    pub fn fresh(entropy: u64) -> Self {
        Self(format_smolstr!("midrun-{entropy:016x}"))
    }
}

impl ScopeId {
    /// The scope of a run's `invocation`th entry into `mount`, which is empty for the root.
    pub fn new(run: &RunId, mount: &str, invocation: u64) -> Self {
        Self(format_smolstr!(
            "scope-{}-{invocation}",
            hash_digits(8, format_args!("{run} {mount}"))
        ))
    }

    pub(crate) fn invocation(&self) -> Option<u64> {
        self.0.rsplit_once('-')?.1.parse().ok()
    }
}

impl RequestId {
    /// The request of a run's `attempt`th attempt.
    pub fn new(run: &RunId, attempt: u64) -> Self {
        Self(format_smolstr!("req-{}-{attempt}", run.short()))
    }

    /// How the ID of the request's run begins.
    pub fn run_prefix(&self) -> Option<&str> {
        Some(self.0.strip_prefix("req-")?.split_once('-')?.0)
    }
}

impl FollowUpId {
    /// Derived from the caller's key or, without one, from the order number.
    pub fn new(run: &RunId, key: Option<&IdempotencyKey>, order: u64) -> Self {
        let digits = match key {
            Some(key) => hash_digits(40, format_args!("{run} request {key}")),
            None => hash_digits(40, format_args!("{run} order {order}")),
        };
        Self(format_smolstr!("follow-up-{digits}"))
    }

    /// Enough of the ID to name it to `remove-follow-up`.
    pub fn short(&self) -> &str {
        self.0.get(..18).unwrap_or(&self.0)
    }
}

impl MessageId {
    pub fn new(run: &RunId, number: u64) -> Self {
        Self(format_smolstr!("{run}/{number}"))
    }

    pub fn parts(&self) -> Option<(RunId, u64)> {
        let (run, number) = self.0.split_once('/')?;
        Some((run.into(), number.parse().ok()?))
    }
}

impl NodePath {
    pub fn new(mount: &str, name: &str) -> Self {
        Self(if mount.is_empty() { name.into() } else { format_smolstr!("{mount}/{name}") })
    }

    /// The node's name in its own workflow.
    pub fn name(&self) -> &str {
        self.0.rsplit_once('/').map_or(&self.0, |(_, name)| name)
    }

    /// The path of the enclosing `include` node, or nothing at the root.
    pub fn mount(&self) -> &str {
        self.0.rsplit_once('/').map_or("", |(mount, _)| mount)
    }

    /// How many includes enclose the node.
    pub fn depth(&self) -> usize {
        self.0.matches('/').count()
    }
}

/// The key by which one visit to a node makes itself idempotent.
pub fn effect_key(run: &RunId, node: &NodePath, invocation: u64, visit: u64) -> String {
    hash_digits(32, format_args!("{run} {node} {invocation} {visit}"))
}
