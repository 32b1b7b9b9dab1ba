//! What only a person may do, a person confirms. Where keys are enrolled, they sign it.
//!
//! Having a terminal does not show that a caller is a person, so it is enough only for what a model
//! or a controller could have done too. Anything else is refused with a [`Proposal`]. Whoever made
//! the call shows that to the person, and makes the call again with their [`Consent`].

use crate::decide::command::{self, Command};
use crate::decide::{Consequence, Decision, DecisionContext, Proposal};
use crate::json::to_canonical;
use crate::log::chain::Head;
use crate::log::fact::{Fact, Task};
use crate::log::{Act, Actor, ActorType, Event, Proof, Signature, Statement};
use crate::run::Run;
use crate::{Code, Error, Result, keys, limits};

/// A person's agreement to a statement.
#[derive(Clone, Debug, PartialEq)]
pub struct Consent {
    pub statement: Statement,
    /// Their SSH signature of it, if they gave one.
    pub ssh: Option<String>,
}

impl Consent {
    pub fn proof(&self) -> Proof {
        if self.ssh.is_some() { Proof::Signed } else { Proof::Confirmed }
    }

    pub fn signature(&self) -> Option<Signature> {
        Some(Signature { ssh: self.ssh.clone()?, statement: self.statement.clone() })
    }
}

/// The decision on a command, and whether it needs a person's consent.
#[derive(Clone, Debug)]
pub struct Ruling {
    pub decision: Decision,
    /// The act that it amounts to, if only a person may do that.
    pub reserved: Option<Act>,
}

impl Ruling {
    /// Decides on a command. A refusal says whether a person would have been allowed.
    pub fn on(run: &Run, command: &Command, context: DecisionContext<'_>) -> Result<Self> {
        let note = |refusal| note_if_person_may(refusal, run, command, context);
        let mut decision = command::decide(run, command, context).map_err(note)?;
        if let Some(Consequence::Refuse(refusal)) = &mut decision.consequence {
            *refusal = note(refusal.clone());
            return Ok(Self { decision, reserved: None });
        }
        let reserved =
            decision.facts.first().and_then(|first| reserved_act(run, command, first, context));
        Ok(Self { decision, reserved })
    }
}

/// The act that a person's `command` amounts to, if neither a model nor a controller could have given
/// it. `first` is the first fact that it yields.
pub fn reserved_act(
    run: &Run,
    command: &Command,
    first: &Fact,
    context: DecisionContext<'_>,
) -> Option<Act> {
    if context.actor.kind != ActorType::Human {
        return None;
    }
    let act = act_of(run, first)?;
    let model = Actor::new(ActorType::Session, run.conversation.session.as_str());
    // A controller chooses its own name, so it could take this person's.
    let controller = Actor::new(ActorType::Controller, &context.actor.name);
    let is_open_to_others =
        is_allowed(run, command, &controller, context) || is_allowed(run, command, &model, context);
    (!is_open_to_others).then_some(act)
}

/// Notes on a refusal whether a person would have been allowed.
fn note_if_person_may(
    refusal: Error,
    run: &Run,
    command: &Command,
    context: DecisionContext<'_>,
) -> Error {
    let could_be_for_person =
        refusal.code() == Code::NotPermitted && context.actor.kind != ActorType::Human;
    let person = Actor::new(ActorType::Human, "");
    if could_be_for_person && is_allowed(run, command, &person, context) {
        return refusal.for_person();
    }
    refusal
}

/// Checks that `given` is a consent to `act`, on a run whose stream ends at `head`. If there is none,
/// or the run has changed since it was given, the error carries a [`Proposal`].
pub fn require<'c>(
    run: &Run,
    head: Head,
    act: &Act,
    given: Option<&'c Consent>,
    describe: impl FnOnce() -> Result<String>,
) -> Result<&'c Consent> {
    if let Some(consent) = given
        && names(&consent.statement, run, act)
        && is_recent(consent.statement.head, head)
    {
        signing_key(run, consent.signature().as_ref())?;
        return Ok(consent);
    }
    let statement =
        Statement { act: act.clone(), definition: run.definition, head, run: run.id.clone() };
    Err(Proposal { description: describe()?, statement, signers: run.signers.clone() }.into())
}

/// Checks the proof on a recorded event, and returns the key that signed it. `reserved` is the act that
/// it amounts to, if only a person may do that. The statement's head is left to the caller.
pub fn check_recorded(run: &Run, event: &Event, reserved: Option<&Act>) -> Result<Option<String>> {
    let signature = event.signature.as_deref();
    let Some(act) = reserved else {
        return match signature {
            Some(_) => Err(Error::corrupt("it carries a signature of something else")),
            None => Ok(None),
        };
    };
    if signature.is_some_and(|signature| !names(&signature.statement, run, act)) {
        return Err(Error::corrupt("its signature is for another run, change or question"));
    }
    if event.actor.proof == Some(Proof::Terminal) {
        return Err(Error::corrupt("only a person may do that, and nobody confirmed it"));
    }
    signing_key(run, signature)
}

/// Only a person has a proof, and `signed` goes with a signature.
pub fn check_proof_fits(event: &Event) -> Result<()> {
    let Actor { proof, kind, .. } = event.actor;
    let is_signed = proof == Some(Proof::Signed);
    if (proof.is_some() && kind != ActorType::Human) || is_signed != event.signature.is_some() {
        return Err(Error::corrupt("its proof does not fit its actor or its signature"));
    }
    Ok(())
}

/// The key that made the signature. A run that has keys must have a signature by one of them.
fn signing_key(run: &Run, signature: Option<&Signature>) -> Result<Option<String>> {
    let verify =
        |signature: &Signature| keys::verify(&to_canonical(&signature.statement), &signature.ssh);
    let key = signature.map(verify).transpose()?;
    if run.signers.is_empty() || key.as_ref().is_some_and(|key| run.signers.contains(key)) {
        return Ok(key);
    }
    let message = "only a person may do that, and none of the run's keys has signed it";
    Err(Error::new(Code::NotPermitted, message))
}

fn names(statement: &Statement, run: &Run, act: &Act) -> bool {
    statement.run == run.id && statement.definition == run.definition && statement.act == *act
}

fn is_recent(named: Head, current: Head) -> bool {
    let is_earlier = named.length < current.length;
    named == current || (is_earlier && current.length - named.length < limits::STATEMENT_AGE)
}

/// No other kind of fact is ever reserved for a person.
fn act_of(run: &Run, fact: &Fact) -> Option<Act> {
    match fact {
        Fact::SettingsChanged(change) => Some(Act::Change {
            change: change.change,
            patch: change.patch.clone(),
            scope: change.scope.clone(),
        }),
        Fact::StepFinished(finish) => match &run.attempt()?.task {
            Task::Checkpoint { prompt, .. } => Some(Act::Answer {
                answer: finish.result.output.clone(),
                note: finish.note.clone(),
                question: prompt.clone(),
                request: run.request(&finish.step),
            }),
            _ => None,
        },
        Fact::FollowUpRemoved { id } => Some(Act::RemoveFollowUp { id: id.clone() }),
        Fact::Resumed {} => Some(Act::Accept {
            host: run.conversation.host.clone(),
            pause: run.pause.as_ref()?.event,
        }),
        _ => None,
    }
}

fn is_allowed(run: &Run, command: &Command, actor: &Actor, context: DecisionContext<'_>) -> bool {
    let decision = command::decide(run, command, DecisionContext { actor, ..context });
    decision.is_ok_and(|decision| !matches!(decision.consequence, Some(Consequence::Refuse(_))))
}
