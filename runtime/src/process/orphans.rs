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
fn wait_for_ended_orphans(lock: &SessionLock) -> Result<()> {
    use midrun_core::Error;
    use rustix::process::{Pid, WaitOptions, waitpid};

    use crate::process::{Child, Processes};

    let failed = |error: std::io::Error| Error::io("list child processes", error);
    let own_pid = std::process::id();
    // Linux gives an orphan to the main thread.
    let children =
        std::fs::read_to_string(format!("/proc/self/task/{own_pid}/children")).map_err(failed)?;
    for number in children.split_whitespace().filter_map(|word| word.parse::<u32>().ok()) {
        let Some(pid) = Pid::from_raw(number.cast_signed()) else { continue };
        // Whoever started one of this process's own children is waiting for its exit code.
        let mut processes = Processes::new()?;
        let is_helper = processes.session_leader(number) == processes.session_leader(own_pid);
        let steps = lock.children().map_err(failed)?;
        let is_step = Child::list(&steps).any(|child| child.process.pid == number);
        if !is_helper && !is_step {
            // It may have gone since it was listed, and the others must still be waited for.
            let _ = waitpid(Some(pid), WaitOptions::NOHANG);
        }
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub fn adopt_orphans(_: Arc<SessionLock>) -> Result<()> {
    Ok(())
}
