//! `log`.

use std::io;

use midrun::Result;
use midrun_app::{App, FEED_POLL, Feed, LogFilter, Polled, Want};
use midrun_core::time::Timestamp;
use midrun_projections::Line;

use crate::args::Log;
use crate::exit::Exit;
use crate::invocation::Invocation;
use crate::out::{Out, rows_of, try_print};
use crate::render;
use crate::text::json_line;

pub fn log(cli: &Invocation, options: &Log) -> Result<Exit> {
    let filter = LogFilter {
        kinds: options.kinds.clone(),
        actor: options.actor.clone(),
        node: options.node.clone(),
        since: options.since.map(|age| Timestamp(midrun_runtime::now().0.saturating_sub(age.0))),
    };
    let printer = Printer { out: cli.out, names_runs: options.every_run };
    if options.every_run {
        let app = cli.store()?;
        return follow(&app, app.feed_of_store()?, &filter, &printer);
    }

    let (app, run) = cli.open(&options.listing.target, Want::Any)?;
    let (page, feed) = app.log(&run, &filter, options.listing.page.max(), cli.out.detail)?;
    let lines = rows_of(page, "latest");
    if !options.follow {
        return cli.out.show(&lines, |lines| lines.iter().map(render::log_line).collect());
    }
    if printer.print(lines).is_err() {
        return Ok(Exit::Done);
    }
    follow(&app, feed, &filter, &printer)
}

/// Prints new events until the feed has ended or nobody is reading.
fn follow(app: &App, mut feed: Feed, filter: &LogFilter, printer: &Printer) -> Result<Exit> {
    loop {
        match app.poll(&mut feed)? {
            Polled::Events(records) => {
                let wanted = records.iter().filter(|record| filter.admits(&record.event));
                if printer.print(wanted.map(|record| Line::of(record, printer.out.detail))).is_err()
                {
                    return Ok(Exit::Done);
                }
            }
            Polled::Quiet => std::thread::sleep(FEED_POLL),
            Polled::Ended => return Ok(Exit::Done),
        }
    }
}

struct Printer {
    out: Out,
    names_runs: bool,
}

impl Printer {
    fn print(&self, lines: impl IntoIterator<Item = Line>) -> io::Result<()> {
        let mut text = String::new();
        for line in lines {
            if self.out.json {
                text += &json_line(&line);
                continue;
            }
            if self.names_runs {
                text += &format!("{:<8} ", line.stream.short());
            }
            text += &render::log_line(&line);
        }
        try_print(&text)
    }
}
