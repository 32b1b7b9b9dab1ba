//! What an interface tells the owner that it starts.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::driver::Wait;
use crate::{Actions, AgentLink, Observer};

#[derive(Clone)]
pub struct Setup {
    pub observer: Observer,
    /// Whether the observer wants [`OwnerEvent::Recorded`](crate::OwnerEvent::Recorded).
    pub shows_events: bool,
    /// Whether a person will see [`OwnerEvent::Message`](crate::OwnerEvent::Message).
    pub has_reader: bool,
    pub wait: Wait,
    pub actions: Option<Actions>,
    pub agent: Option<AgentLink>,
    /// The `midrun` binary, if this is it.
    pub binary: Option<PathBuf>,
    /// The children's `PATH`, if it differs from this process's.
    pub path: Option<OsString>,
}

impl Setup {
    /// An owner with no actions and no connected agent, whose messages nobody reads.
    pub fn new(observer: Observer) -> Self {
        Self {
            observer,
            shows_events: false,
            has_reader: false,
            wait: Wait::default(),
            actions: None,
            agent: None,
            binary: None,
            path: None,
        }
    }
}
