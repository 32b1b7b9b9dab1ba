//! Queueing and removing follow-ups.

use crate::actor::{Actor, ActorType};
use crate::decision::{Context, Decision};
use crate::fact::Fact;
use crate::id::FollowUpId;
use crate::run::{Fate, FollowUp, Run, Stage};
use crate::text::clip;
use crate::{Code, Error, Result, limits};

pub fn queue(run: &Run, prompt: &str, cx: Context<'_>) -> Result<Decision> {
    if prompt.trim().is_empty() {
        return Err(Error::new(Code::LimitExceeded, "the follow-up is blank")
            .with_hint("give the prompt that should be sent after the run"));
    }
    limits::FOLLOW_UP.check(prompt.len())?;
    limits::UNSENT_FOLLOW_UPS.check(run.outbox.unsent().count() + 1)?;
    limits::FOLLOW_UPS.check(run.outbox.follow_ups.len() + 1)?;
    let order = run.outbox.follow_ups.len() as u64 + 1;
    let mut decision = Decision::default();
    let prompt = decision.stash.payload(prompt.into());
    let id = FollowUpId::new(&run.id, cx.key, order);
    decision.record(Fact::FollowUpQueued { id, message: run.outbox.issued + 1, order, prompt });
    Ok(decision)
}

pub fn remove(run: &Run, id: &str, actor: &Actor) -> Result<Decision> {
    let follow_up = run.follow_up(id)?;
    if actor.kind != ActorType::Human && *actor != follow_up.actor {
        let message = format!(
            "follow-up {} was queued by another actor, a {}",
            follow_up.order, follow_up.actor.kind
        );
        return Err(
            Error::new(Code::NotPermitted, message).with_hint("a person can remove any follow-up")
        );
    }
    let too_late = |state: &str, hint: &str| {
        Err(Error::new(Code::RunFinished, format!("follow-up {} {state}", follow_up.order))
            .with_hint(hint))
    };
    let is_at = |stage| run.outbox.flying(follow_up.message, stage).is_some();
    match follow_up.fate {
        _ if is_at(Stage::Claimed) => {
            too_late("is being sent", "once its turn has begun, `midrun cancel` stops it")
        }
        _ if is_at(Stage::Doubted) => {
            too_late("may have been sent", "`midrun resume --skip` gives it up")
        }
        Fate::Unsent => Ok(Fact::FollowUpRemoved { id: follow_up.id.clone() }.into()),
        Fate::Removed | Fate::Cancelled => Ok(Decision::default()),
        Fate::Sent => too_late("has been sent", "tell the agent in the conversation instead"),
    }
}

impl Run {
    /// The follow-up with this order number, ID, or unique prefix of its ID.
    pub fn follow_up(&self, name: &str) -> Result<&FollowUp> {
        let named = |it: &&FollowUp| {
            name.parse() == Ok(it.order) || (name.len() > 10 && it.id.as_str().starts_with(name))
        };
        let mut matches = self.outbox.follow_ups.iter().filter(named);
        matches.next().filter(|_| matches.next().is_none()).ok_or_else(|| {
            Error::new(
                Code::NotFound,
                format!("`{}` names no single follow-up of {}", clip(name, 60), self.id),
            )
            .with_hint("`midrun status` lists them")
        })
    }
}
