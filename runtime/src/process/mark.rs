//! The mark that everything which an owner starts inherits, and cannot take off.
//!
//! It is a finite hard limit on file locks. Linux has not enforced that limit since 2.4, so it changes
//! nothing else. It outlasts `env -i`, `setsid` and new namespaces, and only root can raise it again.
//! Other systems have no such limit, and go by ancestry alone.

use std::io;

#[cfg(target_os = "linux")]
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

/// Whether this process carries the mark. Any finite value counts, since a process can lower it.
#[cfg(target_os = "linux")]
pub fn is_marked() -> bool {
    getrlimit(Resource::Locks).maximum.is_some()
}

/// Marks a child that is still waiting at its gate.
#[cfg(target_os = "linux")]
pub fn mark(pid: u32) -> io::Result<()> {
    const LIMIT: u64 = 1 << 30;

    if is_marked() {
        return Ok(());
    }
    let pid = pid.try_into().ok().and_then(Pid::from_raw).ok_or(io::ErrorKind::NotFound)?;
    prlimit(Some(pid), Resource::Locks, Rlimit { current: Some(LIMIT), maximum: Some(LIMIT) })?;
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub fn is_marked() -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
pub fn mark(_: u32) -> io::Result<()> {
    Ok(())
}
