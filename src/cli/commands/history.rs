//! `settings`, `changes`, `diff` and `blame`.

use std::ops::Range;

use json_patch::PatchOperation;
use midrun::{Code, Result, ScopeId};
use midrun_core::command::target_scope;
use midrun_core::json::sketch;
use midrun_projections::{ChangeView, Detail, RefusalView, SettingsView, Tone};
use midrun_replay::{Blame, scope_id, settings_at};
use midrun_runtime::{Client, Want};
use midrun_store::Loaded;
use serde_json::json;

use crate::app::{App, caller};
use crate::args::{Listing, Page, Scoped};
use crate::out::{note, one_line, paint, pretty, table};
use crate::{Exit, render};

/// The run, and the scope to read: the one that a change would go to, or else the outermost.
fn open(app: &App, Scoped { scope, target }: &Scoped) -> Result<(Client, Loaded, ScopeId)> {
    let (mut client, id) = app.open(target, Want::Any)?;
    let loaded = client.store.load(&id)?.clone();
    let run = loaded.run();
    let scope = match scope {
        Some(name) => scope_id(run, name)?,
        None => match (target_scope(run, None, &caller(&client)?.actor), run.scopes().next()) {
            (Err(error), Some((_, outermost))) if error.code() == Code::AmbiguousScope => {
                outermost.id.clone()
            }
            (found, _) => found?.1.id.clone(),
        },
    };
    Ok((client, loaded, scope))
}

/// The latest refusals that were made while the scope stood at one of these change numbers.
fn refusals(
    app: &App,
    client: &Client,
    loaded: &Loaded,
    scope: &ScopeId,
    at: Range<u64>,
) -> Result<Vec<RefusalView>> {
    let (mut found, mut since) = (Vec::new(), Vec::new());
    let mut change = u64::MAX;
    if loaded.run().refusals == 0 {
        return Ok(found);
    }
    client.store.reader().latest(
        &loaded.stream,
        &["change-refused", "settings-changed"],
        |record| {
            since.extend(
                RefusalView::of(&record.event, app.out.detail).filter(|it| it.scope_id == *scope),
            );
            if let Some(made) =
                ChangeView::of(&record.event, Detail::Private).filter(|it| it.scope_id == *scope)
            {
                change = made.change_number;
                found.extend(since.drain(..).filter(|_| at.contains(&change)));
            }
            change > at.start || at.start == 0
        },
    )?;
    found.extend(since.into_iter().filter(|_| at.contains(&0)));
    found.truncate(20);
    found.reverse();
    Ok(found)
}

fn refusal_lines(refusals: &[RefusalView]) -> String {
    render::steering(&[], refusals)
        .iter()
        .map(|(tone, line)| paint(*tone, &one_line(line)) + "\n")
        .collect()
}

pub fn settings(app: &App, at: Option<u64>, scoped: &Scoped) -> Result<Exit> {
    let (client, loaded, scope) = open(app, scoped)?;
    let view = match loaded.run().scope(scope.as_str()) {
        Ok(open) if at.is_none_or(|change| change == open.1.change) => SettingsView::of(open),
        _ => settings_at(client.store.reader(), &loaded.stream, &scope, at)?,
    };
    let (SettingsView { scope_id, mount, change_number, value, .. }, mut document) =
        (&view, json!(view));
    let refused = at.map(|at| refusals(app, &client, &loaded, &scope, at..at + 1)).transpose()?;
    refused.iter().for_each(|refused| document["refusals"] = json!(refused));
    app.out.show(&document, |_| {
        note(&paint(Tone::Quiet, &format!("{mount} ({scope_id}) at change {change_number}\n")));
        note(&refusal_lines(&refused.unwrap_or_default()));
        pretty(value)
    })
}

