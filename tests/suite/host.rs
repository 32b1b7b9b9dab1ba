//! The host protocol, spoken by a scripted agent that can be killed at any point.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{ChildStdout, Stdio};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::support::*;

struct Agent {
    host: Running,
    frames: Lines<BufReader<ChildStdout>>,
}

impl Agent {
    fn connect(sandbox: &Sandbox, environment: &[(&str, &str)]) -> Self {
        let mut host = Running::new(
            sandbox.command("host").envs(environment.iter().copied()).stdin(Stdio::piped()),
        );
        let frames = BufReader::new(host.child().stdout.take().unwrap()).lines();
        // The host stands in for the agent's process, so that this test's other children are not its.
        let pid = host.child().id();
        let mut agent = Self { host, frames };
        agent.say(&json!({"type": "hello", "protocol": 1, "session": "chat", "pid": pid}));
        assert_eq!(agent.hear()["owner"], environment.is_empty());
        agent
    }

    fn say(&mut self, frame: &dyn std::fmt::Display) {
        writeln!(self.host.child().stdin.as_mut().unwrap(), "{frame}").unwrap();
    }

    fn hear(&mut self) -> Value {
        let mut frames =
            self.frames.by_ref().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        frames.find(|frame| frame["type"] != "card" && frame["type"] != "owning").unwrap()
    }

    fn command(&mut self, text: &str) -> Value {
        self.say(&json!({"type": "command", "call": 1, "text": text, "human": true}));
        self.hear()
    }

    fn report(&mut self, kind: &str, message: &Value) {
        self.say(&json!({"type": kind, "message": message, "end": "settled"}));
    }

    /// Offers to take a message, and returns the one that comes.
    fn take(&mut self) -> Value {
        self.say(&json!({"type": "idle", "idle": true}));
        let mut frame = self.hear();
        assert_eq!(frame["type"], "send", "{frame}");
        frame["message"].take()
    }
}

/// A completed run whose closing turn has settled, with the follow-ups "one" and "two" ready.
fn ready() -> (Sandbox, Agent) {
    let sandbox = Sandbox::with("", "only: { compute: 1 }");
    sandbox.create("");
    for prompt in ["one", "two"] {
        sandbox.ok(&format!("queue-follow-up {prompt}"));
    }
    let mut agent = Agent::connect(&sandbox, &[]);
    let closing = agent.take();
    agent.report("turn", &closing["id"]);
    eventually("the turn to settle", || sandbox.status()["presentation"] == "settled");
    (sandbox, agent)
}

#[test]
fn a_killed_owner_never_causes_a_second_send() {
    for killed in ["before the claim", "after the claim", "after the send", "after the evidence"] {
        let (sandbox, mut agent) = ready();
        let claimed = (killed != "before the claim").then(|| agent.take()["id"].take());
        if killed == "after the evidence" {
            agent.report("sent", claimed.as_ref().unwrap());
            eventually("the evidence", || sandbox.status()["followUps"][0]["state"] == "sent");
        }
        agent.host.kill();

        let (mut agent, arrived) = (
            Agent::connect(&sandbox, &[]),
            killed.ends_with("send") || killed.ends_with("evidence"),
        );
        if let Some(id) = &claimed {
            assert_eq!(agent.hear(), json!({"type": "look", "message": id}));
            agent.report(if arrived { "turn" } else { "unsent" }, id);
        }
        assert_eq!(agent.take()["text"], if arrived { "two" } else { "one" }, "{killed}");
    }
}

#[test]
fn evidence_that_comes_late_or_twice_wedges_and_duplicates_nothing() {
    let (sandbox, mut agent) = ready();
    let id = agent.take()["id"].take();
    assert_contains(&agent.command("remove-follow-up 1")["error"]["message"], "is being sent");
    agent.report("unsent", &id);
    eventually("the release", || sandbox.status()["followUps"][0]["delivery"] == "pending");
    assert_eq!(agent.command("remove-follow-up 1")["type"], "result");
    for kind in ["sent", "sent", "turn", "turn", "sent", "unsent"] {
        agent.report(kind, &id);
    }
    agent.say(&json!({"type": "idle", "idle": true}));
    let send =
        std::iter::repeat_with(|| agent.hear()).find(|frame| frame["type"] == "send").unwrap();
    assert_eq!(send["message"]["text"], "two");
    assert_eq!(sandbox.status()["followUps"][0]["state"], "sent");
    sandbox.ok("audit");
}

#[test]
fn a_message_that_a_dead_host_had_claimed_goes_to_whoever_adopts_the_run() {
    let sandbox = Sandbox::with("", "work: { agent: { prompt: Do it } }");
    sandbox.create("");
    let mut agent = Agent::connect(&sandbox, &[]);
    agent.take();
    agent.host.kill();
    sandbox.exits(3, As::Controller, "resume --adopt");
    assert_eq!(each(&sandbox.ok("log --type message-released"), "actor"), json!(["controller"]));
    sandbox.ok("audit");
}

