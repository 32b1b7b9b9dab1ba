//! One transaction of an owner's work. What it records is decided in `midrun_core::decide::owner`.

use midrun_core::decide::command::Command;
use midrun_core::decide::message_order::Listeners;
use midrun_core::decide::owner::{OwnerCommand, TurnOutput};
use midrun_core::decide::{Caller, Consequence, JobId, message_order};
use midrun_core::log::{Actor, ActorType, MessageId, RequestId, RunId};
use midrun_core::time::Millis;
use midrun_core::{Result, effort};
use midrun_store::{Lease, Transaction};
use serde_json::Value;

use super::state::{Delivery, OwnerState, RunningJob, Stopwatch};
use crate::driver::{Effect, Report, Role, TickMode, TickResult, Time, Wait};

/// How long one transaction goes on taking pure steps. Other writers wait for it.
const LONGEST_TICK: Millis = Millis(8);

pub struct Tick<'a, 't> {
    pub transaction: &'a mut Transaction<'t>,
    pub lease: &'a Lease,
    pub role: &'a Role,
    pub time: Time<'a>,
    pub state: OwnerState,
    pub result: TickResult,
}

impl Tick<'_, '_> {
    /// There is no result if the session has a run that must be verified first.
    pub fn run(
        mut self,
        reports: &[Report],
        mode: TickMode,
        release_lock: &mut dyn FnMut(),
    ) -> Result<(OwnerState, Option<TickResult>)> {
        self.transaction.check_lease(self.lease)?;
        if !self.state.has_listed_runs || self.transaction.is_overtaken() {
            self.list_runs()?;
        }
        let runs = self.state.runs.clone();
        if !runs.iter().all(|id| self.transaction.holds(id)) {
            return Ok((self.state, None));
        }

        self.recover(&runs)?;
        for report in reports {
            self.handle_report(report)?;
        }
        match mode {
            TickMode::Recover => {}
            TickMode::Work => self.work(&runs)?,
            TickMode::Park => self.park(&runs)?,
        }
        if self.result.left {
            self.transaction.leave_session(self.lease)?;
            release_lock();
        }
        Ok((self.state, Some(self.result)))
    }

    fn list_runs(&mut self) -> Result<()> {
        let open = self.transaction.open_runs(&self.lease.session)?;
        for closed in self.state.runs.iter().filter(|id| !open.contains(id)) {
            // Catch up, so that whoever is watching sees how it ended. It may also have been pruned.
            if let Err(error) = self.transaction.run(closed)
                && error.code().is_store_fault()
            {
                return Err(error);
            }
        }
        self.state.runs = open;
        self.state.has_listed_runs = true;
        Ok(())
    }

    /// Settles what an earlier owner left in each run that this one has not seen before.
    fn recover(&mut self, runs: &[RunId]) -> Result<()> {
        let earlier = self.state.recovered.replace(runs.to_vec());
        // A run that joins the session later was not in it when the last owner died.
        let after_crash = self.lease.after_crash && earlier.is_none();
        let recovered = earlier.unwrap_or_default();
        for id in runs.iter().filter(|id| !recovered.contains(id)) {
            self.perform(
                id,
                OwnerCommand::Recover { connected: self.role.connected, after_crash },
            )?;
            self.perform(id, OwnerCommand::Vet(&*self.role.environment))?;
        }
        Ok(())
    }

    fn work(&mut self, runs: &[RunId]) -> Result<()> {
        self.keep_time(runs)?;
        let stops = self.state.stop_unwanted(&self.transaction.runs(runs)?);
        self.result.effects.extend(stops);
        for id in runs {
            self.advance(id)?;
        }
        self.deliver(runs)?;
        // The steps that have just started have clocks too.
        self.keep_time(runs)?;
        self.leave_if_idle(runs)
    }

    fn park(&mut self, runs: &[RunId]) -> Result<()> {
        for id in runs {
            self.stop_stopwatch(id)?;
            self.perform(id, OwnerCommand::Park)?;
        }
        self.result.left = true;
        Ok(())
    }

