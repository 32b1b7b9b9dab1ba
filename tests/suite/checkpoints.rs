//! Checkpoints, and routes that a change overturns.

use serde_json::json;

use crate::support::As::{Controller, Human, Model};
use crate::support::terminal::Screen;
use crate::support::*;

const SHIP: &str = r#"
    gate: { route: settings.merge, cases: { allow: merge, ask: approve, forbid: done } }
    approve: { checkpoint: { prompt: "Merge?" }, cases: { yes: merge, no: done } }
    merge: { shell: { script: test ! -e broken && touch merged }, next: done }
    done: { compute: "'merge' in outputs" }"#;

fn waiting() -> (Sandbox, String) {
    let sandbox = Sandbox::with(GATED, SHIP);
    sandbox.create("");
    let status = sandbox.exits(3, Controller, "resume");
    assert_eq!(
        (&status["status"], &status["request"]["kind"]),
        (&json!("waiting"), &json!("checkpoint"))
    );
    let request = string(&status["request"]["id"]);
    (sandbox, request)
}

#[test]
fn only_the_right_answer_from_the_right_actor_counts_and_only_the_first() {
    let (sandbox, request) = waiting();
    for who in [Model, Controller] {
        sandbox.refused(who, &format!("answer {request} yes"), "not-permitted");
    }
    sandbox.refused(Model, &format!("submit {request} '\"yes\"'"), "not-found");
    sandbox.refused(Human, &format!("answer {request}0 yes"), "not-found");
    assert_contains(
        sandbox.refused(Human, &format!("answer {request} maybe"), "invalid-output"),
        "no, yes",
    );
    sandbox.by(Human, &format!("answer {request} yes --note 'Looks fine.'"));
    sandbox.refused(Human, &format!("answer {request} no"), "not-found");
    sandbox.ok("set /open/unrelated=1");
    assert_eq!(sandbox.ok("resume")["output"], true);
    assert_contains(sandbox.text("log --full"), "Looks fine.");
}

#[test]
fn nothing_merges_when_merging_is_forbidden_before_the_route() {
    let sandbox = Sandbox::with(GATED, SHIP);
    sandbox.create("--set /merge=allow");
    sandbox.by(Human, "set /merge=forbid");
    assert_eq!(sandbox.ok("resume")["output"], false);
}

#[test]
fn nothing_merges_when_it_is_forbidden_while_the_checkpoint_waits() {
    let (sandbox, request) = waiting();
    let owner = sandbox.spawn("resume --wait");
    sandbox.by(Human, "set /merge=forbid");
    assert_eq!(owner.exits(0)["output"], false);
    sandbox.refused(Human, &format!("answer {request} yes"), "run-finished");
    assert_eq!(
        sandbox.steps(""),
        ["gate ok #0", "approve withdrawn #0", "gate ok #1", "done ok #1"]
    );
}

#[test]
fn nothing_merges_when_it_is_forbidden_after_the_answer() {
    let (sandbox, request) = waiting();
    sandbox.by(Human, &format!("answer {request} yes"));
    sandbox.by(Human, "set /merge=forbid");
    assert_eq!(sandbox.ok("resume")["output"], false);
    sandbox.ok("audit");
}

#[test]
fn nothing_merges_when_the_model_restarts_after_it_was_forbidden() {
    let held = SHIP.replace("test ! -e broken", "HOLD; test ! -e broken");
    for restart in ["restart --resume", "restart --continue --resume"] {
        let sandbox = Sandbox::with(GATED, &held);
        sandbox.write("broken", "");
        sandbox.create("--set /merge=allow");
        let owner = sandbox.spawn("resume");
        sandbox.await_file("started");
        sandbox.by(Human, "set /merge=forbid");
        sandbox.write("go", "");
        owner.exits(1);
        std::fs::remove_file(sandbox.path("broken")).unwrap();
        assert_eq!(sandbox.by(Model, restart)["output"], false);
        assert!(!sandbox.has("merged"));
    }
}

#[test]
fn a_change_that_races_the_route_is_either_obeyed_or_too_late() {
    for delay in 0..24 {
        let sandbox = Sandbox::with(GATED, SHIP);
        sandbox.create("--set /merge=allow");
        let owner = sandbox.spawn("resume");
        std::thread::sleep(std::time::Duration::from_micros(delay * 400));
        sandbox.output(Controller, "set /merge=forbid", b"");
        owner.exits(0);
        let log = sandbox.ok("log");
        let first = |part: &str| {
            log.as_array().unwrap().iter().position(|line| string(&line["summary"]).contains(part))
        };
        let first = |part| first(part).unwrap_or(usize::MAX);
        assert_eq!(
            sandbox.has("merged"),
            first("merge (shell") < first("/merge = \"forbid"),
            "{log}"
        );
    }
}

#[test]
fn a_route_is_taken_again_only_on_what_settings_changed() {
    let sandbox = Sandbox::with(
        GATED,
        r#"
        gate: { route: visits.ask == 0 and settings.merge != "forbid", cases: { true: ask, false: end } }
        ask: { checkpoint: { prompt: Go on, answer: { type: integer } }, next: end }
        end: { compute: outputs.ask }"#,
    );
    let request = string(&sandbox.exits(3, Controller, "run w.yaml")["request"]["id"]);
    sandbox.ok("set /open/a=1");
    assert_eq!(sandbox.exits(3, Controller, "resume")["request"]["id"], request);
    sandbox.refused(Human, &format!("answer {request} many"), "invalid-output");
    sandbox.by(Human, &format!("answer {request} -3"));
    assert_eq!(sandbox.ok("resume")["output"], -3);
    assert_eq!(sandbox.steps(""), ["gate ok #0", "ask ok #0", "end ok #1"]);
}

#[test]
fn a_deadline_is_a_durable_timer() {
    let sandbox = Sandbox::with("", "
        first: { checkpoint: { prompt: Wait, deadline: 2s, default: late }, cases: { late: second, early: first } }
        second: { checkpoint: { prompt: Wait, deadline: 50ms } }");
    let request = string(&sandbox.exits(3, Controller, "run w.yaml --no-wait")["request"]["id"]);
    std::thread::sleep(std::time::Duration::from_secs(2));
    assert_contains(
        sandbox.refused(Human, &format!("answer {request} early"), "not-found"),
        "deadline",
    );
    assert_eq!(sandbox.exits(1, Controller, "resume")["status"], "timed-out");
    assert_eq!(each(&sandbox.ok("steps"), "actor"), json!(["policy", "policy"]));
    sandbox.ok("audit");
}

#[test]
fn a_person_at_a_terminal_is_asked() {
    let sandbox = Sandbox::with(
        GATED,
        &format!("work: {{ agent: {{ prompt: Name it. }}, next: gate }}{SHIP}"),
    );
    let screen = Screen::open(&sandbox, 100, "midrun run w.yaml; midrun answer; midrun resume");
    screen.shows("Name it.");
    screen.shows(">");
    screen.enter("A name");
    screen.shows("Merge?");
    sandbox.await_request("approve");
    screen.enter("perhaps");
    screen.shows("`perhaps` is not one of: no, yes");
    screen.keys(&["C-d"]);
    eventually("the second question", || screen.text().matches("Merge?").count() == 2);
    screen.enter("yes");
    screen.shows("exit 0");
    assert!(sandbox.has("merged"));
    assert_eq!(sandbox.ok("steps")[2]["actor"], "human");
}
