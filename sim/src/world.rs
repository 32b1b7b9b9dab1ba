//! One seeded history: writers, owners, a job and an agent take turns at random, and things go wrong.

use std::collections::{BTreeMap, VecDeque};

use fastrand::Rng;
use midrun_core::Code;
use midrun_core::duty::JobEnd;
use midrun_core::fact::{Fact, Host, TurnEnd};
use midrun_core::id::{MessageId, RunId};
use midrun_core::message::Outgoing;
use midrun_core::run::Run;
use midrun_projections::{Detail, StatusView};
use midrun_runtime::driver::{Aim, Effect, Report, Wait};

use crate::plan::{Kind, Plan, Request, Who};
use crate::rig::{Owner, Rig};
use crate::tally::{States, Tally};
use crate::witness::Witness;

const TRANSITIONS: u32 = 400;
/// Fails a transaction after its events have been appended and folded, as a failed commit does.
const SABOTAGE: &str = "CREATE TABLE fault (armed); INSERT INTO fault VALUES (0);
    CREATE TRIGGER sabotage BEFORE UPDATE ON streams WHEN (SELECT armed FROM fault)
    BEGIN SELECT RAISE(ABORT, 'sabotage'); END";

/// Runs the history of this seed. It panics if a promise is broken.
pub fn simulate(seed: u64, trace: bool) -> Tally {
    let mut rng = Rng::with_seed(seed);
    let plan = Plan::random(&mut rng);
    let host = [Host::Terminal, Host::Command("agent".into()), Host::Connected, Host::Connected]
        [rng.usize(..4)]
    .clone();
    let rig = Rig::new(plan.definition(rng.bool()), host);
    let saboteur = rusqlite::Connection::open(format!("file:/{}?vfs=memdb", rig.name)).unwrap();
    saboteur.execute_batch(SABOTAGE).unwrap();
    let (owner, stale, live, transcript, starts, witness, position, replica, tally) =
        Default::default();
    let mut world = World {
        rng,
        plan,
        rig,
        saboteur,
        owner,
        stale,
        live,
        transcript,
        starts,
        witness,
        position,
        replica,
        tally,
        trace,
    };
    world.log(format_args!("{:?} on {:?}", world.plan, world.rig.host));
    world.read_log();
    (0..TRANSITIONS).for_each(|_| world.transition());
    world.wind_down();
    world.rig.check_replay();
    world.tally
}

struct World {
    rng: Rng,
    plan: Plan,
    rig: Rig,
    saboteur: rusqlite::Connection,
    owner: Option<Owner>,
    /// An owner that was replaced without dying.
    stale: Option<Owner>,
    live: Live,
    /// The conversation's active branch: each message, and how its turn ended if it has.
    transcript: Vec<(Outgoing, Option<TurnEnd>)>,
    /// How many more times each effect key or message may be acted on. The first time is free.
    starts: BTreeMap<String, i32>,
    witness: Witness,
    position: i64,
    /// Each run as folded from the events that have been read so far.
    replica: BTreeMap<RunId, Run>,
    tally: Tally,
    trace: bool,
}

/// What dies with the owner.
#[derive(Default)]
struct Live {
    effects: VecDeque<Effect>,
    reports: VecDeque<Report>,
    job: bool,
}

impl World {
    fn transition(&mut self) {
        self.tally.transitions += 1;
        match self.rng.u8(..100) {
            0..28 => self.request(),
            28..52 => drop(self.tick()),
            52..66 => drop(self.carry_out()),
            66..82 => drop(self.deliver_report()),
            82..86 => {
                let end = if self.rng.u8(..3) == 0 {
                    JobEnd::Failed("no".into())
                } else {
                    JobEnd::Returned(1.into())
                };
                self.end_job(end);
            }
            86..92 => {
                let end = [TurnEnd::Aborted, TurnEnd::Error].get(self.rng.usize(..10)).copied();
                self.end_turn(end.unwrap_or(TurnEnd::Settled));
            }
            92 | 93 => self.rig.clock.set(self.rig.clock.get() + self.rng.u64(..25 * 60_000)),
            _ => self.fault(),
        }
        self.read_log();
    }

