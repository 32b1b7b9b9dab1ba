//! `midrun host`: owns a live agent's session, and speaks for it in JSON lines on stdio.
//!
//! The main thread is the owner. One more reads the agent's frames and carries out its calls, and a
//! third pushes the card whenever the store changes.

mod action;
mod card;
mod protocol;
mod slash;

use std::io::{self, BufRead, Read};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use midrun::{CancellationToken, Code, Error, Result};
use midrun_core::VERSION;
use midrun_core::actor::{Caller, Evidence};
use midrun_core::id::{SessionId, check_name};
use midrun_core::limits::HOST_FRAME;
use midrun_projections::Detail;
use midrun_runtime::driver::{Effect, Report};
use midrun_runtime::{Client, Link, Owner, Setup, Sight};
use tokio::sync::mpsc::UnboundedSender;

use crate::Exit;
use crate::app::App;
use crate::commands::{children_setup, park_on_signals};
use action::Desk;
use protocol::{Inbound, Outbound, PROTOCOL, send};

const POLL: Duration = Duration::from_millis(100);

/// The way to the owner, while this process is one.
#[derive(Clone, Default)]
pub struct Mailbox {
    owner: Arc<Mutex<Option<UnboundedSender<Report>>>>,
    /// The next step calls an action, which only the program that registers it can do.
    stuck: Arc<AtomicBool>,
}

impl Mailbox {
    fn address(&self, owner: Option<&Owner>) {
        *self.owner.lock().unwrap_or_else(PoisonError::into_inner) = owner.map(Owner::reporter);
    }

    fn can_work(&self) -> bool {
        self.owner.lock().unwrap_or_else(PoisonError::into_inner).is_some()
            && !self.stuck.load(Relaxed)
    }

    /// Without an owner there is nobody to tell, and the next one asks again.
    fn post(&self, report: Report) {
        let _ = self
            .owner
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .as_ref()
            .map(|owner| owner.send(report));
    }

    fn observe(&self, sight: Sight<'_>) -> io::Result<()> {
        match sight {
            Sight::Events(_) => self.stuck.store(false, Relaxed),
            Sight::Lacks(action) if !self.stuck.swap(true, Relaxed) => {
                let error = Error::new(
                    Code::NotFound,
                    format!(
                        "the next step calls the action `{action}`, which only a Rust program has"
                    ),
                );
                send(&Outbound::Error {
                    error: error.with_hint(
                        "cancel the run, or close this session and resume it from that program",
                    ),
                });
            }
            _ => {}
        }
        Ok(())
    }
}

pub fn serve(app: &App) -> Result<Exit> {
    Ok(connect(app).unwrap_or_else(|error| {
        let exit = Exit::from(&error);
        send(&Outbound::Error { error });
        exit
    }))
}

fn connect(app: &App) -> Result<Exit> {
    let Some(hello) = read_frame() else { return Ok(Exit::Done) };
    let Inbound::Hello { protocol, version, session, pid } = hello? else {
        return Err(Error::new(Code::Usage, "the first frame must be `hello`"));
    };
    if protocol != PROTOCOL || version.as_ref().is_some_and(|version| version != VERSION) {
        let theirs = version.unwrap_or("of no stated version".into());
        let message = format!(
            "the extension is {theirs} (protocol {protocol}), and the midrun binary is {VERSION} (protocol {PROTOCOL})"
        );
        return Err(
            Error::new(Code::Usage, message).with_hint("install both from the same release")
        );
    }
    check_name("session name", session.as_str())?;
    let client = app.create_store()?;
    let evidence = client.evidence(midrun::observe(false))?;
    // A host that a model or a step started speaks for that session. It owns and sends nothing.
    let guest_of = Caller::classify(&evidence, "host").actor.session();
    let (owns, session) = (guest_of.is_none(), guest_of.unwrap_or(session));

    let (park, mailbox) = (park_on_signals()?, Mailbox::default());
    let link = Link {
        agent: pid.unwrap_or_else(std::os::unix::process::parent_id),
        effects: Arc::new(relay),
    };
    let observer = mailbox.clone();
    let setup = Setup {
        link: Some(link),
        commentary: true,
        ..children_setup(Arc::new(move |sight| observer.observe(sight)))?
    };
    let mut tenancy =
        Tenancy { client: app.store()?, session: session.clone(), setup, failed_at: None };
    let taken = if owns { tenancy.take() } else { Ok(None) };
    send(&Outbound::Ready {
        protocol: PROTOCOL,
        version: VERSION,
        owner: matches!(taken, Ok(Some(_))),
    });
    let mut owner = tenancy.unless_failed(taken).flatten();

    mailbox.address(owner.as_ref());
    let (desk, done) = (
        Desk { client, session: session.clone(), guest: !owns, mailbox: mailbox.clone() },
        park.clone(),
    );
    std::thread::spawn(move || listen(desk, &evidence, &done));
    let (watcher, done) = (app.store()?, park.clone());
    std::thread::spawn(move || push_cards(watcher, &session, &done));
    while owner.is_some() || !park.is_cancelled() {
        match owner.take() {
            Some(owner) => {
                send(&Outbound::Owning);
                tenancy.unless_failed(owner.block_on(&park));
            }
            None => std::thread::sleep(POLL),
        }
        let taken = if owns && !park.is_cancelled() { tenancy.take() } else { Ok(None) };
        owner = tenancy.unless_failed(taken).flatten();
        mailbox.address(owner.as_ref());
    }
    Ok(Exit::Done)
}

