//! An owner without the world: reports in, one transaction, effects out. Time is an argument, so a
//! simulation can drive it exactly as the real owner does.

mod protocol;
mod state;
mod tick;

use midrun_core::log::RunId;
use midrun_core::run::Run;
use midrun_core::{Code, Result};
use midrun_store::{Filter, Lease, Loaded, Store};
pub use protocol::{Activity, Effect, Report, Role, TickMode, TickResult, Time, Timer, Wait};
use state::OwnerState;
use tick::Tick;
use tracing::debug;

pub struct Driver {
    lease: Lease,
    role: Role,
    /// What has been reported since the last tick that committed.
    reports: Vec<Report>,
    state: OwnerState,
}

impl Driver {
    /// `store` is the connection that it is to be given from now on.
    pub fn new(store: &mut Store, lease: Lease, role: Role) -> Self {
        let config = role.config.clone();
        store.judge_news_with(Box::new(move |news| {
            midrun_replay::judge_news(&config.keyring()?, news)
        }));
        let config = role.config.clone();
        store.judge_redactions_with(Box::new(move |redaction| {
            midrun_replay::judge_redaction(&config.keyring()?, redaction)
        }));
        Self { lease, role, reports: Vec::new(), state: OwnerState::default() }
    }

    /// Keeps a report for the next tick. Of several updates to one progress key, only the last counts.
    pub fn handle_report(&mut self, report: Report) {
        if let Report::Progress { job, key, .. } = &report {
            self.reports.retain(|earlier| match earlier {
                Report::Progress { job: earlier_job, key: earlier_key, .. } => {
                    earlier_job != job || earlier_key != key
                }
                _ => true,
            });
        }
        self.reports.push(report);
    }

    /// The moments at which a tick is due, even if nothing is reported and nobody else writes.
    pub fn timers(&self) -> Vec<Timer> {
        self.state.timers()
    }

    /// Whether any job or turn is under way.
    pub fn is_working(&self) -> bool {
        !self.state.jobs.is_empty() || self.state.turn().is_some()
    }

    /// Whether this job or turn is under way.
    pub fn is_running(&self, activity: &Activity) -> bool {
        match activity {
            Activity::Job(job) => self.state.jobs.contains_key(job),
            Activity::Turn(message) => self.state.turn().is_some_and(|turn| turn.id() == *message),
        }
    }

    /// Stops what another process has cancelled. This only reads, so it works while the store is locked.
    pub fn poll_cancellations(&mut self, store: &mut Store) -> Result<Vec<Effect>> {
        if !self.is_working() || !store.is_behind()? {
            return Ok(Vec::new());
        }
        for id in &self.state.runs {
            // A run that is not in memory must be verified first, and a tick reports any fault.
            if store.cached(id).is_none() || store.load(id).is_err() {
                return Ok(Vec::new());
            }
        }
        let runs: Vec<&Run> =
            self.state.runs.iter().filter_map(|id| store.cached(id)).map(Loaded::run).collect();
        Ok(self.state.stop_unwanted(&runs))
    }

    /// Does what can be done in one transaction. If the owner leaves, `release_lock` is called inside
    /// it, so that a process which hands over work either sees the owner or finds its lock free.
    pub fn tick(
        &mut self,
        store: &mut Store,
        mode: TickMode,
        time: Time<'_>,
        release_lock: &mut dyn FnMut(),
    ) -> Result<TickResult> {
        // This goes round again only when the session has gained a run, which must be verified first.
        loop {
            self.verify_runs(store)?;
            let (state, result) = store.write(time.wall, |transaction| {
                let tick = Tick {
                    transaction,
                    lease: &self.lease,
                    role: &self.role,
                    time,
                    state: self.state.clone(),
                    result: TickResult::default(),
                };
                tick.run(&self.reports, mode, release_lock)
            })?;
            for id in self.state.runs.iter().filter(|id| !state.runs.contains(id)) {
                store.forget(id);
            }
            self.state = state;
            if let Some(result) = result {
                self.reports.clear();
                return Ok(result);
            }
        }
    }

    /// An owner never trusts a snapshot. It verifies each run that it has not got in memory, which
    /// is also the case after a commit has failed.
    fn verify_runs(&mut self, store: &mut Store) -> Result<()> {
        for id in self.state.runs.clone() {
            if store.cached(&id).is_some() {
                continue;
            }
            debug!("verifying {id}");
            match midrun_replay::check_to_run(store.reader(), &id, &self.role.config.keyring()?) {
                Ok(verified) => store.trust(verified),
                // It has ended and been pruned since the session's runs were last listed.
                Err(error) if error.code() == Code::NotFound && !self.is_listed(store, &id)? => {
                    self.state.runs.retain(|other| *other != id);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Whether the store still counts the run among the session's open ones.
    fn is_listed(&self, store: &Store, id: &RunId) -> Result<bool> {
        let open = store.reader().runs(Filter::open_in(&self.lease.session))?;
        Ok(open.iter().any(|summary| summary.id == *id))
    }
}
