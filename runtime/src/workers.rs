//! Carries out a driver's effects and timers, and keeps track of what is running.

use std::collections::BTreeMap;
use std::sync::Arc;

use midrun_core::Result;
use midrun_core::log::RunId;
use midrun_core::log::fact::Host;
use midrun_core::run::Run;
use midrun_store::Store;
use tokio_util::sync::DropGuard;
use tracing::debug;

use crate::driver::{Activity, Driver, Effect, Report, Timer};
use crate::resources::{Resources, Stopper};
use crate::step_secrets::StepSecrets;
use crate::{Actions, AgentLink, Setup, agent, jobs};

pub struct Workers {
    resources: Arc<Resources>,
    actions: Option<Actions>,
    link: Option<AgentLink>,
    running: BTreeMap<Activity, Stopper>,
    /// Dropping a guard calls its timer off.
    timeouts: BTreeMap<Timer, DropGuard>,
}

impl Workers {
    pub fn new(resources: Resources, setup: &Setup) -> Self {
        Self {
            resources: Arc::new(resources),
            actions: setup.actions.clone(),
            link: setup.agent.clone(),
            running: BTreeMap::new(),
            timeouts: BTreeMap::new(),
        }
    }

    /// `store` holds the runs that the effect may be about.
    pub fn carry_out(&mut self, effect: Effect, store: &mut Store) -> Result<()> {
        debug!("effect: {effect}");
        match effect {
            Effect::Start(job) => {
                let activity = Activity::Job(job.id());
                let secrets = StepSecrets::of(store, &job.run, Some(&job.step.node))?;
                let run = open_run(store, &job.run);
                let stopper =
                    jobs::start(&self.resources, self.actions.as_ref(), run, *job, secrets);
                self.running.insert(activity, stopper);
            }
            Effect::Send(message) => {
                let secrets = StepSecrets::of(store, &message.run, message.node.as_ref())?;
                let run = open_run(store, &message.run);
                let agent = self.adapter(&run.conversation.host, message.starts_turn);
                let activity = Activity::Turn(message.id.clone());
                self.running.insert(activity, agent.send(run, message, secrets));
            }
            Effect::Look(id) => {
                let agent = self.adapter(&Host::Connected, true);
                self.running.insert(Activity::Turn(id.clone()), agent.look(id));
            }
            Effect::Stop(activity) => {
                if let Some(stop) = self.running.get(&activity) {
                    stop();
                }
            }
        }
        Ok(())
    }

    /// Forgets what has ended, and makes the timers match the driver's.
    pub fn follow(&mut self, driver: &Driver) {
        self.running.retain(|activity, _| driver.is_running(activity));
        let timers = driver.timers();
        self.timeouts.retain(|timer, _| timers.contains(timer));
        for timer in timers {
            if !self.timeouts.contains_key(&timer)
                && let Some(guard) = self.arm(&timer)
            {
                self.timeouts.insert(timer, guard);
            }
        }
    }

    /// Stops every child, and waits until they have gone.
    pub async fn stop_all(&self) {
        self.resources.leaving.cancel();
        self.resources.tasks.close();
        self.resources.tasks.wait().await;
    }

    fn adapter(&self, host: &Host, starts_turn: bool) -> Box<dyn agent::Agent> {
        agent::adapter(&self.resources, self.link.as_ref(), host, starts_turn)
    }

    /// A timer that stops something gets a task, which fires even while the owner waits for the store.
    /// The owner's own loop wakes for the others.
    fn arm(&self, timer: &Timer) -> Option<DropGuard> {
        let Timer::Timeout { run, at, stops: Some(activity) } = timer.clone() else { return None };
        let stop = self.running.get(&activity)?.clone();
        let due = self.resources.clock.instant(at)?;
        let resources = self.resources.clone();
        let called_off = resources.leaving.child_token();
        let guard = called_off.clone().drop_guard();
        self.resources.tasks.spawn(async move {
            if called_off.run_until_cancelled(tokio::time::sleep_until(due.into())).await.is_some()
            {
                // The driver must hear of the timeout before it hears of the end that follows.
                resources.report(Report::TimedOut(run));
                stop();
            }
        });
        Some(guard)
    }
}

fn open_run<'a>(store: &'a Store, id: &RunId) -> &'a Run {
    store.cached(id).expect("an effect's run is open").run()
}
