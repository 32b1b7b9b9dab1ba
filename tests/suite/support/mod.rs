//! A folder with its own store, and ways of running midrun in it as each kind of actor.

pub mod agents;
mod dialects;
pub mod forger;
pub mod http;
pub mod model;
pub mod terminal;

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use terminal::{AGREEING, Terminal};

pub const BINARY: &str = env!("CARGO_BIN_EXE_midrun");
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Settings with a merge gate that only a person can open.
pub const GATED: &str = r#"
settings:
  initial: { merge: ask, notes: [], open: {} }
  schema: { properties: { merge: { enum: [allow, ask, forbid] }, notes: { items: { type: string } } } }
  rules:
    - { path: /merge, read: [session, human, controller], replace: [session, human, controller] }
    - { path: /notes, add: [session], write: [human] }
    - { path: /open, read: [session, human, controller], write: [session, human, controller] }
  guards:
    - refuse: actor.type != "human" and after.merge != before.merge and after.merge != "forbid"
      message: Only a person can widen merge authority.
"#;

/// An agent step, and then a merge that a person must allow or approve. It creates the file `merged`.
pub const MERGING: &str = "
    work: { agent: { prompt: Work. }, next: gate }
    gate: { route: settings.merge, cases: { allow: merge, ask: approve, forbid: done } }
    approve: { checkpoint: { prompt: 'Merge?' }, cases: { yes: merge, no: done } }
    merge: { shell: { run: [touch, merged] } }
    done: { compute: settings.merge }";

/// A script that says that it has started, and ends when the test creates the file `go`.
pub const HOLD: &str = "touch started; until test -e go; do sleep 0.01; done";

