//! An evaluation that is too long for the write lock gives the same result outside it.

use serde_json::{Value, json};

use crate::keys::make_key;
use crate::support::As::{Controller, Human};
use crate::support::*;

/// True, after more work than is allowed under the lock.
const LONG: &str = "(('x' * 9000000) | length > 0)";

/// Settings whose guard is long unless `/n` is even, and refuses 7.
fn guarded() -> String {
    format!(
        r#"settings:
  initial: {{ n: 0 }}
  rules: [{{ path: /n, read: [controller], replace: [controller, human] }}]
  guards: [{{ refuse: "after.n is odd and {LONG} and after.n == 7", message: Not seven. }}]"#
    )
}

#[test]
fn a_long_guard_allows_and_refuses_changes_and_overrides() {
    let sandbox = Sandbox::with(&guarded(), "a: { compute: 1 }");
    sandbox.refused(Controller, "create w.yaml --set /n:=7", "not-permitted");
    assert_eq!(sandbox.ok("runs"), json!([]));
    sandbox.create("--set /n:=1");
    assert_eq!(sandbox.ok("set /n:=3")["changeNumber"], 2);
    assert_contains(sandbox.refused(Controller, "set /n:=7", "not-permitted"), "Not seven.");
    assert_eq!(sandbox.ok("audit")["ok"], true);
}

#[test]
fn lines_keep_their_order_around_a_long_guard() {
    let sandbox = Sandbox::with(&guarded(), "a: { compute: 1 }");
    sandbox.create("");
    let line = |n| format!("{}\n", json!([{"op": "replace", "path": "/n", "value": n}]));
    let lines = [2, 3, 4, 7, 8].map(line).concat();
    let output = sandbox.output(Controller, "change-settings --lines --expect 0", lines.as_bytes());
    let replies: Value = serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .flatten()
        .collect();
    assert_eq!(each(&replies, "changeNumber"), json!([1, 2, 3, null, 4]));
    assert_eq!(sandbox.settings()["n"], 8);
}

#[test]
fn long_steps_run_once_between_brief_ones() {
    let nodes = format!(
        r#"a: {{ compute: "'a' * 500", next: b }}
        b: {{ shell: {{ run: [sh, -c, 'echo $0 >>ran', "{{{{ {LONG} }}}}"] }}, next: c }}
        c: {{ compute: "{LONG} and outputs.a | length" }}"#
    );
    let sandbox = Sandbox::with("", &nodes);
    assert_eq!(sandbox.ok("run w.yaml")["output"], 500);
    assert_eq!(sandbox.read("ran"), "true\n");
    assert_eq!(sandbox.ok("audit")["ok"], true);
}

#[test]
fn an_agents_reply_is_checked_against_a_long_schema() {
    let schema = json!({"type": "integer", "description": "long ".repeat(10_000)});
    let sandbox = Sandbox::with("", &format!("a: {{ agent: {{ prompt: x, output: {schema} }} }}"));
    assert_eq!(sandbox.ok("run w.yaml --agent 'echo 5'")["output"], 5);
}

#[test]
fn an_owner_with_keys_judges_a_change_with_a_long_guard() {
    let sandbox = Sandbox::with(
        &guarded(),
        "a: { shell: { script: HOLD }, next: b }\nb: { compute: settings.n }",
    );
    make_key(&sandbox, "key", "ed25519");
    sandbox.by(Human, "key add key.pub");
    let owner = sandbox.spawn("run w.yaml");
    sandbox.await_file("started");
    sandbox.ok("set /n:=3");
    sandbox.write("go", "");
    assert_eq!(owner.exits(0)["output"], 3);
}
