//! `check`, discovery, and errors in templates.

use serde_json::json;

use crate::support::As::Controller;
use crate::support::*;

const FLAWED: &str = r#"name: flawed
descripton: x
settings:
  initial: { merge: maybe }
  schema: { requried: [merge], properties: { merge: { enum: [allow, ask, forbid] } } }
  rules:
    - { path: /merge, replace: [human] }
    - { path: /merge, replace: [session] }
    - { path: merge, read: [human] }
  guards:
    - refuse: settings.merge
start: test
nodes:
  test:
    shell: { script: "echo {{ input.x }}", repeatible: true }
    timeout: 5
    next: gaet
    on_failure: gate
  gate:
    route: settings.merge
    cases: { allow: inner, ask: ask, alow: inner }
  ask:
    checkpoint: { prompt: "é {{ outputs.tset }} {{ settings.mrege }}", deadline: soon, default: maybe }
    cases: { yes: loop }
  inner:
    include: { workflow: child.yaml, settings: {} }
    cases: { good: test }
  loop:
    include: { workflow: w.yaml }
  lost:
    notify: "{{ 1 | uper }}"
    fail: both
  not-a-name:
    compute: hello
    next: test
    exit: early
"#;

#[test]
fn every_problem_is_reported_at_once_with_its_place() {
    let sandbox = Sandbox::new();
    sandbox.write("w.yaml", FLAWED);
    sandbox.workflow(
        "child",
        "",
        "a: { compute: '1 | uper', exit: bad, on_failure: b }\nb: { compute: 1 }",
    );
    let error = sandbox.exits(2, Controller, "run w.yaml")["error"].take();
    let line = |it: &serde_json::Value| {
        format!(
            "{}:{}:{}: {} ({})\n",
            string(&it["file"]),
            it["line"],
            it["column"],
            string(&it["message"]),
            string(&it["hint"])
        )
    };
    insta::assert_snapshot!(
        error["diagnostics"].as_array().unwrap().iter().map(line).collect::<String>()
    );
    assert!(!sandbox.db().exists());
}

#[test]
fn people_see_the_line_with_a_marker() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "w.yaml",
        "name: w\nstart: a\nnodes:\n  a:\n    notify: |\n      你好\n      and {{ outputs.b }}\n",
    );
    insta::assert_snapshot!(
        String::from_utf8(sandbox.output(Controller, "check w.yaml", b"").stderr).unwrap()
    );
}

#[test]
fn a_file_of_the_wrong_shape_names_the_cause() {
    let sandbox = Sandbox::new();
    for (text, cause) in [
        ("", "found an empty file"),
        ("name: w\nstart:\u{a0}a\nnodes: {}", "line 2 has a non-breaking space"),
        (
            "name: w\nstart: a\nnodes: { a: { agent: do it, on_fail: a } }",
            "its keys are cwd, output, prompt",
        ),
        (
            "name: w\nstart: a\nnodes: { a: { compute: 1, on_fail: a } }",
            "did you mean `on_failure`",
        ),
        (
            "name: w\nstart: a\nsettings: { initial: { merge: 1 }, rules: [path: /mrege] }\nnodes: { a: { compute: 1 } }",
            "did you mean `/merge`",
        ),
        ("name: w\nname: x", "duplicate"),
        ("name: w\nnodes: {}", "`start` is missing"),
        ("name: w\nstart: a\nnodes:\n\ta: 1", "\"line\":4"),
        ("name: w\nstart: a\nnodes: { a: { shell: { run: cargo test } } }", "\"column\":29"),
        (
            "name: w\nstart: a\nnodes: { a: { notify: {{ input.x }} } }",
            "quote text that starts with `{{`",
        ),
        (
            "name: w\nstart: a\nnodes: { a: { checkpoint: { prompt: p, by: [humans] } } }",
            "did you mean `human`",
        ),
        (
            "name: w\nstart: a\nnodes: { a: { compute: 99999999999999999999999 } }",
            "quote a very large number",
        ),
        (
            "name: w\nstart: a\ninput: { $ref: 'https://example.invalid/s' }\nnodes: { a: { compute: 1 } }",
            "self-contained",
        ),
    ] {
        sandbox.write("w.yaml", text);
        assert_contains(sandbox.exits(2, Controller, "check w.yaml"), cause);
    }
}

#[test]
fn a_name_means_the_nearest_workflow() {
    let sandbox = Sandbox::new();
    let named = |place: &str| {
        json!({"name": "monitor", "description": place, "start": "a", "nodes": {"a": {"compute": null}}}).to_string()
    };
    let described = || sandbox.ok("list")[1]["description"].take();
    assert_contains(described(), "interval");
    sandbox.write(
        "home/.config/midrun/workflows/monitor.json",
        named("user 😀").replace('😀', "\\ud83d\\ude00"),
    );
    assert_eq!(described(), "user 😀");
    sandbox.write(".midrun/workflows/monitor.yml", named("project"));
    assert_eq!(described(), "project");
    assert_eq!(sandbox.ok("run monitor")["status"], "completed");
    assert_contains(
        sandbox.refused(Controller, "run monitr", "invalid-workflow"),
        "did you mean `monitor`?",
    );
}

#[test]
fn an_undefined_name_fails_its_step_and_values_print_as_json() {
    let sandbox = Sandbox::with(
        "input: { required: [task] }",
        r#"
        say: { shell: { run: [printf, "%s", "{{ input.task }} {{ [true, none, 1.0] }} {{ [true, none] | join('+') }} {{ visits.say }} {{ visits.typo }}"] }, next: typo }
        typo: { compute: "[input] | map(attribute='missing') | join", on_failure: end }
        end: { compute: [outputs.say.stdout, results.typo.error, "'typo' in outputs"] }"#,
    );
    assert_contains(
        sandbox.refused(Controller, "run w.yaml", "invalid-input"),
        "\"task\" is a required property",
    );
    let output = json!([
        "{{ 1 + 1 }} <b> [true,null,1] true+null 1 0",
        "`join` uses an undefined value",
        false
    ]);
    assert_eq!(sandbox.ok("run w.yaml '{{ 1 + 1 }} <b>'")["output"], output);
}