#[test]
fn a_host_that_a_model_started_cannot_vouch_for_a_person() {
    let sandbox = Sandbox::with(GATED, "ask: { checkpoint: { prompt: Go on } }");
    sandbox.create("");
    let refusal =
        Agent::connect(&sandbox, &[("PI_SESSION_ID", "chat")]).command("set /merge=allow");
    assert_contains(&refusal["error"]["message"], "counts as a session");
    let mut agent = Agent::connect(&sandbox, &[]);
    for typed in [
        "set /merge=allow '/notes/-=two words'",
        "set /notes/-=don't split this",
        r#"set --scope root /open:={"a": "b"}"#,
    ] {
        assert_eq!(agent.command(typed)["type"], "result");
    }
    assert_eq!(
        sandbox.settings(),
        json!({"merge": "allow", "notes": ["two words", "don't split this"], "open": {"a": "b"}})
    );
}

#[test]
fn generated_frames_get_an_answer_each_and_the_host_lives_on() {
    let sandbox = Sandbox::with(GATED, "ask: { checkpoint: { prompt: Go on } }");
    sandbox.create("");
    let agent = std::cell::RefCell::new(Agent::connect(&sandbox, &[]));
    let words = "((set|answer|resume|status|restart|change-settings|remove-follow-up|--scope|--adopt|req-|/open/|:?=|['\"\\[{]|\\PC{0,3}) ?){0,6}";
    let frame = prop_oneof![
        "[!-~]\\PC{0,40}",
        words.prop_map(|text| json!({"type": "command", "call": 1, "text": text, "human": true}).to_string()),
        words.prop_map(|text| json!({"type": "complete", "call": 1, "text": text}).to_string()),
        "\\{\"action\":\"(submit|update|status|change-settings)\"(,\"(patch|runId|requestId|output|update)\":(1|null|\\[\\{\\}\\]|\"\\w?\")){0,3}\\}?"
            .prop_map(|arguments| json!({"type": "tool", "call": 1, "arguments": arguments}).to_string()),
    ];
    let config =
        Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let check = |frame: String| {
        agent.borrow_mut().say(&frame);
        prop_assert!(matches!(
            agent.borrow_mut().hear()["type"].as_str(),
            Some("result" | "refusal" | "error")
        ));
        Ok(())
    };
    TestRunner::new(config).run(&frame, check).unwrap();
    let mut agent = agent.into_inner();
    agent.say(&"x".repeat(9 << 20));
    assert_eq!(agent.hear()["error"]["code"], "limit-exceeded");
    assert_eq!(agent.command("status")["type"], "result");
    sandbox.ok("audit");
}

#[test]
fn an_idle_host_and_viewer_write_nothing() {
    let sandbox = Sandbox::with(GATED, "ask: { checkpoint: { prompt: Go on } }");
    sandbox.create("");
    let _agent = Agent::connect(&sandbox, &[]);
    let screen = terminal::Screen::open(&sandbox, 80, "midrun watch");
    screen.shows("waiting at ask");
    let log = || std::fs::read(sandbox.path("state/midrun.db-wal")).unwrap();
    let before = log();
    std::thread::sleep(std::time::Duration::from_millis(500));
    assert!(log() == before);
    // Neither holds a read open, or the log could not be emptied.
    assert_eq!(
        sandbox.tamper().query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0)),
        Ok(0)
    );
}

#[test]
fn a_step_that_only_a_rust_program_can_take_is_reported() {
    let sandbox = Sandbox::with("", "deploy: { action: { call: deploy } }");
    sandbox.create("");
    let mut agent = Agent::connect(&sandbox, &[]);
    assert_contains(&agent.hear()["error"]["message"], "the action `deploy`");
    agent.say(&json!({"type": "busy", "call": 1}));
    assert_eq!(
        std::iter::repeat_with(|| agent.hear()).find(|it| it["type"] == "result").unwrap()["value"],
        false
    );
}

#[test]
fn a_turn_is_aborted_at_its_timeout_while_another_writer_holds_the_lock() {
    let sandbox = Sandbox::with("", "work: { agent: { prompt: Do it }, timeout: 2s }");
    sandbox.create("");
    let mut agent = Agent::connect(&sandbox, &[]);
    let id = agent.take()["id"].take();
    agent.report("sent", &id);
    eventually("the evidence", || sandbox.text("log").contains("Sent"));
    let writer = sandbox.tamper();
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(agent.hear(), json!({"type": "abort", "message": id}));
    agent.say(&json!({"type": "turn", "message": id, "end": "aborted"}));
    drop(writer);
    eventually("the timeout", || sandbox.status()["status"] == "timed-out");
}
