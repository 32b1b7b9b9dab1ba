//! An event in one line, for the log, the viewer and the commentary on a live run.

use midrun_core::Hash;
use midrun_core::json::abbreviate;
use midrun_core::log::fact::{
    End, Fact, Finish, NodeKind, Outcome, Step, StopCause, Subject, TurnEnd,
};
use midrun_core::log::{ActorType, Event, Payload, Proof, Record, RunId};
use midrun_core::text::{clip, count};
use midrun_core::time::Timestamp;
use serde::Serialize;

use crate::Detail;
use crate::history::summarise;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Line {
    pub stream: RunId,
    pub number: u64,
    pub at: Timestamp,
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub actor: ActorType,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
    pub hash: Hash,
    /// One word for what happened.
    pub label: &'static str,
    pub summary: String,
    #[serde(skip)]
    pub tone: Tone,
    /// The event as it is stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<Event>,
}

/// How a surface should colour a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tone {
    /// Bookkeeping, which a commentary leaves out.
    Quiet,
    Plain,
    Good,
    /// Someone changed the run's course.
    Steered,
    Warning,
    Bad,
}

impl Line {
    pub fn of(Record { hash, event }: &Record, detail: Detail) -> Self {
        let (tone, label, summary) = describe(event);
        Self {
            stream: event.stream.clone(),
            number: event.number,
            at: event.at,
            kind: event.fact.kind(),
            actor: event.actor.kind,
            proof: event.actor.proof,
            hash: *hash,
            label,
            summary: clip(&summary, 400).into(),
            tone,
            event: detail.reveal(|| event.clone()),
        }
    }
}

