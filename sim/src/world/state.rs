//! The simulated world, and what happens in it when nothing goes wrong.
//!
//! Wherever a function takes an `index`, it is that of a session.

use std::fmt;

use fastrand::Rng;
use midrun_core::decide::JobEnd;
use midrun_core::log::RunId;
use midrun_core::log::fact::{Host, TurnEnd};
use midrun_runtime::driver::{Effect, TickMode, TickResult, Wait};

use super::authority::Authority;
use super::ledger::Ledger;
use super::refusals::check_refusal;
use super::replica::Replica;
use super::session::Session;
use super::witness::Witness;
use crate::operation::SESSIONS;
use crate::plan::Plan;
use crate::request::{Request, Who};
use crate::rig::{Ask, Owner, Rig};
use crate::tally::Tally;
use crate::user::User;
use crate::workflow::definition;

pub struct World {
    pub rng: Rng,
    pub rig: Rig,
    pub sessions: [Session; 2],
    pub ledger: Ledger,
    pub replica: Replica,
    pub tally: Tally,
    /// The position in the log of the last event that has been read.
    pub position: i64,
    /// A connection through which commits are made to fail.
    pub saboteur: rusqlite::Connection,
    plan: Plan,
    witness: Witness,
    authority: Authority,
    trace: bool,
}

impl World {
    pub fn new(seed: u64, trace: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let plan = Plan::random(&mut rng);
        let host = match rng.u8(..4) {
            0 => Host::Terminal,
            1 => Host::Command("agent".into()),
            _ => Host::Connected,
        };
        let user = User { has_key: rng.u8(..5) == 0 };
        let rig = Rig::new(definition(&plan, rng.bool()), host, user);
        let mut world = Self {
            sessions: SESSIONS.map(|name| Session::new(name.into(), rig.host == Host::Connected)),
            ledger: Ledger::default(),
            replica: Replica::default(),
            tally: Tally::default(),
            position: 0,
            saboteur: rig.raw_connection(),
            witness: Witness::default(),
            authority: Authority::new(user),
            rng,
            rig,
            plan,
            trace,
        };
        world.log(format_args!("{:?} on {:?}", world.plan, world.rig.host));
        world.read_log();
        world
    }

    /// Picks a session, which is usually that of the newest run.
    pub fn pick_session(&mut self) -> usize {
        if self.rng.u8(..8) == 0 {
            return self.rng.usize(..self.sessions.len());
        }
        self.session_of(&self.rig.newest())
    }

    /// Picks a run, which is usually the newest.
    pub fn pick_run(&mut self) -> RunId {
        if self.rng.u8(..6) == 0 {
            return self.rig.runs[self.rng.usize(..self.rig.runs.len())].clone();
        }
        self.rig.newest()
    }

    pub fn pick_request(&mut self) -> Request {
        match self.rng.u8(..20) {
            0 => Request::Adopt,
            1 => Request::Prune,
            2 if self.rng.bool() => Request::Redact,
            _ => Request::random(&mut self.rng),
        }
    }

    pub fn make_request(&mut self) {
        let id = self.pick_run();
        let mut ask = Ask::new(Who::random(&mut self.rng), self.pick_request());
        if self.rng.u8(..5) == 0 {
            ask.key = Some(self.rng.u8(..3));
        }
        if self.rng.bool() {
            ask.own = Some(self.pick_wait());
        }
        self.request(&id, ask);
    }

    pub fn request(&mut self, id: &RunId, ask: Ask) {
        self.log(format_args!("{ask:?} of {}", id.short()));
        let accepted = match self.rig.request(id, ask) {
            Ok(accepted) => accepted,
            Err(error) => {
                self.log(format_args!("refused: {error}"));
                check_refusal(ask, &error);
                let settings_are_unchanged =
                    self.rig.run(id).scopes().eq(self.replica.run(id).scopes());
                assert!(settings_are_unchanged, "a refusal changed settings");
                self.tally.count("refusal", error.code());
                return;
            }
        };
        self.tally.count(format_args!("command by {:?}", ask.who), ask.request.name());
        if let Some(owner) = accepted.owner {
            if ask.request == Request::Adopt {
                self.tally.count("takeover", "with-an-adoption");
            }
            self.install(owner);
        }
        if ask.request == Request::Prune {
            self.after_prune(id);
        }
    }