    fn request(&mut self) {
        let (who, request) = (Who::random(&mut self.rng), Request::random(&mut self.rng));
        let newest = self.rig.runs.len() - 1;
        let index = if self.rng.u8(..6) == 0 { self.rng.usize(..=newest) } else { newest };
        // A real move takes the session's lock.
        if request == Request::Move && self.owner.is_some() {
            return;
        }
        let key = (self.rng.u8(..5) == 0).then(|| self.rng.u8(..3));
        let settings = |rig: &mut Rig| {
            rig.run(index).scopes().map(|(_, scope)| scope.clone()).collect::<Vec<_>>()
        };
        let before = settings(&mut self.rig);
        let reply = self.rig.request(index, who, key, request);
        self.log(format_args!("{who:?} asks {request:?} of run {index}: {reply:?}"));
        match reply {
            Ok(_) => self.tally.count(format_args!("command by {who:?}"), request.name()),
            Err(error) => {
                assert_eq!(settings(&mut self.rig), before, "a refusal changed settings");
                assert_ne!(error.code(), Code::Corrupt, "{error}");
                self.tally.count("refusal", error.code());
            }
        }
    }

    /// Says whether the owner has, or has given others, more to do.
    fn tick(&mut self) -> bool {
        let wait = [Wait::Always, Wait::ForDeadlines, Wait::Never][self.rng.usize(..3)];
        let owner = self.owner.get_or_insert_with(|| self.rig.take_over(wait).unwrap());
        let tick = self.rig.tick(owner, Aim::Work, self.rng.u64(..5)).unwrap();
        let busy = tick.again || !tick.effects.is_empty();
        self.log(format_args!("{tick:?}"));
        self.live.effects.extend(tick.effects);
        if tick.left {
            assert!(
                !self.live.job
                    && self
                        .live
                        .effects
                        .iter()
                        .all(|it| matches!(it, Effect::StopJob | Effect::Abort(_))),
                "an owner left its work"
            );
            self.retire_owner();
        }
        busy
    }

    fn carry_out(&mut self) -> bool {
        let Some(effect) = self.live.effects.pop_front() else {
            let offers = self.rig.host == Host::Connected
                && self.turn().is_none()
                && self.live.reports.is_empty();
            self.live.reports.extend(offers.then_some(Report::Idle(true)));
            return false;
        };
        match effect {
            Effect::Start(job) => {
                assert!(!std::mem::replace(&mut self.live.job, true), "two jobs ran at once");
                let index: usize = job.step.node.as_str()[1..].parse().unwrap();
                if self.plan.0[index].kind == (Kind::Job { repeatable: false }) {
                    self.act_once(format!("{} {}", job.run, job.step.node), &job.effect_key);
                }
            }
            Effect::StopJob => self.end_job(JobEnd::Failed("stopped".into())),
            Effect::Abort(id) if self.turn() == Some(&id) => self.end_turn(TurnEnd::Aborted),
            Effect::Abort(_) => {}
            Effect::Look(id) => self.look(id),
            Effect::Send(message)
                if self.rig.host == Host::Connected
                    && (self.turn().is_some() || self.rng.u8(..8) == 0) =>
            {
                self.live.reports.push_back(Report::Unsent { id: message.id, problem: None });
            }
            // The agent does not check for the message first, so any second send is the owner's fault.
            Effect::Send(message) => {
                assert!(self.turn().is_none(), "a message was sent during a turn");
                if self.rig.host == Host::Connected
                    || message.request.is_none()
                        && message.kind != midrun_core::message::MessageKind::Notice
                {
                    self.act_once(message.id.to_string(), "");
                }
                self.live.reports.push_back(Report::Sent(message.id.clone()));
                let ended = (!message.starts_turn).then_some(TurnEnd::Settled);
                self.transcript.push((message, ended));
            }
        }
        true
    }

    /// Acting twice on one visit or message is allowed only as often as someone asked for a retry.
    fn act_once(&mut self, what: String, visit: &str) {
        if self.starts.insert(format!("{what} {visit}"), 0).is_some() {
            let retries = self.starts.entry(what).or_default();
            *retries -= 1;
            assert!(*retries >= 0, "something was done twice");
        }
    }

    fn look(&mut self, id: MessageId) {
        match self.transcript.iter().find(|(message, _)| message.id == id) {
            None => self.live.reports.push_back(Report::Unsent { id, problem: None }),
            Some((message, ended)) => {
                let ended = ended.filter(|_| message.starts_turn);
                self.live.reports.push_back(Report::Sent(id.clone()));
                self.live.reports.extend(ended.map(|end| Report::TurnEnded {
                    id,
                    end,
                    text: String::new(),
                    stderr: String::new(),
                }));
            }
        }
    }