/// The tone, label and summary of an event.
fn describe(event: &Event) -> (Tone, &'static str, String) {
    use Tone::{Bad, Good, Plain, Quiet, Steered, Warning};
    let by = match event.actor.kind {
        ActorType::Session => "the model",
        ActorType::Human => match event.actor.proof {
            Some(Proof::Terminal) => "a person, at a terminal",
            Some(Proof::Confirmed) => "a person, confirmed",
            Some(Proof::Signed) => "a person, signed",
            None => "a person",
        },
        ActorType::Controller if event.actor.is_model() => "a controller that is an agent",
        ActorType::Controller => "a controller",
        ActorType::Policy => "midrun",
    };
    let because = |reason: &Option<String>| {
        reason.as_ref().map_or(String::new(), |reason| format!(": {reason}"))
    };
    match &event.fact {
        Fact::RunCreated(creation) => {
            (Plain, "Created", format!("a run of {}, by {by}", creation.workflow))
        }
        Fact::RunMoved(_) => (Quiet, "Moved", format!("to another session or agent, by {by}")),
        Fact::FolderChanged { folder } => {
            (Steered, "Moved", format!("to the folder {folder}, by {by}"))
        }
        Fact::OwnerDied {} => {
            (Warning, "Recovered", "from an owner that died between steps".into())
        }
        Fact::RunLaunched { restart: true, run } => {
            (Steered, "Restarted", format!("as {run}, by {by}"))
        }
        Fact::RunLaunched { run, .. } => (Steered, "Launched", format!("{run}, by {by}")),
        Fact::RunEnded(ending) => {
            let (tone, label) = match ending.status {
                End::Completed => (Good, "Completed"),
                End::Failed => (Bad, "Failed"),
                End::TimedOut => (Bad, "Timed out"),
                End::Cancelled => (Warning, "Cancelled"),
            };
            (tone, label, format!("{}{}", event.stream, because(&ending.reason)))
        }
        Fact::Paused(pause) => {
            (Warning, "Paused", format!("by {by} ({}){}", pause.cause, because(&pause.detail)))
        }
        Fact::Resumed {} => (Steered, "Resumed", format!("by {by}")),
        Fact::SettingsChanged(change) => (
            Steered,
            "Changed",
            format!("{} (change {}, by {by})", summarise(&change.patch), change.change),
        ),
        Fact::ChangeRefused { path, reason, .. } => {
            (Bad, "Refused", format!("a change to {path} by {by}: {reason}"))
        }
        Fact::StepStarted { step, .. } => {
            (Plain, "Started", format!("{} ({}{})", step.node, step.kind, settings_seen(step)))
        }
        Fact::StepFinished(finish) => describe_finish(finish, by),
        Fact::StepStopped { cause: StopCause::Withdrawn, step, .. } => {
            (Steered, "Withdrawn", format!("{}: a change overturned the route to it", step.node))
        }
        Fact::StepStopped { cause, step, uncertain } => {
            let doubt = if *uncertain { "; it may have taken effect" } else { "" };
            (Warning, "Stopped", format!("{} ({cause}){doubt}", step.node))
        }
        Fact::StepSuspended { active, attempt, .. } => {
            (Quiet, "Suspended", format!("attempt {attempt} after {active}"))
        }
        Fact::StepRetried { attempt } => {
            (Steered, "Retrying", format!("attempt {attempt}, by {by}"))
        }
        Fact::ProgressReported { data, key, .. } => {
            let shown = match data {
                Payload::Value(value) => abbreviate(value, 80),
                Payload::Stored { bytes, .. } => format!("{bytes} bytes"),
            };
            (Plain, "Progress", format!("{key}: {shown}"))
        }
        Fact::FollowUpQueued { order, .. } => {
            (Steered, "Queued", format!("follow-up {order}, by {by}"))
        }
        Fact::FollowUpRemoved { id } => (Steered, "Removed", format!("{}, by {by}", id.short())),
        Fact::MessageQueued { message, subject } => {
            let what = match subject {
                Subject::Step { .. } => "a step",
                Subject::Reminder { .. } => "a reminder",
                Subject::Question { .. } => "a question",
                Subject::Notice(_) => "a notice",
                Subject::Closing => "the closing message",
                Subject::FollowUp { .. } => "a follow-up",
            };
            (Quiet, "Queued", format!("message {message}, {what}"))
        }
        Fact::MessageClaimed { message } => (Quiet, "Claimed", format!("message {message}")),
        Fact::MessageSent { message, .. } => (Quiet, "Sent", format!("message {message}")),
        Fact::MessageReleased { message } => (Quiet, "Released", format!("message {message}")),
        Fact::MessageDoubted { message } => {
            (Warning, "In doubt", format!("message {message} may have been sent"))
        }
        Fact::MessageSkipped { message } => {
            (Steered, "Skipped", format!("message {message}, by {by}"))
        }
        Fact::TurnEnded { end, message } => {
            let tone = if *end == TurnEnd::TimedOut { Warning } else { Quiet };
            (tone, "Turn", format!("of message {message}: {end}"))
        }
        Fact::RunIndexed { run, .. } => (Quiet, "Indexed", run.to_string()),
        Fact::RunAbandoned { run } => (Warning, "Abandoned", format!("{run}, by {by}")),
        Fact::RunPruned { length, run, .. } => {
            (Warning, "Pruned", format!("{run} at {length} events, by {by}"))
        }
        Fact::DecisionStands { run, workflow } => {
            (Quiet, "Noted", format!("that after {run}, a model's run of {workflow} begins paused"))
        }
        Fact::DecisionsReleased { workflow, .. } => {
            (Quiet, "Released", format!("the earlier decisions about {workflow}, by {by}"))
        }
        Fact::Redacted(redaction) => {
            let runs = count(redaction.runs.len() as u64, "run");
            (Warning, "Redacted", format!("a text in {runs}, by {by}"))
        }
        other => (Quiet, "Event", other.kind().into()),
    }
}

fn describe_finish(
    Finish { case, result, step, .. }: &Finish,
    by: &str,
) -> (Tone, &'static str, String) {
    let node = &step.node;
    let error = result.error.as_deref().unwrap_or_default();
    match (result.outcome, step.kind, case) {
        (Outcome::Failed, ..) => (Tone::Bad, "Failed", format!("{node}: {error}")),
        (Outcome::TimedOut, ..) => (Tone::Bad, "Timed out", format!("{node}: {error}")),
        (Outcome::Skipped, ..) => (Tone::Warning, "Skipped", format!("{node}, by {by}")),
        (_, NodeKind::Route, _) => {
            let case = case.as_deref().unwrap_or("default");
            (Tone::Good, "Routed", format!("{node} → {case} (route{})", settings_seen(step)))
        }
        (_, NodeKind::Checkpoint, Some(case)) => {
            (Tone::Good, "Answered", format!("{node} → {case}, by {by}"))
        }
        (_, NodeKind::Checkpoint, None) => (Tone::Good, "Answered", format!("{node}, by {by}")),
        (_, _, Some(exit)) => (Tone::Good, "Finished", format!("{node} → {exit}")),
        _ => (Tone::Good, "Finished", node.to_string()),
    }
}

fn settings_seen(step: &Step) -> String {
    step.settings
        .as_ref()
        .map_or(String::new(), |binding| format!(", on settings change {}", binding.change))
}
