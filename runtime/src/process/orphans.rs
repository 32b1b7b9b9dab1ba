//! Keeps what a step leaves behind among the owner's descendants, so that its session can be found.

use std::sync::Arc;

use midrun_core::Result;

use crate::session_lock::SessionLock;

/// Has orphans pass to this process instead of to init, and waits for each when it ends. It needs a
/// tokio runtime.
#[cfg(target_os = "linux")]
pub fn adopt_orphans(lock: Arc<SessionLock>) -> Result<()> {
    use midrun_core::Error;
    use rustix::process::{getpid, set_child_subreaper};
    use tokio::signal::unix::{SignalKind, signal};

    let failed = |error: std::io::Error| Error::io("look after orphaned processes", error);
    let mut endings = signal(SignalKind::child()).map_err(failed)?;
    set_child_subreaper(Some(getpid())).map_err(|error| failed(error.into()))?;
    tokio::spawn(async move {
        while endings.recv().await.is_some() {
            // An orphan that is missed is only a zombie, until the next one ends.
            let _ = wait_for_ended_orphans(&lock);
        }
    });
    Ok(())
}

#[cfg(target_os = "linux")]
fn wait_for_ended_orphans(lock: &SessionLock) -> std::io::Result<()> {
    use rustix::process::{Pid, WaitOptions, getsid, waitpid};

    use crate::process::Child;

    // Linux gives an orphan to the main thread.
    let children =
        std::fs::read_to_string(format!("/proc/self/task/{}/children", std::process::id()))?;
    for number in children.split_whitespace().filter_map(|word| word.parse::<u32>().ok()) {
        let Some(pid) = Pid::from_raw(number.cast_signed()) else { continue };
        // Whoever started one of this process's own children is waiting for its exit code.
        let is_helper = getsid(Some(pid))? == getsid(None)?;
        let is_step = Child::list(&lock.children()?).any(|child| child.process.pid == number);
        if !is_helper && !is_step {
            waitpid(Some(pid), WaitOptions::NOHANG)?;
        }
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub fn adopt_orphans(_: Arc<SessionLock>) -> Result<()> {
    Ok(())
}
