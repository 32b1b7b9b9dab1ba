//! The one commit path: look up the idempotency key, ask the core to decide, and append its facts.

use midrun_core::decide::command::Command;
use midrun_core::decide::consent::Ruling;
use midrun_core::decide::owner::OwnerCommand;
use midrun_core::decide::{
    Call, Caller, Consequence, Decision, DecisionContext, Proposal, consent, owner,
};
use midrun_core::log::{RunId, Values};
use midrun_core::message::{Outgoing, compose};
use midrun_core::run::Message;
use midrun_core::{Code, Error, Result};
use midrun_projections::Committed;

use crate::transaction::FirstEvent;
use crate::{KnownWorkflow, Lease, Transaction};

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
        let workflow = self.workflow(id)?;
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
        let Call { caller, key, .. } = call;
        let head = loaded.stream.head;
        let decide =
            |values: &dyn Values| Ruling::on(run, command, self.context(call, &workflow, values));
        let Ruling { decision, reserved } =
            match self.evaluate(&(head, &caller.actor, key, command), decide)? {
                Ok(ruling) => ruling,
                Err(refusal) => return Ok(Err(caller.explain(refusal))),
            };
        if let Some(Consequence::Refuse(refusal)) = decision.consequence {
            // A refusal does not use up its key.
            self.append(id, caller, FirstEvent::default(), decision.facts)?;
            return Ok(Err(caller.explain(refusal)));
        }

        let mut extras = FirstEvent { request, consent: None };
        if let Some(act) = reserved {
            let describe = || Proposal::describe(run, command, &act, self.reader);
            match consent::require(run, head, &act, call.consent, describe) {
                Ok(consent) => extras.consent = Some(consent),
                Err(refusal) => return Ok(Err(refusal)),
            }
        }
        self.save_values(decision.new_values)?;
        let first = self.append(id, caller, extras, decision.facts)?;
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
        let workflow = self.workflow(id)?;
        let loaded = &self.cache.runs[id];
        let run = loaded.run();
        if run.conversation.session != lease.session {
            return Err(Error::new(
                Code::SessionBusy,
                format!("{id} has moved to another session"),
            ));
        }
        let caller = &Caller::OWNER;
        let decide = |values: &dyn Values| {
            owner::decide(run, command, self.context(caller.call(), &workflow, values))
        };
        let Decision { facts, new_values, consequence } =
            self.evaluate(&(loaded.stream.head, command), decide)??;
        self.save_values(new_values)?;
        let recorded = self.append(id, caller, FirstEvent::default(), facts)?.is_some();
        Ok(OwnerOutcome { recorded, consequence })
    }

    /// The text of one of the run's messages.
    pub fn compose(&mut self, id: &RunId, message: &Message) -> Result<Outgoing> {
        let workflow = self.workflow(id)?;
        compose(
            self.cache.runs[id].run(),
            message,
            &workflow.definition,
            self.reader,
            &workflow.secrets,
        )
    }

    /// Brings the run up to date, and returns the workflow that it recorded.
    fn workflow(&mut self, id: &RunId) -> Result<KnownWorkflow> {
        let hash = self.run(id)?.definition;
        self.cache.workflow(self.reader, hash)
    }

    fn context<'a>(
        &self,
        call: Call<'a>,
        workflow: &'a KnownWorkflow,
        values: &'a dyn Values,
    ) -> DecisionContext<'a> {
        DecisionContext {
            actor: &call.caller.actor,
            key: call.key,
            now: self.now,
            definition: &workflow.definition,
            values,
            secrets: &workflow.secrets,
        }
    }
}
