//! The real store and driver, in memory and on a clock that moves only when told to.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

use midrun_core::Result;
use midrun_core::actor::{Actor, ActorType, Caller};
use midrun_core::command::{self, Command, Settle};
use midrun_core::fact::{Conversation, Host};
use midrun_core::id::{RequestId, RequestKey, RunId, SessionId};
use midrun_core::launch::Restart;
use midrun_core::run::Run;
use midrun_core::settings::Patch;
use midrun_core::time::{Millis, Timestamp};
use midrun_core::workflow::Definition;
use midrun_replay::{Inquiry, verify_run, verify_store};
use midrun_runtime::driver::{Aim, Driver, Role, Tick, Time, Wait};
use midrun_store::{Call, Holder, NewRun, Process, Store};
use serde_json::{Value, json};

use crate::plan::{Edit, Request, Scope, Who};

pub const SESSION: &str = "chat";

pub struct Rig {
    pub name: String,
    /// Two connections that take turns as the steering process, so each has to catch up on the other.
    writers: [Store; 2],
    pub definition: Definition,
    pub host: Host,
    /// Oldest first.
    pub runs: Vec<RunId>,
    pub clock: Cell<u64>,
    requests: u64,
    /// The connections of past owners. Opening one takes longer than a hundred transitions.
    pub spare: Vec<Store>,
}

/// An owner's process.
pub struct Owner {
    pub driver: Driver,
    pub store: Store,
}

impl Rig {
    pub fn new(definition: Definition, host: Host) -> Self {
        static STORES: AtomicU64 = AtomicU64::new(0);
        let name = format!("sim-{}", STORES.fetch_add(1, Ordering::Relaxed));
        let writers = [(); 2].map(|()| Store::in_memory(&name).unwrap());
        let mut rig = Self {
            name,
            writers,
            definition,
            host,
            runs: vec![],
            clock: Cell::new(0),
            requests: 0,
            spare: vec![],
        };
        rig.request(0, Who::Human, None, Request::Start { valid: true }).unwrap();
        rig
    }

    pub fn store(&mut self) -> &mut Store {
        &mut self.writers[(self.requests / 3 % 2) as usize]
    }

    pub fn run(&mut self, index: usize) -> &Run {
        let id = self.runs[index].clone();
        self.store().load(&id).unwrap().run()
    }

    pub fn latest(&mut self) -> &Run {
        self.run(self.runs.len() - 1)
    }

    /// Makes a request of the run at `index`, and says whether it was a repeat.
    pub fn request(
        &mut self,
        index: usize,
        who: Who,
        key: Option<u8>,
        request: Request,
    ) -> Result<bool> {
        self.requests += 1;
        let (kind, name) = match who {
            Who::Model => (ActorType::Session, SESSION),
            Who::Stranger => (ActorType::Session, "stranger"),
            Who::Human => (ActorType::Human, ""),
            Who::Controller => (ActorType::Controller, "bot"),
        };
        let caller = Caller {
            actor: Actor::new(kind, name),
            source: "sim".into(),
            because: "it was told to",
        };
        let key = key.map(|key| RequestKey::from(key.to_string().as_str()));
        let (call, now) =
            (Call { caller: &caller, key: key.as_ref() }, Timestamp(self.clock.get()));
        let entropy = (self.runs.len() as u64 + 1) << 40;
        let launched = match request {
            Request::Start { valid } => {
                let (session, host) = (Some(SESSION.into()), Some(self.host.clone()));
                let new = NewRun {
                    definition: &self.definition,
                    input: if valid { json!({}) } else { json!(1) },
                    overrides: None,
                    session,
                    host,
                    folder: "/".into(),
                };
                self.writers[0].write(now, |transaction| transaction.create(call, entropy, new))?
            }
            Request::Restart { keep_work, requeue } => {
                let parent = self.runs[index].clone();
                self.store().write(now, |transaction| {
                    transaction.restart(call, &parent, Restart { keep_work, requeue }, entropy)
                })?
            }
            _ => {
                let (id, command) = (self.runs[index].clone(), command(self.run(index), request));
                return Ok(self
                    .store()
                    .write(now, |transaction| transaction.command(&id, call, &command))??
                    .repeated);
            }
        };
        self.runs.extend((!launched.repeated).then_some(launched.run));
        Ok(launched.repeated)
    }

