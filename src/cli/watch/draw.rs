//! Lays the viewer out, from 60 columns up.

use midrun_app::Moment;
use midrun_core::json;
use midrun_core::log::fact::Outcome;
use midrun_core::run::Frame;
use midrun_projections::Tone;
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Widget};
use serde_json::Value;

use super::model::Viewer;
use crate::text::{fit, one_line};
use crate::{diagram, render};

/// From this width the runs get a column, and below it a few rows.
const WIDE: u16 = 120;

type Rows = Vec<(Tone, String)>;

/// A titled list, and the row that must stay in view.
struct Pane {
    title: String,
    rows: Rows,
    focus: usize,
}

impl Pane {
    fn from_top(title: impl Into<String>, rows: Rows) -> Self {
        Self { title: title.into(), rows, focus: 0 }
    }

    fn from_bottom(title: &str, rows: Rows) -> Self {
        Self { focus: rows.len(), ..Self::from_top(title, rows) }
    }

    fn draw(&self, area: Rect, screen: &mut Buffer) {
        let block = Block::new().borders(Borders::TOP).border_style(Style::new().dim());
        let inner = block.inner(area);
        let height = usize::from(inner.height);
        let hidden = self.rows.len().saturating_sub(height);
        let more = if hidden > 0 { format!("({hidden} more) ") } else { String::new() };
        block
            .title(Line::from(vec![
                format!("{} ", one_line(&self.title)).bold().not_dim(),
                more.into(),
            ]))
            .render(area, screen);
        let first = self.focus.saturating_sub(height / 2).min(hidden);
        for ((tone, text), row) in self.rows[first..].iter().zip(inner.rows()) {
            put(*tone, text, row, screen);
        }
    }
}

pub fn screen(viewer: &Viewer, screen: &mut Buffer) {
    let wide = screen.area.width >= WIDE;
    let [body, event, keys] = Layout::vertical([Fill(1), Length(1), Length(1)]).areas(screen.area);
    let [list, body] = if wide {
        Layout::horizontal([Length(36), Fill(1)]).spacing(2).areas(body)
    } else {
        Layout::vertical([Length(1 + viewer.runs.len().min(3) as u16), Fill(1)]).areas(body)
    };
    runs(viewer).draw(list, screen);
    put(Tone::Quiet, "←→ history  PgUp PgDn  Home  End live  ↑↓ runs  q quit", keys, screen);
    let moment = match &viewer.moment {
        Ok(moment) => moment,
        Err(error) => {
            return Pane::from_top(
                viewer.selected.as_str(),
                vec![(Tone::Bad, error.message().into())],
            )
            .draw(body, screen);
        }
    };
    let line = &moment.event;
    let when = if viewer.at.is_some() { "past" } else { "live" };
    let text = format!(
        "{when} {}/{}  {}  {} {}",
        line.number, viewer.length, line.at, line.label, line.summary
    );
    put(if viewer.at.is_some() { Tone::Warning } else { Tone::Plain }, &text, event, screen);

    let head = headline(moment);
    let [top, body] = Layout::vertical([Length(1 + head.rows.len() as u16), Fill(1)]).areas(body);
    head.draw(top, screen);
    let [left, right] = Layout::horizontal([Fill(4), Fill(5)]).spacing(2).areas(body);
    let queue = moment.status.follow_ups.iter().map(render::follow_up).collect();
    let progress =
        moment.status.progress.iter().map(|(key, data)| (Tone::Plain, render::progress(key, data)));
    let frames = moment.run.frames.iter();
    let graphs = frames.filter_map(|frame| graph(moment, frame, left.width));
    stack(graphs.chain([Pane::from_bottom("Steps", steps(moment))]), left, screen);
    let settings = moment.run.scopes().map(|(frame, scope)| {
        let mut rows = Vec::new();
        leaves(&scope.value, "", &mut rows);
        Pane::from_top(format!("Settings of {} #{}", frame.label(), scope.change), rows)
    });
    let rest = [
        Pane::from_bottom("Changes", render::steering(&moment.changes, &moment.refusals)),
        Pane::from_top("Progress", progress.collect()),
        Pane::from_top("Follow-ups", queue),
    ];
    stack(settings.chain(rest), right, screen);
}

