//! `verify`, `audit`, `export` and `anchor`.

use std::io::{self, BufWriter, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use midrun::{Code, Result, RunId};
use midrun_core::limits;
use midrun_core::text::count;
use midrun_projections::Tone;
use midrun_replay::{Anchor, Inquiry, Report, Unchecked, verify_export, verify_store};
use midrun_runtime::Client;
use serde_json::json;

use crate::app::App;
use crate::args::{Inquire, Whole};
use crate::out::{bold, clean, json_line, note, print};
use crate::{Exit, input};

/// Work that ends sooner than this shows no bar.
const QUICK: Duration = Duration::from_millis(300);

pub fn inquire(app: &App, Inquire { file, anchor, whole }: &Inquire, audit: bool) -> Result<Exit> {
    let read_anchor = |path: &std::path::PathBuf| {
        Anchor::parse(&input::file(path, limits::STREAM_LIST, Code::Usage)?)
            .map_err(|error| error.at(path.display()))
    };
    let anchor = anchor.as_ref().map(read_anchor).transpose()?;
    let inquiry = Inquiry { audit, anchor: anchor.as_ref(), ..Inquiry::default() };
    let report = match file {
        Some(file) => {
            let progress = bar(file.metadata().map_or(0, |metadata| metadata.len()));
            verify_export(file, &Inquiry { progress: Some(&progress), ..inquiry })?
        }
        None => {
            let (client, run, events) = open(app, whole)?;
            verify_store(
                client.store.reader(),
                &Inquiry { run: run.as_ref(), progress: Some(&bar(events)), ..inquiry },
            )?
        }
    };
    conclude(app, &report, if audit { "Audited" } else { "Verified" }, anchor.is_some())
}

fn conclude(app: &App, report: &Report, verb: &str, anchored: bool) -> Result<Exit> {
    let mut document = json!(report);
    document["ok"] = report.damaged.is_empty().into();
    if let Err(error) = report.verdict() {
        if !app.out.json {
            report.damaged.iter().skip(1).for_each(|it| {
                note(&format!("{} {}\n", bold(Tone::Bad, "error:"), clean(&it.message)))
            });
            return Err(error);
        }
        document["error"] = json!(error);
        return print(&json_line(&document)).map(|()| Exit::Untrusted);
    }
    app.out.show(&document, |_| {
        let (runs, events) = (count(report.runs, "run"), count(report.events, "event"));
        let mut text = if report.unjudged == 0 && report.unchecked.is_empty() {
            format!("{} {runs} and {events}: no faults.\n", bold(Tone::Good, verb))
        } else {
            format!(
                "{} {runs} and {events}: nothing wrong in what could be checked.\n",
                bold(Tone::Warning, verb)
            )
        };
        if report.unjudged > 0 {
            let events = count(report.unjudged, "event");
            text += &format!(
                "{events} cannot be judged: an earlier release decided them, by other rules.\n"
            );
        }
        for Unchecked { run, what } in &report.unchecked {
            text += &format!("Not checked, in {}: {}.\n", clean(run.as_str()), clean(what));
        }
        if anchored {
            text += &format!("The anchor matches {}.\n", count(report.anchored, "stream"));
        }
        report.pruned.iter().fold(text, |text, run| {
            format!("{text}{run} has been pruned since the anchor was taken.\n")
        })
    })
}

pub fn export(app: &App, whole: &Whole) -> Result<Exit> {
    /// Notices when the reader leaves, which is no error.
    struct Pipe<W>(W, bool);

    impl<W: Write> Write for Pipe<W> {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0
                .write(bytes)
                .inspect_err(|error| self.1 = error.kind() == io::ErrorKind::BrokenPipe)
        }

        fn flush(&mut self) -> io::Result<()> {
            self.0.flush()
        }
    }

    let (client, run, events) = open(app, whole)?;
    let mut out = BufWriter::with_capacity(1 << 16, Pipe(io::stdout().lock(), false));
    match midrun_replay::export(client.store.reader(), run.as_ref(), &mut out, &bar(events)) {
        Err(error) if !out.get_ref().1 => Err(error),
        _ => Ok(Exit::Done),
    }
}

pub fn anchor(app: &App, whole: &Whole) -> Result<Exit> {
    let (client, run, _) = open(app, whole)?;
    app.out.show(&Anchor::take(client.store.reader(), run.as_ref())?, json_line)
}

/// The store, the run if one is named, and how many events that covers.
fn open(app: &App, whole: &Whole) -> Result<(Client, Option<RunId>, u64)> {
    let client = app.store()?;
    let run = whole.run.as_deref().map(|prefix| client.find(prefix)).transpose()?;
    let reader = client.store.reader();
    let events = run
        .as_ref()
        .map_or_else(|| reader.event_count(), |run| Ok(reader.stream(run)?.head.length))?;
    Ok((client, run, events))
}

/// Advances a bar on stderr, if that is a terminal. The bar clears itself when this is dropped.
pub fn bar(total: u64) -> impl Fn(u64) {
    let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {eta} left")
        .expect("the template is valid");
    let bar = ProgressBar::hidden().with_style(style).with_finish(ProgressFinish::AndClear);
    bar.set_length(total);
    let shown = std::cell::Cell::new(false);
    move |amount| {
        if !shown.get() && bar.elapsed() > QUICK {
            shown.set(true);
            bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        bar.inc(amount);
    }
}
