//! Views as text for people.

use std::collections::BTreeMap;

use midrun::{ActorType, FollowUpState, Proof, Status, StatusView};
use midrun_core::json;
use midrun_projections::{
    ChangeView, FollowUpView, Line, RefusalView, RunRow, ScopeView, Source, StepView, Tone,
};
use serde_json::Value;

use crate::out::columns;
use crate::table::table;
use crate::text::{bold, clean, fit, one_line, paint};

/// The width of the labels in a status.
const MARGIN: usize = 10;

pub fn status_tone(status: Status) -> Tone {
    match status {
        Status::Running => Tone::Steered,
        Status::Completed => Tone::Good,
        Status::Parked | Status::Paused | Status::Waiting | Status::Cancelled => Tone::Warning,
        Status::Failed | Status::TimedOut => Tone::Bad,
    }
}

/// A step's sign and colour.
pub fn mark(step: &StepView) -> (&'static str, Tone) {
    match step.outcome.as_deref() {
        None => ("●", Tone::Steered),
        Some("ok") => ("✓", Tone::Good),
        Some("failed" | "timed-out") => ("✗", Tone::Bad),
        Some(_) => ("–", Tone::Warning),
    }
}

/// `#2`: the change number that a step saw.
pub fn seen(step: &StepView) -> String {
    step.change_number.map_or(String::new(), |number| format!("#{number}"))
}

/// A step's case or error.
pub fn result(step: &StepView) -> String {
    step.error.clone().or(step.case.as_ref().map(|case| format!("→ {case}"))).unwrap_or_default()
}

/// `✓ gate #2 → allow`.
pub fn step(step: &StepView) -> (Tone, String) {
    let (sign, tone) = mark(step);
    let stopped = step.outcome.clone().filter(|_| tone == Tone::Warning).unwrap_or_default();
    let parts = [sign.into(), step.node.to_string(), seen(step), stopped, result(step)];
    (tone, parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" "))
}

pub fn follow_up(view: &FollowUpView) -> (Tone, String) {
    let tone = match view.state {
        FollowUpState::Sent => Tone::Good,
        FollowUpState::Removed | FollowUpState::Cancelled => Tone::Quiet,
        _ => Tone::Plain,
    };
    let FollowUpView { follow_up_id, order, state, actor, delivery, .. } = view;
    let prompt = view.prompt.as_ref().map_or(String::new(), |prompt| format!("  {prompt}"));
    (
        tone,
        format!(
            "{order}. {state}, by {actor} (message {delivery})  {}{prompt}",
            follow_up_id.short()
        ),
    )
}

/// The accepted changes and the refusals, in order.
pub fn steering(changes: &[ChangeView], refusals: &[RefusalView]) -> Vec<(Tone, String)> {
    let mut by_event = BTreeMap::new();
    for ChangeView { event, change_number, actor, summary, .. } in changes {
        by_event.insert(event, (Tone::Plain, format!("#{change_number} {actor}: {summary}")));
    }
    for RefusalView { event, actor, path, reason, .. } in refusals {
        by_event.insert(event, (Tone::Bad, format!("✗  {actor}: {path} refused: {reason}")));
    }
    by_event.into_values().collect()
}

pub fn progress(key: &str, data: &Value) -> String {
    format!("{key}: {}", json::as_text(data))
}

/// ` at review`, while the run has not ended.
pub fn at_node(view: &StatusView) -> String {
    match &view.node {
        Some(node) if view.presentation.is_none() => format!(" at {node}"),
        _ => String::new(),
    }
}

/// The first lines of a status: where the run stands, why, and what to type.
pub fn headline(view: &StatusView) -> String {
    let workflow = bold(Tone::Plain, &one_line(&view.workflow));
    let status = bold(status_tone(view.status), &view.status.to_string());
    let mut out = format!("{workflow} {}: {status}{}\n", view.run_id, one_line(&at_node(view)));
    for (label, text) in [("Why", &view.reason), ("Next", &view.next)] {
        if let Some(text) = text {
            out += &format!("{} {}\n", margin(label), clean(text));
        }
    }
    out
}

fn margin(label: &str) -> String {
    paint(Tone::Quiet, &format!("{label:>MARGIN$}"))
}

/// Lines beside a label, each cut to the terminal. With no lines, there is no label either.
fn section(mut label: &str, lines: impl IntoIterator<Item = (Tone, String)>) -> String {
    let room = columns().map_or(usize::MAX, |columns| columns.saturating_sub(MARGIN + 1));
    let mut out = String::new();
    for (tone, line) in lines {
        out += &format!("{} {}\n", margin(label), paint(tone, &fit(&one_line(&line), room)));
        label = "";
    }
    out
}

fn plain_section(label: &str, lines: impl IntoIterator<Item = impl ToString>) -> String {
    section(label, lines.into_iter().map(|line| (Tone::Plain, line.to_string())))
}

