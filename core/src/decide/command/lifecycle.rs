//! Cancelling a run, and moving it to another folder, session or agent.

use crate::Result;
use crate::decide::interruption::{lose_message, stop_attempt};
use crate::decide::{Decision, deny_to_models, deny_to_sessions};
use crate::log::Actor;
use crate::log::fact::{
    Conversation, End, Ending, Fact, Pause, PauseCause, Presentation, StopCause, Subject, TurnEnd,
};
use crate::run::Run;

pub fn cancel(run: &Run, actor: &Actor) -> Decision {
    if let Some(message) = run.turn_after_end() {
        return stop_turn(run, message);
    }
    let mut decision = Decision::default();
    if let Some(attempt) = run.attempt() {
        decision.record(stop_attempt(attempt, StopCause::Cancelled));
    }
    let reason = format!("cancelled by a {}", actor.kind);
    let notice = format!("The `{}` run {} was {reason}.", run.workflow, run.id);
    decision.record(Fact::RunEnded(Ending {
        output: None,
        presentation: Presentation::NotNeeded,
        reason: Some(reason),
        status: End::Cancelled,
    }));
    // An agent that remembers the run must hear that it is over. A person is shown the ending anyway.
    if run.agent().keeps_transcript {
        let text = decision.new_values.text(&notice, Vec::new());
        decision.queue(run, Subject::Notice(text));
    }
    decision
}

/// Stops a closing or follow-up turn. As when the user aborts one, the rest of the queue is paused.
fn stop_turn(run: &Run, message: u64) -> Decision {
    let mut decision = Decision::default();
    if run.outbox.has_unsent() {
        decision.record(Fact::Paused(Pause { cause: PauseCause::Aborted, detail: None }));
    }
    decision.record(Fact::TurnEnded { end: TurnEnd::Aborted, message });
    decision
}

pub fn change_folder(run: &Run, folder: &str, actor: &Actor) -> Result<Decision> {
    if folder == run.folder {
        return Ok(Decision::default());
    }
    // The workflow's commands would run on whatever is there, with the owner's rights.
    deny_to_models(actor, "move a run to another folder")?;
    Ok(Fact::FolderChanged { folder: folder.into() }.into())
}

pub fn move_to(run: &Run, to: &Conversation, actor: &Actor) -> Result<Decision> {
    if *to == run.conversation {
        return Ok(Decision::default());
    }
    // An agent command is code that the next owner runs, with that owner's rights.
    deny_to_sessions(actor, "move a run to another session or agent")?;
    let mut decision = Decision::default();
    // The next owner could not ask the old agent about a message in flight, or recover it from the old session.
    if to.session != run.conversation.session || run.agent().keeps_transcript {
        decision.facts.extend(lose_message(run));
    }
    decision.record(Fact::RunMoved(to.clone()));
    Ok(decision)
}
