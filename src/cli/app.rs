//! What every command starts from: the store, the caller and the run that is meant.

use std::io::IsTerminal;
use std::path::PathBuf;

use midrun::{Code, Error, RequestId, Result, RunId};
use midrun_core::actor::Caller;
use midrun_runtime::{Client, Want};
use midrun_store::Store;

use crate::args::Target;
use crate::out::Out;

#[derive(Clone)]
pub struct App {
    db: Option<PathBuf>,
    pub out: Out,
}

impl App {
    pub fn new(db: Option<PathBuf>, out: Out) -> Self {
        Self { db, out }
    }

    pub fn db(&self) -> Result<PathBuf> {
        self.db.clone().map_or_else(midrun::default_store_path, Ok)
    }

    /// The store, which is created if there is none.
    pub fn create_store(&self) -> Result<Client> {
        Client::open(&self.db()?)
    }

    pub fn store_if_any(&self) -> Result<Option<Client>> {
        Ok(Store::open_existing(&self.db()?)?.map(Client::new))
    }

    pub fn store(&self) -> Result<Client> {
        let db = self.db()?;
        self.store_if_any()?.ok_or_else(|| {
            Error::new(
                Code::NotFound,
                format!("there are no runs: {} holds no store yet", db.display()),
            )
            .with_hint("start one with `midrun run`, or choose another store with --db")
        })
    }

    /// The store, and the run that a command means.
    pub fn open(&self, target: &Target, want: Want) -> Result<(Client, RunId)> {
        let client = self.store()?;
        let inherited = || std::env::var("MIDRUN_RUN").ok().filter(|run| !run.is_empty());
        let run = match target.run.clone().or_else(inherited) {
            Some(prefix) => client.find(&prefix)?,
            None => client.default_run(&midrun::current_folder()?, want)?,
        };
        Ok((client, run))
    }

    /// Like [`Self::open`], but a request ID says which run it is from.
    pub fn open_for(&self, target: &Target, request: &RequestId) -> Result<(Client, RunId)> {
        if let (None, Some(prefix)) = (&target.run, request.run_prefix()) {
            let client = self.store()?;
            if let Ok(run) = client.find(prefix) {
                return Ok((client, run));
            }
        }
        self.open(target, Want::Open)
    }
}

/// Who is running this command.
pub fn caller(client: &Client) -> Result<Caller> {
    Ok(Caller::classify(&client.evidence(midrun::observe(std::io::stderr().is_terminal()))?, "cli"))
}
