//! What every command starts from: the store, the caller and the run that is meant.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;

use midrun::{Code, Error, RequestId, Result, RunId, UserConfig};
use midrun_app::{App, Want};
use midrun_core::decide::{Call, Caller, Evidence};
use midrun_core::log::{IdempotencyKey, Proof};

use crate::args::{Keyed, Target, Write};
use crate::out::Out;
use crate::terminal::PersonAtTerminal;

/// The global options.
#[derive(Clone)]
pub struct Invocation {
    db: Option<PathBuf>,
    pub out: Out,
}

impl Invocation {
    pub fn new(db: Option<PathBuf>, out: Out) -> Self {
        Self { db, out }
    }

    pub fn db(&self) -> Result<PathBuf> {
        match &self.db {
            Some(path) => Ok(path.clone()),
            None => midrun::default_store_path(),
        }
    }

    /// The store, which is created if there is none.
    pub fn create_store(&self) -> Result<App> {
        Ok(App::open(&self.db()?, UserConfig::find())?.asking(Arc::new(PersonAtTerminal)))
    }

    pub fn store_if_any(&self) -> Result<Option<App>> {
        let app = App::open_existing(&self.db()?, UserConfig::find())?;
        Ok(app.map(|app| app.asking(Arc::new(PersonAtTerminal))))
    }

    pub fn store(&self) -> Result<App> {
        let db = self.db()?;
        self.store_if_any()?.ok_or_else(|| {
            Error::new(
                Code::NotFound,
                format!("there are no runs: {} holds no store yet", db.display()),
            )
            .with_hint("start one with `midrun run`, or choose another store with --db")
        })
    }

    /// Who is running a command that needs no store.
    pub fn caller(&self) -> Result<Caller> {
        match self.store_if_any()? {
            Some(app) => caller(&app),
            None => Ok(Caller::classify(&observe(), "cli")),
        }
    }

    /// The store, and the run that a command means.
    pub fn open(&self, target: &Target, want: Want) -> Result<(App, RunId)> {
        let app = self.store()?;
        let inherited = std::env::var("MIDRUN_RUN").ok().filter(|run| !run.is_empty());
        let run = match target.run.as_ref().or(inherited.as_ref()) {
            Some(prefix) => app.find(prefix)?,
            None => app.default_run(&midrun::current_folder()?, want)?,
        };
        Ok((app, run))
    }

    /// The same for a command that acts. A repeated request must find its run even after that has ended.
    pub fn open_to_write(&self, write: &Write) -> Result<(App, RunId)> {
        let want = if write.keyed.request_id.is_some() { Want::Any } else { Want::Open };
        self.open(&write.target, want)
    }

    /// The same for a reply, whose request ID says which run it is from.
    pub fn open_to_reply(&self, target: &Target, request: &RequestId) -> Result<(App, RunId)> {
        if target.run.is_none()
            && let Some(prefix) = request.run_prefix()
        {
            let app = self.store()?;
            if let Ok(run) = app.find(prefix) {
                return Ok((app, run));
            }
        }
        self.open(target, Want::Open)
    }
}

/// What this process can see of who started it, without asking a store.
pub fn observe() -> Evidence {
    midrun::observe(std::io::stderr().is_terminal())
}

/// Who is running this command.
pub fn caller(app: &App) -> Result<Caller> {
    Ok(Caller::classify(&app.evidence(observe())?, "cli"))
}

/// Who has just typed a reply at one of midrun's own prompts. If that is a person, it confirms the reply.
pub fn typist(app: &App) -> Result<Caller> {
    let mut evidence = app.evidence(observe())?;
    evidence.person = evidence.person.and(Some(Proof::Confirmed));
    Ok(Caller::classify(&evidence, "cli"))
}

/// Who is running this command, with its `--request-id`.
pub struct KeyedCaller {
    pub caller: Caller,
    key: Option<IdempotencyKey>,
}

impl KeyedCaller {
    pub fn new(app: &App, keyed: &Keyed) -> Result<Self> {
        Ok(Self { caller: caller(app)?, key: keyed.key() })
    }

    pub fn call(&self) -> Call<'_> {
        self.caller.keyed_call(self.key.as_ref())
    }
}