    /// A new owner, with a connection of its own and the next epoch.
    pub fn take_over(&mut self, wait: Wait) -> Result<Owner> {
        let mut store = self.spare.pop().map_or_else(|| Store::in_memory(&self.name), Ok)?;
        self.runs.iter().for_each(|run| store.forget(run));
        let holder = Holder { owner: Process { pid: 1, started: 0 }, serves: None };
        let lease = store.write(Timestamp(0), |transaction| {
            transaction.take_session(&SessionId::from(SESSION), holder)
        })?;
        let role = Role {
            connected: self.host == Host::Connected,
            audience: true,
            wait,
            surroundings: Box::new(midrun_core::duty::Complete),
        };
        Ok(Owner { driver: Driver::new(lease, role), store })
    }

    /// Each look at the steady clock takes `pace` milliseconds, which decides where a shift ends.
    pub fn tick(&self, owner: &mut Owner, aim: Aim, pace: u64) -> Result<Tick> {
        let steady = || Millis(self.clock.replace(self.clock.get() + pace));
        owner.driver.tick(
            &mut owner.store,
            aim,
            Time { wall: Timestamp(self.clock.get()), steady: &steady },
            &mut || {},
        )
    }

    /// Folding the log gives the live state and the projections, and history passes its audit.
    pub fn check_replay(&mut self) {
        let report =
            verify_store(self.store().reader(), &Inquiry { audit: true, ..Inquiry::default() })
                .unwrap();
        assert_eq!(report.damaged, []);
        let mut cold = Store::in_memory(&self.name).unwrap();
        for id in &self.runs {
            let folded = verify_run(cold.reader(), id).unwrap().projection;
            for store in self.writers.iter_mut().chain([&mut cold]) {
                assert_eq!(store.load(id).unwrap().projection, folded);
            }
        }
    }
}

fn command(run: &Run, request: Request) -> Command {
    let open = |stale: bool| RequestId::new(&run.id, run.attempts.saturating_sub(stale.into()));
    match request {
        Request::Change { edit, scope, expect } => {
            let replace = |path, value: Value| {
                let patch = json!([{"op": "replace", "path": path, "value": value}]);
                command::Edit::Patch(Patch::from_value(patch).unwrap())
            };
            let edit = match edit {
                Edit::Lock(locked) => replace("/locked", locked.into()),
                Edit::Note => command::Edit::Assign(vec!["/note=seen".into()]),
                Edit::Unruled => replace("/unruled", 1.into()),
                Edit::Missing => replace("/note/missing", 1.into()),
                Edit::WrongType => replace("/locked", "maybe".into()),
                Edit::Malformed => command::Edit::Assign(vec!["note".into()]),
            };
            let scope = scope.map(|scope| {
                if let Scope::Mount(index) = scope { format!("n{index}") } else { "root".into() }
            });
            Command::ChangeSettings { edit, scope, expect }
        }
        Request::Queue { blank } => {
            Command::QueueFollowUp { prompt: if blank { " " } else { "Next." }.into() }
        }
        Request::Remove { order } => Command::RemoveFollowUp { id: order.to_string() },
        Request::Submit { valid, stale } => Command::Submit {
            request: open(stale),
            output: if valid { json!(1) } else { json!("one") },
        },
        Request::Answer { yes, stale } => Command::Answer {
            request: open(stale),
            answer: json!(if yes { "yes" } else { "no" }),
            note: None,
        },
        Request::Update => {
            Command::Update { request: open(false), key: "done".into(), data: json!(1) }
        }
        Request::Pause => Command::Pause,
        Request::Resume { retry } => Command::Resume {
            settle: retry.map(|retry| if retry { Settle::Retry } else { Settle::Skip }),
        },
        Request::Cancel => Command::Cancel,
        Request::ChangeFolder => Command::ChangeFolder(format!("{}moved/", run.folder)),
        Request::Move => {
            let host = match &run.conversation.host {
                Host::Command(agent) => Host::Command(format!("{agent}.")),
                same => same.clone(),
            };
            Command::Move(Conversation { host, session: SESSION.into() })
        }
        Request::Start { .. } | Request::Restart { .. } => {
            unreachable!("a launch is not a command to a run")
        }
    }
}
