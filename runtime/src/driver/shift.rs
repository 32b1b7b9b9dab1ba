//! One transaction of an owner's work.

use midrun_core::actor::{Actor, ActorType, Caller};
use midrun_core::command::Command;
use midrun_core::decision::Sequel;
use midrun_core::duty::{Duty, Said};
use midrun_core::fact::{Host, Subject, Task};
use midrun_core::id::{MessageId, RequestId, RunId};
use midrun_core::run::{Phase, Stage};
use midrun_core::time::Millis;
use midrun_core::{Result, session};
use midrun_store::{Call, Lease, Transaction};

use super::{Aim, Carried, Effect, Memory, Report, Role, Tick, Time, Wait, Working};

/// How long one transaction goes on taking pure steps. Other writers wait for it.
const SHIFT: Millis = Millis(8);

pub struct Shift<'a, 't> {
    pub transaction: &'a mut Transaction<'t>,
    pub lease: &'a Lease,
    pub role: &'a Role,
    pub time: Time<'a>,
    pub memory: Memory,
    pub tick: Tick,
}

impl Shift<'_, '_> {
    /// There is no tick if the session has a run that must be verified first.
    pub fn run(
        mut self,
        reports: &[Report],
        aim: Aim,
        release: &mut dyn FnMut(),
    ) -> Result<(Memory, Option<Tick>)> {
        self.transaction.check_lease(self.lease)?;
        let Some(runs) = self.open_runs()? else { return Ok((self.memory, None)) };
        for id in &runs {
            if !self.memory.recovered.contains(id) {
                let after_crash = self.lease.after_crash && !self.memory.has_recovered;
                self.perform(id, Duty::Recover { connected: self.role.connected, after_crash })?;
            }
        }
        self.memory.recovered.clone_from(&runs);
        self.memory.has_recovered = true;
        reports.iter().try_for_each(|report| self.hear(report))?;
        match aim {
            Aim::Recover => {}
            Aim::Work => self.work(&runs)?,
            Aim::Park => self.park(&runs)?,
        }
        if self.tick.left {
            self.transaction.leave_session(self.lease)?;
            release();
        }
        Ok((self.memory, Some(self.tick)))
    }

    fn open_runs(&mut self) -> Result<Option<Vec<RunId>>> {
        if let Some(runs) = self.memory.runs.as_ref().filter(|_| !self.transaction.is_overtaken()) {
            return Ok(Some(runs.clone()));
        }
        let open = self.transaction.open_runs(&self.lease.session)?;
        for former in self.memory.runs.iter().flatten().filter(|id| !open.contains(id)) {
            // Catch up, so that whoever is watching sees how it ended. It may also have been pruned.
            if let Err(error) = self.transaction.run(former)
                && error.code().is_store_fault()
            {
                return Err(error);
            }
        }
        let verified = open.iter().all(|id| self.transaction.holds(id));
        self.memory.runs = Some(open.clone());
        Ok(verified.then_some(open))
    }

    fn work(&mut self, runs: &[RunId]) -> Result<()> {
        runs.iter().try_for_each(|id| self.keep_time(id))?;
        let open = self.transaction.runs(runs)?;
        self.tick
            .effects
            .extend(self.memory.stop_unwanted(|id| open.iter().copied().find(|run| run.id == *id)));
        runs.iter().try_for_each(|id| self.advance(id))?;
        self.deliver(runs)?;
        runs.iter().try_for_each(|id| self.keep_time(id))?;
        self.memory.stopwatches.retain(|id, _| runs.contains(id));
        let ends = self
            .memory
            .stopwatches
            .values()
            .filter_map(|(clock, since)| Some(since.plus(clock.left?)));
        self.tick.alarm = ends.min();
        self.take_stock(runs)
    }

    fn park(&mut self, runs: &[RunId]) -> Result<()> {
        for id in runs {
            self.suspend(id)?;
            self.perform(id, Duty::Park)?;
        }
        self.tick.left = true;
        Ok(())
    }

