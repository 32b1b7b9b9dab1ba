//! Rows of history: changes, refusals, steps and runs.

use std::sync::Arc;

use json_patch::PatchOperation;
use midrun_core::Hash;
use midrun_core::json::abbreviate;
use midrun_core::log::fact::{Fact, Finish, NodeKind, Step, StopCause};
use midrun_core::log::patch::describe;
use midrun_core::log::{
    ActorType, Event, IdempotencyKey, NodePath, Patch, Proof, RunId, ScopeId, SessionId,
};
use midrun_core::run::{Frame, Run, Scope, Status};
use midrun_core::text::clip;
use midrun_core::time::Timestamp;
use serde::Serialize;
use serde_json::Value;

use crate::{Detail, Summary};

/// An accepted change.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ChangeView {
    pub scope_id: ScopeId,
    pub change_number: u64,
    pub actor: ActorType,
    /// What shows that a person made it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
    pub before_hash: Hash,
    pub after_hash: Hash,
    /// The number of its event.
    pub event: u64,
    pub at: Timestamp,
    /// What it did, in one short line.
    pub summary: String,
    #[serde(flatten)]
    pub source: Option<Source>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch: Option<Patch>,
}

/// Exactly who recorded an event, and through what.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    pub actor_name: String,
    pub source: String,
    pub request_id: Option<IdempotencyKey>,
}

impl Source {
    pub(crate) fn of(event: &Event, detail: Detail) -> Option<Self> {
        detail.reveal(|| Self {
            actor_name: event.actor.name.to_string(),
            source: event.source.to_string(),
            request_id: event.request.as_ref().map(|request| request.id.clone()),
        })
    }
}

impl ChangeView {
    pub fn of(event: &Event, detail: Detail) -> Option<Self> {
        let Fact::SettingsChanged(change) = &event.fact else { return None };
        Some(Self {
            scope_id: change.scope.clone(),
            change_number: change.change,
            actor: event.actor.kind,
            proof: event.actor.proof,
            before_hash: change.before,
            after_hash: change.after,
            event: event.number,
            at: event.at,
            summary: summarise(&change.patch),
            source: Source::of(event, detail),
            patch: detail.reveal(|| change.patch.clone()),
        })
    }
}

/// `/merge = "forbid", /instructions += "Keep it short"`.
pub(crate) fn summarise(patch: &Patch) -> String {
    let summarise_one = |operation: &PatchOperation| match operation {
        PatchOperation::Add(op) if op.path.as_str().ends_with("/-") => {
            format!("{} += {}", op.path.as_str().trim_end_matches("/-"), abbreviate(&op.value, 60))
        }
        PatchOperation::Add(op) if !op.path.is_root() => {
            format!("{} = {}", op.path, abbreviate(&op.value, 60))
        }
        PatchOperation::Replace(op) if !op.path.is_root() => {
            format!("{} = {}", op.path, abbreviate(&op.value, 60))
        }
        other => describe(other),
    };
    let (shown, rest) = patch.operations().split_at(patch.operations().len().min(3));
    let text =
        clip(&shown.iter().map(summarise_one).collect::<Vec<_>>().join(", "), 200).into_owned();
    if rest.is_empty() { text } else { format!("{text} and {} more", rest.len()) }
}

/// A change that its actor was not permitted to make.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RefusalView {
    pub scope_id: ScopeId,
    pub actor: ActorType,
    pub path: String,
    pub reason: String,
    pub event: u64,
    pub at: Timestamp,
    #[serde(flatten)]
    pub source: Option<Source>,
}

impl RefusalView {
    pub fn of(event: &Event, detail: Detail) -> Option<Self> {
        let Fact::ChangeRefused { path, reason, scope } = &event.fact else { return None };
        Some(Self {
            scope_id: scope.clone(),
            actor: event.actor.kind,
            path: path.clone(),
            reason: reason.clone(),
            event: event.number,
            at: event.at,
            source: Source::of(event, detail),
        })
    }
}