#[derive(Clone, Copy, Debug)]
pub enum As {
    Controller,
    /// A person who agrees to whatever they are asked.
    Human,
    /// A coding agent that midrun did not start.
    Agent,
    /// The session that [`Sandbox::create`] uses.
    Model,
    Session(&'static str),
}

pub struct Sandbox {
    folder: TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap() }
    }

    /// A sandbox for real agents. Codex's own sandbox lets it write anywhere in `/tmp`, which would
    /// hide that it cannot reach the store.
    pub fn outside_tmp() -> Self {
        Self { folder: tempfile::tempdir_in("/var/tmp").unwrap() }
    }

    /// A sandbox whose `w.yaml` has these settings and nodes, and starts at the first node.
    pub fn with(settings: &str, nodes: &str) -> Self {
        let sandbox = Self::new();
        sandbox.workflow("w", settings, nodes);
        sandbox
    }

    /// A sandbox with a copy of the stored fixture, which is never opened in place.
    pub fn of_fixture() -> Self {
        let sandbox = Self::new();
        sandbox.write(
            "state/midrun.db",
            fs::read(format!("{ROOT}/tests/fixtures/format-1.db")).unwrap(),
        );
        sandbox
    }

    pub fn workflow(&self, name: &str, settings: &str, nodes: &str) {
        let start = nodes.trim_start().split(':').next().unwrap();
        let nodes = nodes
            .replace("HOLD", HOLD)
            .lines()
            .map(|line| format!("  {}\n", line.trim_start()))
            .collect::<String>();
        self.write(
            &format!("{name}.yaml"),
            format!("name: {name}\n{settings}\nstart: {start}\nnodes:\n{nodes}"),
        );
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    pub fn db(&self) -> PathBuf {
        self.path("state/midrun.db")
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// Puts a shell script on the sandbox's `PATH`.
    pub fn install(&self, name: &str, script: &str) {
        let name = format!("bin/{name}");
        self.write(&name, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(self.path(&name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    pub fn await_file(&self, name: &str) {
        eventually(name, || self.has(name));
    }

    /// Any program, in the sandbox and with nothing of the caller's environment.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let path = format!(
            "{}:{}:/usr/local/bin:/usr/bin:/bin",
            self.path("bin").display(),
            Path::new(BINARY).parent().unwrap().display()
        );
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", path)
            .env("HOME", self.path("home"))
            .env("MIDRUN_DB", self.db())
            .env("LANG", "C.UTF-8");
        command
            .current_dir(self.path(""))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn output(&self, who: As, line: &str, stdin: &[u8]) -> Output {
        let mut command = self.command(line);
        match who {
            As::Controller => &mut command,
            As::Human => return Terminal::new().attend(self, &command, stdin, AGREEING),
            As::Agent => command.env("GEMINI_CLI", "1"),
            As::Model => command.env("MIDRUN_SESSION", "chat"),
            As::Session(name) => command.env("PI_SESSION_ID", name),
        };
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(move || pipe.write_all(stdin));
            child.wait_with_output().unwrap()
        })
    }

    /// The JSON document of a command that must exit with `code`.
    #[track_caller]
    pub fn exits(&self, code: i32, who: As, line: &str) -> Value {
        document(&self.output(who, &format!("--json {line}"), b""), code)
    }

    #[track_caller]
    pub fn by(&self, who: As, line: &str) -> Value {
        self.exits(0, who, line)
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Value {
        self.by(As::Controller, line)
    }

    /// What a command that must succeed prints for people.
    #[track_caller]
    pub fn text(&self, line: &str) -> String {
        let output = self.output(As::Controller, line, b"");
        assert!(output.status.success(), "{line}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// The message and hint of a command that must fail with this error code.
    #[track_caller]
    pub fn refused(&self, who: As, line: &str, code: &str) -> String {
        let exit = match code {
            "usage" | "invalid-workflow" | "invalid-input" => 2,
            "corrupt" | "stale-projection" | "store-replaced" | "unsupported-store" => 4,
            _ => 1,
        };
        let error = &self.exits(exit, who, line)["error"];
        assert_eq!(error["code"], code, "{error}");
        format!(
            "{} ({})",
            error["message"].as_str().unwrap(),
            error["hint"].as_str().unwrap_or_default()
        )
    }

    /// Saves a run of `w.yaml` in the session that [`As::Model`] acts as.
    #[track_caller]
    pub fn create(&self, options: &str) -> String {
        string(&self.by(As::Human, &format!("create w.yaml --session chat {options}"))["runId"])
    }

    /// Has a person trust a workflow, so that a model may start it.
    #[track_caller]
    pub fn trust(&self, workflow: &str) {
        self.by(As::Human, &format!("trust {workflow}"));
    }

    /// Runs a shell script at a terminal, where these `replies` are typed. Returns whether it succeeded,
    /// and all that it showed and printed.
    pub fn at_terminal(&self, script: &str, replies: &[(&str, &str)]) -> (bool, String) {
        let output =
            Terminal::new().attend(self, self.program("sh").args(["-ec", script]), b"", replies);
        (
            output.status.success(),
            String::from_utf8([output.stderr, output.stdout].concat()).unwrap(),
        )
    }

    /// A shell script, with `midrun` on its `PATH`, that must succeed. Returns what it printed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let output = self.program("sh").args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn spawn(&self, line: &str) -> Running {
        Running::new(self.command(&format!("--json {line}")).stderr(Stdio::null()))
    }

    pub fn status(&self) -> Value {
        self.ok("status")
    }

    pub fn settings(&self) -> Value {
        self.ok("settings")["value"].take()
    }

    /// Waits for the run to ask for something at this node, and returns the request's ID.
    pub fn await_request(&self, node: &str) -> String {
        let status = || {
            serde_json::from_slice::<Value>(
                &self.output(As::Controller, "--json status", b"").stdout,
            )
            .unwrap()
        };
        eventually(node, || {
            Some(status()).is_some_and(|it| it["node"] == node && !it["request"].is_null())
        });
        string(&self.status()["request"]["id"])
    }

    /// Each step as `node outcome #change`.
    pub fn steps(&self, options: &str) -> Vec<String> {
        let step = |it: &Value| {
            let seen =
                it["changeNumber"].as_u64().map_or(String::new(), |number| format!(" #{number}"));
            format!("{} {}{seen}", string(&it["node"]), it["outcome"].as_str().unwrap_or("open"))
        };
        self.ok(&format!("steps --all {options}")).as_array().unwrap().iter().map(step).collect()
    }

    /// A connection on which events can be tampered with.
    pub fn tamper(&self) -> rusqlite::Connection {
        let connection = rusqlite::Connection::open(self.db()).unwrap();
        connection
            .set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)
            .unwrap();
        connection
    }
}

/// A process that is killed if the test ends first.
pub struct Running(Option<Child>);

impl Running {
    pub fn new(command: &mut Command) -> Self {
        Self(Some(command.spawn().unwrap()))
    }

    pub fn child(&mut self) -> &mut Child {
        self.0.as_mut().unwrap()
    }

    pub fn signal(&mut self, signal: Signal) {
        kill_process(Pid::from_child(self.child()), signal).unwrap();
    }

    #[track_caller]
    pub fn exits(mut self, code: i32) -> Value {
        eventually("the process to end", || self.child().try_wait().unwrap().is_some());
        document(&self.0.take().unwrap().wait_with_output().unwrap(), code)
    }

    pub fn kill(self) {}
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

#[track_caller]
pub fn document(output: &Output, code: i32) -> Value {
    let (stdout, stderr) =
        (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert_eq!(output.status.code(), Some(code), "{stdout:.3000}\n{stderr:.3000}");
    serde_json::from_str(&stdout).unwrap_or_else(|error| panic!("{error}: {stdout}\n{stderr}"))
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(30), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn string(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string")).to_owned()
}

/// One member of each item of a list.
pub fn each(list: &Value, member: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[member].clone()).collect()
}

#[track_caller]
pub fn assert_contains(text: impl std::fmt::Display, part: &str) {
    assert!(text.to_string().contains(part), "`{part}` is not in: {text}");
}

pub fn is_alive(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|&state| state != b'Z')
}
