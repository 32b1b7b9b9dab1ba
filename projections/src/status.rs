//! A run at a glance.

use std::collections::BTreeMap;
use std::sync::Arc;

use midrun_core::log::fact::{NodeKind, Presentation, Task};
use midrun_core::log::{
    ActorType, FollowUpId, NodePath, Payload, Record, RequestId, RunId, ScopeId, SessionId, Values,
};
use midrun_core::run::{
    Attempt, DeliveryState, FollowUp, FollowUpState, Frame, Run, Scope, Stage, Status,
};
use midrun_core::time::Timestamp;
use midrun_core::{Hash, Result, json, limits};
use serde::Serialize;
use serde_json::{Value, json};

use crate::next_step::Standstill;
use crate::{ChangeView, Detail, NextAction, NextStep, RefusalView, StepView, Summary};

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
    /// The command that moves it on. It is the wording of `next_step`.
    pub next: Option<String>,
    #[serde(skip)]
    #[doc(hidden)]
    pub next_step: Option<NextStep>,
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
        is_owned: bool,
        values: &dyn Values,
        detail: Detail,
    ) -> Result<Self> {
        let mut view = Self::bare(Summary::of(run), detail);
        view.status = run.phase().status(is_owned);
        view.node = run.node().cloned();
        view.presentation = run.outbox.presentation;
        view.parent_run_id = run.origin.as_ref().map(|origin| origin.run.clone());
        view.scopes = run.scopes().map(|(frame, scope)| ScopeView::of(frame, scope)).collect();

        let Standstill { reason, action } = Standstill::of(run, is_owned);
        let is_in_agent_session = run.agent().connects_to_owner();
        view.reason = reason;
        view.next_step = action.map(|action| NextStep { action, is_owned, is_in_agent_session });

        if let Some(attempt) = run.attempt() {
            view.request = RequestView::of(run, attempt, values, detail)?;
            for (key, data) in &attempt.progress {
                view.progress.insert(key.clone(), data.load(values)?);
            }
        }
        for follow_up in &run.outbox.follow_ups {
            view.follow_ups.push(FollowUpView::of(run, follow_up, values, detail)?);
        }
        if let Some(ended) = &run.ended
            && let Some(output) = &ended.ending.output
        {
            view.output = Some(bounded(output, values, detail)?);
        }

        for Record { event, .. } in recent {
            view.recent_steps.extend(StepView::of(event, detail));
            view.recent_changes.extend(ChangeView::of(event, detail));
            view.recent_refusals.extend(RefusalView::of(event, detail));
        }
        view.recent_steps.extend(StepView::under_way(run));
        view.recent_steps.sort_by_key(|step| step.attempt);
        Ok(view)
    }

    /// Says that the process which tried to run it does not have the next step's action.
    #[doc(hidden)]
    pub fn note_missing_action(&mut self, action: &str) {
        if self.status == Status::Parked {
            self.reason = Some(format!(
                "its next step calls the action `{action}`, which this program does not have"
            ));
            self.next_step = Some(NextStep::without_owner(NextAction::ResumeWithAction));
        }
    }

    /// A run whose own events cannot be trusted.
    pub fn abandoned(summary: Summary, detail: Detail) -> Self {
        Self {
            reason: Some("cancelled while it failed verification".into()),
            next_step: Some(NextStep::without_owner(NextAction::Verify)),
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
            next_step: None,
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

impl ScopeView {
    fn of(frame: &Frame, scope: &Scope) -> Self {
        Self {
            scope_id: scope.id.clone(),
            mount: frame.label().into(),
            change_number: scope.change,
            hash: scope.hash,
            summary: json::abbreviate(&scope.value, 240),
        }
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
        let is_at = |stage| run.outbox.in_flight_at(follow_up.message, stage).is_some();
        let ended = run.ended.as_ref().filter(|_| follow_up.delivery == DeliveryState::Cancelled);
        Ok(Self {
            follow_up_id: follow_up.id.clone(),
            order: follow_up.order,
            state: run.outbox.state(follow_up),
            actor: follow_up.actor.kind,
            delivery: match follow_up.delivery {
                _ if is_at(Stage::Claimed) => "claimed",
                _ if is_at(Stage::Doubted) => "in-doubt",
                DeliveryState::Unsent => "pending",
                DeliveryState::Sent => "sent",
                DeliveryState::Removed | DeliveryState::Cancelled => "cancelled",
            },
            reason: ended.map(|ended| format!("the run ended as {}", ended.ending.status)),
            prompt: detail.reveal(|| follow_up.prompt.load_text(values)).transpose()?,
        })
    }
}
