//! Finds processes, and ends a child with everything that it started.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fmt;
use std::time::{Duration, Instant};

use midrun_core::secrets::Variables;
use midrun_core::{Error, Result};
use midrun_store::Process;
use rustix::process::Signal;
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

/// How long to go on killing. Only a process stuck in the kernel outlasts it.
const LONGEST_KILLING: Duration = Duration::from_secs(5);

/// A child of an owner. It leads a Unix session, and carries a variable that its descendants inherit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Child {
    pub process: Process,
    pub tag: u64,
}

impl Child {
    /// The name of the variable that marks the processes of the child with this tag.
    pub fn marker(tag: u64) -> String {
        format!("MIDRUN_JOB_{tag}")
    }

    /// Reads children as [`Display`](fmt::Display) writes them.
    pub fn list(text: &str) -> impl Iterator<Item = Self> {
        text.split_whitespace().filter_map(|word| {
            let mut numbers = word.split(':').map(|number| number.parse::<u64>().ok());
            let process =
                Process { pid: numbers.next()??.try_into().ok()?, started: numbers.next()?? };
            Some(Self { process, tag: numbers.next()?? })
        })
    }
}

impl fmt::Display for Child {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.process.pid, self.process.started, self.tag)
    }
}

/// Whether the number of a child's Unix session still identifies its processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SessionNumber {
    /// The child was alive a moment ago.
    Current,
    /// The child may have ended long ago, so another session may have that number now.
    MaybeReused,
}

/// A view of the machine's processes.
pub struct Processes {
    system: System,
    epoch: u64,
}

impl Processes {
    pub fn new() -> Result<Self> {
        let failed = |error: sysinfo::Error| Error::io("look at processes", error.to_string());
        // Linux gives start times relative to a boot time that moves whenever the clock is set.
        let epoch =
            if cfg!(target_os = "linux") { System::boot_time().map_err(failed)? } else { 0 };
        Ok(Self { system: System::new().map_err(failed)?, epoch })
    }

    pub fn identify(&mut self, pid: u32) -> Result<Process> {
        self.look(pid)
            .map(|(process, _)| process)
            .ok_or_else(|| Error::io(format_args!("find process {pid}"), "it is gone"))
    }

    /// The process and its ancestors, nearest first, each with the leader of its Unix session.
    pub fn lineage(&mut self, pid: u32) -> Vec<(Process, Option<u32>)> {
        let line: Vec<_> =
            std::iter::successors(self.look(pid), |(_, parent)| self.look((*parent)?))
                .take(4096)
                .collect();
        line.into_iter().map(|(process, _)| (process, self.session_leader(process.pid))).collect()
    }

    /// The leader of the process's Unix session. That is 0 if it is outside this PID namespace, or if
    /// init made no session. rustix's `getsid` assumes that it never is.
    pub fn session_leader(&mut self, pid: u32) -> Option<u32> {
        self.look(pid)?;
        Some(self.system.process(Pid::from_u32(pid))?.session_id()?.as_u32())
    }

    /// The environment that a process was started with, if it is still there and can be read.
    pub fn variables(&mut self, process: Process) -> Variables {
        let id = Pid::from_u32(process.pid);
        let details =
            ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
        self.system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), true, details);
        let found = self.system.process(id).filter(|found| self.identity(found) == process);
        let split = |assignment: &OsString| {
            let (name, value) = assignment.to_str()?.split_once('=')?;
            Some((name.into(), value.into()))
        };
        found.into_iter().flat_map(sysinfo::Process::environ).filter_map(split).collect()
    }

    /// The process with this ID, and the ID of its parent.
    fn look(&mut self, pid: u32) -> Option<(Process, Option<u32>)> {
        let id = Pid::from_u32(pid);
        let nothing = ProcessRefreshKind::nothing().without_tasks();
        self.system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), true, nothing);
        self.system.process(id).map(|found| (self.identity(found), found.parent().map(Pid::as_u32)))
    }

    fn identity(&self, process: &sysinfo::Process) -> Process {
        Process {
            pid: process.pid().as_u32(),
            started: process.start_time().saturating_sub(self.epoch),
        }
    }

    /// Ends a child's whole tree: politely for `grace`, then by force.
    pub fn end(&mut self, child: Child, number: SessionNumber, grace: Duration) {
        let began = Instant::now();
        let mut known = vec![child.process];
        let mut warned = HashSet::new();
        loop {
            known = self.tree(child, number, &known);
            if known.is_empty() || began.elapsed() > grace + LONGEST_KILLING {
                return;
            }
            let is_polite = began.elapsed() < grace;
            for process in &known {
                // Each gets one warning, so that a handler which is cleaning up is left to finish.
                if !is_polite {
                    send(process.pid, Signal::KILL);
                } else if warned.insert(process.pid) {
                    send(process.pid, Signal::TERM);
                }
            }
            let pause =
                (began.elapsed() / 4).clamp(Duration::from_millis(1), Duration::from_millis(50));
            std::thread::sleep(pause);
        }
    }

    /// The live processes that are `known`, in the child's session or marked by it, and their descendants.
    fn tree(&mut self, child: Child, number: SessionNumber, known: &[Process]) -> Vec<Process> {
        let details =
            ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
        self.system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
        let marker = OsString::from(Child::marker(child.tag) + "=1");
        let mut tree = Vec::new();
        let mut others_by_parent = HashMap::<_, Vec<_>>::new();
        for found in self.system.processes().values() {
            let process = self.identity(found);
            if found.status() == ProcessStatus::Zombie || process.pid == std::process::id() {
                continue;
            }
            let in_session = number == SessionNumber::Current
                && found.session_id() == Some(Pid::from_u32(child.process.pid));
            let is_marked = found.environ().contains(&marker);
            if in_session || is_marked || known.contains(&process) {
                tree.push(process);
            } else {
                others_by_parent.entry(found.parent().map(Pid::as_u32)).or_default().push(process);
            }
        }
        let mut next = 0;
        while let Some(parent) = tree.get(next).map(|process| process.pid) {
            tree.extend(others_by_parent.remove(&Some(parent)).unwrap_or_default());
            next += 1;
        }
        tree
    }
}

fn send(pid: u32, signal: Signal) {
    if let Some(pid) = pid.try_into().ok().and_then(rustix::process::Pid::from_raw) {
        // It may have just ended by itself.
        let _ = rustix::process::kill_process(pid, signal);
    }
}
