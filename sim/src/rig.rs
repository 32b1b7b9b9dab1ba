//! The real application, store and driver, in memory and on a simulated machine.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use midrun_app::{App, Config, Machine, PruneRequest, VerifyOptions};
use midrun_core::decide::Call;
use midrun_core::decide::launch::{NewRun, SessionChoice};
use midrun_core::decide::takeover::Resumption;
use midrun_core::log::fact::Host;
use midrun_core::log::{IdempotencyKey, RunId, SessionId};
use midrun_core::run::Run;
use midrun_core::time::Millis;
use midrun_core::workflow::Definition;
use midrun_core::{Code, Result};
use midrun_projections::Launched;
use midrun_replay::verify_run;
use midrun_runtime::driver::{Driver, Role, TickMode, TickResult, Time, Wait};
use midrun_store::{Filter, Holder, Loaded, Process, Reader, Store};
use serde_json::{Value, json};

use crate::machine::{OwnersEnvironment, SessionLock, SimulatedMachine};
use crate::operation::{self, Operation, SESSIONS};
use crate::request::{Request, Who};
use crate::user::User;

pub struct Rig {
    pub host: Host,
    pub user: User,
    /// The runs that have not been pruned, oldest first.
    pub runs: Vec<RunId>,
    definition: Definition,
    machine: Arc<SimulatedMachine>,
    store_name: String,
    /// Two processes take turns to make requests, so each has to catch up on the other.
    apps: [App; 2],
    requests: usize,
    /// A connection that only reads the log.
    observer: Store,
    /// The connections of past owners. Opening one takes longer than a hundred transitions.
    spare_stores: Vec<Store>,
}

/// A request, with who makes it and how.
#[derive(Clone, Copy, Debug)]
pub struct Ask {
    pub who: Who,
    pub request: Request,
    /// The idempotency key.
    pub key: Option<u8>,
    /// With this, a request that resumes or moves a run also owns its session if nobody does.
    pub own: Option<Wait>,
}

#[derive(Default)]
pub struct Accepted {
    pub repeated: bool,
    /// The owner that the request has become.
    pub owner: Option<Owner>,
}

/// An owner's process.
pub struct Owner {
    pub session: SessionId,
    /// The owner before it died, and did not leave.
    pub after_crash: bool,
    pub driver: Driver,
    pub store: Store,
    machine: Arc<SimulatedMachine>,
    lock: Option<SessionLock>,
}

impl Ask {
    pub fn new(who: Who, request: Request) -> Self {
        Self { who, request, key: None, own: None }
    }
}

impl Rig {
    /// A new store with one run in it.
    pub fn new(definition: Definition, host: Host, user: User) -> Self {
        static STORES: AtomicU64 = AtomicU64::new(0);
        let store_name = format!("sim-{}", STORES.fetch_add(1, Ordering::Relaxed));
        let machine = Arc::new(SimulatedMachine::default());
        let connect = || Store::in_memory(&store_name).unwrap();
        let mut rig = Self {
            host,
            user,
            runs: Vec::new(),
            definition,
            apps: std::array::from_fn(|_| {
                App::with_machine(connect(), machine.clone(), Arc::new(user)).asking(Arc::new(user))
            }),
            requests: 0,
            observer: connect(),
            spare_stores: Vec::new(),
            machine,
            store_name,
        };
        rig.start_run();
        rig
    }

    /// A person starts a run in the first session, which must have no unfinished one.
    pub fn start_run(&mut self) {
        let session = SESSIONS[0].into();
        let caller = operation::caller(Who::Human, &session);
        self.create(caller.call(), session, json!({})).unwrap();
    }

    /// The process whose turn it is.
    pub fn app(&mut self) -> &mut App {
        &mut self.apps[self.requests / 3 % 2]
    }

    pub fn reader(&self) -> &Reader {
        self.observer.reader()
    }

