//! Pausing, resuming, cancelling and moving a run.

use super::{Settle, not_for_models};
use crate::actor::Actor;
use crate::decision::{Context, Decision};
use crate::fact::{
    Conversation, End, Ending, Fact, Finish, Hold, HoldCause, Host, Outcome, Presentation,
    StepResult, StopCause, Subject, TurnEnd,
};
use crate::run::Run;
use crate::{Result, duty};

pub fn pause() -> Decision {
    Fact::Paused(Hold { cause: HoldCause::Requested, detail: None }).into()
}

pub fn resume(run: &Run, settle: Option<Settle>, cx: Context<'_>) -> Result<Decision> {
    let mut decision = Decision::default();
    if run.hold.as_ref().is_some_and(|held| !held.yields_to_session()) {
        not_for_models(cx.actor, "lift a pause that it did not ask for")?;
    }
    // A keyed request is recorded even if idle, so that repeating it cannot lift a later pause.
    if run.hold.is_some() || cx.key.is_some() {
        decision.record(Fact::Resumed {});
    }
    let Some(settle) = settle else { return Ok(decision) };
    not_for_models(cx.actor, "retry or skip what is uncertain")?;
    if let Some(step) = run.uncertain().filter(|_| run.ended.is_none()) {
        let skipped = StepResult { error: None, outcome: Outcome::Skipped, output: None };
        decision.record(match settle {
            Settle::Retry => Fact::StepRetried { attempt: step.attempt },
            Settle::Skip => Finish::new(step.clone(), skipped).into(),
        });
    }
    if let Some(message) = run.doubted() {
        decision.record(match settle {
            Settle::Retry => Fact::MessageReleased { message },
            Settle::Skip => Fact::MessageSkipped { message },
        });
    }
    Ok(decision)
}

pub fn cancel(run: &Run, actor: &Actor) -> Decision {
    if let Some(message) = run.turn_after_end() {
        return stop_turn(run, message);
    }
    let mut decision = Decision::default();
    decision.facts.extend(run.attempt().map(|attempt| duty::stop(attempt, StopCause::Cancelled)));
    let reason = format!("cancelled by a {}", actor.kind);
    let notice = format!("The `{}` run {} was {reason}.", run.workflow, run.id);
    let presentation = Presentation::NotNeeded;
    decision.record(Fact::RunEnded(Ending {
        output: None,
        presentation,
        reason: Some(reason),
        status: End::Cancelled,
    }));
    // Elsewhere the owner, if there is one, prints the ending, and nobody else is listening.
    if run.conversation.host == Host::Connected {
        let text = decision.stash.text(&notice, vec![]);
        decision.queue(run, Subject::Notice(text));
    }
    decision
}

/// Stops a closing or follow-up turn. As when the user aborts one, the rest of the queue is held.
fn stop_turn(run: &Run, message: u64) -> Decision {
    let mut decision = Decision::default();
    if run.outbox.unsent().next().is_some() {
        decision.record(Fact::Paused(Hold { cause: HoldCause::Aborted, detail: None }));
    }
    decision.record(Fact::TurnEnded { end: TurnEnd::Aborted, message });
    decision
}

pub fn change_folder(run: &Run, folder: &str, actor: &Actor) -> Result<Decision> {
    if folder == run.folder {
        return Ok(Decision::default());
    }
    // The workflow's commands would run on whatever is there, with the owner's rights.
    not_for_models(actor, "move a run to another folder")?;
    Ok(Fact::FolderChanged { folder: folder.into() }.into())
}

pub fn relocate(run: &Run, to: &Conversation, actor: &Actor) -> Result<Decision> {
    if *to == run.conversation {
        return Ok(Decision::default());
    }
    // An agent command is code that the next owner runs, with that owner's rights.
    not_for_models(actor, "move a run to another session or agent")?;
    let mut decision = Decision::default();
    if to.session != run.conversation.session || run.conversation.host == Host::Connected {
        decision.facts.extend(duty::lose_flight(run));
    }
    decision.record(Fact::RunMoved(to.clone()));
    Ok(decision)
}
