//! Creating streams, for new runs and for restarts.

use midrun_core::decide::command::Command;
use midrun_core::decide::launch::{NewRun, Opening, Restart};
use midrun_core::decide::{Call, Caller, Decision, launch};
use midrun_core::log::chain::Head;
use midrun_core::log::fact::Fact;
use midrun_core::log::{KeyedRequest, RunId, SessionId};
use midrun_core::{Error, Result};
use midrun_projections::{Launched, Projection};
use rusqlite::params;

use crate::transaction::insert;
use crate::{Filter, Loaded, Stream, Transaction};

impl Transaction<'_> {
    /// `entropy` is random bits for the run's ID, and for its session's if it needs one.
    pub fn create(
        &mut self,
        call: Call<'_>,
        entropy: u64,
        mut new: NewRun<'_>,
    ) -> Result<Launched> {
        let request = call.keyed_request(&new.content())?;
        if let Some(launched) = self.launched_earlier(call, request.as_ref())? {
            return Ok(launched);
        }
        let id = RunId::new(entropy);
        let actor = &call.caller.actor;
        let session = new.session(actor, entropy.rotate_left(32));
        let overrides = new.overrides.take();
        let open_runs = self.open_runs(&session)?;
        let opening = launch::start(&id, new, session, &self.runs(&open_runs)?, actor)
            .map_err(|error| call.caller.explain(error))?;
        self.open_stream(&id, call.caller, request, opening)?;
        if let Some(edit) = overrides {
            let change = Command::ChangeSettings { edit, scope: None, expect: None };
            self.command(&id, call.caller.call(), &change)??;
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
        let request = call.keyed_request(&(parent, how))?;
        if let Some(launched) = self.launched_earlier(call, request.as_ref())? {
            return Ok(launched);
        }
        let actor = &call.caller.actor;
        let parent = self.run(parent)?.clone();
        launch::check_restart(&parent, how, actor).map_err(|error| call.caller.explain(error))?;
        if let Some(child) = &parent.restarted_as {
            launch::check_repeated_restart(&parent, self.run(child)?, how)?;
            return Ok(Launched { run: child.clone(), repeated: true });
        }
        let id = RunId::new(entropy);
        let open_runs = self.open_runs(&parent.conversation.session)?;
        let opening = launch::restart(&id, &parent, how, &self.runs(&open_runs)?, actor)
            .map_err(|error| call.caller.explain(error))?;
        self.open_stream(&id, call.caller, request, opening)?;
        Ok(Launched { run: id, repeated: false })
    }

    /// The session's runs that are unfinished or have messages to send, oldest first.
    pub fn open_runs(&mut self, session: &SessionId) -> Result<Vec<RunId>> {
        self.flush()?;
        let newest_first = self.reader.runs(Filter::open_in(session))?;
        Ok(newest_first.into_iter().rev().map(|summary| summary.id).collect())
    }

    /// The run that an earlier request with the same key created. Such keys are in the index stream.
    fn launched_earlier(
        &self,
        call: Call<'_>,
        request: Option<&KeyedRequest>,
    ) -> Result<Option<Launched>> {
        let Some(request) = request else { return Ok(None) };
        let index = self.reader.stream(&RunId::INDEX)?;
        let Some(earlier) = self.reader.keyed_event(&index, &request.id)? else { return Ok(None) };
        call.check_repeat(request, &earlier)?;
        match earlier.fact {
            Fact::RunIndexed { run, .. } => Ok(Some(Launched { run, repeated: true })),
            other => {
                Err(Error::mismatch("the event of this request ID", "run-indexed", other.kind()))
            }
        }
    }

    fn open_stream(
        &mut self,
        id: &RunId,
        caller: &Caller,
        request: Option<KeyedRequest>,
        opening: Opening,
    ) -> Result<()> {
        let Opening { decision: Decision { mut facts, new_values, .. }, links } = opening;
        self.save_values(&new_values)?;
        // A stream's key is the number of the index event that announces it.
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

        let mut loaded = Loaded::new(stream, Projection::begin(&created, self.reader)?);
        loaded.current_at = self.cache.data_version;
        self.reader.save_summary(&loaded.stream, &loaded.summary)?;
        self.touch(id);
        self.cache.runs.insert(id.clone(), loaded);
        self.append(id, caller, None, facts)?;
        for (other, fact) in links {
            self.append(&other, caller, None, vec![fact])?;
        }
        Ok(())
    }
}