/// Gives each pane that has rows what it needs, or a fair share.
fn stack(panes: impl Iterator<Item = Pane>, mut area: Rect, screen: &mut Buffer) {
    let panes: Vec<Pane> = panes.filter(|pane| !pane.rows.is_empty()).collect();
    let share = midrun_core::text::fair_share(
        panes.iter().map(|pane| pane.rows.len() + 1),
        area.height.into(),
    );
    for (index, pane) in panes.iter().enumerate() {
        let height = if index + 1 == panes.len() {
            area.height
        } else {
            share.min(pane.rows.len() + 1) as u16
        };
        let [own, rest] = Layout::vertical([Length(height), Fill(1)]).areas(area);
        pane.draw(own, screen);
        area = rest;
    }
}

fn runs(viewer: &Viewer) -> Pane {
    let row = |run: &midrun_projections::RunRow| {
        let cursor = if run.run_id == viewer.selected { '▸' } else { ' ' };
        (
            render::status_tone(run.status),
            format!("{cursor} {} {:<9} {}", run.run_id.short(), run.status, run.workflow),
        )
    };
    let focus = viewer.runs.iter().position(|run| run.run_id == viewer.selected).unwrap_or(0);
    Pane { focus, ..Pane::from_top("Runs", viewer.runs.iter().map(row).collect()) }
}

fn headline(Moment { status, .. }: &Moment) -> Pane {
    let at = render::at_node(status);
    let why = status.reason.as_ref().map_or(String::new(), |reason| format!(": {reason}"));
    let mut rows =
        vec![(render::status_tone(status.status), format!("{}{at}{why}", status.status))];
    rows.extend(status.next.iter().map(|next| (Tone::Quiet, format!("next: {next}"))));
    Pane::from_top(format!("{} {}", status.workflow, status.run_id), rows)
}

/// One open workflow's graph, marked with the path taken and the live node.
fn graph(moment: &Moment, frame: &Frame, width: u16) -> Option<Pane> {
    let workflow = moment.definition.mounted(frame.mount()).ok()?;
    let rows = diagram::rows(workflow, usize::from(width / 8));
    let names = rows.iter().map(|row| row.name.len()).max().unwrap_or(0);
    let mut focus = 0;
    let draw = |(index, row): (usize, &diagram::Row<'_>)| {
        let path = midrun::NodePath::new(frame.mount(), row.name);
        let state = frame.nodes.get(row.name);
        let step = state.and(moment.steps.iter().rfind(|step| step.node == path));
        let (sign, tone) = match (step, state.and_then(|state| state.latest.as_ref())) {
            (Some(step), _) => render::mark(step),
            (None, Some(result)) if result.outcome == Outcome::Ok => ("✓", Tone::Good),
            (None, Some(_)) => ("✗", Tone::Bad),
            (None, None) => ("·", Tone::Quiet),
        };
        if sign == "●" || moment.run.node() == Some(&path) {
            focus = index;
        }
        let visits = state
            .filter(|state| state.visits > 1)
            .map_or(String::new(), |state| format!(" ×{}", state.visits));
        let seen = step.map(render::seen).unwrap_or_default() + &visits;
        let edges = if width >= 50 { row.edges() } else { String::new() };
        (tone, format!("{} {sign} {:<names$} {seen:<6} {edges}", row.lanes, row.name))
    };
    let rows = rows.iter().enumerate().map(draw).collect();
    let title =
        if frame.entry.is_some() { format!("Graph of {}", frame.label()) } else { "Graph".into() };
    Some(Pane { focus, ..Pane::from_top(title, rows) })
}

fn steps(moment: &Moment) -> Rows {
    let row = |step| {
        let (tone, text) = render::step(step);
        (render::unless_good(tone), text)
    };
    moment.steps.iter().map(row).collect()
}

/// A row for each leaf, under its JSON Pointer, which is what `midrun set` takes.
fn leaves(value: &Value, path: &str, rows: &mut Rows) {
    match value {
        _ if rows.len() >= 500 => {}
        Value::Object(members) if !members.is_empty() => {
            for (name, member) in members {
                leaves(member, &json::child(path, name), rows);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                leaves(item, &json::child(path, index), rows);
            }
        }
        leaf => rows.push((Tone::Plain, format!("{path} = {}", json::abbreviate(leaf, 400)))),
    }
}

fn put(tone: Tone, text: &str, row: Rect, screen: &mut Buffer) {
    let style = match tone {
        Tone::Quiet => Style::new().dim(),
        Tone::Plain => Style::new(),
        Tone::Good => Style::new().green(),
        Tone::Steered => Style::new().cyan().bold(),
        Tone::Warning => Style::new().yellow(),
        Tone::Bad => Style::new().red(),
    };
    Span::styled(fit(&one_line(text), row.width.into()).into_owned(), style).render(row, screen);
}
