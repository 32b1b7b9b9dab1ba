//! `midrun host`: owns a live agent's session, and speaks for it in JSON lines on stdio.
//!
//! The main thread is the owner. One more reads the agent's frames and answers its calls, and a third
//! pushes the card whenever the store changes.

mod calls;
mod card;
mod completion;
mod ownership;
mod protocol;
mod slash;

use midrun::{Code, Error, Result, UserConfig};
use midrun_app::App;
use midrun_core::VERSION;
use midrun_core::decide::Caller;
use midrun_core::log::{SessionId, check_name};

use self::calls::Calls;
use self::ownership::{OwnerHandle, Ownership};
use self::protocol::{Frames, Inbound, Outbound, PROTOCOL, send, send_error};
use crate::exit::Exit;
use crate::invocation::Invocation;
use crate::owning::park_on_signals;

pub fn serve(cli: &Invocation) -> Exit {
    match connect(cli) {
        Ok(()) => Exit::Done,
        Err(error) => {
            let exit = Exit::from(&error);
            send_error(error);
            exit
        }
    }
}

fn connect(cli: &Invocation) -> Result<()> {
    let mut frames = Frames::from_stdin();
    let Some(first) = frames.next() else { return Ok(()) };
    let Greeting { session, pid } = Greeting::read(first?)?;
    // The terminal is the agent's, so this has nobody to ask for a confirmation or a passphrase.
    let app = App::open(&cli.db()?, UserConfig::find())?;
    let mut evidence = app.evidence(midrun::observe(false))?;
    // The agent that connects sets this marker for itself. Any other is of an agent that started it.
    evidence.agent.take_if(|marker| *marker == "AI_AGENT");
    // A host that a model or a step started is a guest in that session. It owns and sends nothing.
    let guest_of = Caller::classify(&evidence, "host").actor.session();
    let is_guest = guest_of.is_some();
    let session = guest_of.unwrap_or(session);

    let park = park_on_signals()?;
    let handle = OwnerHandle::default();
    let mut ownership =
        Ownership::new(cli.store()?, session.clone(), pid, handle.clone(), is_guest)?;
    let taken = ownership.take();
    send(&Outbound::Ready {
        protocol: PROTOCOL,
        version: VERSION,
        owner: matches!(taken, Ok(Some(_))),
    });
    let owner = ownership.accept(taken);

    let calls = Calls { app, session: session.clone(), evidence, is_guest, owner: handle };
    let park_when_input_ends = park.clone().drop_guard();
    std::thread::spawn(move || {
        calls.listen(frames);
        drop(park_when_input_ends);
    });
    let watcher = cli.store()?;
    let done = park.clone();
    std::thread::spawn(move || card::push_changes(watcher, &session, &done));
    ownership.keep(owner, &park);
    Ok(())
}

/// What the agent's first frame says.
struct Greeting {
    session: SessionId,
    pid: u32,
}

impl Greeting {
    fn read(frame: Inbound) -> Result<Self> {
        let Inbound::Hello { protocol, version, session, pid } = frame else {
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
        Ok(Self { session, pid: pid.unwrap_or_else(std::os::unix::process::parent_id) })
    }
}
