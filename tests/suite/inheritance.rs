//! What a restart inherits is followed to its source.

use serde_json::{Value, json};

use crate::support::As::{Controller, Human};
use crate::support::forger::{forge, put};
use crate::support::*;

const NODES: &str = "flaky: { shell: { run: [test, -e, ok] }, next: approve }
    approve: { checkpoint: { prompt: Merge }, cases: { yes: merge } }
    merge: { shell: { run: [echo, merged] } }";

/// A run that a person steered and that failed, and its continuation. Returns both IDs.
fn continued() -> (Sandbox, String, String) {
    let sandbox = Sandbox::with(GATED, NODES);
    let parent = sandbox.create("task --set /merge=allow");
    sandbox.exits(1, Controller, "resume");
    let child = string(&sandbox.ok("restart --continue")["runId"]);
    (sandbox, parent, child)
}

#[test]
fn a_restart_that_inherits_what_its_parent_never_had_fails_audit() {
    let past_approval = json!({"after": {"case": "yes", "node": "approve", "outcome": "ok"}});
    for (pointer, value, cause) in [
        ("/with/progress/place", past_approval, "finished work"),
        ("/with/progress/nodes/flaky/visits", json!(9), "finished work"),
        ("/with/input/value/task", json!("another"), "input"),
    ] {
        let (sandbox, _, child) = continued();
        forge(&sandbox, |event| put(event, pointer, value.clone()));
        sandbox.write("run.jsonl", sandbox.text(&format!("export --run {child}")));
        for line in ["audit", &format!("audit --run {child}"), "audit run.jsonl"] {
            assert_contains(sandbox.refused(Controller, line, "corrupt"), cause);
        }
    }
}

#[test]
fn a_runs_export_brings_its_ancestors() {
    let (sandbox, ..) = continued();
    sandbox.ok("cancel");
    let grandchild = string(&sandbox.ok("restart")["runId"]);
    sandbox.ok("create w.yaml");
    sandbox.write("run.jsonl", sandbox.text(&format!("export --run {grandchild}")));
    let report = sandbox.ok("audit run.jsonl");
    assert_eq!((&report["runs"], &report["unchecked"]), (&json!(3), &json!([])));
}

#[test]
fn an_audit_says_that_it_could_not_check_what_came_from_a_pruned_run() {
    let (sandbox, parent, child) = continued();
    sandbox.ok(&format!("prune --run {parent}"));
    sandbox.write("run.jsonl", sandbox.text(&format!("export --run {child}")));
    for line in ["audit", &format!("audit --run {child}"), "audit run.jsonl"] {
        assert_eq!(sandbox.ok(line)["unchecked"][0]["runId"], *child);
        let said = sandbox.text(line);
        assert_contains(&said, &format!("what it inherited from {parent}"));
        assert!(!said.contains("no faults"), "{said}");
    }
}

#[test]
fn blame_names_the_person_whose_change_was_inherited() {
    let (sandbox, parent, _) = continued();
    sandbox.by(Human, "set /notes/-=Mine");
    sandbox.ok("cancel");
    sandbox.ok("restart");
    let source = |path: &str| -> [Value; 2] {
        let row = &sandbox.ok(&format!("blame {path}"))[0];
        [row["actor"].clone(), row["inheritedFrom"].clone()]
    };
    assert_eq!(source("/merge"), [json!("human"), json!(parent)]);
    assert_eq!(source("/notes")[0], "human");
    assert_contains(
        sandbox.text("blame /merge"),
        &format!("human (confirmed), in {}", &parent[4..12]),
    );

    sandbox.ok(&format!("prune --run {parent}"));
    assert_eq!(source("/merge"), [json!(null), json!(parent)]);
    assert_contains(sandbox.text("blame /merge"), "inherited");
}
