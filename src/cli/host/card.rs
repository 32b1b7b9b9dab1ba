//! A status in a few lines that still make sense at 40 columns.

use midrun::{FollowUpState, StatusView};
use midrun_projections::Tone;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::out::{fit, one_line};
use crate::render;

const NARROW: usize = 40;

/// The agent cuts each line's end to its own width.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CardLine {
    tone: Tone,
    text: String,
}

pub fn card(view: &StatusView) -> Vec<CardLine> {
    let title = format!(
        "{} · {} · {}",
        fit(&one_line(&view.workflow), 16),
        view.status,
        view.run_id.short()
    );
    let mut lines = vec![(render::status_tone(view.status), title), (Tone::Plain, trail(view))];
    lines.extend(
        view.progress.iter().take(1).map(|(key, data)| {
            (Tone::Quiet, format!("{key}: {}", midrun_core::json::as_text(data)))
        }),
    );
    let innermost = view.scopes.iter().rev().take(2).rev();
    lines.extend(
        innermost
            .map(|it| (Tone::Quiet, format!("{} #{} {}", it.mount, it.change_number, it.summary))),
    );
    lines.extend(render::steering(&view.recent_changes, &view.recent_refusals).pop());
    let live = view.follow_ups.iter().filter(|it| it.state != FollowUpState::Removed);
    let queue: Vec<_> = live.take(12).map(|it| format!("{} {}", it.order, it.state)).collect();
    if !queue.is_empty() {
        lines.push((
            Tone::Plain,
            format!("follow-ups: {}", queue.join(", ").replace("pending-presentation", "pending")),
        ));
    }
    lines.extend(
        [&view.reason, &view.next].into_iter().flatten().map(|text| (Tone::Warning, text.clone())),
    );
    let shown = lines.into_iter().filter(|(_, text)| !text.is_empty());
    shown.map(|(tone, text)| CardLine { tone, text: fit(&one_line(&text), 240).into() }).collect()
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