    fn deliver_report(&mut self) -> bool {
        let (Some(report), Some(owner)) = (self.live.reports.pop_front(), &mut self.owner) else {
            return false;
        };
        let news = report != Report::Idle(true);
        if self.trace {
            println!("{report:?}");
        }
        owner.driver.report(report);
        news
    }

    fn turn(&self) -> Option<&MessageId> {
        self.transcript.last().filter(|(_, ended)| ended.is_none()).map(|(message, _)| &message.id)
    }

    fn end_turn(&mut self, end: TurnEnd) {
        if let Some((message, ended @ None)) = self.transcript.last_mut() {
            *ended = Some(end);
            let text = if self.rng.bool() { "1" } else { "Not yet." }.into();
            self.live.reports.push_back(Report::TurnEnded {
                id: message.id.clone(),
                end,
                text,
                stderr: String::new(),
            });
        }
    }

    fn end_job(&mut self, end: JobEnd) {
        if std::mem::take(&mut self.live.job) {
            self.live.reports.extend([
                Report::Progress { key: "done".into(), data: 1.into() },
                Report::JobEnded(end),
            ]);
        }
    }

    /// An agent command dies with its owner. A connected agent may go on.
    fn lose_owner(&mut self) -> Option<Owner> {
        if self.rig.host != Host::Connected || self.rng.bool() {
            self.end_turn(TurnEnd::Lost);
        }
        self.live = Live::default();
        self.owner.take()
    }

    fn retire_owner(&mut self) {
        let owner = self.lose_owner();
        self.rig.spare.extend(owner.map(|owner| owner.store));
    }

    fn fault(&mut self) {
        let fault = match self.rng.u8(..8) {
            0 | 1 => {
                let owner = self.lose_owner();
                self.rig.spare.extend(std::mem::replace(&mut self.stale, owner).map(|it| it.store));
                "crash"
            }
            2 => {
                // The real owner hears that a message went out before it parks.
                let sent = self
                    .live
                    .reports
                    .iter()
                    .filter(|report| matches!(report, Report::Sent(_)))
                    .cloned()
                    .collect::<Vec<_>>();
                let Some(mut owner) = self.lose_owner() else { return };
                sent.into_iter().for_each(|report| owner.driver.report(report));
                self.rig.tick(&mut owner, Aim::Park, 0).unwrap();
                self.rig.spare.push(owner.store);
                "park"
            }
            3 => {
                let Some(mut stale) = self.stale.take().filter(|_| self.owner.is_some()) else {
                    return;
                };
                let error = self.rig.tick(&mut stale, Aim::Work, 0).unwrap_err();
                assert_eq!(error.code(), Code::SessionBusy);
                self.rig.spare.push(stale.store);
                "stale-owner"
            }
            4 => return self.fail_a_commit(),
            5 => {
                let Some((message, ended)) = self.rng.choice(&self.transcript) else { return };
                let (id, text) = (message.id.clone(), String::new());
                let turn = ended.filter(|_| message.starts_turn).map(|end| Report::TurnEnded {
                    stderr: String::new(),
                    id: id.clone(),
                    end,
                    text,
                });
                // Only a host with a transcript remembers what went before.
                self.live.reports.extend(
                    Some(turn.unwrap_or(Report::Sent(id)))
                        .filter(|_| self.rig.host == Host::Connected),
                );
                "repeated-report"
            }
            6 if matches!(self.live.reports.front(), Some(Report::Sent(id)) if self.turn() == Some(id)) =>
            {
                self.live.reports.pop_front();
                "dropped-report"
            }
            7 if self.rig.host == Host::Connected
                && self.owner.is_none()
                && self.turn().is_none() =>
            {
                let kept = self.rng.usize(..=self.transcript.len());
                self.transcript.drain(kept..).for_each(|(message, _)| {
                    self.starts.retain(|key, _| *key != format!("{} ", message.id))
                });
                "other-branch"
            }
            _ => return,
        };
        self.log(format_args!("{fault}"));
        self.tally.count("fault", fault);
    }

