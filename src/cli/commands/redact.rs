//! `redact`.

use std::io::{self, IsTerminal};

use midrun::{Code, Result};
use midrun_core::limits;
use midrun_core::text::count;
use midrun_projections::{Erased, Tone};
use serde_json::json;

use crate::exit::Exit;
use crate::input;
use crate::invocation::{Invocation, caller};
use crate::out::note;
use crate::table::table;

const WARNING: &str =
    "Backups, exports and the agent's own history still have the secret, so rotate it.";

/// The text comes on stdin, since an argument would show in the shell's history and to other users.
pub fn redact(cli: &Invocation, dry_run: bool) -> Result<Exit> {
    let mut app = cli.store()?;
    let caller = caller(&app)?;
    if io::stdin().is_terminal() {
        note("Paste the text to erase. Then press Enter and Ctrl-D.\n");
    }
    let text = input::inline_or_stdin("-", limits::REDACTED_TEXT, Code::Usage)?;
    let erased = app.redact(&caller, &text, dry_run)?;
    cli.out.show(&json!({"dryRun": dry_run, "erased": erased, "warning": WARNING}), |_| {
        if erased.is_empty() {
            let file =
                if dry_run { "" } else { " The store's file has been cleared of old copies." };
            return format!("No run holds that text.{file}\n{WARNING}\n");
        }
        let verb = if dry_run { "Would erase" } else { "Erased" };
        let runs = count(erased.len() as u64, "run");
        format!("{}{verb} the text from {runs}.\n{WARNING}\n", erased_table(&erased))
    })
}

fn erased_table(erased: &[Erased]) -> String {
    let row = |Erased { run_id, workflow, events, values }: &Erased| {
        (
            Tone::Plain,
            [run_id.to_string(), events.to_string(), values.to_string(), workflow.clone()],
        )
    };
    table(["RUN", "EVENTS", "VALUES", "WORKFLOW"], erased.iter().map(row))
}
