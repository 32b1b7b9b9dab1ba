//! Time travel: `settings --at`, `status --at`, `diff`, `blame` and `log`.

use serde_json::{Value, json};

use crate::support::As::{Controller, Human, Model};
use crate::support::*;

fn steered() -> Sandbox {
    let sandbox = Sandbox::with(
        GATED,
        "ask: { checkpoint: { prompt: Go on }, next: end }\nend: { compute: 1 }",
    );
    sandbox.create("--set /notes/-=first --set /open/kept=1");
    sandbox.exits(3, Controller, "resume");
    sandbox.refused(Model, "set /merge=allow", "not-permitted");
    sandbox.by(Model, r#"change-settings '[{"op":"add","path":"/notes/0","value":"zeroth"}]'"#);
    sandbox.ok(r#"set '/open:={"kept":"1","new":2}'"#);
    sandbox
}

#[test]
fn any_moment_can_be_shown() {
    let sandbox = steered();
    assert_eq!(sandbox.ok("settings --at 0")["value"]["notes"], json!([]));
    assert_eq!(sandbox.ok("settings --at 2")["hash"], sandbox.ok("changes")[2]["beforeHash"]);
    assert_contains(sandbox.refused(Controller, "settings --at 4", "not-found"), "0 to 3");
    let then = |event: u8| {
        Some(sandbox.ok(&format!("status --at {event}")))
            .map(|it| json!([it["status"], it["scopes"][0]["changeNumber"]]))
    };
    assert_eq!(
        [1, 2, 3].map(then).map(Option::unwrap),
        [json!(["parked", 0]), json!(["parked", 1]), json!(["waiting", 1])]
    );
    assert_eq!(
        sandbox.ok("diff 2 3")["patch"],
        json!([{"op": "add", "path": "/open/new", "value": 2}])
    );
    let refused = |line: &str| sandbox.ok(line)["refusals"].as_array().unwrap().len();
    assert_eq!(
        ["settings --at 0", "settings --at 1", "settings --at 2", "diff 0 1", "diff 3 1"]
            .map(refused),
        [0, 1, 0, 0, 1]
    );
    assert_eq!(sandbox.text("diff 1 0"), "- /notes/0: \"first\"\n- /open/kept: \"1\"\n");
}

#[test]
fn blame_follows_shifted_items_and_looks_through_rewritten_parents() {
    let sandbox = steered();
    let row = |it: &Value| {
        json!([
            it["path"],
            it["changeNumber"],
            it["actor"],
            it["firstSeenBy"],
            it["refusals"].as_array().unwrap().len()
        ])
    };
    let blame = |path: &str| {
        sandbox.ok(&format!("blame {path}")).as_array().unwrap().iter().map(row).collect::<Value>()
    };
    assert_eq!(
        blame(""),
        json!([
            ["/merge", 0, null, "ask", 1],
            ["/notes/0", 2, "session", null, 0],
            ["/notes/1", 1, "human", "ask", 0],
            ["/open/kept", 1, "human", "ask", 0],
            ["/open/new", 3, "controller", null, 0],
        ])
    );
    sandbox.by(Human, &format!("answer {} yes", sandbox.await_request("ask")));
    sandbox.by(Human, r#"change-settings '[{"op":"move","from":"/open/new","path":"/open/moved"},{"op":"remove","path":"/notes/0"}]'"#);
    sandbox.ok("resume");
    assert_eq!(blame("/open/moved"), json!([["/open/moved", 4, "human", "end", 0]]));
    assert_eq!(blame("/notes"), json!([["/notes/0", 1, "human", "ask", 0]]));
    sandbox.refused(Controller, "blame /absent", "not-found");
}

#[test]
fn blame_keeps_to_its_scope_and_shows_refusals_above_and_below_a_leaf() {
    let sandbox = Sandbox::with(
        GATED,
        "inner: { include: { workflow: child.yaml }, next: end }\nend: { compute: 1 }",
    );
    sandbox.workflow("child", GATED, "ask: { checkpoint: { prompt: Go on }, next: more }\nmore: { compute: 1, next: last }\nlast: { shell: { run: [ls] } }");
    sandbox.create("");
    sandbox.exits(3, Controller, "resume");
    sandbox.ok("set /merge=forbid --scope root");
    sandbox.by(Human, "set /merge=allow --scope inner");
    for (scope, path) in [("root", ""), ("root", "/merge/below"), ("inner", "")] {
        let patch = json!([{"op": "add", "path": path, "value": 1}]);
        sandbox.refused(
            Model,
            &format!("change-settings --scope {scope} '{patch}'"),
            "not-permitted",
        );
    }
    sandbox.by(Human, &format!("answer {} yes", sandbox.await_request("inner/ask")));
    sandbox.ok("resume");
    let blame = sandbox.ok("blame /merge --scope root")[0].take();
    assert_eq!(json!([blame["value"], blame["firstSeenBy"]]), json!(["forbid", "end"]));
    assert_eq!(each(&blame["refusals"], "path"), json!(["/merge/below", ""]));
    assert_contains(
        sandbox.refused(Controller, "blame --scope nowhere", "not-found"),
        "open scopes",
    );
}

#[test]
fn the_log_is_filtered_bounded_and_followed() {
    let sandbox = steered();
    let kinds = |options: &str| each(&sandbox.ok(&format!("log {options}")), "type");
    assert_eq!(kinds("--actor session"), json!(["change-refused", "settings-changed"]));
    assert_eq!(kinds("--node ask --since 1h"), json!(["step-started"]));
    assert_eq!(
        kinds("--type run-created --type change-refused"),
        json!(["run-created", "change-refused"])
    );
    let cut = sandbox.output(Controller, "--json changes --limit 1", b"");
    assert_eq!(each(&document(&cut, 0), "changeNumber"), json!([3]));
    assert_contains(String::from_utf8_lossy(&cut.stderr), "Showing the latest 1");

    let follow = |name: &str, options: &str| {
        Running::new(
            sandbox
                .command(&format!("log --follow {options}"))
                .stdout(std::fs::File::create(sandbox.path(name)).unwrap()),
        )
    };
    let (mut one, _every) = (follow("one", ""), follow("every", "--every-run"));
    eventually("both to be following", || {
        sandbox.ok("set /open/new:=3");
        sandbox.read("one").contains("Refused") && sandbox.read("every").contains("Changed")
    });
    sandbox.ok("cancel");
    assert!(one.child().wait().unwrap().success());
    assert_contains(sandbox.read("one"), "Cancelled");
    eventually("the end", || sandbox.read("every").contains("Cancelled"));
}
