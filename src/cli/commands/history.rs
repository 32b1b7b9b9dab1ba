//! `settings`, `changes`, `diff` and `blame`.

use midrun::{Result, RunId, ScopeId};
use midrun_app::{App, Blame, Difference, Page, SettingsDiff, Steering, Want};
use midrun_core::json::abbreviate;
use midrun_projections::{Detail, RefusalView, SettingsView, Tone};
use serde_json::json;

use crate::args::{self, Listing, Scoped};
use crate::exit::Exit;
use crate::invocation::{Invocation, caller};
use crate::out::{note, rows_of};
use crate::render;
use crate::table::table;
use crate::text::{one_line, paint, pretty};

/// How much of a value a line shows, without `--full`.
const VALUE_BYTES: usize = 200;

pub fn settings(cli: &Invocation, at: Option<u64>, scoped: &Scoped) -> Result<Exit> {
    let (mut app, run, scope) = open(cli, scoped)?;
    let view = app.settings(&run, &scope, at)?;
    let mut document = json!(view);
    let mut refusals = Vec::new();
    if let Some(at) = at {
        refusals = app.refusals_at(&run, &scope, at..at + 1, cli.out.detail)?;
        document["refusals"] = json!(refusals);
    }
    let SettingsView { scope_id, mount, change_number, value, .. } = &view;
    cli.out.show(&document, |_| {
        note(&paint(Tone::Quiet, &format!("{mount} ({scope_id}) at change {change_number}\n")));
        note(&refusal_lines(&refusals));
        pretty(value)
    })
}

pub fn changes(
    cli: &Invocation,
    scope: Option<&str>,
    refused: bool,
    Listing { target, page }: &Listing,
) -> Result<Exit> {
    let (mut app, run) = cli.open(target, Want::Any)?;
    if refused {
        let refusals = rows_of(app.refusals(&run, scope, page.max(), cli.out.detail)?, "latest");
        return cli.out.show(&refusals, |refusals| render::changes(&[], refusals));
    }
    let Steering { changes, refusals } = app.changes(&run, scope, page.max(), cli.out.detail)?;
    cli.out.show(&rows_of(changes, "latest"), |changes| render::changes(changes, &refusals))
}

pub fn diff(cli: &Invocation, from: u64, to: u64, scoped: &Scoped) -> Result<Exit> {
    let (mut app, run, scope) = open(cli, scoped)?;
    let diff = app.diff(&run, &scope, from, to, cli.out.detail)?;
    cli.out.show(&diff, |diff| diff_lines(diff, cli.out.detail))
}

pub fn blame(cli: &Invocation, path: &str, scoped: &Scoped, page: args::Page) -> Result<Exit> {
    let (mut app, run, scope) = open(cli, scoped)?;
    let all = app.blame(&run, &scope, path, cli.out.detail)?;
    cli.out.show(&rows_of(Page::first(all, page.max()), "first"), |rows| {
        let header = ["PATH", "CHANGE", "ACTOR", "TIME?", "FIRST SEEN BY", "VALUE"];
        table(header, rows.iter().flat_map(blame_rows))
    })
}

fn open(cli: &Invocation, Scoped { scope, target }: &Scoped) -> Result<(App, RunId, ScopeId)> {
    let (mut app, run) = cli.open(target, Want::Any)?;
    let reader = caller(&app)?.actor;
    let scope = app.scope_to_read(&run, scope.as_deref(), &reader)?;
    Ok((app, run, scope))
}

fn refusal_lines(refusals: &[RefusalView]) -> String {
    let lines = render::steering(&[], refusals);
    lines.iter().map(|(tone, line)| paint(*tone, &one_line(line)) + "\n").collect()
}

fn diff_lines(diff: &SettingsDiff, detail: Detail) -> String {
    let room = if detail == Detail::Full { usize::MAX } else { VALUE_BYTES };
    let mut text = String::new();
    if diff.differences.is_empty() {
        text += "They are the same.\n";
    }
    for Difference { path, removed, added } in &diff.differences {
        for (tone, sign, value) in [(Tone::Bad, '-', removed), (Tone::Good, '+', added)] {
            if let Some(value) = value {
                text +=
                    &paint(tone, &one_line(&format!("{sign} {path}: {}", abbreviate(value, room))));
                text.push('\n');
            }
        }
    }
    text + &refusal_lines(&diff.refusals)
}

/// A row for the value, and one for each attempt to change it that was refused.
fn blame_rows(blame: &Blame) -> Vec<(Tone, [String; 6])> {
    let cells = [
        blame.path.clone(),
        blame.change_number.to_string(),
        author(blame),
        blame.at.to_string(),
        blame.first_seen_by.as_ref().map_or("no step".into(), ToString::to_string),
        abbreviate(&blame.value, VALUE_BYTES),
    ];
    let mut rows = vec![(Tone::Plain, cells)];
    for RefusalView { actor, at, reason, .. } in &blame.refusals {
        let cells = [
            String::new(),
            "refused".into(),
            actor.to_string(),
            at.to_string(),
            String::new(),
            reason.clone(),
        ];
        rows.push((Tone::Bad, cells));
    }
    rows
}

fn author(blame: &Blame) -> String {
    let mut author = match blame.actor {
        Some(actor) => actor.to_string(),
        None if blame.inherited_from.is_some() => "inherited".into(),
        None => "initial".into(),
    };
    if let Some(name) = &blame.actor_name {
        author += &format!(" {name}");
    }
    author += &render::proof(blame.proof);
    if let Some(run) = &blame.inherited_from {
        author += &format!(", in {}", run.short());
    }
    author
}
