//! A store that release 0.1.0 wrote and was still using. `tests/fixtures/format-1-in-use/make` wrote it.

use std::fs;

use serde_json::{Value, json};

use crate::support::As::Controller;
use crate::support::forger::{forge_stream, put};
use crate::support::*;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1-in-use");

pub fn old_store() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("state/midrun.db", fs::read(format!("{FIXTURE}/store.db")).unwrap());
    sandbox
}

/// The option that names the newest run of this workflow.
fn run_of(sandbox: &Sandbox, workflow: &str) -> String {
    let runs = sandbox.ok("runs");
    let found = runs.as_array().unwrap().iter().find(|run| run["workflow"] == workflow);
    format!("--run {}", found.unwrap()["runId"])
}

fn format_of(sandbox: &Sandbox) -> i64 {
    sandbox.tamper().query_row("PRAGMA user_version", [], |row| row.get(0)).unwrap()
}

#[test]
fn reading_it_changes_nothing() {
    let sandbox = old_store();
    let run = run_of(&sandbox, "steered");
    assert_eq!(sandbox.ok(&format!("settings {run}"))["value"], json!({"count": 100}));
    sandbox.write("export", sandbox.text("export"));
    for source in ["", "export"] {
        assert_eq!(
            sandbox.ok(&format!("audit {source} --anchor {FIXTURE}/anchor.json"))["anchored"],
            6
        );
    }
    assert!(fs::read(sandbox.db()).unwrap() == fs::read(format!("{FIXTURE}/store.db")).unwrap());
}

#[test]
fn its_unfinished_runs_go_on_and_the_first_new_event_makes_it_format_2() {
    let sandbox = old_store();
    assert_eq!(
        sandbox.ok(&format!("resume {}", run_of(&sandbox, "refused-now")))["output"],
        "done"
    );
    assert_eq!(format_of(&sandbox), 2);

    let run = run_of(&sandbox, "steered");
    sandbox.ok(&format!("answer {} yes", sandbox.ok(&format!("status {run}"))["request"]["id"]));
    let status = sandbox.ok(&format!("resume {run}"));
    assert_eq!(
        (&status["output"], &status["followUps"][0]["state"]),
        (&json!(["first\n", 100]), &json!("sent"))
    );
    sandbox.ok(&format!("audit --anchor {FIXTURE}/anchor.json"));
}

#[test]
fn its_request_ids_still_get_their_receipts() {
    let sandbox = old_store();
    let run = run_of(&sandbox, "steered");
    let patch = r#"'[{"op":"replace","path":"/count","value":7}]'"#;
    let receipt = sandbox.ok(&format!("change-settings {patch} --request-id count/7 {run}"));
    assert_eq!((&receipt["changeNumber"], &receipt["repeated"]), (&json!(7), &json!(true)));
    assert_eq!(
        sandbox.ok(&format!("queue-follow-up Afterwards. --request-id later {run}"))["repeated"],
        true
    );

    sandbox.refused(Controller, &format!("check {FIXTURE}/refused-now.yaml"), "invalid-workflow");
    for start in [
        format!("{FIXTURE}/steered.yaml --request-id steered"),
        format!("{FIXTURE}/refused-now.yaml --request-id refused-now"),
        "autoimplement Greet --request-id built-in".into(),
    ] {
        sandbox.sh(&format!("cd /; midrun create {start}"));
    }
    assert_eq!((sandbox.ok("runs").as_array().unwrap().len(), format_of(&sandbox)), (5, 1));
}

#[test]
fn what_only_the_old_evaluator_explains_is_counted_and_not_called_forged() {
    let sandbox = old_store();
    assert_eq!(sandbox.ok("audit")["unjudged"], 5);
    assert_contains(sandbox.text("audit"), "5 events cannot be judged");
}

#[test]
fn authority_and_plain_routes_are_still_judged() {
    let by_another: fn(&mut Value) = |event| {
        if event["type"] == "settings-changed" {
            event["actor"] = json!({"type": "human"});
        }
    };
    let rerouted: fn(&mut Value) = |event| {
        if event["with"]["step"]["node"] == "gate" {
            put(event, "/with/case", "1");
        }
    };
    for (key, edit, cause) in
        [(3, by_another, "does not let a human"), (1, rerouted, "this step-finished")]
    {
        let sandbox = old_store();
        forge_stream(&sandbox, key, edit);
        assert_contains(sandbox.refused(Controller, "audit", "corrupt"), cause);
    }
}
