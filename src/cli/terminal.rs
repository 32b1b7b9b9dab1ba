//! The person at the controlling terminal, who confirms with a keypress or signs with `ssh-keygen`.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use midrun::{Code, Error, Result};
use midrun_app::Person;
use midrun_core::keys::NAMESPACE;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{QueueSelector, tcflush};

use crate::text::clean;

/// How long a terminal that had input waiting must then stay quiet.
const QUIET: Timespec = Timespec { tv_sec: 0, tv_nsec: 250_000_000 };
/// Input that goes on for this long, or for this many lines, counts as endless.
const LONGEST_WAIT: Duration = Duration::from_secs(3);
const MOST_LINES: usize = 1000;

pub struct PersonAtTerminal;

impl Person for PersonAtTerminal {
    fn confirm(&self, description: &str) -> Result<()> {
        let mut terminal = open()?;
        drop_typed_ahead(&terminal)?;
        write!(terminal, "{}\nGo ahead? [y/N] ", clean(description)).map_err(cannot_ask)?;
        let mut typed = String::new();
        // An owner handles Ctrl-C itself. That interrupts this wait, where a read would go on.
        if poll(&mut [PollFd::new(&terminal, PollFlags::IN)], None).is_ok() {
            BufReader::new(terminal).read_line(&mut typed).map_err(cannot_ask)?;
        }
        if ["y", "yes"].contains(&typed.trim().to_lowercase().as_str()) {
            return Ok(());
        }
        Err(Error::new(Code::NotPermitted, "it was not confirmed").with_hint("nothing was changed"))
    }

    fn sign(&self, description: &str, statement: &str, path: &Path) -> Result<String> {
        if !path.exists() {
            return Err(not_signed(path, "that file is missing"));
        }
        let mut terminal = open()?;
        let shown = format!("{description}\nSigning with {}", path.display());
        writeln!(terminal, "{}", clean(&shown)).map_err(cannot_ask)?;

        let failed = |error| Error::io("run ssh-keygen", error);
        let folder = tempfile::tempdir().map_err(failed)?;
        let file = folder.path().join("statement");
        fs::write(&file, statement).map_err(failed)?;
        // Unless its stdin is the terminal, it looks for a window in which to ask for the passphrase.
        // What it prints includes the request to touch a hardware key.
        let status = Command::new("ssh-keygen")
            .args(["-q", "-Y", "sign", "-n", NAMESPACE, "-f"])
            .args([path, &file])
            .stdin(terminal)
            .stdout(Stdio::null())
            .status()
            .map_err(failed)?;
        if !status.success() {
            return Err(not_signed(
                path,
                "the passphrase was wrong or not given, or its private key is missing",
            ));
        }
        fs::read_to_string(file.with_extension("sig")).map_err(failed)
    }
}

/// The controlling terminal, which stays the person's even when stdin is a pipe.
pub fn open() -> Result<File> {
    OpenOptions::new().read(true).write(true).open("/dev/tty").map_err(|error| {
        let message = "a person must confirm this, and there is no controlling terminal to ask on";
        Error::new(Code::NotPermitted, message)
            .with_hint("nothing was changed")
            .for_person()
            .caused_by(error)
    })
}

/// Whatever was typed before a question appeared was not meant for it. If more keeps coming, as from
/// `yes`, nobody is reading the question.
pub fn drop_typed_ahead(terminal: impl AsFd) -> Result<()> {
    let began = Instant::now();
    let mut wait = Timespec::default();
    for _ in 0..MOST_LINES {
        if poll(&mut [PollFd::new(&terminal, PollFlags::IN)], Some(&wait)) == Ok(0) {
            // This drops a line that has been begun and not ended.
            return tcflush(&terminal, QueueSelector::IFlush).map_err(cannot_ask);
        }
        // Flushing would not wake a writer that has filled the terminal, which would then seem quiet.
        rustix::io::read(&terminal, &mut [0; 4096]).map_err(cannot_ask)?;
        if began.elapsed() > LONGEST_WAIT {
            break;
        }
        wait = QUIET;
    }
    Err(Error::new(Code::NotPermitted, "input keeps arriving before the question has been asked")
        .with_hint("a person must read the question, and then answer it"))
}

fn cannot_ask(error: impl Into<io::Error>) -> Error {
    Error::io("ask at the terminal", error.into())
}

fn not_signed(key: &Path, why: &str) -> Error {
    Error::new(Code::NotPermitted, format!("it was not signed with {}: {why}", key.display()))
        .with_hint("nothing was changed. If the key is lost, see docs/authority.md")
}