/// Tries to own the session: at the start, when another owner leaves, and after a failure.
struct Tenancy {
    client: Client,
    session: SessionId,
    setup: Setup,
    /// The end of the log when owning last failed. Trying again makes sense only once that moves.
    failed_at: Option<i64>,
}

impl Tenancy {
    fn take(&self) -> Result<Option<Owner>> {
        let stuck = self.failed_at.is_some()
            && self.failed_at == self.client.store.reader().position().ok();
        if stuck || self.client.is_owned(&self.session) {
            return Ok(None);
        }
        Owner::take(self.client.reopen()?, &self.session, &self.setup, None)
    }

    /// Tells the agent of a failure, which does not end the host.
    fn unless_failed<T>(&mut self, result: Result<T>) -> Option<T> {
        let report = |error| {
            self.failed_at = Some(self.client.store.reader().position().unwrap_or_default());
            send(&Outbound::Error { error });
        };
        result.map_err(report).ok()
    }
}

fn relay(effect: Effect) {
    match effect {
        Effect::Send(message) => send(&Outbound::Send { message }),
        Effect::Look(message) => send(&Outbound::Look { message }),
        Effect::Abort(message) => send(&Outbound::Abort { message }),
        Effect::Start(_) | Effect::StopJob => unreachable!("jobs are the owner's own"),
    }
}

fn listen(mut desk: Desk, evidence: &Evidence, done: &CancellationToken) {
    let _park_when_input_ends = done.clone().drop_guard();
    while let Some(frame) = read_frame() {
        let report = match frame {
            Ok(Inbound::Idle { idle }) => Report::Idle(idle),
            Ok(Inbound::Sent { message }) => Report::Sent(message),
            Ok(Inbound::Unsent { message, problem }) => Report::Unsent { id: message, problem },
            Ok(Inbound::Turn { message, end, text }) => {
                Report::TurnEnded { id: message, end, text, stderr: String::new() }
            }
            other => {
                send(&other.map_or_else(
                    |error| Outbound::Error { error },
                    |frame| desk.answer(frame, evidence),
                ));
                continue;
            }
        };
        desk.mailbox.post(report);
    }
}

fn push_cards(mut client: Client, session: &SessionId, done: &CancellationToken) {
    let (mut shown, mut seen) = (None, None);
    while !done.is_cancelled() {
        let now = Some((client.store.reader().position().ok(), client.is_owned(session)));
        if std::mem::replace(&mut seen, now) != now {
            let run = client.session_run(session, false).ok().flatten();
            // A damaged run is the owner's to report.
            let status = run.and_then(|run| client.status(&run, Detail::Private).ok());
            let lines = status.as_ref().map(card::card).unwrap_or_default();
            if shown.as_ref() != Some(&lines) {
                send(&Outbound::Card { lines: shown.insert(lines).clone() });
            }
        }
        std::thread::sleep(POLL);
    }
}

/// The next frame, or nothing once stdin has ended.
fn read_frame() -> Option<Result<Inbound>> {
    let (mut stdin, mut line) = (io::stdin().lock(), Vec::new());
    while line.trim_ascii().is_empty() {
        line.clear();
        stdin
            .by_ref()
            .take(HOST_FRAME.max as u64 + 1)
            .read_until(b'\n', &mut line)
            .ok()
            .filter(|&length| length > 0)?;
    }
    if line.len() > HOST_FRAME.max && !line.ends_with(b"\n") {
        return Some(Err(HOST_FRAME.exceeded(line.len() + stdin.skip_until(b'\n').ok()?)));
    }
    Some(Inbound::parse(&line))
}
