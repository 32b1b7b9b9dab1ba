//! `runs`, `status`, `steps` and `value`.

use std::io::IsTerminal;

use midrun::{Hash, Result};
use midrun_app::Want;

use crate::args::{Listing, Page, Target};
use crate::invocation::Invocation;
use crate::out::{print_raw, rows_of};
use crate::text::{clean, pretty};
use crate::{Exit, render};

pub fn runs(cli: &Invocation, page: Page) -> Result<Exit> {
    let rows = match cli.store_if_any()? {
        Some(app) => rows_of(app.runs(page.max(), cli.out.detail)?, "newest"),
        None => Vec::new(),
    };
    cli.out.show(&rows, |rows| render::runs(rows))
}

pub fn status(cli: &Invocation, at: Option<u64>, target: &Target) -> Result<Exit> {
    let (mut app, run) = cli.open(target, Want::Any)?;
    let view = match at {
        Some(event) => app.status_at(&run, event, cli.out.detail)?,
        None => app.status(&run, cli.out.detail)?,
    };
    cli.out.show(&view, render::status)
}

pub fn steps(cli: &Invocation, Listing { target, page }: &Listing) -> Result<Exit> {
    let (mut app, run) = cli.open(target, Want::Any)?;
    let rows = rows_of(app.steps(&run, page.max(), cli.out.detail)?, "latest");
    cli.out.show(&rows, |rows| render::steps(rows))
}

pub fn value(cli: &Invocation, hash: &str) -> Result<Exit> {
    let hash: Hash = hash.parse()?;
    let value = cli.store()?.value(hash)?;
    match value.as_str() {
        // A file or a program gets the text exactly as it was stored.
        Some(text) if !cli.out.json && !std::io::stdout().is_terminal() => {
            print_raw(text)?;
            Ok(Exit::Done)
        }
        Some(text) => cli.out.show(&value, |_| clean(text).into()),
        None => cli.out.show(&value, |value| pretty(value)),
    }
}