    /// A connection to the store that knows nothing of midrun.
    pub fn raw_connection(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(format!("file:/{}?vfs=memdb", self.store_name)).unwrap()
    }

    pub fn run(&mut self, id: &RunId) -> &Run {
        self.app().run(id).unwrap()
    }

    pub fn newest(&self) -> RunId {
        self.runs.last().expect("there is always a run").clone()
    }

    pub fn advance_clock(&self, millis: u64) {
        self.machine.advance_clock(millis);
    }

    pub fn withhold_secret(&self, is_withheld: bool) {
        self.machine.lacks_secret.store(is_withheld, Ordering::Relaxed);
    }

    /// Makes a request of a run. `Start` only takes its session from the run.
    pub fn request(&mut self, id: &RunId, ask: Ask) -> Result<Accepted> {
        self.requests += 1;
        let run = self.app().run(id)?;
        let session = run.conversation.session.clone();
        let operation = Operation::of(ask.request, run);
        let caller = operation::caller(ask.who, &session);
        let key = ask.key.map(|key| IdempotencyKey::from(key.to_string().as_str()));
        let call = caller.keyed_call(key.as_ref());

        let mut accepted = Accepted::default();
        match operation {
            Operation::Create { input } => accepted.repeated = self.create(call, session, input)?,
            Operation::Restart(how) => {
                let launched = self.app().restart(id, call, how)?;
                accepted.repeated = self.note_launch(launched);
            }
            Operation::Command(command) => {
                accepted.repeated = self.app().command(id, call, &command)?.repeated;
            }
            Operation::Cancel => accepted.repeated = self.app().cancel(id, call)?.repeated,
            Operation::Resume(how) => accepted.owner = self.resume(id, call, &how, ask.own)?,
            Operation::Prune => {
                let request = PruneRequest { named: vec![id.to_string()], ..Default::default() };
                self.app().prune(&caller, &request)?;
                self.runs.retain(|other| other != id);
            }
            Operation::Redact => {
                let has_erased = !self.app().redact(&caller, operation::LEAKED, false)?.is_empty();
                self.check_is_erased();
                if has_erased {
                    self.check_replay();
                }
            }
        }
        Ok(accepted)
    }

    /// A person resumes the session's newest open run, and leaves any pause in place. That gives no
    /// owner if the session has one already, or has no open run.
    pub fn take_over(&mut self, session: &SessionId, wait: Wait) -> Option<Owner> {
        for id in self.runs.clone().iter().rev() {
            let run = self.run(id);
            if run.is_open() && run.conversation.session == *session {
                let caller = operation::caller(Who::Human, session);
                return self.resume(id, caller.call(), &operation::takeover(), Some(wait)).unwrap();
            }
        }
        None
    }

    /// Ends an owner's process.
    pub fn retire(&mut self, owner: Owner) {
        self.spare_stores.push(owner.store);
    }

    /// Checks that history passes its audit, and that folding the log gives the state which each
    /// process holds and the state which a new one loads.
    pub fn check_replay(&mut self) {
        let keyring = Arc::new(self.user.keyring().unwrap());
        let options =
            VerifyOptions { audit: true, keyring: Some(&keyring), ..VerifyOptions::default() };
        assert_eq!(self.app().verify(&options).unwrap().damaged, []);
        for id in &self.runs {
            let folded = verify_run(self.observer.reader(), id).unwrap();
            assert_eq!(self.observer.load(id).unwrap().projection, folded.projection);
            for app in &mut self.apps {
                assert_eq!(app.run(id).unwrap(), folded.run());
            }
        }
    }

