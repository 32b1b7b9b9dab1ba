//! What an owner tells whoever is watching it.

use std::io;
use std::sync::Arc;

use midrun_core::log::{Record, RequestId, RunId};
use midrun_core::message::Outgoing;

/// Is shown each [`OwnerEvent`], in order, on a thread that may block.
pub type Observer = Arc<dyn Fn(OwnerEvent<'_>) -> io::Result<()> + Send + Sync>;

#[derive(Clone, Copy, Debug)]
pub enum OwnerEvent<'a> {
    /// New events of its runs, whoever recorded them.
    Recorded(&'a [Record]),
    /// What a shell step or an agent command is printing. No bytes mean that it has ended.
    Output(Channel, &'a [u8]),
    /// A message for a person. It counts as sent if the observer succeeds.
    Message(&'a Outgoing),
    /// A message that is about to go to the agent command.
    Turn(&'a Outgoing),
    /// The request that the run now waits on a person for, if any.
    Awaits(Option<&'a (RunId, RequestId)>),
    /// The next step calls an action that this owner does not have.
    MissingAction(&'a str),
}

/// One of a child's two outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    Stdout,
    Stderr,
}