    /// Carries out a duty on a run that is still the session's, and says whether it recorded anything.
    fn perform(&mut self, id: &RunId, duty: Duty<'_>) -> Result<bool> {
        if !self.is_open(id) {
            return Ok(false);
        }
        let (recorded, sequel) = self.transaction.duty(self.lease, id, duty)?;
        match sequel {
            Some(Sequel::Start(job)) => {
                let (run, attempt) = (id.clone(), job.step.attempt);
                self.memory.job = Some(Working { run, attempt, stopping: false, timed_out: false });
                self.tick.effects.push(Effect::Start(job));
            }
            Some(Sequel::HoldSession(hold)) => {
                for id in self.memory.runs.clone().unwrap_or_default() {
                    self.perform(&id, Duty::Hold(&hold))?;
                }
            }
            Some(Sequel::Lacks(action)) => self.tick.lacks = Some(action),
            Some(Sequel::Refuse(error)) => return Err(error),
            None => {}
        }
        Ok(recorded)
    }

    fn hear(&mut self, report: &Report) -> Result<()> {
        let (id, duty): (_, &dyn Fn(u64) -> _) = match report {
            Report::Idle(idle) => {
                self.memory.agent_idle = *idle;
                return Ok(());
            }
            Report::TimeUp => {
                let runs = self.memory.runs.clone().unwrap_or_default();
                return runs.iter().try_for_each(|id| self.keep_time(id));
            }
            Report::Progress { key, data } => return self.progress(key, data),
            Report::JobEnded(end) => {
                let Some(Working { run, attempt, timed_out, .. }) = self.memory.job.take() else {
                    return Ok(());
                };
                return self.perform(&run, Duty::Finish { attempt, end, timed_out }).map(drop);
            }
            Report::Sent(id) => (id, &|message| Duty::Sent { message }),
            Report::Unsent { id, problem } => {
                (id, &|message| Duty::Unsent { message, problem: problem.as_deref() })
            }
            Report::TurnEnded { id, end, text, stderr } => {
                (id, &|message| Duty::EndTurn { message, end: *end, said: Said { text, stderr } })
            }
        };
        let Some((run, number)) = id.parts() else { return Ok(()) };
        if matches!(report, Report::TurnEnded { .. }) {
            // A turn is evidence of its message.
            self.perform(&run, Duty::Sent { message: number })?;
        }
        self.perform(&run, duty(number))?;
        let sent = matches!(report, Report::Sent(_));
        self.memory.carrying.take_if(|carried| carried.id == *id && !(sent && carried.starts_turn));
        Ok(())
    }

    fn progress(&mut self, key: &str, data: &serde_json::Value) -> Result<()> {
        let Some(job) = self.memory.job.as_ref().filter(|job| self.is_open(&job.run)) else {
            return Ok(());
        };
        let actor = Actor::new(ActorType::Session, self.lease.session.as_str());
        let caller = Caller { actor, source: "action".into(), because: "it is a workflow step" };
        let update = Command::Update {
            request: RequestId::new(&job.run, job.attempt),
            key: key.into(),
            data: data.clone(),
        };
        // The update was checked when it was made, so a refusal only means that the step has ended.
        self.transaction.command(&job.run, Call { caller: &caller, key: None }, &update).map(drop)
    }

    /// Starts and stops the run's stopwatch to match its clock, and acts when the time is up.
    fn keep_time(&mut self, id: &RunId) -> Result<()> {
        let now = (self.time.steady)();
        let clock = self.transaction.run(id)?.clock();
        let running = self.memory.stopwatches.get(id).map(|(running, _)| running.attempt);
        if running != clock.map(|clock| clock.attempt) {
            self.tick.again |= self.suspend(id)?;
            self.memory.stopwatches.extend(clock.map(|clock| (id.clone(), (clock, now))));
        }
        let Some((clock, since)) = self.memory.stopwatches.get_mut(id) else { return Ok(()) };
        if clock.left.take_if(|left| now.minus(*since) >= *left).is_none() {
            return Ok(());
        }
        let attempt = clock.attempt;
        match self.memory.job.as_mut().filter(|job| job.run == *id && Some(job.attempt) == attempt)
        {
            // Its result waits until it has stopped, so that nothing starts beside it.
            Some(job) => job.timed_out = true,
            None => drop(self.perform(id, Duty::Expire { attempt })?),
        }
        self.tick.again = true;
        Ok(())
    }