    /// Checks that no row still has the text that was erased.
    fn check_is_erased(&self) {
        let count = "SELECT count(*) FROM (SELECT body FROM events UNION ALL SELECT body FROM blobs
            UNION ALL SELECT state FROM snapshots) WHERE instr(body, ?)";
        let rows = self.raw_connection().query_row(count, [operation::LEAKED], |row| row.get(0));
        assert_eq!(rows, Ok(0), "a redaction left its text");
    }

    /// Checks that no process still finds a run that has been pruned.
    pub fn check_is_gone(&mut self, id: &RunId) {
        for app in &mut self.apps {
            assert_eq!(app.run(id).unwrap_err().code(), Code::NotFound);
        }
    }

    /// Says whether the request was a repeat.
    fn create(&mut self, call: Call<'_>, session: SessionId, input: Value) -> Result<bool> {
        // A model may not name an agent command, so it relies on that of an open run where it can.
        let open_runs = self.reader().runs(Filter::open_in(&session))?;
        let inherits_host = call.caller.actor.session().is_some() && !open_runs.is_empty();
        let new = NewRun {
            definition: &self.definition,
            input,
            overrides: None,
            session: SessionChoice::Current(session),
            host: (!inherits_host).then(|| self.host.clone()),
            folder: "/".into(),
        };
        let launched = self.apps[0].create(call, &new)?;
        Ok(self.note_launch(launched))
    }

    /// Says whether the launch was a repeat.
    fn note_launch(&mut self, launched: Launched) -> bool {
        if !launched.repeated {
            self.runs.push(launched.run);
        }
        launched.repeated
    }

    fn resume(
        &mut self,
        id: &RunId,
        call: Call<'_>,
        how: &Resumption,
        own: Option<Wait>,
    ) -> Result<Option<Owner>> {
        let app = &mut self.apps[self.requests / 3 % 2];
        let take = |_: &App, session: &SessionId, verified| {
            let Some(wait) = own else { return Ok(None) };
            let Some(lock) = self.machine.lock(session) else { return Ok(None) };
            let mut store = match self.spare_stores.pop() {
                Some(store) => store,
                None => Store::in_memory(&self.store_name)?,
            };
            // A new process would have nothing in memory.
            for run in &self.runs {
                store.forget(run);
            }
            let role = Role {
                connected: self.host == Host::Connected,
                has_reader: true,
                wait,
                config: Arc::new(self.user),
                environment: Box::new(OwnersEnvironment(self.machine.clone())),
            };
            Owner::take(&self.machine, lock, store, session, role, verified).map(Some)
        };
        app.resume_with(id, call, how, take, |mut owner| owner.tick(TickMode::Park, 0).map(drop))
    }
}

impl Owner {
    /// Takes the session's next lease and settles what the last owner left, as a real owner does.
    fn take(
        machine: &Arc<SimulatedMachine>,
        lock: SessionLock,
        mut store: Store,
        session: &SessionId,
        role: Role,
        verified: Loaded,
    ) -> Result<Self> {
        let holder = Holder { owner: Process { pid: 1, started: 0 }, serves: None };
        let lease =
            store.write(machine.now(), |transaction| transaction.take_session(session, holder))?;
        store.trust(verified);
        let mut owner = Self {
            session: session.clone(),
            after_crash: lease.after_crash,
            driver: Driver::new(&mut store, lease, role),
            store,
            machine: machine.clone(),
            lock: Some(lock),
        };
        let recovery = owner.tick(TickMode::Recover, 0)?;
        assert_eq!(recovery, TickResult::default(), "recovery started something");
        Ok(owner)
    }

    /// Each look at the steady clock takes `pace` milliseconds, which decides where a tick ends.
    pub fn tick(&mut self, mode: TickMode, pace: u64) -> Result<TickResult> {
        let steady = || Millis(self.machine.advance_clock(pace));
        let time = Time { wall: self.machine.now(), steady: &steady };
        self.driver.tick(&mut self.store, mode, time, &mut || self.lock = None)
    }

    pub fn holds_lock(&self) -> bool {
        self.lock.is_some()
    }

    /// Frees the session for another owner, without telling this one.
    pub fn lose_lock(&mut self) {
        self.lock = None;
    }
}
