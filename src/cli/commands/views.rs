//! `runs`, `status`, `steps` and `value`.

use std::io::IsTerminal;

use midrun::{Code, Error, Hash, Result};
use midrun_core::payload::Values;
use midrun_projections::StepView;
use midrun_replay::Timeline;
use midrun_runtime::Want;
use midrun_store::Filter;

use crate::app::App;
use crate::args::{Listing, Page, Target};
use crate::out::{clean, pretty, print_raw};
use crate::{Exit, render};

pub fn runs(app: &App, page: Page) -> Result<Exit> {
    let filter = Filter { limit: Some(page.max() + 1), ..Filter::default() };
    let mut rows =
        app.store_if_any()?.map_or(Ok(vec![]), |client| client.runs(filter, app.out.detail))?;
    app.out.keep(&mut rows, page, "newest");
    app.out.show(&rows, |rows| render::runs(rows))
}

pub fn status(app: &App, at: Option<u64>, target: &Target) -> Result<Exit> {
    let (mut client, run) = app.open(target, Want::Any)?;
    let view = match at {
        None => client.status(&run, app.out.detail)?,
        Some(number) => {
            let reader = client.store.reader();
            client.view_then(
                &Timeline::default().at(reader, &reader.stream(&run)?, number)?,
                app.out.detail,
            )?
        }
    };
    app.out.show(&view, render::status)
}

pub fn steps(app: &App, Listing { target, page }: &Listing) -> Result<Exit> {
    let (mut client, run) = app.open(target, Want::Any)?;
    let loaded = client.store.load(&run)?;
    let (mut rows, stream): (Vec<_>, _) =
        (StepView::under_way(loaded.run()).collect(), loaded.stream.clone());
    rows.reverse();
    client.store.reader().latest(&stream, StepView::KINDS, |record| {
        rows.extend(StepView::of(&record.event, app.out.detail));
        rows.len() <= page.max()
    })?;
    app.out.keep(&mut rows, *page, "latest");
    // An uncertain step that was skipped has two endings, which stay in order.
    rows.reverse();
    rows.sort_by_key(|step| step.attempt);
    app.out.show(&rows, |rows| render::steps(rows))
}

pub fn value(app: &App, hash: &str) -> Result<Exit> {
    let (hash, client): (Hash, _) = (hash.parse()?, app.store()?);
    let reader = client.store.reader();
    if reader.blob(hash, |stored| Ok(stored.is_none()))? {
        return Err(Error::new(Code::NotFound, format!("the store has no value {hash}"))
            .with_hint("its run may have been pruned"));
    }
    let value = reader.value(hash)?;
    match value.as_str().filter(|_| !app.out.json) {
        Some(text) if !std::io::stdout().is_terminal() => print_raw(text).map(|()| Exit::Done),
        text => app
            .out
            .show(&value, |value| text.map_or_else(|| pretty(value), |text| clean(text).into())),
    }
}
