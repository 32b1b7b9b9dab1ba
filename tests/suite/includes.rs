//! Included workflows and their scopes.

use serde_json::json;

use crate::support::As::{Controller, Human, Model};
use crate::support::*;

const CHILD: &str = "
input: { properties: { n: { type: integer, default: 7 } } }
settings:
  initial: { tone: plain, deep: { a: 1, b: 2 } }
  schema: { properties: { tone: { enum: [plain, loud] } } }
  rules: [{ path: /tone, replace: [session, human] }]";

#[test]
fn each_entry_has_its_own_scope_and_effect_key() {
    let sandbox = Sandbox::with(
        "",
        "
        first: { include: { workflow: ./child.yaml }, next: second }
        second: { include: { workflow: child.yaml }, next: again }
        again: { route: visits.second < 2, cases: { true: first, false: end } }
        end: { compute: 1 }",
    );
    sandbox.workflow("child", CHILD, r#"note: { shell: { script: 'echo "$MIDRUN_EFFECT_KEY $S" >> keys', env: { S: "{{ run.scopeId }}" } } }"#);
    sandbox.ok("run w.yaml");
    assert_eq!(
        sandbox.read("keys").split_whitespace().collect::<std::collections::BTreeSet<_>>().len(),
        8
    );
}

#[test]
fn a_change_lands_only_in_the_scope_that_was_meant() {
    let sandbox = Sandbox::with(
        GATED,
        r#"
        inner: { include: { workflow: child.yaml, settings: { deep: { a: settings.merge } } }, next: rest }
        rest: { checkpoint: { prompt: "Done?" }, next: end }
        end: { compute: outputs.inner }"#,
    );
    sandbox.workflow(
        "child",
        CHILD,
        "ask: { checkpoint: { prompt: Go on } , next: end }\nend: { compute: [settings, input.n] }",
    );
    sandbox.create("");
    let status = sandbox.exits(3, Controller, "resume");
    let child = string(&status["scopes"][1]["scopeId"]);
    assert_contains(sandbox.refused(Human, "set /tone=loud", "ambiguous-scope"), &child);
    assert_eq!(sandbox.by(Model, "set /tone=loud")["scopeId"], child);
    assert_eq!(sandbox.by(Human, "set /tone=loud --scope inner")["changeNumber"], 2);
    assert_eq!(sandbox.by(Model, "set /merge=forbid --scope root")["changeNumber"], 1);
    sandbox.refused(Human, "set /tone=loud --scope elsewhere", "not-found");

    sandbox.by(Human, &format!("answer {} yes", status["request"]["id"]));
    let status = sandbox.exits(3, Controller, "resume");
    for name in [&child, "inner"] {
        sandbox.refused(Human, &format!("set /tone=plain --scope {name}"), "scope-closed");
        assert_eq!(
            sandbox.ok(&format!("settings --scope {name} --at 0"))["value"]["tone"],
            "plain"
        );
        assert_eq!(sandbox.ok(&format!("settings --scope {name}"))["changeNumber"], 2);
    }
    sandbox.by(Human, &format!("answer {} yes", status["request"]["id"]));
    assert_eq!(
        sandbox.ok("resume")["output"],
        json!([{"tone": "loud", "deep": {"a": "ask", "b": 2}}, 7])
    );
    sandbox.ok("audit");
}

#[test]
fn a_parent_routes_on_exits_failures_and_timeouts_however_deep() {
    let sandbox = Sandbox::with("", "
        middle: { include: { workflow: middle.yaml, input: input }, cases: { fine: end }, on_failure: end, on_timeout: end }
        end: { compute: [results.middle.outcome, results.middle.error] }");
    sandbox.workflow("middle", "", "leaf: { include: { workflow: leaf.yaml, input: input, settings: { tone: input.task } }, exit: fine }");
    sandbox.workflow("leaf", "settings: { initial: { tone: a }, schema: { properties: { tone: { maxLength: 5 } } } }\nmax_steps: 3", "
        pick: { route: settings.tone, cases: { fail: fail, slow: slow, spin: pick }, default: good }
        fail: { fail: It broke. }
        slow: { shell: { run: [sleep, 60] }, timeout: 20ms }
        good: { compute: 1 }");
    for (task, outcome, error) in [
        ("good", "ok", "null"),
        ("fail", "failed", "\"It broke.\""),
        ("slow", "timed-out", "`middle/leaf/slow` timed out"),
        ("spin", "failed", "all of its 3 steps"),
        ("too-long", "failed", "would fail their schema"),
    ] {
        let output = sandbox.ok(&format!("run w.yaml {task}"))["output"].take();
        assert_eq!(output[0], outcome);
        assert_contains(&output[1], error);
    }
    sandbox.ok("audit");
}

#[test]
fn overturning_a_parents_route_withdraws_the_include_that_it_entered() {
    let sandbox = Sandbox::with(
        GATED,
        "
        gate: { route: settings.merge, cases: { forbid: end }, default: inner }
        inner: { include: { workflow: child.yaml } }
        end: { compute: 1 }",
    );
    sandbox.workflow(
        "child",
        CHILD,
        "ask: { checkpoint: { prompt: Go on }, next: merge }\nmerge: { fail: merged }",
    );
    sandbox.exits(3, Controller, "run w.yaml");
    sandbox.ok("set /merge=forbid --scope root");
    sandbox.ok("resume");
    assert_eq!(
        sandbox.steps(""),
        ["gate ok #0", "inner withdrawn #0", "inner/ask withdrawn #0", "gate ok #1", "end ok #1"]
    );
    sandbox.ok("audit");
}

#[test]
fn a_continued_run_goes_back_inside_the_include_that_failed() {
    let sandbox = Sandbox::with("", "inner: { include: { workflow: child.yaml } }");
    sandbox.workflow(
        "child",
        CHILD,
        "
        once: { shell: { script: echo once >> log; HOLD }, next: flaky }
        flaky: { shell: { script: echo $MIDRUN_EFFECT_KEY >> log; test -e mended }, next: end }
        end: { compute: settings.tone }",
    );
    let owner = sandbox.spawn("run w.yaml");
    sandbox.await_file("started");
    sandbox.by(Human, "set /tone=loud");
    sandbox.write("go", "");
    owner.exits(1);
    sandbox.write("mended", "");
    assert_eq!(sandbox.ok("restart --continue --resume")["output"], "loud");
    let log = sandbox.read("log");
    assert!(
        matches!(log.lines().collect::<Vec<_>>()[..], ["once", first, second] if first == second),
        "{log}"
    );
    sandbox.ok("audit");
}
