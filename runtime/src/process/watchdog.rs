//! A shell that outlives its owner just long enough to kill the owner's children.

use std::io;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// Remembers the latest list of children until its input closes, which is when the owner has gone.
const SCRIPT: &str = r#"trap '' HUP INT TERM
while read -r line; do children=$line; done
[ -z "$1" ] || [ -z "$children" ] || "$1" reap "$children"
for child in $children; do kill -s KILL -- "-${child%%:*}"; done"#;

pub struct Watchdog {
    process: Child,
}

impl Watchdog {
    /// `reaper` is the `midrun` binary, which can find the descendants that have left their process
    /// group. Without it, only the groups are killed.
    pub fn start(reaper: Option<&Path>) -> io::Result<Self> {
        let process = Command::new("/bin/sh")
            .args(["-c", SCRIPT, "midrun-watchdog"])
            .args(reaper)
            .process_group(0)
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { process })
    }

    /// Replaces its list of children with this line.
    pub fn tell(&mut self, line: &str) -> io::Result<()> {
        let stdin = self.process.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        stdin.write_all(line.as_bytes())
    }
}

impl Drop for Watchdog {
    /// Waiting closes its input, which ends it.
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}