pub fn changes(
    app: &App,
    scope: Option<&str>,
    refused: bool,
    Listing { target, page }: &Listing,
) -> Result<Exit> {
    let (mut client, run) = app.open(target, Want::Any)?;
    let loaded = client.store.load(&run)?;
    let (scope, stream) =
        (scope.map(|name| scope_id(loaded.run(), name)).transpose()?, loaded.stream.clone());
    let wanted = |id: &ScopeId| scope.as_ref().is_none_or(|scope| scope == id);
    let (mut changes, mut refusals) = (Vec::new(), Vec::new());
    let kinds = &["change-refused", "settings-changed"][..if refused { 1 } else { 2 }];
    client.store.reader().latest(&stream, kinds, |record| {
        changes.extend(
            ChangeView::of(&record.event, app.out.detail).filter(|it| wanted(&it.scope_id)),
        );
        let room = refusals.len() <= page.max();
        refusals.extend(
            RefusalView::of(&record.event, app.out.detail)
                .filter(|it| room && wanted(&it.scope_id)),
        );
        if refused { refusals.len() <= page.max() } else { changes.len() <= page.max() }
    })?;
    app.out.keep(&mut changes, *page, "latest");
    changes.reverse();
    if refused {
        app.out.keep(&mut refusals, *page, "latest");
        refusals.reverse();
        return app.out.show(&refusals, |refusals| render::changes(&[], refusals));
    }
    app.out.show(&changes, |changes| render::changes(changes, &refusals))
}

pub fn diff(app: &App, a: u64, b: u64, scoped: &Scoped) -> Result<Exit> {
    let (client, loaded, scope) = open(app, scoped)?;
    let at = |change| settings_at(client.store.reader(), &loaded.stream, &scope, Some(change));
    let (before, after) = (at(a)?, at(b)?);
    let patch = json_patch::diff(&before.value, &after.value);
    let room = if app.out.detail == Detail::Full { usize::MAX } else { 200 };
    let refused = refusals(app, &client, &loaded, &scope, a.min(b)..a.max(b))?;
    app.out.show(
        &json!({"scopeId": scope, "from": a, "to": b, "patch": patch, "refusals": refused}),
        |_| {
            let mut value = (*before.value).clone();
            let side = |tone, sign, path: &str, value: Option<&serde_json::Value>| {
                let line =
                    value.map(|value| one_line(&format!("{sign} {path}: {}", sketch(value, room))));
                line.map_or(String::new(), |line| paint(tone, &line) + "\n")
            };
            let lines = |operation: &PatchOperation| {
                let path = operation.path().as_str();
                let old =
                    value.pointer(path).filter(|_| !matches!(operation, PatchOperation::Add(_)));
                let removed = side(Tone::Bad, '-', path, old);
                json_patch::patch_unsafe(&mut value, std::slice::from_ref(operation))
                    .expect("a diff applies");
                let new =
                    value.pointer(path).filter(|_| !matches!(operation, PatchOperation::Remove(_)));
                removed + &side(Tone::Good, '+', path, new)
            };
            let differences: String = patch.iter().map(lines).collect();
            (if patch.is_empty() { "They are the same.\n".into() } else { differences })
                + &refusal_lines(&refused)
        },
    )
}

pub fn blame(app: &App, path: &str, scoped: &Scoped, page: Page) -> Result<Exit> {
    let (client, loaded, scope) = open(app, scoped)?;
    let mut rows =
        midrun_replay::blame(client.store.reader(), &loaded.stream, &scope, path, app.out.detail)?;
    app.out.keep(&mut rows, page, "first");
    let lines = |row: &Blame| {
        let actor = match (row.actor, &row.inherited_from) {
            (Some(actor), _) => actor.to_string(),
            (None, Some(_)) => "inherited".into(),
            (None, None) => "initial".into(),
        };
        let actor = row.actor_name.iter().fold(actor, |actor, name| format!("{actor} {name}"));
        let actor = row
            .inherited_from
            .iter()
            .fold(actor, |actor, run| format!("{actor}, in {}", run.short()));
        let seen = row.first_seen_by.as_ref().map_or("no step".into(), ToString::to_string);
        let set = [
            row.path.clone(),
            row.change_number.to_string(),
            actor,
            row.at.to_string(),
            seen,
            sketch(&row.value, 200),
        ];
        let refused = |it: &RefusalView| {
            (
                Tone::Bad,
                [
                    String::new(),
                    "refused".into(),
                    it.actor.to_string(),
                    it.at.to_string(),
                    String::new(),
                    it.reason.clone(),
                ],
            )
        };
        [(Tone::Plain, set)].into_iter().chain(row.refusals.iter().map(refused)).collect::<Vec<_>>()
    };
    app.out.show(&rows, |rows| {
        table(
            ["PATH", "CHANGE", "ACTOR", "TIME?", "FIRST SEEN BY", "VALUE"],
            rows.iter().flat_map(lines),
        )
    })
}
