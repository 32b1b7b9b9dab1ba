//! The one commit path: look up the idempotency key, ask the core to decide, and append its facts.

use std::sync::Arc;

use midrun_core::decide::command::Command;
use midrun_core::decide::owner::OwnerCommand;
use midrun_core::decide::{Call, Caller, Consequence, Decision, DecisionContext, command, owner};
use midrun_core::log::RunId;
use midrun_core::message::{Outgoing, compose};
use midrun_core::run::Message;
use midrun_core::workflow::Definition;
use midrun_core::{Code, Error, Result};
use midrun_projections::Committed;

use crate::{Lease, Transaction};

/// What came of an owner's command.
#[derive(Debug, Default)]
pub struct OwnerOutcome {
    pub recorded: bool,
    pub consequence: Option<Consequence>,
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
        let loaded = &self.cache.runs[id];
        let request = match call.keyed_request(command) {
            Ok(request) => request,
            Err(error) => return Ok(Err(error)),
        };
        if let Some(request) = &request
            && let Some(earlier) = self.reader.keyed_event(&loaded.stream, &request.id)?
        {
            let checked = call.check_repeat(request, &earlier);
            return Ok(checked.map(|()| Committed { event: Some(earlier), repeated: true }));
        }

        let decision = match command::decide(loaded.run(), command, self.context(call, &definition))
        {
            Ok(decision) => decision,
            Err(refusal) => return Ok(Err(call.caller.explain(refusal))),
        };
        self.save_values(&decision.new_values)?;
        if let Some(Consequence::Refuse(refusal)) = decision.consequence {
            // A refusal does not use up its key.
            self.append(id, call.caller, None, decision.facts)?;
            return Ok(Err(call.caller.explain(refusal)));
        }
        let first = self.append(id, call.caller, request, decision.facts)?;
        Ok(Ok(Committed { event: first.map(|record| record.event), repeated: false }))
    }

    /// Carries out a command of the owner that holds `lease`.
    pub fn owner_command(
        &mut self,
        lease: &Lease,
        id: &RunId,
        command: OwnerCommand<'_>,
    ) -> Result<OwnerOutcome> {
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
        let Decision { facts, new_values, consequence } =
            owner::decide(run, command, self.context(caller.call(), &definition))?;
        self.save_values(&new_values)?;
        let recorded = self.append(id, caller, None, facts)?.is_some();
        Ok(OwnerOutcome { recorded, consequence })
    }

    /// The text of one of the run's messages.
    pub fn compose(&mut self, id: &RunId, message: &Message) -> Result<Outgoing> {
        let definition = self.definition(id)?;
        compose(self.cache.runs[id].run(), message, &definition, self.reader)
    }

    /// Brings the run up to date, and returns the workflow that it recorded.
    fn definition(&mut self, id: &RunId) -> Result<Arc<Definition>> {
        let hash = self.run(id)?.definition;
        self.cache.definition(self.reader, hash)
    }

    fn context<'a>(&'a self, call: Call<'a>, definition: &'a Definition) -> DecisionContext<'a> {
        DecisionContext {
            actor: &call.caller.actor,
            key: call.key,
            now: self.now,
            definition,
            values: self.reader,
        }
    }
}
