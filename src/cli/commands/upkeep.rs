//! `rebuild`, `backup`, `restore` and `prune`.

use std::path::Path;

use midrun::Result;
use midrun_app::PruneRequest;
use midrun_core::decide::Caller;
use midrun_core::text::count;
use midrun_projections::{Pruned, Tone};
use serde_json::json;

use crate::args::Prune;
use crate::exit::Exit;
use crate::invocation::{Invocation, caller, observe};
use crate::table::table;
use crate::text::one_line;

pub fn rebuild(cli: &Invocation) -> Result<Exit> {
    let mut app = cli.store()?;
    let caller = caller(&app)?;
    let progress = super::audit::bar(app.event_count(None)?);
    let report = app.rebuild(&caller, &progress)?;
    drop(progress);
    cli.out.show(&report, |report| {
        format!("Rebuilt the projections of {}.\n", count(report.runs, "run"))
    })
}

pub fn backup(cli: &Invocation, destination: &Path) -> Result<Exit> {
    cli.store()?.backup(destination)?;
    let path = destination.display().to_string();
    cli.out.show(&json!({"path": path}), |_| format!("Copied the store to {}.\n", one_line(&path)))
}

pub fn restore(cli: &Invocation, backup: &Path) -> Result<Exit> {
    // The store may be unreadable, so ancestry cannot be asked. A live owner is refused in any case.
    let caller = Caller::classify(&observe(), "cli");
    let kept =
        midrun_app::restore(backup, &cli.db()?, &caller)?.map(|path| path.display().to_string());
    cli.out.show(&json!({"kept": kept}), |_| match &kept {
        Some(kept) => {
            format!("Restored the store. What it held before is in {}.\n", one_line(kept))
        }
        None => "Restored the store.\n".into(),
    })
}

pub fn prune(cli: &Invocation, Prune { older_than, run, dry_run }: &Prune) -> Result<Exit> {
    let mut app = cli.store()?;
    let caller = caller(&app)?;
    let request = PruneRequest { named: run.clone(), older_than: *older_than, dry_run: *dry_run };
    let pruned = app.prune(&caller, &request)?;
    cli.out.show(&json!({"dryRun": dry_run, "pruned": pruned}), |_| {
        let verb = if *dry_run { "Would prune" } else { "Pruned" };
        format!("{}{verb} {}.\n", pruned_table(&pruned), count(pruned.len() as u64, "run"))
    })
}

fn pruned_table(pruned: &[Pruned]) -> String {
    if pruned.is_empty() {
        return String::new();
    }
    let row = |run: &Pruned| {
        (Tone::Plain, [run.run_id.to_string(), run.events.to_string(), run.workflow.clone()])
    };
    table(["RUN", "EVENTS", "WORKFLOW"], pruned.iter().map(row))
}
