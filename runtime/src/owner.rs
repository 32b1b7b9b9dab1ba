//! A session's owner: a driver, a lock, and a loop that wakes it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use midrun_core::log::{RequestId, RunId, SessionId};
use midrun_core::{Code, Error, Result};
use midrun_store::{Holder, Lease, Loaded, Store};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::debug;

use crate::console::{Console, Room};
use crate::driver::{Driver, Report, Role, TickMode, TickResult, Time};
use crate::process::{Processes, Supervisor, adopt_orphans};
use crate::real_environment::RealEnvironment;
use crate::resources::Resources;
use crate::session_lock::SessionLock;
use crate::system::SteadyClock;
use crate::workers::Workers;
use crate::{OwnerEvent, Setup, Trust, lock_and_reap, now};

/// SQLite cannot say when another process has written, so a waiting owner asks this often.
const STORE_POLL: Duration = Duration::from_millis(25);

pub struct Owner {
    store: Store,
    driver: Driver,
    lock: Arc<SessionLock>,
    setup: Setup,
    console: Console,
    clock: SteadyClock,
    reporter: UnboundedSender<Report>,
    reports: UnboundedReceiver<Report>,
    /// The request that the observer was last told of.
    awaits: Option<(RunId, RequestId)>,
}

impl Owner {
    /// Becomes the session's owner unless it has one: kills what the last one left running, verifies
    /// its open runs and settles what was interrupted. `verified` spares one run a second verification.
    pub fn take(
        mut store: Store,
        session: &SessionId,
        setup: &Setup,
        trust: Trust,
        verified: Option<Loaded>,
    ) -> Result<Option<Self>> {
        let Some((lock, lease)) = take_session(&mut store, session, setup)? else {
            debug!("the session has an owner already");
            return Ok(None);
        };
        debug!(after_crash = lease.after_crash, "took the session");
        if let Some(verified) = verified {
            store.trust(verified);
        }
        if setup.shows_events {
            store.keep_journal();
        }
        let role = Role {
            connected: setup.agent.is_some(),
            has_reader: setup.has_reader,
            wait: setup.wait,
            config: trust.config.clone(),
            environment: Box::new(RealEnvironment {
                actions: setup.actions.clone(),
                variables: store.variables().clone(),
                trust,
            }),
        };
        let driver = Driver::new(&mut store, lease, role);
        let (reporter, reports) = unbounded_channel();
        let mut owner = Self {
            store,
            driver,
            lock: Arc::new(lock),
            setup: setup.clone(),
            console: Console::start(setup.observer.clone())?,
            clock: SteadyClock::start(),
            reporter,
            reports,
            awaits: None,
        };
        // What this records is shown with the first work, since a person may be asked something in between.
        owner.tick(TickMode::Recover)?;
        Ok(Some(owner))
    }

    /// Gives the session up without doing any work, so that the next owner sees no crash.
    pub fn leave(mut self) -> Result<()> {
        self.tick(TickMode::Park).map(drop)
    }

    /// Where a connected agent's reports go.
    pub fn reporter(&self) -> UnboundedSender<Report> {
        self.reporter.clone()
    }

