//! A session's owner: a driver, a lock, and a loop that wakes it.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use midrun_core::duty::Surroundings;
use midrun_core::event::Record;
use midrun_core::id::{RequestId, RunId, SessionId};
use midrun_core::message::Outgoing;
use midrun_core::time::Millis;
use midrun_core::{Code, Error, Result};
use midrun_store::{Holder, Loaded, Store};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::sync::CancellationToken;

use crate::console::{Console, Room};
use crate::driver::{Aim, Driver, Effect, Report, Role, Tick, Time, Wait};
use crate::lock::SessionLock;
use crate::process::{Channel, Child, Nursery, Processes};
use crate::workers::Workers;
use crate::{ActionFn, Actions, now};

/// How often a waiting owner asks SQLite whether anyone else has written.
const POLL: Duration = Duration::from_millis(25);

/// What an owner shows its observer.
#[derive(Clone, Copy, Debug)]
pub enum Sight<'a> {
    /// New events of its runs, whoever recorded them.
    Events(&'a [Record]),
    /// What a shell step or an agent command is printing. No bytes mean that it has ended.
    Output(Channel, &'a [u8]),
    /// A message for a person. It counts as sent if the observer succeeds.
    Message(&'a Outgoing),
    /// A message that is about to go to the agent command.
    Turn(&'a Outgoing),
    /// The request that the run now waits on a person for, if any.
    Awaits(Option<&'a (RunId, RequestId)>),
    /// The next step calls an action that this owner does not have.
    Lacks(&'a str),
}

pub type Observer = Arc<dyn Fn(Sight<'_>) -> io::Result<()> + Send + Sync>;

/// The way to a connected agent.
#[derive(Clone)]
pub struct Link {
    /// The agent's process, whose descendants count as the session.
    pub agent: u32,
    /// Takes the effects that concern messages.
    pub effects: Arc<dyn Fn(Effect) + Send + Sync>,
}

#[derive(Clone)]
pub struct Setup {
    pub observer: Observer,
    /// Whether the observer wants [`Sight::Events`].
    pub commentary: bool,
    /// Whether a person will see [`Sight::Message`].
    pub audience: bool,
    pub wait: Wait,
    pub actions: Option<Actions>,
    pub link: Option<Link>,
    /// The `midrun` binary, if this is it.
    pub binary: Option<PathBuf>,
    /// The children's `PATH`, if it differs from this process's.
    pub path: Option<OsString>,
}

pub struct Owner {
    store: Store,
    driver: Driver,
    lock: Arc<SessionLock>,
    setup: Setup,
    console: Console,
    began: Instant,
    sender: UnboundedSender<Report>,
    reports: UnboundedReceiver<Report>,
    awaits: Option<(RunId, RequestId)>,
}

impl Owner {
    /// Becomes the session's owner unless it has one: kills what the last one left running, verifies
    /// its open runs and settles what was interrupted. `verified` spares one run a second verification.
    pub fn take(
        mut store: Store,
        session: &SessionId,
        setup: &Setup,
        verified: Option<Loaded>,
    ) -> Result<Option<Self>> {
        let mut processes = Processes::new()?;
        let serves = setup.link.as_ref().map(|link| processes.identify(link.agent)).transpose()?;
        let holder = Holder { owner: processes.identify(std::process::id())?, serves };
        let locks = store.locks().unwrap_or_default();
        let taken = store.write(now(), |transaction| {
            let Some(lock) = seize(&locks, session)? else { return Ok(None) };
            Ok(Some((Arc::new(lock), transaction.take_session(session, holder)?)))
        })?;
        let Some((lock, lease)) = taken else { return Ok(None) };
        verified.into_iter().for_each(|loaded| store.trust(loaded));
        if setup.commentary {
            store.keep_journal();
        }
        let functions =
            setup.actions.as_ref().map(|actions| actions.functions.clone()).unwrap_or_default();
        let role = Role {
            connected: setup.link.is_some(),
            audience: setup.audience,
            wait: setup.wait,
            surroundings: Box::new(Machine { functions }),
        };
        let (sender, reports) = unbounded_channel();
        let (driver, setup) = (Driver::new(lease, role), setup.clone());
        let mut owner = Self {
            store,
            driver,
            lock,
            setup,
            console: Console::start()?,
            began: Instant::now(),
            sender,
            reports,
            awaits: None,
        };
        let tick = owner.tick(Aim::Recover)?;
        owner.show(&tick, None);
        Ok(Some(owner))
    }

    /// Where a connected agent's reports go.
    pub fn reporter(&self) -> UnboundedSender<Report> {
        self.sender.clone()
    }

    /// Works until nothing is left that this owner stays for, or until `park`.
    ///
    /// This thread uses the store, and so can be kept waiting by another writer. Children are looked
    /// after on a second one, which can therefore always stop them.
    pub fn block_on(mut self, park: &CancellationToken) -> Result<()> {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime.map_err(|error| Error::io("start the owner", error))?;
        let result = runtime.block_on(self.run(park));
        self.console.flush(park);
        result
    }

    async fn run(&mut self, park: &CancellationToken) -> Result<()> {
        let nursery = Nursery::new(self.lock.clone(), self.setup.binary.clone());
        let db = self.store.path().map(PathBuf::from).unwrap_or_default();
        let mut workers = Workers::new(
            self.setup.clone(),
            db,
            nursery,
            self.console.clone(),
            self.reporter(),
            park,
        );
        let left = park.run_until_cancelled(self.work(&mut workers)).await;
        workers.stop().await;
        match left {
            // After an error, nothing more is written to a run that is damaged or no longer this owner's.
            Some(result) => result,
            None => self.tick(Aim::Park).map(|tick| self.show(&tick, None)),
        }
    }

    async fn work(&mut self, workers: &mut Workers) -> Result<()> {
        loop {
            let stops = self.driver.stop_cancelled(&mut self.store)?;
            self.carry_out(stops, workers);
            let tick = match self.tick(Aim::Work) {
                // The writer that holds the lock may only be stopped. Results wait in the driver.
                Err(error) if error.code() == Code::Busy => {
                    tokio::task::yield_now().await;
                    continue;
                }
                tick => tick?,
            };
            // Pure steps can outrun any reader, and nothing is lost by holding those back.
            let is_racing = tick.again && tick.effects.is_empty() && !self.driver.is_working();
            let room = if is_racing { Some(self.console.room().await) } else { None };
            self.show(&tick, room);
            self.carry_out(tick.effects, workers);
            workers.set_alarm(
                tick.alarm.and_then(|at| self.began.checked_add(Duration::from_millis(at.0))),
                self.driver.turn().cloned(),
            );
            if tick.left {
                return Ok(());
            }
            if tick.again { tokio::task::yield_now().await } else { self.doze().await? }
        }
    }

    fn carry_out(&self, effects: Vec<Effect>, workers: &mut Workers) {
        for effect in effects {
            workers.carry_out(effect, |id| {
                self.store.cached(id).expect("an effect's run is open").run()
            });
        }
    }

    async fn doze(&mut self) -> Result<()> {
        loop {
            if let Ok(Some(report)) = tokio::time::timeout(POLL, self.reports.recv()).await {
                self.driver.report(report);
                return Ok(());
            }
            let steady = || Millis::from(self.began.elapsed());
            if self.driver.is_due(Time { wall: now(), steady: &steady })
                || self.store.is_behind()?
            {
                return Ok(());
            }
        }
    }

    fn tick(&mut self, aim: Aim) -> Result<Tick> {
        while let Ok(report) = self.reports.try_recv() {
            self.driver.report(report);
        }
        let steady = || Millis::from(self.began.elapsed());
        let time = Time { wall: now(), steady: &steady };
        self.driver.tick(&mut self.store, aim, time, &mut || self.lock.release())
    }

    fn show(&mut self, tick: &Tick, room: Option<Room>) {
        let journal = self.store.take_journal();
        let lacks = tick.lacks.clone();
        let awaits = (tick.awaits != self.awaits).then(|| tick.awaits.clone());
        self.awaits.clone_from(&tick.awaits);
        if journal.is_empty() && lacks.is_none() && awaits.is_none() {
            return;
        }
        let observer = self.setup.observer.clone();
        self.console.queue(room, move || {
            // A failure to show something never undoes it.
            let show = |sight| drop(observer(sight));
            if !journal.is_empty() {
                show(Sight::Events(&journal));
            }
            if let Some(action) = &lacks {
                show(Sight::Lacks(action));
            }
            if let Some(request) = &awaits {
                show(Sight::Awaits(request.as_ref()));
            }
        });
    }
}

/// The real surroundings of an owner.
struct Machine {
    functions: Arc<HashMap<String, ActionFn>>,
}

impl Surroundings for Machine {
    fn has_action(&self, name: &str) -> bool {
        self.functions.contains_key(name)
    }

    fn has_folder(&self, path: &str) -> bool {
        std::path::Path::new(path).is_dir()
    }
}

/// Takes a session's lock, and ends whatever a dead owner left running under it.
pub(crate) fn seize(locks: &std::path::Path, session: &SessionId) -> Result<Option<SessionLock>> {
    let failed = |error| Error::io("lock the session", error);
    let Some(lock) = SessionLock::acquire(locks, session).map_err(failed)? else { return Ok(None) };
    for child in Child::list(&lock.children().map_err(failed)?) {
        Processes::new()?.end(child, false, Duration::ZERO);
    }
    lock.set_children("").map_err(failed)?;
    Ok(Some(lock))
}
