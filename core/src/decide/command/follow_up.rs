//! Queueing and removing follow-ups. When one is sent is decided in [`message_order`](crate::decide::message_order).

use crate::decide::{Decision, DecisionContext};
use crate::log::fact::Fact;
use crate::log::{Actor, ActorType, FollowUpId};
use crate::run::{DeliveryState, FollowUp, Run, Stage};
use crate::text::clip;
use crate::{Advice, Code, Error, Result, limits};

pub fn queue(run: &Run, prompt: &str, context: DecisionContext<'_>) -> Result<Decision> {
    if prompt.trim().is_empty() {
        return Err(Error::new(Code::LimitExceeded, "the follow-up is blank")
            .with_hint("give the prompt that should be sent after the run"));
    }
    limits::FOLLOW_UP.check(prompt.len())?;
    context.secrets.refuse_in("the follow-up", &prompt)?;
    limits::UNSENT_FOLLOW_UPS.check(run.outbox.unsent().count() + 1)?;
    limits::FOLLOW_UPS.check(run.outbox.follow_ups.len() + 1)?;
    let order = run.outbox.follow_ups.len() as u64 + 1;
    let mut decision = Decision::default();
    let prompt = decision.new_values.payload(prompt.into());
    let id = FollowUpId::new(&run.id, context.key, order);
    decision.record(Fact::FollowUpQueued { id, message: run.outbox.issued + 1, order, prompt });
    Ok(decision)
}

pub fn remove(run: &Run, id: &str, actor: &Actor) -> Result<Decision> {
    let follow_up = find_follow_up(run, id)?;
    // An outside agent goes by the same name as any script.
    let is_own =
        actor.is_same_as(&follow_up.actor) && (follow_up.actor.is_model() || !actor.is_model());
    if actor.kind != ActorType::Human && !is_own {
        let message = format!(
            "follow-up {} was queued by another actor, a {}",
            follow_up.order, follow_up.actor.kind
        );
        return Err(
            Error::new(Code::NotPermitted, message).with_hint("a person can remove any follow-up")
        );
    }
    let too_late = |state: &str, hint: Advice| {
        Err(Error::new(Code::RunFinished, format!("follow-up {} {state}", follow_up.order))
            .with_hint(hint))
    };
    let is_at = |stage| run.outbox.in_flight_at(follow_up.message, stage).is_some();
    match follow_up.delivery {
        _ if is_at(Stage::Claimed) => too_late("is being sent", Advice::CancelTurn),
        _ if is_at(Stage::Doubted) => too_late("may have been sent", Advice::SkipMessage),
        DeliveryState::Unsent => Ok(Fact::FollowUpRemoved { id: follow_up.id.clone() }.into()),
        DeliveryState::Removed | DeliveryState::Cancelled => Ok(Decision::default()),
        DeliveryState::Sent => {
            too_late("has been sent", "tell the agent in the conversation instead".into())
        }
    }
}

/// The follow-up with this order number, ID, or unique prefix of its ID.
pub fn find_follow_up<'a>(run: &'a Run, name: &str) -> Result<&'a FollowUp> {
    // Every ID begins with this, so it does not count as a prefix of any.
    let may_be_id = name.len() > "follow-up-".len();
    let mut matches = run.outbox.follow_ups.iter().filter(|follow_up| {
        name.parse() == Ok(follow_up.order)
            || (may_be_id && follow_up.id.as_str().starts_with(name))
    });
    if let (Some(only), None) = (matches.next(), matches.next()) {
        return Ok(only);
    }
    let message = format!("`{}` names no single follow-up of {}", clip(name, 60), run.id);
    Err(Error::new(Code::NotFound, message).with_hint(Advice::SeeFollowUps))
}
