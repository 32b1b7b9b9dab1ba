//! Runs an owner's children: keeps them on record, captures what they print, and stops them.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use midrun_core::decide::Exit;
use midrun_core::secrets::MaskedStream;
use midrun_core::{Error, Result, limits};
use process_wrap::tokio::ChildWrapper;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio_util::sync::CancellationToken;
use tracing::debug;

use super::mark::mark;
use super::spawn::{spawn, write_script};
use crate::console::Console;
use crate::process::capture::Capture;
use crate::process::watchdog::Watchdog;
use crate::process::{Child, Processes, Program, SessionNumber};
use crate::session_lock::SessionLock;
use crate::{Channel, entropy};

/// Between asking a tree to end and killing it.
const GRACE: Duration = Duration::from_secs(1);
/// How long to go on reading after a child has ended, if something that it left holds its output open.
const LINGER: Duration = Duration::from_millis(250);

pub struct Supervisor {
    lock: Arc<SessionLock>,
    /// The `midrun` binary, for the watchdog.
    reaper: Option<PathBuf>,
    console: Console,
    record: Mutex<ChildRecord>,
}

#[derive(Default)]
struct ChildRecord {
    children: Vec<Child>,
    /// Started along with the first child.
    watchdog: Option<Watchdog>,
}

/// One of a child's outputs. Nothing sees it, or cuts it, before it has been masked.
struct Output<'a> {
    channel: Channel,
    mask: MaskedStream<'a>,
    capture: Capture,
}

impl Supervisor {
    pub fn new(lock: Arc<SessionLock>, reaper: Option<PathBuf>, console: Console) -> Self {
        Self { lock, reaper, console, record: Mutex::default() }
    }

    /// Runs a program to its end, or until `stop`. An error means that it never started.
    pub async fn run(
        &self,
        program: Program,
        stop: &CancellationToken,
        started: impl FnOnce(),
    ) -> Result<Exit> {
        let tag = entropy()?;
        let script = program.script_file.as_deref().map(write_script).transpose()?;
        let mut process = spawn(&program, script.as_deref(), tag)?;
        let child =
            Child { process: Processes::new()?.identify(process.id().unwrap_or_default())?, tag };
        mark(child.process.pid).map_err(|error| Error::io("mark a child process", error))?;
        self.update_record(|children| children.push(child))
            .map_err(|error| Error::io("record a child process", error))?;
        debug!(pid = child.process.pid, "started a child");

        let mut stdin = process.stdin().take().expect("stdin is piped");
        let stdout = process.stdout().take().expect("stdout is piped");
        let stderr = process.stderr().take().expect("stderr is piped");
        // This line opens the gate. Here and below, a program may end without reading its input.
        let _ = stdin.write_all(b"\n").await;
        started();

        let output = |channel, max| Output {
            channel,
            mask: MaskedStream::new(&program.masked),
            capture: Capture::new(max),
        };
        let mut printed = output(Channel::Stdout, program.stdout_bytes);
        let mut complained = output(Channel::Stderr, limits::CAPTURE_BYTES);
        let ended = CancellationToken::new();
        let feed = async move {
            let _ = stdin.write_all(program.stdin.as_bytes()).await;
        };
        let pipes = async {
            tokio::join!(
                feed,
                self.drain(stdout, &mut printed, &ended),
                self.drain(stderr, &mut complained, &ended)
            );
        };
        let code = while_piping(wait_or_stop(&mut *process, child, stop), pipes, &ended).await;
        debug!(pid = child.process.pid, code, "a child has ended");

        let [stdout, stderr] = [printed, complained].map(|output| self.finish(output));
        // If this fails, the next owner merely looks for a child that has gone.
        let _ = self.update_record(|children| children.retain(|other| *other != child));
        Ok(Exit { code, stdout, stderr })
    }

    /// Tells the lock file, for the next owner, and the watchdog, for this one's death.
    fn update_record(&self, change: impl FnOnce(&mut Vec<Child>)) -> io::Result<()> {
        let mut record = self.record.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut record.children);
        let line =
            record.children.iter().map(|child| format!("{child} ")).collect::<String>() + "\n";
        self.lock.set_children(&line)?;
        if let Some(watchdog) = &mut record.watchdog
            && watchdog.tell(&line).is_ok()
        {
            return Ok(());
        }
        // There is no watchdog yet, or someone has killed it.
        record.watchdog.insert(Watchdog::start(self.reaper.as_deref())?).tell(&line)
    }

    async fn drain(
        &self,
        mut pipe: impl AsyncRead + Unpin,
        output: &mut Output<'_>,
        ended: &CancellationToken,
    ) {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
            let masked = output.mask.push(&buffer[..length]);
            output.capture.push(&masked);
            // A child waits for a slow reader, as in any pipeline. What it leaves behind must be captured
            // without waiting, and is no more than a pipe holds unless something else is still writing.
            let room = ended.run_until_cancelled(self.console.room()).await;
            self.console.show_output(room, output.channel, masked);
            // A program that never stops printing must not keep the owner from its other work.
            tokio::task::yield_now().await;
        }
    }

    /// Shows the last of an output, and returns what has been kept of it.
    fn finish(&self, Output { channel, mask, mut capture }: Output<'_>) -> String {
        let last = mask.finish();
        capture.push(&last);
        self.console.show_output(None, channel, last);
        self.console.end_output(channel);
        capture.finish()
    }
}

/// Waits for the child's exit code, and ends its whole tree if `stop` comes first.
async fn wait_or_stop(
    process: &mut dyn ChildWrapper,
    child: Child,
    stop: &CancellationToken,
) -> i32 {
    let leader = process.inner_mut();
    if stop.run_until_cancelled(leader.wait()).await.is_none() {
        let end_tree = move || {
            Processes::new()
                .map(|mut processes| processes.end(child, SessionNumber::Current, GRACE))
        };
        // If the tree cannot be looked at, at least its leader is killed.
        let _ = tokio::task::spawn_blocking(end_tree).await;
        let _ = leader.start_kill();
    }
    let Ok(status) = leader.wait().await else { return -1 };
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(-1)
}

/// Drives a child's `pipes` until it has its `exit` code, then cancels `ended` and drives them a
/// little longer.
async fn while_piping(
    exit: impl Future<Output = i32>,
    pipes: impl Future<Output = ()>,
    ended: &CancellationToken,
) -> i32 {
    tokio::pin!(exit, pipes);
    tokio::select! {
        code = &mut exit => {
            ended.cancel();
            let _ = tokio::time::timeout(LINGER, pipes).await;
            code
        }
        () = &mut pipes => exit.await,
    }
}