    fn suspend(&mut self, id: &RunId) -> Result<bool> {
        let stopped = self
            .memory
            .stopwatches
            .remove(id)
            .and_then(|(clock, since)| Some((clock.attempt?, since)));
        let Some((attempt, since)) = stopped else { return Ok(false) };
        self.perform(id, Duty::Suspend { attempt, active: (self.time.steady)().minus(since) })
    }

    fn advance(&mut self, id: &RunId) -> Result<()> {
        let (began, role) = ((self.time.steady)(), self.role);
        let winding_down = self.memory.carrying.as_ref().is_some_and(|carried| carried.aborting);
        while self.memory.job.is_none()
            && !winding_down
            && self.perform(id, Duty::Advance(&*role.surroundings))?
        {
            if (self.time.steady)().minus(began) >= SHIFT {
                self.tick.again = true;
                break;
            }
        }
        Ok(())
    }

    fn deliver(&mut self, ids: &[RunId]) -> Result<()> {
        if self.memory.carrying.is_some() {
            return Ok(());
        }
        let Role { connected, audience, .. } = *self.role;
        let runs = self.transaction.runs(ids)?;
        let unanswered = runs.iter().filter(|_| connected).find_map(|run| {
            let flight =
                run.outbox.flight.as_ref().filter(|flight| flight.stage != Stage::Doubted)?;
            let id = MessageId::new(&run.id, flight.message.number);
            Some(Carried {
                id,
                starts_turn: run.starts_turn(&flight.message.subject),
                aborting: false,
            })
        });
        if let Some(carried) = unanswered {
            self.tick.effects.push(Effect::Look(carried.id.clone()));
            self.tick.again = true;
            self.memory.carrying = Some(carried);
            return Ok(());
        }
        let next =
            session::next_message(&runs).filter(|(run, message)| match run.conversation.host {
                Host::Connected => connected && self.memory.agent_idle,
                Host::Command(_) => true,
                Host::Terminal => audience || !matches!(message.subject, Subject::FollowUp { .. }),
            });
        let Some((id, message)) = next.map(|(run, message)| (run.id.clone(), message)) else {
            return Ok(());
        };
        let outgoing = self.transaction.compose(&id, &message)?;
        self.perform(&id, Duty::Claim { message: message.number })?;
        self.memory.carrying = Some(Carried {
            id: outgoing.id.clone(),
            starts_turn: outgoing.starts_turn,
            aborting: false,
        });
        self.memory.agent_idle = false;
        self.tick.effects.push(Effect::Send(outgoing));
        Ok(())
    }

    /// Notes what the session waits for, and leaves if that is nothing this owner stays for.
    fn take_stock(&mut self, ids: &[RunId]) -> Result<()> {
        let runs = self.transaction.runs(ids)?;
        let waiting = runs
            .iter()
            .filter(|run| matches!(run.phase(), Phase::Active | Phase::Waiting))
            .find_map(|run| {
                let attempt = run.attempt().filter(|attempt| match attempt.task {
                    Task::Agent { .. } => run.conversation.host == Host::Terminal,
                    ref task => matches!(task, Task::Checkpoint { .. }),
                })?;
                Some((run, attempt))
            });
        // A deadline that has passed and was not acted on is blocked, so waking for it would spin.
        self.memory.deadline =
            waiting.and_then(|(run, _)| run.deadline()).filter(|&it| it > self.time.wall);
        self.memory.runs =
            Some(runs.iter().filter(|run| run.is_open()).map(|run| run.id.clone()).collect());
        if self.tick.again || self.memory.job.is_some() || self.memory.carrying.is_some() {
            return Ok(());
        }
        let stays = match self.role.wait {
            Wait::Always => waiting.is_some(),
            Wait::ForDeadlines => self.memory.deadline.is_some(),
            Wait::Never => false,
        };
        if stays || self.role.connected {
            self.tick.awaits =
                waiting.map(|(run, attempt)| (run.id.clone(), run.request(&attempt.step)));
            return Ok(());
        }
        self.park(ids)
    }

    fn is_open(&self, id: &RunId) -> bool {
        self.memory.runs.as_ref().is_some_and(|runs| runs.contains(id))
    }
}