    /// Carries out a command on a run that is still the session's, and says whether it recorded anything.
    fn perform(&mut self, id: &RunId, command: OwnerCommand<'_>) -> Result<bool> {
        if !self.state.runs.contains(id) {
            return Ok(false);
        }
        let outcome = self.transaction.owner_command(self.lease, id, command)?;
        match outcome.consequence {
            Some(Consequence::Start(job)) => {
                self.state.jobs.insert(job.id(), RunningJob::default());
                self.result.effects.push(Effect::Start(job));
            }
            Some(Consequence::PauseFinishedRuns(pause)) => {
                for id in self.state.runs.clone() {
                    self.perform(&id, OwnerCommand::PauseMessages(&pause))?;
                }
            }
            Some(Consequence::MissingAction(action)) => self.result.missing_action = Some(action),
            Some(Consequence::Refuse(error)) => return Err(error),
            None => {}
        }
        Ok(outcome.recorded)
    }

    fn handle_report(&mut self, report: &Report) -> Result<()> {
        match report {
            Report::Idle(is_idle) => self.state.agent_is_idle = *is_idle,
            Report::TimedOut(run) => self.expire_if_due(run)?,
            Report::Progress { job, key, data } => self.record_progress(job, key, data)?,
            Report::JobEnded { job, end } => {
                if let Some(RunningJob { timed_out, .. }) = self.state.jobs.remove(job) {
                    self.perform(
                        &job.run,
                        OwnerCommand::FinishJob { attempt: job.attempt, end, timed_out },
                    )?;
                }
            }
            Report::Sent(id) => {
                self.perform_on_message(id, |message| OwnerCommand::Sent { message })?;
                // A message that starts a turn is not done with until the turn has ended.
                self.state
                    .delivery
                    .take_if(|delivery| delivery.id() == *id && !delivery.starts_turn);
            }
            Report::Unsent { id, problem } => {
                let problem = problem.as_deref();
                self.perform_on_message(id, |message| OwnerCommand::Unsent { message, problem })?;
                self.state.delivery.take_if(|delivery| delivery.id() == *id);
            }
            Report::TurnEnded { id, end, text, stderr } => {
                // A turn is also evidence that its message was sent.
                self.perform_on_message(id, |message| OwnerCommand::Sent { message })?;
                let output = TurnOutput { text, stderr };
                self.perform_on_message(id, |message| OwnerCommand::EndTurn {
                    message,
                    end: *end,
                    output,
                })?;
                self.state.delivery.take_if(|delivery| delivery.id() == *id);
            }
        }
        Ok(())
    }

