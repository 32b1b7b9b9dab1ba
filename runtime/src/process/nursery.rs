//! Starts children so that none can act before it is on record, or go on after its owner has died.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use midrun_core::duty::Exit;
use midrun_core::text::is_identifier;
use midrun_core::{Error, Result, limits};
use process_wrap::tokio::{CommandWrap, ProcessSession};
use tempfile::TempPath;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio_util::sync::CancellationToken;

use super::capture::Capture;
use super::{Channel, Child, Processes};
use crate::console::{Console, Room};
use crate::lock::SessionLock;
use crate::{Observer, Sight};

/// Waits for one line, and then becomes the program. If the owner dies first, nothing runs.
const GATE: &str = r#"read -r midrun_gate && exec "$@""#;
/// The same, with text for `env -S` as its first argument. BusyBox has no `-S`, and goes without.
/// `nice` changes nothing, but keeps `env` from taking a program with `=` in its path for a variable.
const RESTORING_GATE: &str = r#"read -r midrun_gate || exit
midrun_gate=$1; shift
env -S true 2>/dev/null && exec env -S "$midrun_gate" nice -n 0 -- "$@"
exec "$@""#;
/// Remembers the latest list of children until its input closes, which is when the owner has gone.
const WATCHDOG: &str = r#"trap '' HUP INT TERM
while read -r line; do children=$line; done
[ -z "$1" ] || [ -z "$children" ] || "$1" reap "$children"
for child in $children; do kill -s KILL -- "-${child%%:*}"; done"#;
/// Between asking a tree to end and killing it.
const GRACE: Duration = Duration::from_secs(1);
/// How long to go on reading after a child has ended, if something that it left holds its output open.
const LINGER: Duration = Duration::from_millis(250);

/// What to run.
pub struct Program {
    pub argv: Vec<String>,
    /// Text for a temporary file, whose path becomes the last argument.
    pub script_file: Option<String>,
    /// A variable without a value is removed.
    pub env: Vec<(String, Option<OsString>)>,
    pub cwd: PathBuf,
    pub stdin: String,
    pub stdout_bytes: usize,
}

/// Where a child's output is shown as it comes.
pub struct Echo {
    pub console: Console,
    pub observer: Observer,
}

impl Echo {
    fn show(&self, room: Option<Room>, channel: Channel, bytes: Vec<u8>) {
        let observer = self.observer.clone();
        // Output that cannot be shown is still captured.
        self.console.queue(room, move || drop(observer(Sight::Output(channel, &bytes))));
    }
}

pub struct Nursery {
    lock: Arc<SessionLock>,
    /// The `midrun` binary, which can find the descendants that have left their process group.
    reaper: Option<PathBuf>,
    roll: Mutex<Roll>,
}

#[derive(Default)]
struct Roll {
    children: Vec<Child>,
    watchdog: Option<(ChildStdin, std::process::Child)>,
}

impl Nursery {
    pub fn new(lock: Arc<SessionLock>, reaper: Option<PathBuf>) -> Self {
        Self { lock, reaper, roll: Mutex::default() }
    }

    /// Runs a program to its end, or until `stop`. An error means that it never started.
    pub async fn run(
        &self,
        program: Program,
        stop: &CancellationToken,
        started: impl FnOnce(),
        echo: &Echo,
    ) -> Result<Exit> {
        let tag = crate::entropy()?;
        let script = program.script_file.as_deref().map(write_script).transpose()?;
        let mut process = spawn(&program, script.as_deref(), tag)?;
        let child =
            Child { process: Processes::new()?.identify(process.id().unwrap_or_default())?, tag };
        self.update(|children| children.push(child))
            .map_err(|error| Error::io("record a child process", error))?;
        let pipes = (process.stdin().take(), process.stdout().take(), process.stderr().take());
        let (Some(mut stdin), Some(stdout), Some(stderr)) = pipes else {
            unreachable!("all three were piped")
        };
        // A program may end without reading its input.
        let _ = stdin.write_all(b"\n").await;
        started();

        let (mut out, mut err) =
            (Capture::new(program.stdout_bytes), Capture::new(limits::CAPTURE_BYTES));
        let feed = async move {
            let _ = stdin.write_all(program.stdin.as_bytes()).await;
        };
        let ended = CancellationToken::new();
        let status = {
            let streams = async {
                tokio::join!(
                    feed,
                    drain(stdout, &mut out, Channel::Stdout, echo, &ended),
                    drain(stderr, &mut err, Channel::Stderr, echo, &ended)
                )
            };
            let leader = process.inner_mut();
            let life = async {
                if stop.run_until_cancelled(leader.wait()).await.is_none() {
                    let end = move || Processes::new().map(|mut it| it.end(child, true, GRACE));
                    let _ = tokio::task::spawn_blocking(end).await;
                    let _ = leader.start_kill();
                }
                leader.wait().await
            };
            tokio::pin!(streams, life);
            tokio::select! {
                status = &mut life => {
                    ended.cancel();
                    let _ = tokio::time::timeout(LINGER, streams).await;
                    status
                }
                _ = &mut streams => life.await,
            }
        };
        [Channel::Stdout, Channel::Stderr]
            .into_iter()
            .for_each(|channel| echo.show(None, channel, vec![]));
        // If this fails, the next owner merely looks for a child that has gone.
        let _ = self.update(|children| children.retain(|other| *other != child));
        let code = status.map_or(-1, |status| {
            status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(-1)
        });
        Ok(Exit { code, stdout: out.finish(), stderr: err.finish() })
    }

