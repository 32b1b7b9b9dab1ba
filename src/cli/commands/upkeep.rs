//! `rebuild`, `backup`, `restore` and `prune`.

use std::io::IsTerminal;
use std::path::Path;

use midrun::{Result, RunId};
use midrun_core::actor::Caller;
use midrun_core::command::not_for_models;
use midrun_core::text::count;
use midrun_projections::{Summary, Tone};
use midrun_replay::Inquiry;
use midrun_runtime::now;
use midrun_store::{Filter, Pruned};
use serde_json::json;

use crate::Exit;
use crate::app::{App, caller};
use crate::args::Prune;
use crate::out::{one_line, table};

pub fn rebuild(app: &App) -> Result<Exit> {
    let mut client = app.store()?;
    let (caller, progress) =
        (caller(&client)?, super::audit::bar(client.store.reader().event_count()?));
    let inquiry = Inquiry { progress: Some(&progress), ..Inquiry::default() };
    let report = midrun_replay::rebuild(&mut client.store, &caller, now(), &inquiry)?;
    drop(progress);
    app.out.show(&report, |report| {
        format!("Rebuilt the projections of {}.\n", count(report.runs, "run"))
    })
}

pub fn backup(app: &App, destination: &Path) -> Result<Exit> {
    app.store()?.store.backup(destination)?;
    let path = destination.display().to_string();
    app.out.show(&json!({"path": path}), |_| format!("Copied the store to {}.\n", one_line(&path)))
}

pub fn restore(app: &App, backup: &Path) -> Result<Exit> {
    // The store may be unreadable, so ancestry cannot be asked. A live owner is refused in any case.
    let caller = Caller::classify(&midrun::observe(std::io::stderr().is_terminal()), "cli");
    let kept = midrun_runtime::restore(backup, &app.db()?, &caller)?
        .map(|path| path.display().to_string());
    app.out.show(&json!({"kept": kept}), |_| match &kept {
        Some(kept) => {
            format!("Restored the store. What it held before is in {}.\n", one_line(kept))
        }
        None => "Restored the store.\n".into(),
    })
}

pub fn prune(app: &App, Prune { older_than, run, dry_run }: &Prune) -> Result<Exit> {
    let mut client = app.store()?;
    let caller = caller(&client)?;
    not_for_models(&caller.actor, "prune runs").map_err(|error| error.and(caller.explanation()))?;
    let mut ids: Vec<RunId> =
        run.iter().map(|prefix| client.find(prefix)).collect::<Result<_>>()?;
    if let Some(age) = older_than {
        let is_old =
            |run: &Summary| !run.open && run.ended.is_some_and(|ended| now().since(ended) >= *age);
        ids.extend(
            client
                .store
                .reader()
                .runs(Filter::default())?
                .into_iter()
                .filter(is_old)
                .map(|run| run.id),
        );
    }
    ids.sort();
    ids.dedup();
    let pruned = client.store.write(now(), |transaction| match dry_run {
        true => ids.iter().map(|id| transaction.prunable(id)).collect(),
        false => transaction.prune(&ids, &caller),
    })?;
    if !dry_run && let Err(error) = client.store.shrink() {
        let done = format_args!(
            "{} pruned, but the file still holds the text",
            count(pruned.len() as u64, "run")
        );
        return Err(error.at(done).with_hint(
            "once that is mended, this clears it: midrun prune --older-than 1000years",
        ));
    }
    app.out.show(&json!({"dryRun": dry_run, "pruned": pruned}), |_| {
        let row = |run: &Pruned| {
            (Tone::Plain, [run.run_id.to_string(), run.events.to_string(), run.workflow.clone()])
        };
        let rows = if pruned.is_empty() {
            String::new()
        } else {
            table(["RUN", "EVENTS", "WORKFLOW"], pruned.iter().map(row))
        };
        format!(
            "{rows}{} {}.\n",
            if *dry_run { "Would prune" } else { "Pruned" },
            count(pruned.len() as u64, "run")
        )
    })
}
