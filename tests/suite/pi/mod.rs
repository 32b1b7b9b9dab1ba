//! The extension in real Pi. The assertions are on what the model's server received.

mod authority;
mod headless;
mod rig;
mod sessions;
mod turns;

use serde_json::json;

use crate::support::model::{Reply, say};
use crate::support::*;
use rig::Rig;

const WORK: &str = "work: { agent: { prompt: Work., output: { required: [done] } } }";
const CLOSING: &str = "The `w` workflow";

#[test]
fn a_model_and_a_person_steer_one_run_in_the_terminal() {
    let nodes = r#"
        work: { agent: { prompt: Work., output: { required: [done] } }, next: gate }
        gate: { route: settings.merge, cases: { allow: merge }, default: approve }
        approve: { checkpoint: { prompt: "Merge?" }, cases: { yes: merge } }
        merge: { shell: { run: [touch, merged] } }"#;
    let change = |path: &str, op: &str, value: &str| json!({"action": "change-settings", "patch": [{"op": op, "path": path, "value": value}]});
    let queue = |prompt: &str| json!({"action": "queue-follow-up", "prompt": prompt});
    let rig = Rig::new(nodes, move |asked| match asked {
        _ if asked.is("Ship it") => {
            Reply::Call(vec![json!({"action": "start", "workflow": "w.yaml"})])
        }
        _ if asked.is("Work.") => Reply::Call(vec![
            change("/notes/-", "add", "Be brief."),
            change("/merge", "replace", "allow"),
            queue("/first"),
            queue("Start the other."),
            queue("Last."),
        ]),
        _ if asked.results.len() == 5 => Reply::Bash(
            "env -i \"$(command -v midrun)\" --db \"$MIDRUN_DB\" set /merge=allow".into(),
        ),
        _ if asked.results.len() == 6 => Reply::Call(vec![asked.submit(&json!({"done": true}))]),
        _ if asked.is("Start the other.") => {
            Reply::Call(vec![json!({"action": "start", "workflow": "other.yaml"})])
        }
        _ => say("Fine."),
    });
    rig.sandbox.workflow("other", "", "nap: { shell: { run: [sleep, 0.3] }, next: work }\nwork: { agent: { prompt: Other work. } }");
    rig.sandbox.trust("other.yaml");
    let screen = rig.terminal(40);
    screen.enter("Ship it");
    screen.shows("w · waiting");
    for line in [
        "✓ work#0  ✓ gate#1  ● approve#1",
        "root #1 {",
        "✗  session: /merge refused",
        "follow-ups: 1 queued, 2 queued, 3 queued",
    ] {
        screen.shows(line);
    }
    screen.keys(&["-l", "/workflow set /merge=al"]);
    screen.shows("→ set /merge=allow");
    screen.keys(&["Tab"]);
    screen.keys(&["Enter"]);

    let other = "The `other` workflow";
    rig.model.expect(&[
        "Ship it",
        "Work.",
        CLOSING,
        "/first",
        "Start the other.",
        "Other work.",
        other,
        "Last.",
    ]);
    let asked = rig.model.asked();
    let results = &asked.iter().find(|it| it.results.len() == 6).unwrap().results;
    assert_contains(&results[1], "not-permitted: Only a person can widen merge authority");
    assert_contains(&results[5], "counts as a session because it was started by");
    for part in [
        "at change 0",
        "/notes (add)",
        r#"workflow {"action":"submit","requestId":"req-"#,
        r#""action":"change-settings","scopeId":"scope-"#,
        r#"{"action":"queue-follow-up""#,
    ] {
        assert_contains(&rig.model.prompts()[1], part);
    }
    assert_eq!(rig.model.prompts()[7], "Last.");
    rig.await_quiet();
    let run = string(&rig.sandbox.ok("runs")[1]["runId"]);
    assert!(
        !asked.last().unwrap().body.contains(&format!("{run}/")),
        "a hidden ID reached the provider"
    );
    assert_eq!(
        each(&rig.sandbox.ok(&format!("changes --run {run}")), "actor"),
        json!(["session", "human"])
    );
    assert!(rig.sandbox.has("merged"));
}

#[test]
fn escape_pauses_and_reload_carries_on() {
    let rig = Rig::new(WORK, |asked| match asked {
        _ if asked.is("Work.") && asked.body.matches("Request ID").count() == 1 => Reply::Hang,
        _ if asked.is("Work.") => Reply::Call(vec![asked.submit(&json!({"done": true}))]),
        _ => say("Fine."),
    });
    let screen = rig.terminal(100);
    screen.enter("/workflow w.yaml");
    rig.model.expect(&["Work."]);
    screen.shows("▸ w: work");
    assert!(!screen.text().contains("Request ID"), "a step message is shown compactly");
    screen.keys(&["Escape"]);
    screen.shows("the user stopped the turn");
    screen.enter("/reload");
    screen.shows("Reloaded");
    screen.enter("/workflow resume");
    rig.model.expect(&["Work.", "Work.", CLOSING]);
    assert_eq!(rig.await_quiet()["status"], "completed");
}
