//! Creating streams: new runs and restarts.

use midrun_core::actor::Caller;
use midrun_core::chain::Head;
use midrun_core::command::{Command, Edit};
use midrun_core::decision::{Context, Decision};
use midrun_core::event::Request;
use midrun_core::fact::{Conversation, Fact, Host};
use midrun_core::id::{RunId, SessionId};
use midrun_core::launch::{self, Opening, Restart};
use midrun_core::workflow::Definition;
use midrun_core::{Error, Result};
use midrun_projections::Projection;
use rusqlite::params;
use serde_json::Value;

use crate::transaction::insert;
use crate::{Call, Filter, Loaded, Stream, Transaction};

/// A run to create.
pub struct NewRun<'a> {
    pub definition: &'a Definition,
    pub input: Value,
    /// Changed as the caller's, in the same transaction.
    pub overrides: Option<Edit>,
    pub session: Option<SessionId>,
    /// Without one, it has the host of the session's latest run.
    pub host: Option<Host>,
    pub folder: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launched {
    pub run: RunId,
    pub repeated: bool,
}

impl Transaction<'_> {
    /// `entropy` is random bits for the run's ID, and for its session's if it needs one.
    pub fn create(&mut self, call: Call<'_>, entropy: u64, new: NewRun<'_>) -> Result<Launched> {
        let NewRun { definition, input, overrides, session, host, folder } = new;
        let request =
            call.request(&(definition.recorded(), &input, &overrides, &session, &host, &folder))?;
        if let Some(launched) = self.launched_earlier(call, request.as_ref())? {
            return Ok(launched);
        }
        let (id, actor, now, reader) =
            (RunId::new(entropy), &call.caller.actor, self.now, self.reader);
        let session = session
            .or(actor.session())
            .unwrap_or_else(|| SessionId::fresh(entropy.rotate_left(32)));
        let neighbours = self.open_runs(&session)?;
        let neighbours = self.runs(&neighbours)?;
        let host = host.or_else(|| neighbours.last().map(|run| run.conversation.host.clone()));
        let conversation = Conversation { host: host.unwrap_or(Host::Terminal), session };
        let cx = Context { actor, key: call.key, now, definition, values: reader };
        let opening = launch::start(&id, input, conversation, folder, &neighbours, cx);
        self.open_stream(&id, call.caller, request, opening.map_err(|error| call.explain(error))?)?;
        if let Some(edit) = overrides {
            let change = Command::ChangeSettings { edit, scope: None, expect: None };
            self.command(&id, Call { key: None, ..call }, &change)??;
        }
        Ok(Launched { run: id, repeated: false })
    }

    pub fn restart(
        &mut self,
        call: Call<'_>,
        parent: &RunId,
        how: Restart,
        entropy: u64,
    ) -> Result<Launched> {
        let request = call.request(&(parent, how))?;
        if let Some(launched) = self.launched_earlier(call, request.as_ref())? {
            return Ok(launched);
        }
        let (id, definition) = (RunId::new(entropy), self.definition(parent)?);
        let cx = Context {
            actor: &call.caller.actor,
            key: call.key,
            now: self.now,
            definition: &definition,
            values: self.reader,
        };
        let run = self.run(parent)?.clone();
        launch::may_restart(&run, how, cx).map_err(|error| call.explain(error))?;
        if let Some(child) = run.restarted_as.clone() {
            launch::repeat_restart(&run, self.run(&child)?, how)?;
            return Ok(Launched { run: child, repeated: true });
        }
        let neighbours = self.open_runs(&run.conversation.session)?;
        let opening = launch::restart(&id, &run, how, &self.runs(&neighbours)?, cx);
        self.open_stream(&id, call.caller, request, opening.map_err(|error| call.explain(error))?)?;
        Ok(Launched { run: id, repeated: false })
    }

    /// The session's runs that are unfinished or have messages to send, oldest first.
    pub fn open_runs(&mut self, session: &SessionId) -> Result<Vec<RunId>> {
        self.flush()?;
        let found =
            self.reader.runs(Filter { session: Some(session), open: true, ..Filter::default() })?;
        Ok(found.into_iter().rev().map(|summary| summary.id).collect())
    }

    fn launched_earlier(
        &self,
        call: Call<'_>,
        request: Option<&Request>,
    ) -> Result<Option<Launched>> {
        match self
            .earlier(&self.reader.stream(&RunId::INDEX)?, call, request)?
            .transpose()?
            .map(|it| it.fact)
        {
            Some(Fact::RunIndexed { run, .. }) => Ok(Some(Launched { run, repeated: true })),
            Some(other) => {
                Err(Error::mismatch("the event of this request ID", "run-indexed", other.kind()))
            }
            None => Ok(None),
        }
    }

    fn open_stream(
        &mut self,
        id: &RunId,
        caller: &Caller,
        request: Option<Request>,
        opening: Opening,
    ) -> Result<()> {
        let Opening { decision: Decision { mut facts, stash, .. }, links } = opening;
        self.store(&stash)?;
        let key = self.reader.stream(&RunId::INDEX)?.head.length + 1;
        let mut stream = Stream { key, id: id.clone(), head: Head::default() };
        self.reader.execute(
            "INSERT INTO streams VALUES (?1, ?2, 0, zeroblob(32))",
            params![key, id.as_str()],
        )?;
        let (created, _) =
            insert(self.reader, &mut stream, caller, self.now, None, facts.remove(0))?;
        self.append_to_index(
            caller,
            request,
            Fact::RunIndexed { hash: created.hash, run: id.clone() },
        )?;

        let loaded = Loaded::new(stream, Projection::begin(&created, self.reader)?);
        self.reader.save_summary(&loaded.stream, &loaded.summary)?;
        self.touch(id);
        self.cache
            .runs
            .insert(id.clone(), Loaded { current_at: self.cache.data_version, ..loaded });
        self.append(id, caller, None, facts)?;
        links
            .into_iter()
            .try_for_each(|(run, fact)| self.append(&run, caller, None, vec![fact]).map(drop))
    }
}
