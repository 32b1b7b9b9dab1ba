//! A run at a glance.

use std::collections::BTreeMap;
use std::sync::Arc;

use midrun_core::actor::ActorType;
use midrun_core::event::Record;
use midrun_core::fact::{Presentation, Task};
use midrun_core::id::{FollowUpId, NodePath, RequestId, RunId, ScopeId, SessionId};
use midrun_core::payload::{Payload, Values};
use midrun_core::run::{Attempt, Fate, FollowUp, FollowUpState, Run, Stage, Status};
use midrun_core::time::Timestamp;
use midrun_core::workflow::NodeKind;
use midrun_core::{Hash, Result, json, limits};
use serde::Serialize;
use serde_json::{Value, json};

use crate::outlook::{Outlook, outlook};
use crate::{ChangeView, Detail, RefusalView, StepView, Summary};

/// Where a run stands, and what has lately happened to it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StatusView {
    pub run_id: RunId,
    pub workflow: String,
    pub status: Status,
    /// Why it is not running.
    pub reason: Option<String>,
    /// The command that moves it on.
    pub next: Option<String>,
    /// The node that it is in, or was last in.
    pub node: Option<NodePath>,
    pub request: Option<RequestView>,
    /// The open scopes, outermost first.
    pub scopes: Vec<ScopeView>,
    pub follow_ups: Vec<FollowUpView>,
    /// A large one is replaced by `{truncated, bytes, hash}`, except in full detail.
    pub output: Option<Arc<Value>>,
    pub presentation: Option<Presentation>,
    /// The current step's latest update for each key.
    pub progress: BTreeMap<String, Arc<Value>>,
    pub recent_steps: Vec<StepView>,
    pub recent_changes: Vec<ChangeView>,
    pub recent_refusals: Vec<RefusalView>,
    /// The run that it was restarted from, or whose closing turn started it.
    pub parent_run_id: Option<RunId>,
    pub created_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<SessionId>,
}

