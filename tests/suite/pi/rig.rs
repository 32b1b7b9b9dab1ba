//! Real Pi, offline, against a scripted model.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::model::{Asked, Model, Reply};
use crate::support::terminal::Screen;
use crate::support::*;

pub struct Rig {
    pub sandbox: Sandbox,
    pub model: Model,
}

impl Rig {
    /// Pi without the extension.
    pub fn bare(nodes: &str, script: impl Fn(&Asked) -> Reply + Send + Sync + 'static) -> Self {
        let (sandbox, model) = (Sandbox::with(GATED, nodes), Model::serve(script));
        agents::install(&sandbox, "pi", &model);
        sandbox.trust("w.yaml");
        Self { sandbox, model }
    }

    pub fn new(nodes: &str, script: impl Fn(&Asked) -> Reply + Send + Sync + 'static) -> Self {
        let rig = Self::bare(nodes, script);
        rig.install(ROOT);
        rig
    }

    pub fn install(&self, source: &str) {
        let output = self.pi().args(["install", source]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    pub fn pi(&self) -> Command {
        self.sandbox.program(self.sandbox.path("bin/pi"))
    }

    /// Pi's terminal UI, once it takes commands. Until then it ignores Enter.
    pub fn terminal(&self, columns: u16) -> Screen<'_> {
        let screen = Screen::open(&self.sandbox, columns, "pi");
        screen.shows("scripted");
        self.sandbox.await_file("state/midrun.db");
        screen.keys(&["-l", "/workflow list"]);
        eventually("Pi to start", || {
            screen.keys(&["Enter"]);
            screen.text().contains("monitor:")
        });
        screen
    }

    pub fn open(&self, session: &str) -> Rpc {
        Rpc::start(self.pi().args(["--session-id", session]))
    }

    #[track_caller]
    pub fn await_status(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let status = || {
            serde_json::from_slice::<Value>(
                &self.sandbox.output(As::Controller, "--json status", b"").stdout,
            )
            .unwrap()
        };
        eventually(what, || holds(&status()));
        status()
    }

    /// Waits until the run has ended and every message has had its turn.
    pub fn await_quiet(&self) -> Value {
        let is_quiet = |run: &Value| !run["endedAt"].is_null() && run["unsent"] == false;
        eventually("the session to be quiet", || {
            self.sandbox
                .ok("runs")
                .as_array()
                .is_some_and(|runs| !runs.is_empty() && runs.iter().all(is_quiet))
        });
        self.sandbox.ok("audit");
        self.sandbox.status()
    }
}

/// Pi in RPC mode.
pub struct Rpc {
    pub process: Running,
    frames: Arc<Mutex<Vec<Value>>>,
    sent: u64,
}

impl Rpc {
    pub fn start(command: &mut Command) -> Self {
        let mut process = Running::new(
            command.args(["--mode", "rpc"]).stdin(Stdio::piped()).stderr(Stdio::null()),
        );
        let (stdout, frames) =
            (process.child().stdout.take().unwrap(), Arc::<Mutex<Vec<Value>>>::default());
        let log = frames.clone();
        std::thread::spawn(move || {
            let frames = BufReader::new(stdout).lines().map_while(Result::ok);
            frames.for_each(|line| log.lock().unwrap().push(serde_json::from_str(&line).unwrap()));
        });
        Self { process, frames, sent: 0 }
    }

    /// Sends a command, and returns the data of its response.
    #[track_caller]
    pub fn send(&mut self, mut command: Value) -> Value {
        self.sent += 1;
        command["id"] = self.sent.to_string().into();
        writeln!(self.process.child().stdin.as_mut().unwrap(), "{command}").unwrap();
        let find = || {
            self.frames
                .lock()
                .unwrap()
                .iter()
                .find(|it| it["type"] == "response" && it["id"] == command["id"])
                .cloned()
        };
        eventually("a response", || find().is_some());
        let response = find().unwrap();
        assert_eq!(response["success"], true, "{response}");
        response["data"].clone()
    }

    #[track_caller]
    pub fn prompt(&mut self, message: &str) {
        self.send(json!({"type": "prompt", "message": message, "streamingBehavior": "followUp"}));
    }

    /// Has a plain exchange, which also gives a new session its file.
    pub fn chat(&mut self, message: &str) {
        let settled = |rpc: &Self| {
            rpc.frames.lock().unwrap().iter().filter(|it| it["type"] == "agent_settled").count()
        };
        let before = settled(self);
        self.prompt(message);
        eventually("the chat to settle", || settled(self) > before);
    }

    /// Waits until Pi has shown its user this.
    #[track_caller]
    pub fn shows(&self, part: &str) {
        eventually(part, || {
            self.frames.lock().unwrap().iter().any(|frame| frame.to_string().contains(part))
        });
    }

    pub fn kill_host(&mut self) {
        let pi = self.process.child().id().to_string();
        assert!(
            Command::new("pkill")
                .args(["-KILL", "-P", &pi, "-x", "midrun"])
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn quit(mut self) {
        drop(self.process.child().stdin.take());
        eventually("Pi to exit", || self.process.child().try_wait().unwrap().is_some());
        assert!(self.process.child().wait().unwrap().success());
    }
}
