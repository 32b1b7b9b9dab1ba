//! Creating streams, for new runs and for restarts.

use midrun_core::decide::command::Command;
use midrun_core::decide::launch::{Configured, Neighbours, NewRun, Opening, Restart};
use midrun_core::decide::standing::{self, Search};
use midrun_core::decide::{Call, Caller, Decision, launch, redaction};
use midrun_core::log::chain::Head;
use midrun_core::log::fact::Fact;
use midrun_core::log::{Actor, KeyedRequest, RunId, SessionId, Values};
use midrun_core::run::Run;
use midrun_core::{Error, Result};
use midrun_projections::{Launched, Projection};
use rusqlite::params;

use crate::transaction::{FirstEvent, insert};
use crate::{Filter, Loaded, Stream, Transaction};

impl Transaction<'_> {
    /// `entropy` is random bits for the run's ID, and for its session's if it needs one.
    pub fn create(
        &mut self,
        call: Call<'_>,
        entropy: u64,
        new: &NewRun<'_>,
        configured: &Configured,
    ) -> Result<Launched> {
        let request = call.keyed_request(&new.content())?;
        if let Some(launched) = self.launched_earlier(call, request.as_ref())? {
            return Ok(launched);
        }
        let secrets = self.cache.secrets_of(new.definition);
        secrets.refuse_in("the request ID", &call.key)?;
        new.check_holds_none(&secrets)?;
        let id = RunId::new(entropy);
        let actor = &call.caller.actor;
        let session = new.session(actor, configured, entropy.rotate_left(32));
        let open_runs = self.open_runs(&session)?;
        let decided_in = self.decided_in(Search::for_start(&new.definition.root().name), actor)?;
        self.runs(&open_runs)?;
        let open: Vec<&Loaded> = open_runs.iter().map(|id| &self.cache.runs[id]).collect();
        let heads: Vec<Head> = open.iter().map(|loaded| loaded.stream.head).collect();
        let runs: Vec<&Run> = open.into_iter().map(Loaded::run).collect();
        let neighbours = Neighbours { open_runs: &runs, decided_in: decided_in.as_ref() };
        let start = |_: &dyn Values| {
            launch::start(&id, new.clone(), session.clone(), configured, neighbours, actor)
        };
        let opening = self
            .evaluate(&(&id, heads, &decided_in), start)?
            .map_err(|error| call.caller.explain(error))?;
        self.open_stream(&id, call.caller, request, opening)?;
        if let Some(edit) = new.overrides.clone() {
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
        let search = Search::for_restart(&parent, self.reader.stream(&parent.id)?.key);
        let decided_in = self.decided_in(search, actor)?;
        let neighbours =
            Neighbours { open_runs: &self.runs(&open_runs)?, decided_in: decided_in.as_ref() };
        let opening = launch::restart(&id, &parent, how, neighbours, actor)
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

    /// A run in which a decision stands. That binds only models, so nobody else waits for the search.
    fn decided_in(&mut self, mut search: Search<'_>, actor: &Actor) -> Result<Option<RunId>> {
        if !actor.is_model() {
            return Ok(None);
        }
        for summary in self.reader.runs(Filter { open: true, ..Filter::default() })? {
            let is_candidate = summary.workflow == search.workflow() && summary.ended.is_none();
            // A run that cannot be read may hold anything.
            if is_candidate && self.run(&summary.id).map_or(true, standing::holds_decision) {
                return Ok(Some(summary.id));
            }
        }
        let index = self.reader.stream(&RunId::INDEX)?;
        self.reader.latest(&index, Search::KINDS, |record| search.visit(&record.event))?;
        Ok(search.found)
    }

    /// The run that an earlier request with the same key created. Such keys are in the index stream.
    fn launched_earlier(
        &self,
        call: Call<'_>,
        request: Option<&KeyedRequest>,
    ) -> Result<Option<Launched>> {
        let Some(request) = request else { return Ok(None) };
        let index = self.reader.stream(&RunId::INDEX)?;
        let Some(earlier) = self.reader.repeated_event(&index, call, request)? else {
            return Ok(None);
        };
        match earlier?.fact {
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
        if self.save_values(new_values)? {
            return Err(redaction::was_erased());
        }
        // A stream's key is the number of the index event that announces it.
        let key = self.reader.stream(&RunId::INDEX)?.head.length + 1;
        let mut stream = Stream { key, id: id.clone(), head: Head::default() };
        self.reader.execute(
            "INSERT INTO streams VALUES (?1, ?2, 0, zeroblob(32))",
            params![key, id.as_str()],
        )?;
        let (created, _) = insert(
            self.reader,
            &mut stream,
            caller,
            self.now,
            FirstEvent::default(),
            facts.remove(0),
        )?;
        self.append_to_index(
            caller,
            FirstEvent { request, consent: None },
            Fact::RunIndexed { hash: created.hash, run: id.clone() },
        )?;

        let mut loaded = Loaded::new(stream, Projection::begin(&created, self.reader)?);
        loaded.current_at = self.cache.data_version;
        self.reader.save_summary(&loaded.stream, &loaded.summary)?;
        self.touch(id);
        self.cache.runs.insert(id.clone(), loaded);
        self.append(id, caller, FirstEvent::default(), facts)?;
        for (other, fact) in links {
            self.append(&other, caller, FirstEvent::default(), vec![fact])?;
        }
        Ok(())
    }
}
