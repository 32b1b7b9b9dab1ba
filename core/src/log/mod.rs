//! The stored format. `docs/log-format.md` describes it for readers in other languages.
//!
//! Every release must read what these types have ever written, so they hold only what is stored. The
//! state that is worked out from them is in [`crate::run`], and is free to change.

mod actor;
pub mod chain;
mod event;
pub mod fact;
mod format;
mod hash;
mod head;
mod id;
pub mod patch;
mod payload;
mod replacements;
mod statement;

pub use actor::{Actor, ActorType, Proof};
pub use event::{Event, KeyedRequest, Record};
pub use format::{FORMAT, check_format};
pub use hash::Hash;
pub use id::{
    FollowUpId, IdempotencyKey, MessageId, NodePath, RequestId, RunId, ScopeId, SessionId,
    check_name, effect_key,
};
pub use patch::Patch;
pub use payload::{NewValues, Payload, Text, Values, check_value, hashes_in, read_value};
pub use replacements::{ErasedBy, KnownReplacements, Replacements};
pub use statement::{Act, Signature, Statement};
