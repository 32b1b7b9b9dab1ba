//! The one commit path: look up the idempotency key, ask the core to decide, and append its facts.

use std::sync::Arc;

use midrun_core::decide::command::Command;
use midrun_core::decide::owner::OwnerCommand;
use midrun_core::decide::{
    Call, Caller, Consequence, Decision, DecisionContext, Proposal, command, consent, owner,
};
use midrun_core::log::RunId;
use midrun_core::message::{Outgoing, compose};
use midrun_core::run::Message;
use midrun_core::workflow::Definition;
use midrun_core::{Code, Error, Result};
use midrun_projections::Committed;

use crate::transaction::FirstEvent;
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
            && let Some(earlier) = self.reader.repeated_event(&loaded.stream, call, request)?
        {
            return Ok(earlier.map(|event| Committed { event: Some(event), repeated: true }));
        }

        let run = loaded.run();
        let context = self.context(call, &definition);
        let explain = |refusal| {
            call.caller.explain(consent::note_if_person_may(refusal, run, command, context))
        };
        let decision = match command::decide(run, command, context) {
            Ok(decision) => decision,
            Err(refusal) => return Ok(Err(explain(refusal))),
        };
        if let Some(Consequence::Refuse(refusal)) = decision.consequence {
            let refusal = explain(refusal);
            // A refusal does not use up its key.
            self.append(id, call.caller, FirstEvent::default(), decision.facts)?;
            return Ok(Err(refusal));
        }

        let mut extras = FirstEvent { request, consent: None };
        if let Some(first) = decision.facts.first()
            && let Some(act) = consent::reserved_act(run, command, first, context)
        {
            let describe = || Proposal::describe(run, command, &act, self.reader);
            match consent::require(run, loaded.stream.head, &act, call.consent, describe) {
                Ok(consent) => extras.consent = Some(consent),
                Err(refusal) => return Ok(Err(refusal)),
            }
        }
        self.save_values(&decision.new_values)?;
        let first = self.append(id, call.caller, extras, decision.facts)?;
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
        let recorded = self.append(id, caller, FirstEvent::default(), facts)?.is_some();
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
