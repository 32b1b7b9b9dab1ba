//! A machine whose clock moves only when told to, and whose session locks are entries in a map.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, Weak};

use midrun_app::Machine;
use midrun_core::decide::owner::Environment;
use midrun_core::log::SessionId;
use midrun_core::log::fact::Host;
use midrun_core::secrets::Variables;
use midrun_core::time::Timestamp;
use midrun_core::{Hash, Result};
use midrun_store::Reader;

#[derive(Default)]
pub struct SimulatedMachine {
    clock: AtomicU64,
    draws: AtomicU64,
    pub lacks_secret: AtomicBool,
    locks: Mutex<BTreeMap<SessionId, Weak<()>>>,
}

/// Like a real lock, it is released when it is dropped.
pub struct SessionLock {
    _held: Arc<()>,
}

impl SimulatedMachine {
    /// Moves the clock on, and returns its reading from before.
    pub fn advance_clock(&self, millis: u64) -> u64 {
        self.clock.fetch_add(millis, Relaxed)
    }

    /// Takes the session's lock, unless someone holds it.
    pub fn lock(&self, session: &SessionId) -> Option<SessionLock> {
        if self.is_owned(session) {
            return None;
        }
        let held = Arc::new(());
        self.locks.lock().unwrap().insert(session.clone(), Arc::downgrade(&held));
        Some(SessionLock { _held: held })
    }
}

impl Machine for SimulatedMachine {
    fn now(&self) -> Timestamp {
        Timestamp(self.clock.load(Relaxed))
    }

    /// The count goes in the high bits, since a run's short ID is made of those.
    fn entropy(&self) -> Result<u64> {
        Ok((self.draws.fetch_add(1, Relaxed) + 1) << 40)
    }

    fn is_owned(&self, session: &SessionId) -> bool {
        self.locks.lock().unwrap().get(session).is_some_and(|lock| lock.strong_count() > 0)
    }

    fn owners_variables(&self, _: &Reader, _: &SessionId) -> Result<Variables> {
        Ok(Variables::new())
    }

    /// A simulated job dies with its owner, so nothing is ever left to kill.
    fn clear_session(&self, session: &SessionId) -> Result<bool> {
        Ok(!self.is_owned(session))
    }
}

/// What an owner on the machine has. It trusts every workflow, and no agent command.
pub struct OwnersEnvironment(pub Arc<SimulatedMachine>);

impl Environment for OwnersEnvironment {
    fn has_action(&self, _: &str) -> bool {
        true
    }

    fn has_folder(&self, _: &str) -> bool {
        true
    }

    fn has_variable(&self, _: &str) -> bool {
        !self.0.lacks_secret.load(Relaxed)
    }

    fn trusts_workflow(&self, _: Hash) -> bool {
        true
    }

    fn trusts_agent(&self, _: &Host) -> bool {
        false
    }
}
