//! Views as text for people.

use std::fmt::Write;

use midrun::{FollowUpState, Status, StatusView};
use midrun_core::json;
use midrun_projections::{ChangeView, FollowUpView, Line, RefusalView, RunRow, StepView, Tone};

use crate::out::{bold, clean, columns, fit, one_line, paint, table};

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
    let changes = changes.iter().map(|it| {
        (it.event, Tone::Plain, format!("#{} {}: {}", it.change_number, it.actor, it.summary))
    });
    let refusals = refusals.iter().map(|it| {
        (it.event, Tone::Bad, format!("✗  {}: {} refused: {}", it.actor, it.path, it.reason))
    });
    let mut all: Vec<_> = changes.chain(refusals).collect();
    all.sort_by_key(|(event, ..)| *event);
    all.into_iter().map(|(_, tone, text)| (tone, text)).collect()
}

/// The first lines of a status: where the run stands, why, and what to type.
pub fn headline(view: &StatusView) -> String {
    let at = view
        .node
        .as_ref()
        .filter(|_| view.presentation.is_none())
        .map_or(String::new(), |node| format!(" at {node}"));
    let status = bold(status_tone(view.status), &view.status.to_string());
    let mut out = format!(
        "{} {}: {status}{}\n",
        bold(Tone::Plain, &one_line(&view.workflow)),
        view.run_id,
        one_line(&at)
    );
    for (label, text) in [("Why", &view.reason), ("Next", &view.next)] {
        out.extend(text.iter().map(|text| {
            format!("{} {}\n", paint(Tone::Quiet, &format!("{label:>10}")), clean(text))
        }));
    }
    out
}

pub fn status(view: &StatusView) -> String {
    let mut out = headline(view);
    let room = columns().map_or(usize::MAX, |columns| columns.saturating_sub(11));
    let mut section = |label: &str, lines: Vec<(Tone, String)>| {
        for (index, (tone, line)) in lines.iter().enumerate() {
            let label = format!("{:>10}", if index == 0 { label } else { "" });
            let _ = writeln!(
                out,
                "{} {}",
                paint(Tone::Quiet, &label),
                paint(*tone, &fit(&one_line(line), room))
            );
        }
    };
    let plain =
        |lines: &mut dyn Iterator<Item = String>| lines.map(|line| (Tone::Plain, line)).collect();
    let request = view.request.iter();
    section("Request", plain(&mut request.clone().map(|it| format!("{} ({})", it.id, it.kind))));
    section(
        "Prompt",
        plain(&mut request.flat_map(|it| &it.prompt).flat_map(|it| it.lines().map(str::to_owned))),
    );
    section(
        "Progress",
        plain(
            &mut view.progress.iter().map(|(key, data)| format!("{key}: {}", json::as_text(data))),
        ),
    );
    let scopes = view.scopes.iter().flat_map(|it| {
        [
            format!("{} ({}) at change {}", it.mount, it.scope_id, it.change_number),
            it.summary.clone(),
        ]
    });
    section("Settings", plain(&mut { scopes }));
    section("Changes", steering(&view.recent_changes, &view.recent_refusals));
    section("Steps", view.recent_steps.iter().map(step).collect());
    let mut queue: Vec<_> = view.follow_ups.iter().take(20).map(follow_up).collect();
    if view.follow_ups.len() > queue.len() {
        queue.push((
            Tone::Quiet,
            format!("and {} more, which --json lists", view.follow_ups.len() - queue.len()),
        ));
    }
    section("Follow-ups", queue);
    section("Output", plain(&mut view.output.iter().map(|output| json::canonical_string(output))));
    section("Parent", plain(&mut view.parent_run_id.iter().map(ToString::to_string)));
    section("Session", plain(&mut view.session.iter().map(ToString::to_string)));
    out
}

pub fn runs(rows: &[RunRow]) -> String {
    if rows.is_empty() {
        return "There are no runs yet. Start one with `midrun run`.\n".into();
    }
    let row = |run: &RunRow| {
        let status = format!("{}{}", run.status, if run.unsent { " (unsent)" } else { "" });
        let place = run
            .session
            .iter()
            .fold(run.folder.clone(), |folder, session| format!("{folder} (session {session})"));
        (
            status_tone(run.status),
            [
                run.run_id.to_string(),
                run.workflow.clone(),
                status,
                run.created_at.to_string(),
                place,
            ],
        )
    };
    table(["RUN", "WORKFLOW", "STATUS", "CREATED?", "FOLDER"], rows.iter().map(row))
}

pub fn steps(rows: &[StepView]) -> String {
    let row = |step: &StepView| {
        let outcome = step.outcome.clone().unwrap_or("under way".into());
        let settings =
            step.scope_id.as_ref().map_or(String::new(), |scope| format!("{} {scope}", seen(step)));
        let tone = Some(mark(step).1).filter(|&tone| tone != Tone::Good).unwrap_or(Tone::Plain);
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
    let who = |actor: midrun::ActorType, source: &Option<midrun_projections::Source>| {
        source.iter().fold(actor.to_string(), |actor, it| {
            format!("{actor} {} via {}", it.actor_name, it.source)
        })
    };
    let accepted = changes.iter().map(|it| {
        let what = it.patch.as_ref().map_or(it.summary.clone(), json::to_canonical);
        (
            it.event,
            Tone::Plain,
            [
                it.change_number.to_string(),
                it.at.to_string(),
                it.scope_id.to_string(),
                who(it.actor, &it.source),
                what,
            ],
        )
    });
    let refused = refusals.iter().map(|it| {
        let what = format!("{}: {}", it.path, it.reason);
        (
            it.event,
            Tone::Bad,
            [
                "refused".into(),
                it.at.to_string(),
                it.scope_id.to_string(),
                who(it.actor, &it.source),
                what,
            ],
        )
    });
    let mut rows: Vec<_> = accepted.chain(refused).collect();
    rows.sort_by_key(|(event, ..)| *event);
    table(
        ["CHANGE", "TIME?", "SCOPE?", "ACTOR", "WHAT"],
        rows.into_iter().map(|(_, tone, cells)| (tone, cells)),
    )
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
