//! A status in a few lines that still make sense at 40 columns.

use std::time::Duration;

use midrun::{CancellationToken, FollowUpState, StatusView};
use midrun_app::App;
use midrun_core::log::SessionId;
use midrun_projections::{Detail, FollowUpView, Tone};
use unicode_width::UnicodeWidthStr;

use super::protocol::{CardLine, Outbound, send};
use crate::render;
use crate::text::{fit, one_line};

const NARROW: usize = 40;
/// The agent redraws for each card, so they are sent no more often than this.
const REFRESH: Duration = Duration::from_millis(100);

/// Sends the agent the card of the session's run each time that it changes, until `done`.
pub fn push_changes(mut app: App, session: &SessionId, done: &CancellationToken) {
    let mut seen = None;
    let mut shown = None;
    while !done.is_cancelled() {
        let revision = Some(app.revision(session).ok());
        if revision != seen {
            seen = revision;
            let lines = current_card(&mut app, session).unwrap_or_default();
            if shown.as_ref() != Some(&lines) {
                shown = Some(lines.clone());
                send(&Outbound::Card { lines });
            }
        }
        std::thread::sleep(REFRESH);
    }
}

/// A damaged run has no card. It is the owner's to report.
fn current_card(app: &mut App, session: &SessionId) -> Option<Vec<CardLine>> {
    let run = app.current_run(session).ok()??;
    Some(card(&app.status(&run, Detail::Private).ok()?))
}

fn card(view: &StatusView) -> Vec<CardLine> {
    let mut lines = Vec::new();
    let mut add = |tone, text: &str| {
        if !text.is_empty() {
            lines.push(CardLine { tone, text: fit(&one_line(text), 240).into() });
        }
    };
    let workflow = one_line(&view.workflow);
    let title = format!("{} · {} · {}", fit(&workflow, 16), view.status, view.run_id.short());
    add(render::status_tone(view.status), &title);
    add(Tone::Plain, &trail(view));
    if let Some((key, data)) = view.progress.first_key_value() {
        add(Tone::Quiet, &render::progress(key, data));
    }
    for scope in &view.scopes[view.scopes.len().saturating_sub(2)..] {
        add(Tone::Quiet, &format!("{} #{} {}", scope.mount, scope.change_number, scope.summary));
    }
    if let Some((tone, latest)) =
        render::steering(&view.recent_changes, &view.recent_refusals).pop()
    {
        add(tone, &latest);
    }
    add(Tone::Plain, &queue(view));
    for text in [&view.reason, &view.next].into_iter().flatten() {
        add(Tone::Warning, text);
    }
    lines
}

fn queue(view: &StatusView) -> String {
    let mut entries = Vec::new();
    for FollowUpView { order, state, .. } in &view.follow_ups {
        match state {
            FollowUpState::Removed => {}
            FollowUpState::PendingPresentation => entries.push(format!("{order} pending")),
            _ => entries.push(format!("{order} {state}")),
        }
    }
    entries.truncate(12);
    if entries.is_empty() { String::new() } else { format!("follow-ups: {}", entries.join(", ")) }
}

/// As many of the latest steps as fit, each with the change number that it saw.
fn trail(view: &StatusView) -> String {
    let mut trail = String::new();
    for step in view.recent_steps.iter().rev() {
        let longer =
            format!("{} {}{}  {trail}", render::mark(step).0, step.node, render::seen(step));
        if !trail.is_empty() && longer.trim_end().width() > NARROW {
            break;
        }
        trail = longer;
    }
    trail.trim_end().into()
}
