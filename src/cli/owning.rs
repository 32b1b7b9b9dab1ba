//! What a command sets up before it becomes an owner: its children's `PATH`, and its signals.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use midrun::{CancellationToken, Error, Result};
use midrun_runtime::{Observer, Setup};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::exit::Exit;

/// How long a process that has been told to leave goes on trying to print.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// The setup of an owner that someone watches, and whose children find this binary as `midrun`.
pub fn setup(observer: Observer) -> Result<Setup> {
    let binary =
        std::env::current_exe().map_err(|error| Error::io("find the midrun binary", error))?;
    Ok(Setup {
        shows_events: true,
        has_reader: true,
        path: path_that_finds(&binary),
        binary: Some(binary),
        ..Setup::new(observer)
    })
}

/// The binary's folder may hold other programs, so it goes first on the `PATH` only when it has to.
fn path_that_finds(binary: &Path) -> Option<OsString> {
    let path = std::env::var_os("PATH").unwrap_or("/usr/bin:/bin".into());
    let mut folders: Vec<PathBuf> = std::env::split_paths(&path).collect();
    let found = folders.iter().find_map(|folder| folder.join("midrun").canonicalize().ok());
    if found.as_deref() == Some(binary) {
        return None;
    }
    folders.insert(0, binary.parent()?.into());
    std::env::join_paths(folders).ok()
}

/// A token that Ctrl-C, SIGTERM and a closed terminal cancel. The same signal again ends the process.
pub fn park_on_signals() -> Result<CancellationToken> {
    let mut wanted = vec![SIGINT, SIGTERM];
    if !hangups_are_ignored() {
        wanted.push(SIGHUP);
    }
    let mut signals =
        Signals::new(wanted).map_err(|error| Error::io("listen for signals", error))?;
    let park = CancellationToken::new();
    let token = park.clone();
    std::thread::spawn(move || {
        let mut received = BTreeSet::new();
        for signal in signals.forever() {
            if !received.insert(signal) {
                std::process::exit(Exit::Saved as i32);
            }
            token.cancel();
        }
    });
    Ok(park)
}

/// Whether this process was started by `nohup`. Safe Rust cannot ask how a signal is handled, but a
/// child inherits that, and can try it on itself.
fn hangups_are_ignored() -> bool {
    let child = std::process::Command::new("/bin/sh").args(["-c", "kill -s HUP $$"]).status();
    child.is_ok_and(|status| status.success())
}

/// Once the owner has left, a signal ends the process even if nobody reads what it still has to print.
pub fn exit_soon_after(park: CancellationToken) {
    std::thread::spawn(move || {
        while !park.is_cancelled() {
            std::thread::sleep(Duration::from_millis(100));
        }
        std::thread::sleep(LAST_WORDS);
        std::process::exit(Exit::Saved as i32);
    });
}
