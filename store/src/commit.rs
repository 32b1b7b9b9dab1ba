//! The one commit path: look up the request ID, decide, append.

use std::sync::Arc;

use midrun_core::actor::Caller;
use midrun_core::command::{self, Command};
use midrun_core::decision::{Context, Decision, Sequel};
use midrun_core::duty::{self, Duty};
use midrun_core::event::{Event, Request};
use midrun_core::id::{RequestKey, RunId, check_name};
use midrun_core::message::{Outgoing, compose};
use midrun_core::run::Message;
use midrun_core::workflow::Definition;
use midrun_core::{Code, Error, Result};
use serde::Serialize;

use crate::{Lease, Stream, Transaction};

/// Who is writing, and under which request ID.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    pub caller: &'a Caller,
    pub key: Option<&'a RequestKey>,
}

/// A command that has been carried out.
#[derive(Clone, Debug, PartialEq)]
pub struct Committed {
    /// Its first event. There is none if it found nothing to do.
    pub event: Option<Event>,
    /// It was carried out by an earlier request with the same ID.
    pub repeated: bool,
}

impl Committed {
    /// The receipt that `read` finds in its event.
    pub fn receipt<T>(self, read: fn(Event, bool) -> Option<T>) -> Result<T> {
        let receipt = self.event.and_then(|event| read(event, self.repeated));
        receipt.ok_or_else(|| Error::corrupt("the event of this request is of another type"))
    }
}

impl Call<'_> {
    pub(crate) fn request(self, content: &impl Serialize) -> Result<Option<Request>> {
        let Some(key) = self.key else { return Ok(None) };
        check_name("request ID", key.as_str())?;
        Ok(Some(Request::new(key.clone(), content)))
    }

    /// Tells a refused caller how it was classified.
    pub fn explain(self, error: Error) -> Error {
        if error.code() == Code::NotPermitted {
            error.and(self.caller.explanation())
        } else {
            error
        }
    }
}

impl Transaction<'_> {
    /// Carries out a command. The inner error is a refusal, after which the transaction can go on and
    /// must still be committed, since a refusal may itself be recorded.
    pub fn command(
        &mut self,
        id: &RunId,
        call: Call<'_>,
        command: &Command,
    ) -> Result<Result<Committed>> {
        let definition = self.definition(id)?;
        let (loaded, actor) = (&self.cache.runs[id], &call.caller.actor);
        let request = match call.request(command) {
            Ok(request) => request,
            Err(error) => return Ok(Err(error)),
        };
        if let Some(earlier) = self.earlier(&loaded.stream, call, request.as_ref())? {
            return Ok(earlier.map(|event| Committed { event: Some(event), repeated: true }));
        }
        let cx = Context {
            actor,
            key: call.key,
            now: self.now,
            definition: &definition,
            values: self.reader,
        };
        let Decision { facts, stash, sequel } = match command::decide(loaded.run(), command, cx) {
            Ok(decision) => decision,
            Err(error) => return Ok(Err(call.explain(error))),
        };
        self.store(&stash)?;
        if let Some(Sequel::Refuse(error)) = sequel {
            // A refusal does not use up its request ID.
            self.append(id, call.caller, None, facts)?;
            return Ok(Err(call.explain(error)));
        }
        let first = self.append(id, call.caller, request, facts)?;
        Ok(Ok(Committed { event: first.map(|record| record.event), repeated: false }))
    }

    /// Carries out an owner's duty. Returns whether it recorded anything, and what is to follow.
    pub fn duty(
        &mut self,
        lease: &Lease,
        id: &RunId,
        duty: Duty<'_>,
    ) -> Result<(bool, Option<Sequel>)> {
        self.check_lease(lease)?;
        let definition = self.definition(id)?;
        let run = self.cache.runs[id].run();
        if run.conversation.session != lease.session {
            return Err(Error::new(
                Code::SessionBusy,
                format!("{id} has moved to another session"),
            ));
        }
        let caller = &Caller::OWNER;
        let cx = Context {
            actor: &caller.actor,
            key: None,
            now: self.now,
            definition: &definition,
            values: self.reader,
        };
        let Decision { facts, stash, sequel } = duty::decide(run, duty, cx)?;
        self.store(&stash)?;
        Ok((self.append(id, caller, None, facts)?.is_some(), sequel))
    }

    pub fn compose(&mut self, id: &RunId, message: &Message) -> Result<Outgoing> {
        let definition = self.definition(id)?;
        compose(self.cache.runs[id].run(), message, &definition, self.reader)
    }

    /// Refreshes the run, and returns what it recorded.
    pub fn definition(&mut self, id: &RunId) -> Result<Arc<Definition>> {
        let hash = self.run(id)?.definition;
        self.cache.definition(self.reader, hash)
    }

    /// The event of an earlier request with this ID, or the conflict with it.
    pub(crate) fn earlier(
        &self,
        stream: &Stream,
        call: Call<'_>,
        request: Option<&Request>,
    ) -> Result<Option<Result<Event>>> {
        let Some(request) = request else { return Ok(None) };
        let Some(number) = self.reader.request(stream, &request.id)? else { return Ok(None) };
        let event = self.reader.record(stream, number)?.event;
        if event.request.as_ref() == Some(request) && event.actor == call.caller.actor {
            return Ok(Some(Ok(event)));
        }
        let how = if event.actor == call.caller.actor {
            "with other content"
        } else {
            "by another actor"
        };
        Ok(Some(Err(Error::new(
            Code::RequestConflict,
            format!("the request ID `{}` was used {how}", request.id),
        )
        .with_hint("use a new request ID for a new request"))))
    }
}