    /// The session's owner does some work, after taking over if there is none. This says whether it
    /// has more to do, or has given others some.
    pub fn tick(&mut self, index: usize) -> bool {
        if self.sessions[index].owner.is_none() {
            let wait = self.pick_wait();
            if let Some(owner) = self.rig.take_over(&self.sessions[index].id, wait) {
                self.install(owner);
            }
        }
        let Some(owner) = &mut self.sessions[index].owner else { return false };
        let result = owner.tick(TickMode::Work, self.rng.u64(..5)).unwrap();
        let is_busy = result.again || !result.effects.is_empty();
        self.follow_tick(index, result);
        is_busy
    }

    pub fn follow_tick(&mut self, index: usize, result: TickResult) {
        self.log(format_args!("{}: {result:?}", self.sessions[index].id));
        let session = &mut self.sessions[index];
        session.effects.extend(result.effects);
        if result.left {
            let only_stops_remain = session.effects.iter().all(|it| matches!(it, Effect::Stop(_)));
            assert!(session.job.is_none() && only_stops_remain, "an owner left its work");
            self.retire_owner(index);
        }
    }

    pub fn retire_owner(&mut self, index: usize) {
        if let Some(owner) = self.sessions[index].lose_owner(&mut self.rng) {
            self.rig.retire(owner);
        }
    }

    pub fn carry_out_effect(&mut self, index: usize) {
        let session = &mut self.sessions[index];
        match session.effects.pop_front() {
            Some(effect) => session.carry_out(effect, &self.plan, &mut self.ledger, &mut self.rng),
            None => session.offer_to_listen(),
        }
    }

    /// A report is lost if there is no owner to hear it.
    pub fn deliver_report(&mut self, index: usize) {
        let Some(report) = self.sessions[index].reports.pop_front() else { return };
        self.log(format_args!("{}: {report:?}", self.sessions[index].id));
        if let Some(owner) = &mut self.sessions[index].owner {
            owner.driver.handle_report(report);
        }
    }

    pub fn end_job(&mut self, index: usize) {
        let end = match self.rng.u8(..3) {
            0 => JobEnd::Failed("no".into()),
            _ => JobEnd::Returned(1.into()),
        };
        self.sessions[index].end_job(end);
    }

    pub fn end_turn(&mut self, index: usize) {
        let end = match self.rng.u8(..10) {
            0 => TurnEnd::Aborted,
            1 => TurnEnd::Error,
            _ => TurnEnd::Settled,
        };
        self.sessions[index].end_turn(end, &mut self.rng);
    }

    /// Puts each new event through the checks.
    pub fn read_log(&mut self) {
        let reader = self.rig.reader();
        for (position, record) in reader.after_position(self.position).unwrap() {
            let event = &record.event;
            self.position = position;
            self.log(format_args!("  {} {} {:?}", event.stream.short(), event.number, event.fact));
            self.witness.see(event);
            self.authority.see(event, reader, &mut self.tally);
            if let Some(subject) = self.replica.retry_in(event) {
                self.ledger.allow_retry(subject);
            }
            self.replica.fold(&record, reader, &mut self.tally);
            for owner in self.sessions.iter().filter_map(|session| session.owner.as_ref()) {
                self.replica.check_owner(&owner.store, &record);
            }
        }
    }

    pub fn log(&self, line: fmt::Arguments<'_>) {
        if self.trace {
            println!("{line}");
        }
    }

    fn pick_wait(&mut self) -> Wait {
        [Wait::Always, Wait::ForDeadlines, Wait::Never][self.rng.usize(..3)]
    }

    fn session_of(&self, id: &RunId) -> usize {
        let name = &self.replica.run(id).conversation.session;
        self.sessions.iter().position(|session| session.id == *name).unwrap()
    }

    fn install(&mut self, owner: Owner) {
        self.log(format_args!("{} has a new owner", owner.session));
        let how = if owner.after_crash { "after-a-crash" } else { "of-a-free-session" };
        self.tally.count("takeover", how);
        let session = self.sessions.iter_mut().find(|it| it.id == owner.session).unwrap();
        assert!(session.owner.is_none(), "a session has two owners");
        session.owner = Some(owner);
    }

    fn after_prune(&mut self, id: &RunId) {
        assert!(!self.replica.run(id).is_open(), "an open run was pruned");
        let has_owner = self.sessions[self.session_of(id)].owner.is_some();
        self.tally.count("prune", if has_owner { "under-a-live-owner" } else { "with-no-owner" });
        self.rig.check_is_gone(id);
        if self.rig.runs.is_empty() {
            self.rig.start_run();
        }
    }
}
