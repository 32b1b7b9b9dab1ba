//! Owning the agent's session: at the start, when another owner leaves, and again after a failure.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use midrun::{CancellationToken, Code, Error, Result};
use midrun_app::{App, Revision};
use midrun_core::log::SessionId;
use midrun_runtime::driver::Report;
use midrun_runtime::{AgentLink, AgentRequest, Owner, OwnerEvent, Setup};
use tokio::sync::mpsc::UnboundedSender;

use super::protocol::{Outbound, send, send_error};
use crate::owning;

/// How often a host that is not the owner tries to become it.
const RETRY: Duration = Duration::from_millis(100);

pub struct Ownership {
    app: App,
    session: SessionId,
    setup: Setup,
    handle: OwnerHandle,
    is_guest: bool,
    /// How the store stood when owning last failed. Trying again makes sense only once that changes.
    failed_at: Option<Revision>,
}

impl Ownership {
    pub fn new(
        app: App,
        session: SessionId,
        agent_pid: u32,
        handle: OwnerHandle,
        is_guest: bool,
    ) -> Result<Self> {
        let observer = handle.clone();
        let setup = Setup {
            agent: Some(AgentLink { pid: agent_pid, relay: Arc::new(relay) }),
            ..owning::setup(Arc::new(move |event| observer.observe(event)))?
        };
        Ok(Self { app, session, setup, handle, is_guest, failed_at: None })
    }

    pub fn take(&self) -> Result<Option<Owner>> {
        if self.is_guest {
            return Ok(None);
        }
        if self.failed_at.is_some() && self.failed_at == self.app.revision(&self.session).ok() {
            return Ok(None);
        }
        self.app.own_session(&self.session, &self.setup)
    }

    /// Directs the agent's reports to the owner that was taken, or tells the agent why there is none.
    pub fn accept(&mut self, taken: Result<Option<Owner>>) -> Option<Owner> {
        let owner = taken.unwrap_or_else(|error| {
            self.note_failure(error);
            None
        });
        self.handle.state().reporter = owner.as_ref().map(Owner::reporter);
        owner
    }

    /// Runs the owner, and each that follows it, until `park`.
    pub fn keep(&mut self, mut owner: Option<Owner>, park: &CancellationToken) {
        loop {
            match owner {
                Some(owner) => {
                    send(&Outbound::Owning);
                    if let Err(error) = owner.block_on(park) {
                        self.note_failure(error);
                    }
                }
                None if park.is_cancelled() => {}
                None => std::thread::sleep(RETRY),
            }
            if park.is_cancelled() {
                return;
            }
            owner = self.accept(self.take());
        }
    }

    /// A failure to own does not end the host, which can still carry out commands.
    fn note_failure(&mut self, error: Error) {
        self.failed_at = self.app.revision(&self.session).ok();
        send_error(error);
    }
}

fn relay(request: AgentRequest) {
    send(&match request {
        AgentRequest::Send(message) => Outbound::Send { message },
        AgentRequest::Look(message) => Outbound::Look { message },
        AgentRequest::Abort(message) => Outbound::Abort { message },
    });
}

/// The way from other threads to the owner, while this process is one.
#[derive(Clone, Default)]
pub struct OwnerHandle(Arc<Mutex<HandleState>>);

#[derive(Default)]
struct HandleState {
    reporter: Option<UnboundedSender<Report>>,
    /// The next step calls an action, which only the program that registers it can do.
    lacks_action: bool,
}

impl OwnerHandle {
    pub fn can_work(&self) -> bool {
        let state = self.state();
        state.reporter.is_some() && !state.lacks_action
    }

    /// Without an owner there is nobody to tell, and the next one asks again.
    pub fn report(&self, report: Report) {
        if let Some(reporter) = &self.state().reporter {
            let _ = reporter.send(report);
        }
    }

    fn observe(&self, event: OwnerEvent<'_>) -> io::Result<()> {
        match event {
            OwnerEvent::Recorded(_) => self.state().lacks_action = false,
            OwnerEvent::MissingAction(action) => {
                let was_reported = std::mem::replace(&mut self.state().lacks_action, true);
                if !was_reported {
                    let message = format!(
                        "the next step calls the action `{action}`, which only a Rust program has"
                    );
                    send_error(Error::new(Code::NotFound, message).with_hint(
                        "cancel the run, or close this session and resume it from that program",
                    ));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, HandleState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