/// One attempt at a node, and the settings that it saw.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StepView {
    pub attempt: u64,
    pub node: NodePath,
    pub kind: NodeKind,
    pub visit: u64,
    /// `ok`, `failed`, `timed-out` or `skipped`; `interrupted`, `withdrawn` or `cancelled` for an
    /// attempt with no result; nothing while it is under way.
    pub outcome: Option<String>,
    pub scope_id: Option<ScopeId>,
    pub change_number: Option<u64>,
    pub hash: Option<Hash>,
    /// The case of a route, checkpoint or include.
    pub case: Option<String>,
    pub error: Option<String>,
    /// Who ended it.
    pub actor: Option<ActorType>,
    pub ended_at: Option<Timestamp>,
}

impl StepView {
    /// The types of event that [`Self::of`] reads.
    pub const KINDS: &[&str] = &["step-finished", "step-stopped"];

    pub fn of(event: &Event, detail: Detail) -> Option<Self> {
        let mut view = match &event.fact {
            Fact::StepFinished(finish) => Self::finished(finish, detail),
            Fact::StepStopped { cause, step, .. } => {
                let outcome = match cause {
                    StopCause::Parked | StopCause::Crashed => "interrupted".into(),
                    other => other.to_string(),
                };
                Self { outcome: Some(outcome), ..Self::open(step) }
            }
            _ => return None,
        };
        view.actor = Some(event.actor.kind);
        view.ended_at = Some(event.at);
        Some(view)
    }

    /// The includes and the attempt that are under way.
    pub fn under_way(run: &Run) -> impl Iterator<Item = Self> {
        let mut steps = Vec::new();
        if run.ended.is_none() {
            steps.extend(run.frames.iter().filter_map(|frame| frame.entry.as_ref()));
            steps.extend(run.attempt().map(|attempt| &attempt.step));
        }
        steps.into_iter().map(Self::open)
    }

    fn finished(Finish { case, result, step, .. }: &Finish, detail: Detail) -> Self {
        let took_default = case.is_none() && step.kind == NodeKind::Route && result.error.is_none();
        let case = if took_default { Some("default".into()) } else { case.clone() };
        let error = match &result.error {
            Some(error) if detail != Detail::Full => Some(clip(error, 200).into()),
            whole => whole.clone(),
        };
        Self { outcome: Some(result.outcome.to_string()), case, error, ..Self::open(step) }
    }

    fn open(step: &Step) -> Self {
        let settings = step.settings.as_ref();
        Self {
            attempt: step.attempt,
            node: step.node.clone(),
            kind: step.kind,
            visit: step.visit,
            outcome: None,
            scope_id: settings.map(|binding| binding.scope.clone()),
            change_number: settings.map(|binding| binding.change),
            hash: settings.map(|binding| binding.hash),
            case: None,
            error: None,
            actor: None,
            ended_at: None,
        }
    }
}

/// A scope's whole value at one change.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SettingsView {
    pub scope_id: ScopeId,
    /// `root`, or the path of the `include` node.
    pub mount: String,
    pub change_number: u64,
    pub hash: Hash,
    pub value: Arc<Value>,
}

impl SettingsView {
    pub fn of((frame, scope): (&Frame, &Scope)) -> Self {
        Self {
            scope_id: scope.id.clone(),
            mount: frame.label().into(),
            change_number: scope.change,
            hash: scope.hash,
            value: scope.value.clone(),
        }
    }
}

/// A run in a list. It costs the same whatever the run holds.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunRow {
    pub run_id: RunId,
    pub workflow: String,
    pub status: Status,
    pub created_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    /// It has ended, and still has messages to send.
    pub unsent: bool,
    pub folder: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<SessionId>,
}

impl RunRow {
    pub fn of(summary: Summary, owned: bool, detail: Detail) -> Self {
        Self {
            status: summary.phase.status(owned),
            unsent: summary.open && summary.phase.is_terminal(),
            run_id: summary.id,
            workflow: summary.workflow,
            created_at: summary.created,
            ended_at: summary.ended,
            folder: summary.folder,
            session: detail.reveal(|| summary.session),
        }
    }
}
