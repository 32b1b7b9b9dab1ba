//! `verify`, `audit`, `export` and `anchor`.

use std::error::Error as _;
use std::io::{self, BufWriter};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use midrun::{Code, Error, Result, RunId, UserConfig};
use midrun_app::{
    Anchor, App, Config, Redacted, SignedAct, Unchecked, VerifyOptions, VerifyReport, verify_export,
};
use midrun_core::keys::Keyring;
use midrun_core::limits;
use midrun_core::text::{count, list};
use midrun_projections::Tone;
use serde_json::json;

use crate::args::{Verify, Whole};
use crate::invocation::Invocation;
use crate::out::{note, print};
use crate::table::table;
use crate::text::{bold, clean, json_line, one_line};
use crate::{Exit, hints, input};

/// Work that ends sooner than this shows no bar.
const QUICK: Duration = Duration::from_millis(300);

pub fn verify(cli: &Invocation, verify: &Verify) -> Result<Exit> {
    check(cli, verify, VerifyOptions::default(), |_| String::new())
}

/// A store is held to the user's own keys. An export may be anyone's, and is held only to `signers`.
pub fn audit(cli: &Invocation, verify: &Verify, signers: Option<&Path>) -> Result<Exit> {
    let keyring = Arc::new(match (signers, &verify.file) {
        (Some(path), _) => {
            Keyring::from_allowed_signers(&input::file(path, limits::KEY_FILE, Code::Usage)?)
                .map_err(|error| error.at(path.display()))?
        }
        (None, None) => UserConfig::find().keyring()?,
        (None, Some(_)) => Keyring::default(),
    });
    let options =
        VerifyOptions { audit: true, keyring: Some(&keyring), ..VerifyOptions::default() };
    check(cli, verify, options, |report| match signers {
        Some(_) => signed_table(&report.signed),
        None => String::new(),
    })
}

fn signed_table(signed: &[SignedAct]) -> String {
    if signed.is_empty() {
        return "Nothing was done that needs a signature.\n".into();
    }
    let row = |SignedAct { run, event, at, signer, what, .. }: &SignedAct| {
        (
            Tone::Plain,
            [run.short().into(), event.to_string(), at.to_string(), signer.clone(), what.clone()],
        )
    };
    table(["RUN", "EVENT", "TIME?", "SIGNER", "WHAT"], signed.iter().map(row))
}

/// `details` is shown before the summary, if there is no damage.
fn check(
    cli: &Invocation,
    Verify { file, anchor, whole }: &Verify,
    options: VerifyOptions<'_>,
    details: impl FnOnce(&VerifyReport) -> String,
) -> Result<Exit> {
    let anchor = anchor.as_deref().map(read_anchor).transpose()?;
    let options = VerifyOptions { anchor: anchor.as_ref(), ..options };
    let report = match file {
        Some(file) => {
            let progress = bar(file.metadata().map_or(0, |metadata| metadata.len()));
            verify_export(file, &VerifyOptions { progress: Some(&progress), ..options })?
        }
        None => {
            let (app, run) = open(cli, whole)?;
            let progress = bar(app.event_count(run.as_ref())?);
            app.verify(&VerifyOptions { run: run.as_ref(), progress: Some(&progress), ..options })?
        }
    };
    if let Err(error) = report.verdict() {
        return show_damage(cli, report, error);
    }
    let mut document = json!(report);
    document["ok"] = true.into();
    let verb = if options.audit { "Audited" } else { "Verified" };
    cli.out.show(&document, |_| details(&report) + &summary(&report, verb, anchor.is_some()))
}

fn read_anchor(path: &Path) -> Result<Anchor> {
    let text = input::file(path, limits::STREAM_LIST, Code::Usage)?;
    Anchor::parse(&text).map_err(|error| error.at(path.display()))
}

/// `error` sums the damage up, and quotes the first of it.
fn show_damage(cli: &Invocation, mut report: VerifyReport, error: Error) -> Result<Exit> {
    if !cli.out.json {
        for damage in report.damaged.iter().skip(1) {
            note(&format!("{} {}\n", bold(Tone::Bad, "error:"), clean(&damage.message)));
        }
        return Err(error);
    }
    for damage in &mut report.damaged {
        damage.hint = hints::wording(&damage.advice);
    }
    let mut document = json!(report);
    document["ok"] = false.into();
    document["error"] = json!(hints::for_command_line(error));
    print(&json_line(&document))?;
    Ok(Exit::Untrusted)
}

fn summary(report: &VerifyReport, verb: &str, has_anchor: bool) -> String {
    let extent = format!("{} and {}", count(report.runs, "run"), count(report.events, "event"));
    let mut text = if report.unjudged == 0 && report.unchecked.is_empty() {
        format!("{} {extent}: no faults.\n", bold(Tone::Good, verb))
    } else {
        format!("{} {extent}: nothing wrong in what could be checked.\n", bold(Tone::Warning, verb))
    };
    let mut by_earlier_rules = report.unjudged;
    for Redacted { run, events, by, at } in &report.redacted {
        by_earlier_rules -= events.len() as u64;
        let who = format!("{} {}", by.kind, by.name);
        text += &format!(
            "Unjudged in {}, after a redaction by the {} at {at}: {} {}.\n",
            clean(run.as_str()),
            one_line(who.trim_end()),
            if events.len() == 1 { "event" } else { "events" },
            list(events)
        );
    }
    if by_earlier_rules > 0 {
        let events = count(by_earlier_rules, "event");
        text += &format!(
            "{events} cannot be judged: an earlier release decided them, by other rules.\n"
        );
    }
    for Unchecked { run, what } in &report.unchecked {
        text += &format!("Not checked, in {}: {}.\n", clean(run.as_str()), clean(what));
    }
    if has_anchor {
        text += &format!("The anchor matches {}.\n", count(report.anchored, "stream"));
    }
    for run in &report.pruned {
        text += &format!("{run} has been pruned since the anchor was taken.\n");
    }
    text
}

pub fn export(cli: &Invocation, whole: &Whole) -> Result<Exit> {
    let (app, run) = open(cli, whole)?;
    let progress = bar(app.event_count(run.as_ref())?);
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match app.export(run.as_ref(), &mut out, &progress) {
        Err(error) if !is_broken_pipe(&error) => Err(error),
        _ => Ok(Exit::Done),
    }
}

/// A reader that has gone is no error.
fn is_broken_pipe(error: &Error) -> bool {
    let cause = error.source().and_then(|source| source.downcast_ref::<io::Error>());
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

pub fn anchor(cli: &Invocation, whole: &Whole) -> Result<Exit> {
    let (app, run) = open(cli, whole)?;
    cli.out.show(&app.anchor(run.as_ref())?, json_line)
}

/// The store, and the run if one is named.
fn open(cli: &Invocation, whole: &Whole) -> Result<(App, Option<RunId>)> {
    let app = cli.store()?;
    let run = whole.run.as_deref().map(|prefix| app.find(prefix)).transpose()?;
    Ok((app, run))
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