    /// An agent may name a message that never was, which is passed over.
    fn perform_on_message<'c>(
        &mut self,
        id: &MessageId,
        command: impl FnOnce(u64) -> OwnerCommand<'c>,
    ) -> Result<()> {
        if let Some((run, number)) = id.parts() {
            self.perform(&run, command(number))?;
        }
        Ok(())
    }

    fn record_progress(&mut self, job: &JobId, key: &str, data: &Value) -> Result<()> {
        if !self.state.runs.contains(&job.run) {
            return Ok(());
        }
        let actor = Actor::new(ActorType::Session, self.lease.session.as_str());
        let caller =
            Caller { actor, source: "action".into(), because: "it is a workflow step".into() };
        let request = RequestId::new(&job.run, job.attempt);
        let update = Command::Update { request, key: key.into(), data: data.clone() };
        // The update was checked when it was made, so a refusal only means that the step has ended.
        let _ = self.transaction.command(&job.run, caller.call(), &update)?;
        Ok(())
    }

    /// Starts and stops each run's stopwatch to match its clock, and acts where the time is up.
    fn keep_time(&mut self, runs: &[RunId]) -> Result<()> {
        self.state.stopwatches.retain(|id, _| runs.contains(id));
        for id in runs {
            let wanted = self.transaction.run(id)?.clock();
            let running = self.state.stopwatches.get(id).map(|stopwatch| stopwatch.clock);
            if running.map(|clock| clock.attempt) != wanted.map(|clock| clock.attempt) {
                self.result.again |= self.stop_stopwatch(id)?;
                if let Some(clock) = wanted {
                    let started = (self.time.steady)();
                    self.state.stopwatches.insert(id.clone(), Stopwatch { clock, started });
                }
            }
            self.expire_if_due(id)?;
        }
        Ok(())
    }

    fn expire_if_due(&mut self, id: &RunId) -> Result<()> {
        let Some(stopwatch) = self.state.stopwatches.get_mut(id) else { return Ok(()) };
        if stopwatch.end().is_none_or(|end| (self.time.steady)() < end) {
            return Ok(());
        }
        // Without a limit, it cannot run out a second time.
        stopwatch.clock.left = None;
        let attempt = stopwatch.clock.attempt;
        let job = attempt
            .and_then(|attempt| self.state.jobs.get_mut(&JobId { run: id.clone(), attempt }));
        if let Some(job) = job {
            // Its result waits until it has stopped, so that nothing starts beside it.
            job.timed_out = true;
        } else {
            self.perform(id, OwnerCommand::Expire { attempt })?;
        }
        self.result.again = true;
        Ok(())
    }

    /// Says whether that recorded the time which an agent step has used.
    fn stop_stopwatch(&mut self, id: &RunId) -> Result<bool> {
        let Some(Stopwatch { clock, started }) = self.state.stopwatches.remove(id) else {
            return Ok(false);
        };
        let Some(attempt) = clock.attempt else { return Ok(false) };
        let active = (self.time.steady)().minus(started);
        self.perform(id, OwnerCommand::Suspend { attempt, active })
    }

    /// Takes steps until the run must wait, or until this transaction has lasted long enough.
    fn advance(&mut self, id: &RunId) -> Result<()> {
        // What is being stopped may still be acting on the world, so nothing starts beside it.
        if self.state.is_stopping_anything() {
            return Ok(());
        }
        let began = (self.time.steady)();
        while self.take_step(id)? {
            if (self.time.steady)().minus(began) >= LONGEST_TICK {
                self.result.again = true;
                break;
            }
        }
        Ok(())
    }

    /// Says whether that recorded anything. A long evaluation would undo what this transaction has
    /// written, so it is left for the next.
    fn take_step(&mut self, id: &RunId) -> Result<bool> {
        let advance = OwnerCommand::Advance(&*self.role.environment);
        if !self.transaction.has_appended() {
            return self.perform(id, advance);
        }
        let outcome = effort::if_brief(|| self.perform(id, advance));
        self.result.again |= outcome.is_none();
        outcome.unwrap_or(Ok(false))
    }

    fn deliver(&mut self, ids: &[RunId]) -> Result<()> {
        if self.state.delivery.is_some() {
            return Ok(());
        }
        let runs = self.transaction.runs(ids)?;
        // A message that is being delivered, but not by this owner, is one that an earlier owner left.
        let left_over = runs
            .iter()
            .find_map(|run| Some(Delivery::new(run, &run.outbox.being_delivered()?.message)));
        if let Some(delivery) = left_over
            && self.role.connected
        {
            self.result.effects.push(Effect::Look(delivery.id()));
            self.result.again = true;
            self.state.delivery = Some(delivery);
            return Ok(());
        }

        let listeners = Listeners {
            idle_agent: self.role.connected && self.state.agent_is_idle,
            reader: self.role.has_reader,
        };
        let Some((run, message)) = message_order::next_to_deliver(&runs, listeners) else {
            return Ok(());
        };
        let delivery = Delivery::new(run, &message);
        let outgoing = self.transaction.compose(&delivery.run, &message)?;
        self.perform(&delivery.run, OwnerCommand::Claim { message: message.number })?;
        self.state.delivery = Some(delivery);
        self.state.agent_is_idle = false;
        self.result.effects.push(Effect::Send(outgoing));
        Ok(())
    }

    /// Notes what the session waits for, and leaves if that is nothing which this owner stays for.
    fn leave_if_idle(&mut self, ids: &[RunId]) -> Result<()> {
        let runs = self.transaction.runs(ids)?;
        let waiting = runs.iter().find_map(|run| Some((run, run.step_awaiting_person()?)));
        // A deadline that has passed and was not acted on is blocked, so waking for it would not help.
        self.state.deadline = waiting
            .and_then(|(run, _)| run.deadline())
            .filter(|&deadline| deadline > self.time.wall);
        self.state.runs =
            runs.iter().filter(|run| run.is_open()).map(|run| run.id.clone()).collect();

        let is_busy =
            self.result.again || !self.state.jobs.is_empty() || self.state.delivery.is_some();
        if is_busy {
            return Ok(());
        }
        let stays_to_wait = match self.role.wait {
            Wait::Always => waiting.is_some(),
            Wait::ForDeadlines => self.state.deadline.is_some(),
            Wait::Never => false,
        };
        if stays_to_wait || self.role.connected {
            self.result.awaits = waiting.map(|(run, step)| (run.id.clone(), run.request(step)));
            return Ok(());
        }
        self.park(ids)
    }
}
