//! A store on a real disk, and the workloads that the benchmarks share.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Bench(TempDir);

impl Bench {
    /// Under `target`, since the system's temporary folder may be in memory.
    pub fn new() -> Self {
        Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap())
    }

    /// A store with one parked run of `nodes`, which start at `a`.
    pub fn with_run(settings: &Value, nodes: &Value) -> Self {
        let bench = Self::new();
        std::fs::write(bench.path("w.json"), workflow(settings, nodes).to_string()).unwrap();
        bench.run(&["create", "w.json"]);
        bench
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_midrun"));
        command.args(arguments).env("MIDRUN_DB", self.path("store.db")).current_dir(self.path(""));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    /// Times a whole process, which must not fail.
    pub fn run(&self, arguments: &[&str]) -> Duration {
        let began = Instant::now();
        let status = self.command(arguments).status().unwrap();
        assert!(matches!(status.code(), Some(0 | 3)), "{arguments:?}: {status}");
        began.elapsed()
    }

    /// Sends `count` changes to `--lines` one by one, and times each until its receipt.
    pub fn await_each(&self, count: u64) -> Vec<Duration> {
        let mut command = self.command(&["change-settings", "--lines"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        let mut receipts = BufReader::new(child.stdout.take().unwrap()).lines();
        let one = |n| {
            let began = Instant::now();
            input.write_all(format!("{}\n", change(n)).as_bytes()).unwrap();
            assert!(receipts.next().unwrap().unwrap().contains("changeNumber"));
            began.elapsed()
        };
        let times = (0..count).map(one).collect();
        drop(input);
        child.wait().map(|_| times).unwrap()
    }

    /// Pipes `count` changes to `--lines`, and times the whole process.
    pub fn pipe(&self, count: u64, patch: impl Fn(u64) -> Value) -> Duration {
        let lines: String = (0..count).map(|n| format!("{}\n", patch(n))).collect();
        let began = Instant::now();
        let mut child =
            self.command(&["change-settings", "--lines"]).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(lines.as_bytes()).unwrap();
        assert!(child.wait().unwrap().success());
        began.elapsed()
    }
}

pub fn workflow(settings: &Value, nodes: &Value) -> Value {
    json!({"name": "bench", "max_steps": u32::MAX, "settings": settings, "start": "a", "nodes": nodes})
}

/// A counter beside `keys` strings. With 47 the value is about 2 KiB.
pub fn settings(keys: usize) -> Value {
    let variables: Value = (0..keys).map(|n| (format!("key{n:02}"), "x".repeat(32))).collect();
    json!({"initial": {"counter": 0, "variables": variables}, "rules": [{"path": "", "write": ["controller"]}]})
}

pub fn change(n: u64) -> Value {
    json!([{"op": "replace", "path": "/counter", "value": n + 1}])
}

/// A run that waits for an answer.
pub fn waiting() -> Value {
    json!({"a": {"checkpoint": {"prompt": "Go on?", "by": ["controller"]}}})
}

/// About `count` pure steps: a counter and the route that repeats it.
pub fn pure_steps(count: u64) -> Value {
    json!({
        "a": {"compute": "(outputs.a | default(0)) + 1", "next": "more"},
        "more": {"route": format!("outputs.a < {}", count / 2), "cases": {"true": "a", "false": "end"}},
        "end": {"compute": "outputs.a"},
    })
}