pub fn status(view: &StatusView) -> String {
    let mut out = headline(view);
    if let Some(request) = &view.request {
        out += &plain_section("Request", [format!("{} ({})", request.id, request.kind)]);
        out += &plain_section("Prompt", request.prompt.as_deref().unwrap_or_default().lines());
    }
    out += &plain_section("Progress", view.progress.iter().map(|(key, data)| progress(key, data)));
    let mut settings = Vec::new();
    for ScopeView { mount, scope_id, change_number, summary, .. } in &view.scopes {
        settings.push(format!("{mount} ({scope_id}) at change {change_number}"));
        settings.push(summary.clone());
    }
    out += &plain_section("Settings", settings);
    out += &section("Changes", steering(&view.recent_changes, &view.recent_refusals));
    out += &section("Steps", view.recent_steps.iter().map(step));
    let mut queue: Vec<_> = view.follow_ups.iter().take(20).map(follow_up).collect();
    let left_out = view.follow_ups.len() - queue.len();
    if left_out > 0 {
        queue.push((Tone::Quiet, format!("and {left_out} more, which --json lists")));
    }
    out += &section("Follow-ups", queue);
    out += &plain_section("Output", view.output.as_deref().map(json::canonical_string));
    out += &plain_section("Parent", &view.parent_run_id);
    out + &plain_section("Session", &view.session)
}

pub fn runs(rows: &[RunRow]) -> String {
    if rows.is_empty() {
        return "There are no runs yet. Start one with `midrun run`.\n".into();
    }
    let row = |run: &RunRow| {
        let status = format!("{}{}", run.status, if run.unsent { " (unsent)" } else { "" });
        let place = match &run.session {
            Some(session) => format!("{} (session {session})", run.folder),
            None => run.folder.clone(),
        };
        let cells = [
            run.run_id.to_string(),
            run.workflow.clone(),
            status,
            run.created_at.to_string(),
            place,
        ];
        (status_tone(run.status), cells)
    };
    table(["RUN", "WORKFLOW", "STATUS", "CREATED?", "FOLDER"], rows.iter().map(row))
}

/// In a list of steps, only what went wrong or is under way stands out.
pub fn unless_good(tone: Tone) -> Tone {
    if tone == Tone::Good { Tone::Plain } else { tone }
}

pub fn steps(rows: &[StepView]) -> String {
    let row = |step: &StepView| {
        let outcome = step.outcome.clone().unwrap_or("under way".into());
        let settings =
            step.scope_id.as_ref().map_or(String::new(), |scope| format!("{} {scope}", seen(step)));
        let tone = unless_good(mark(step).1);
        (
            tone,
            [
                step.attempt.to_string(),
                step.node.to_string(),
                step.kind.to_string(),
                outcome,
                settings,
                result(step),
            ],
        )
    };
    table(["#", "NODE", "KIND?", "OUTCOME", "SETTINGS", "RESULT"], rows.iter().map(row))
}

pub fn changes(changes: &[ChangeView], refusals: &[RefusalView]) -> String {
    let mut by_event = BTreeMap::new();
    for change in changes {
        let cells = [
            change.change_number.to_string(),
            change.at.to_string(),
            change.scope_id.to_string(),
            actor(change.actor, change.source.as_ref()) + &proof(change.proof),
            change.patch.as_ref().map_or(change.summary.clone(), json::to_canonical),
        ];
        by_event.insert(change.event, (Tone::Plain, cells));
    }
    for refusal in refusals {
        let cells = [
            "refused".into(),
            refusal.at.to_string(),
            refusal.scope_id.to_string(),
            actor(refusal.actor, refusal.source.as_ref()),
            format!("{}: {}", refusal.path, refusal.reason),
        ];
        by_event.insert(refusal.event, (Tone::Bad, cells));
    }
    table(["CHANGE", "TIME?", "SCOPE?", "ACTOR", "WHAT"], by_event.into_values())
}

/// What follows a person in a table.
pub fn proof(proof: Option<Proof>) -> String {
    proof.map_or(String::new(), |proof| format!(" ({proof})"))
}

fn actor(kind: ActorType, source: Option<&Source>) -> String {
    match source {
        Some(Source { actor_name, source, .. }) => format!("{kind} {actor_name} via {source}"),
        None => kind.to_string(),
    }
}

/// A line of the log. Its columns are fixed, so that a followed log stays aligned.
pub fn log_line(line: &Line) -> String {
    let summary = line.event.as_ref().map_or(line.summary.clone(), json::to_canonical);
    let text = format!(
        "{:>5}  {}  {:<10}  {:<9}  {}",
        line.number,
        line.at,
        line.actor,
        line.label,
        one_line(&summary)
    );
    let room = columns().filter(|_| line.event.is_none()).unwrap_or(usize::MAX);
    paint(line.tone, &fit(&text, room)) + "\n"
}