    fn fail_a_commit(&mut self) {
        self.saboteur.execute("UPDATE fault SET armed = 1", []).unwrap();
        let failed = match &mut self.owner {
            Some(owner) => self.rig.tick(owner, Aim::Work, 0).map(|tick| {
                self.live.effects.extend(tick.effects);
                tick.left
            }),
            None => self
                .rig
                .request(self.rig.runs.len() - 1, Who::Human, None, Request::Cancel)
                .map(|_| false),
        };
        self.saboteur.execute("UPDATE fault SET armed = 0", []).unwrap();
        assert_eq!(
            self.rig.store().reader().position().unwrap(),
            self.position,
            "a failed commit left events"
        );
        match failed {
            Err(error) if error.message().contains("sabotage") => {
                self.tally.count("fault", "failed-commit")
            }
            Ok(true) => self.retire_owner(),
            _ => {}
        }
    }

    /// Shows the witness the new events, and checks that folding them gives the owner's state.
    fn read_log(&mut self) {
        let reader = self.rig.store().reader();
        for (position, record) in reader.after_position(self.position).unwrap() {
            let event = &record.event;
            self.position = position;
            if self.trace {
                println!("  {} {} {:?}", event.stream.short(), event.number, event.fact);
            }
            self.witness.see(event);
            self.tally.count("event", event.fact.kind());
            if let Fact::Paused(hold) = &event.fact {
                self.tally.count("pause", hold.cause);
            }
            let retried = match (&event.fact, self.replica.get(&event.stream)) {
                (Fact::StepRetried { .. }, Some(run)) => {
                    run.uncertain().map(|step| format!("{} {}", run.id, step.node))
                }
                (Fact::MessageReleased { message }, Some(run)) if run.doubted().is_some() => {
                    Some(MessageId::new(&run.id, *message).to_string())
                }
                _ => None,
            };
            retried.into_iter().for_each(|what| *self.starts.entry(what).or_default() += 1);
            match self.replica.get_mut(&event.stream) {
                Some(run) => {
                    let before = States::of(run);
                    run.evolve(&record, reader).unwrap();
                    self.tally.compare(&before, &States::of(run));
                }
                None if event.stream == RunId::INDEX => {}
                None => drop(
                    self.replica.insert(event.stream.clone(), Run::begin(&record, reader).unwrap()),
                ),
            }
            if let Some(owned) = self
                .owner
                .as_ref()
                .and_then(|owner| owner.store.cached(&event.stream))
                .filter(|it| it.stream.head.hash == record.hash)
            {
                assert_eq!(
                    *owned.run(),
                    self.replica[&event.stream],
                    "the owner's state is not the fold of the log"
                );
            }
        }
    }

    /// With no more faults, each run must end or say what it waits for, and end once it is given that.
    fn wind_down(&mut self) {
        self.log(format_args!("no more faults"));
        for _ in 0..400 {
            let before = self.position;
            self.end_job(JobEnd::Returned(1.into()));
            self.end_turn(TurnEnd::Settled);
            let mut busy = self.tick();
            while self.carry_out() {
                busy = true;
            }
            while !self.live.reports.is_empty() {
                busy |= self.deliver_report();
            }
            busy |= self.tick();
            self.read_log();
            if busy || self.live.job || self.turn().is_some() || self.position != before {
                continue;
            }
            let open: Vec<usize> = (0..self.rig.runs.len())
                .filter(|&index| self.replica[&self.rig.runs[index]].is_open())
                .collect();
            if open.is_empty() {
                return;
            }
            let (runs, reader) = (self.rig.runs.clone(), self.rig.store().reader());
            let next = |index: &usize| {
                StatusView::of(&self.replica[&runs[*index]], &[], true, reader, Detail::Private)
                    .unwrap()
                    .next
            };
            assert!(
                open.iter().filter_map(next).any(|next| !next.contains("restart")),
                "nothing moves, and no run says why"
            );
            for index in open {
                for request in [
                    Request::Resume { retry: Some(false) },
                    Request::Answer { yes: true, stale: false },
                    Request::Submit { valid: true, stale: false },
                ] {
                    let _ = self.rig.request(index, Who::Human, None, request);
                }
            }
        }
        panic!("the session never came to rest");
    }

    fn log(&self, line: std::fmt::Arguments<'_>) {
        if self.trace {
            println!("{line}");
        }
    }
}