/// What the run is waiting to be given.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RequestView {
    pub id: RequestId,
    /// `agent` or `checkpoint`.
    pub kind: NodeKind,
    pub deadline: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ScopeView {
    pub scope_id: ScopeId,
    /// `root`, or the path of the `include` node.
    pub mount: String,
    pub change_number: u64,
    pub hash: Hash,
    pub summary: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FollowUpView {
    pub follow_up_id: FollowUpId,
    pub order: u64,
    pub state: FollowUpState,
    pub actor: ActorType,
    /// Its message: `pending`, `claimed`, `in-doubt`, `sent` or `cancelled`.
    pub delivery: &'static str,
    /// Why it was cancelled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
}

impl StatusView {
    /// `recent` holds the events that [`Projection::recent`](crate::Projection::recent) names.
    pub fn of(
        run: &Run,
        recent: &[Record],
        owned: bool,
        values: &dyn Values,
        detail: Detail,
    ) -> Result<Self> {
        let Outlook { reason, next } = outlook(run, owned);
        let events = || recent.iter().map(|record| &record.event);
        let output = run.ended.as_ref().and_then(|ended| ended.ending.output.as_ref());
        let progress = run.attempt().into_iter().flat_map(|attempt| &attempt.progress);
        let mut steps: Vec<_> = events().filter_map(|it| StepView::of(it, detail)).collect();
        steps.extend(StepView::under_way(run));
        steps.sort_by_key(|step| step.attempt);
        let scopes = run.scopes().map(|(frame, scope)| ScopeView {
            scope_id: scope.id.clone(),
            mount: frame.label().into(),
            change_number: scope.change,
            hash: scope.hash,
            summary: json::sketch(&scope.value, 240),
        });
        let follow_ups =
            run.outbox.follow_ups.iter().map(|it| FollowUpView::of(run, it, values, detail));
        Ok(Self {
            status: run.phase().status(owned),
            reason,
            next,
            node: run.node().cloned(),
            request: run
                .attempt()
                .and_then(|it| RequestView::of(run, it, values, detail).transpose())
                .transpose()?,
            scopes: scopes.collect(),
            follow_ups: follow_ups.collect::<Result<_>>()?,
            output: output.map(|output| bounded(output, values, detail)).transpose()?,
            presentation: run.outbox.presentation,
            progress: progress
                .map(|(key, data)| Ok((key.clone(), data.load(values)?)))
                .collect::<Result<_>>()?,
            recent_steps: steps,
            recent_changes: events().filter_map(|it| ChangeView::of(it, detail)).collect(),
            recent_refusals: events().filter_map(|it| RefusalView::of(it, detail)).collect(),
            parent_run_id: run.origin.as_ref().map(|origin| origin.run.clone()),
            ..Self::bare(Summary::of(run), detail)
        })
    }

    /// Says that the process which tried to run it does not have the next step's action.
    pub fn lack(&mut self, action: &str) {
        if self.status == Status::Parked {
            self.reason = Some(format!(
                "its next step calls the action `{action}`, which this program does not have"
            ));
            self.next = Some("resume it from the program that registers that action".into());
        }
    }

    /// A run whose own events cannot be trusted.
    pub fn abandoned(summary: Summary, detail: Detail) -> Self {
        let next = Some(format!("midrun verify --run {}", summary.id.short()));
        Self {
            reason: Some("cancelled while it failed verification".into()),
            next,
            ..Self::bare(summary, detail)
        }
    }

    fn bare(summary: Summary, detail: Detail) -> Self {
        Self {
            run_id: summary.id,
            workflow: summary.workflow,
            status: summary.phase.status(false),
            reason: None,
            next: None,
            node: None,
            request: None,
            scopes: vec![],
            follow_ups: vec![],
            output: None,
            presentation: None,
            progress: BTreeMap::new(),
            recent_steps: vec![],
            recent_changes: vec![],
            recent_refusals: vec![],
            parent_run_id: None,
            created_at: summary.created,
            session: detail.reveal(|| summary.session),
        }
    }
}

fn bounded(output: &Payload, values: &dyn Values, detail: Detail) -> Result<Arc<Value>> {
    match output {
        Payload::Stored { bytes, hash }
            if *bytes > limits::SHOWN_OUTPUT_BYTES && detail == Detail::Private =>
        {
            Ok(json!({"truncated": true, "bytes": bytes, "hash": hash}).into())
        }
        _ => output.load(values),
    }
}

impl RequestView {
    fn of(
        run: &Run,
        attempt: &Attempt,
        values: &dyn Values,
        detail: Detail,
    ) -> Result<Option<Self>> {
        let (Task::Agent { prompt, .. } | Task::Checkpoint { prompt, .. }) = &attempt.task else {
            return Ok(None);
        };
        Ok(Some(Self {
            id: run.request(&attempt.step),
            kind: attempt.step.kind,
            deadline: run.deadline(),
            prompt: detail.reveal(|| prompt.load(values, limits::MESSAGE_BYTES)).transpose()?,
        }))
    }
}

impl FollowUpView {
    fn of(run: &Run, follow_up: &FollowUp, values: &dyn Values, detail: Detail) -> Result<Self> {
        let flying = |stage| run.outbox.flying(follow_up.message, stage).is_some();
        let ended = run.ended.as_ref().filter(|_| follow_up.fate == Fate::Cancelled);
        Ok(Self {
            follow_up_id: follow_up.id.clone(),
            order: follow_up.order,
            state: run.outbox.state(follow_up),
            actor: follow_up.actor.kind,
            delivery: match follow_up.fate {
                _ if flying(Stage::Claimed) => "claimed",
                _ if flying(Stage::Doubted) => "in-doubt",
                Fate::Unsent => "pending",
                Fate::Sent => "sent",
                Fate::Removed | Fate::Cancelled => "cancelled",
            },
            reason: ended.map(|ended| format!("the run ended as {}", ended.ending.status)),
            prompt: detail.reveal(|| follow_up.prompt.load_text(values)).transpose()?,
        })
    }
}