    /// Works until nothing is left that this owner stays for, or until `park`.
    ///
    /// This thread uses the store, and so can be kept waiting by another writer. Children are looked
    /// after on a second one, which can therefore always stop them.
    pub fn block_on(mut self, park: &CancellationToken) -> Result<()> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .map_err(|error| Error::io("start the owner", error))?;
        let result = runtime.block_on(self.run(park));
        self.console.flush(park);
        result
    }

    async fn run(&mut self, park: &CancellationToken) -> Result<()> {
        let resources = Resources {
            supervisor: Supervisor::new(
                self.lock.clone(),
                self.setup.binary.clone(),
                self.console.clone(),
            ),
            console: self.console.clone(),
            clock: self.clock,
            reports: self.reporter(),
            tasks: TaskTracker::new(),
            leaving: park.child_token(),
            db: self.store.path().map(PathBuf::from).unwrap_or_default(),
            path: self.setup.path.clone(),
        };
        // A program that embeds midrun has children of its own, which are none of an owner's business.
        if self.setup.binary.is_some() {
            adopt_orphans(self.lock.clone())?;
        }
        let mut workers = Workers::new(resources, &self.setup);
        let finished = park.run_until_cancelled(self.work(&mut workers)).await;
        workers.stop_all().await;
        // After an error nothing more is written, since the run may be damaged or another owner's.
        if let Some(result) = finished {
            return result;
        }
        debug!("parking");
        let result = self.tick(TickMode::Park)?;
        self.show(&result, None);
        Ok(())
    }

    async fn work(&mut self, workers: &mut Workers) -> Result<()> {
        loop {
            for effect in self.driver.poll_cancellations(&mut self.store)? {
                workers.carry_out(effect, &mut self.store)?;
            }
            let result = match self.tick(TickMode::Work) {
                // That took seconds, so the writer which holds the lock may have been stopped. Reports
                // wait in the driver, and yielding lets `park` be noticed before the next try.
                Err(error) if error.code() == Code::Busy => {
                    debug!("still waiting for the store's write lock");
                    tokio::task::yield_now().await;
                    continue;
                }
                result => result?,
            };
            // Pure steps can outrun any reader, and nothing is lost by holding those back.
            let takes_only_pure_steps =
                result.again && result.effects.is_empty() && !self.driver.is_working();
            let room = if takes_only_pure_steps { Some(self.console.room().await) } else { None };
            self.show(&result, room);
            for effect in result.effects {
                workers.carry_out(effect, &mut self.store)?;
            }
            workers.follow(&self.driver);

            if result.left {
                debug!("left the session, with nothing more to do");
                return Ok(());
            }
            if result.again {
                tokio::task::yield_now().await;
            } else {
                self.wait_for_work().await?;
            }
        }
    }

    /// Returns when there is a report, a timer is due, or another process has written.
    async fn wait_for_work(&mut self) -> Result<()> {
        let timers = self.driver.timers();
        debug!(?timers, "waiting");
        loop {
            let time = Time { wall: now(), steady: &|| self.clock.now() };
            let until_timer =
                timers.iter().map(|timer| Duration::from_millis(timer.remaining(time).0)).min();
            if until_timer == Some(Duration::ZERO) {
                return Ok(());
            }
            let longest = until_timer.unwrap_or(STORE_POLL).min(STORE_POLL);
            if let Ok(Some(report)) = tokio::time::timeout(longest, self.reports.recv()).await {
                self.handle_report(report);
                return Ok(());
            }
            if self.store.is_behind()? {
                debug!("another process has written");
                return Ok(());
            }
        }
    }

    fn handle_report(&mut self, report: Report) {
        debug!("report: {report}");
        self.driver.handle_report(report);
    }

    fn tick(&mut self, mode: TickMode) -> Result<TickResult> {
        while let Ok(report) = self.reports.try_recv() {
            self.handle_report(report);
        }
        let time = Time { wall: now(), steady: &|| self.clock.now() };
        self.driver.tick(&mut self.store, mode, time, &mut || self.lock.release())
    }

    /// Tells the observer what is new.
    fn show(&mut self, result: &TickResult, room: Option<Room>) {
        let records = self.store.take_journal();
        let missing_action = result.missing_action.clone();
        let awaits = result.awaits.clone();
        let awaits_is_new = awaits != self.awaits;
        self.awaits.clone_from(&awaits);
        if records.is_empty() && missing_action.is_none() && !awaits_is_new {
            return;
        }
        // A failure to show something never undoes it.
        self.console.queue(room, move |observer| {
            if !records.is_empty() {
                let _ = observer(OwnerEvent::Recorded(&records));
            }
            if let Some(action) = &missing_action {
                let _ = observer(OwnerEvent::MissingAction(action));
            }
            if awaits_is_new {
                let _ = observer(OwnerEvent::Awaits(awaits.as_ref()));
            }
        });
    }
}

/// Takes the session's lock and its next lease, unless it has a live owner.
fn take_session(
    store: &mut Store,
    session: &SessionId,
    setup: &Setup,
) -> Result<Option<(SessionLock, Lease)>> {
    let mut processes = Processes::new()?;
    let owner = processes.identify(std::process::id())?;
    let serves = setup.agent.as_ref().map(|link| processes.identify(link.pid)).transpose()?;
    let locks = store.locks().unwrap_or_default();
    store.write(now(), |transaction| {
        let Some(lock) = lock_and_reap(&locks, session)? else { return Ok(None) };
        let lease = transaction.take_session(session, Holder { owner, serves })?;
        Ok(Some((lock, lease)))
    })
}