    /// Tells the lock file, for the next owner, and the watchdog, for this one's death.
    fn update(&self, change: impl FnOnce(&mut Vec<Child>)) -> io::Result<()> {
        let Roll { children, watchdog } =
            &mut *self.roll.lock().unwrap_or_else(PoisonError::into_inner);
        change(children);
        let line = children.iter().map(|child| format!("{child} ")).collect::<String>() + "\n";
        self.lock.set_children(&line)?;
        if watchdog
            .as_mut()
            .is_some_and(|(lifeline, _)| lifeline.write_all(line.as_bytes()).is_ok())
        {
            return Ok(());
        }
        let mut command = std::process::Command::new("/bin/sh");
        command
            .args(["-c", WATCHDOG, "midrun-watchdog"])
            .args(&self.reaper)
            .process_group(0)
            .current_dir("/");
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let lifeline = process.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        watchdog.insert((lifeline, process)).0.write_all(line.as_bytes())
    }
}

impl Drop for Roll {
    fn drop(&mut self) {
        if let Some((lifeline, mut watchdog)) = self.watchdog.take() {
            drop(lifeline);
            let _ = watchdog.wait();
        }
    }
}

fn write_script(text: &str) -> Result<TempPath> {
    let write = || {
        let mut file = tempfile::Builder::new().prefix("midrun-script-").tempfile()?;
        file.write_all(text.as_bytes()).map(|()| file.into_temp_path())
    };
    write().map_err(|error| Error::io("write the script to a file", error))
}

/// The gate is a shell, which may drop a variable whose name it cannot spell. This copies each such
/// variable under a plain name, and returns the text with which `env -S` puts them back. Their values
/// stay off the command line, which other users can read.
fn carry_odd_names(variables: &mut BTreeMap<OsString, OsString>) -> Option<String> {
    let odd = variables.iter().filter(|(name, _)| !name.to_str().is_some_and(is_identifier));
    let assignments: Vec<OsString> =
        odd.map(|(name, value)| [name.as_os_str(), value].join(OsStr::new("="))).collect();
    if assignments.is_empty() {
        return None;
    }
    let mut removals = String::new();
    let mut expansions = String::new();
    for (index, assignment) in assignments.into_iter().enumerate() {
        let carrier = format!("MIDRUN_CARRIED_{index}");
        removals += &format!("-u {carrier} ");
        expansions += &format!(" ${{{carrier}}}");
        variables.insert(carrier.into(), assignment);
    }
    Some(format!("{removals}--{expansions}"))
}

fn spawn(
    program: &Program,
    script: Option<&Path>,
    tag: u64,
) -> Result<Box<dyn process_wrap::tokio::ChildWrapper>> {
    let mut variables: BTreeMap<OsString, OsString> = std::env::vars_os().collect();
    for (name, value) in &program.env {
        match value {
            Some(value) => variables.insert(name.into(), value.clone()),
            None => variables.remove(OsStr::new(name)),
        };
    }
    let restoration = carry_odd_names(&mut variables);
    let mut command = CommandWrap::with_new("/bin/sh", |command| {
        match &restoration {
            Some(restoration) => command.args(["-c", RESTORING_GATE, "midrun", restoration]),
            None => command.args(["-c", GATE, "midrun"]),
        };
        command.args(&program.argv).args(script).current_dir(&program.cwd);
        command.env_clear().envs(&variables).env(Child::marker(tag), "1");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    });
    // Without a controlling terminal, a program that wants a password fails instead of hanging.
    command.wrap(ProcessSession).spawn().map_err(|error| {
        let advice = if error.kind() == io::ErrorKind::ArgumentListTooLong {
            "; pass large values on `stdin`"
        } else {
            ""
        };
        let name = midrun_core::text::clip(program.argv.first().map_or("", String::as_str), 80);
        Error::io(
            format_args!("start `{name}` in {}", program.cwd.display()),
            format_args!("{error}{advice}"),
        )
    })
}

async fn drain(
    mut pipe: impl AsyncRead + Unpin,
    capture: &mut Capture,
    channel: Channel,
    echo: &Echo,
    ended: &CancellationToken,
) {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
        capture.push(&buffer[..length]);
        // A child waits for a slow reader, as in any pipeline. What it leaves behind must be captured
        // without waiting, and is no more than a pipe holds unless something else is still writing.
        let room = ended.run_until_cancelled(echo.console.room()).await;
        echo.show(room, channel, buffer[..length].to_vec());
        // A program that never stops printing must not keep the owner from its other work.
        tokio::task::yield_now().await;
    }
}
