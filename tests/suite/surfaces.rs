//! What the command line, the Rust API and the model's tool have in common, and what each words for itself.

use std::error::Error as _;

use midrun::{Code, Midrun, Workflow};
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn the_rust_api_refuses_an_empty_agent_command_as_the_command_line_does() {
    let sandbox = Sandbox::with("", "work: { agent: { prompt: Work. } }");
    let from_command_line = sandbox.refused(As::Controller, "run w.yaml --agent ' '", "usage");

    let midrun = Midrun::open(sandbox.db()).unwrap();
    let workflow = Workflow::parse(&sandbox.read("w.yaml")).unwrap();
    let run = midrun.create(&workflow, json!({})).await.unwrap();
    let error = midrun.resume(&run).agent(" ").await.unwrap_err();
    assert_eq!(error.code(), Code::Usage);
    assert_contains(from_command_line, error.message());
}

#[tokio::test]
async fn only_the_command_line_names_commands_in_a_hint() {
    let sandbox = Sandbox::with("", "work: { compute: '1' }");
    let run = string(&sandbox.ok("run w.yaml")["runId"]);
    let from_command_line =
        sandbox.refused(As::Controller, &format!("pause --run {run}"), "run-finished");
    assert_contains(from_command_line, "`midrun restart`");

    let controller = Midrun::open(sandbox.db()).unwrap().controller("bot");
    let error = controller.pause(&run.as_str().into(), "key").await.unwrap_err();
    assert_eq!(error.hint(), "restarting it makes a new run");
}

#[test]
fn an_error_of_the_operating_system_is_kept_as_the_source() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "");
    let error = Midrun::open(sandbox.path("file/midrun.db")).err().unwrap();
    assert!(error.source().unwrap().is::<std::io::Error>(), "{error:?}");
}

#[test]
fn midrun_log_shows_what_an_owner_does_but_no_prompt_or_reply() {
    let sandbox = Sandbox::with("", "work: { agent: { prompt: A private prompt. } }");
    let mut run = sandbox.command("--json run w.yaml --agent 'echo A private reply.'");
    let log = String::from_utf8(run.env("MIDRUN_LOG", "debug").output().unwrap().stderr).unwrap();
    let log: Vec<_> = log.lines().filter(|line| line.contains("DEBUG")).collect();
    for expected in ["took the session", "effect: send step message", "left the session"] {
        assert_contains(log.join("\n"), expected);
    }
    assert!(!log.iter().any(|line| line.contains("private")), "{log:?}");
}

#[test]
fn the_extension_has_the_tool_that_the_binary_defines() {
    let in_extension = std::fs::read_to_string(format!("{ROOT}/pi/src/tool.json")).unwrap();
    let is_current = in_extension == Sandbox::new().text("tool-definition");
    assert!(is_current, "run: midrun tool-definition > pi/src/tool.json");
}
