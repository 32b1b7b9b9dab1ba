//! Changes: binding, receipts, request IDs, and patches as people save them.

use serde_json::{Value, json};

use crate::support::As::{Controller, Human, Model};
use crate::support::*;

const ONE: &str = "only: { compute: settings }";

#[test]
fn a_change_during_a_step_reaches_the_next_step_and_the_route() {
    let sandbox = Sandbox::with(
        GATED,
        r#"
        first: { shell: { script: 'HOLD; printf %s "$M"', env: { M: "{{ settings.merge }}" } }, next: second }
        second: { compute: settings.merge, next: gate }
        gate: { route: settings.merge, cases: { forbid: done }, default: merge }
        merge: { shell: { run: [touch, merged] } }
        done: { compute: [outputs.first.stdout, outputs.second] }"#,
    );
    let owner = sandbox.spawn("run w.yaml");
    sandbox.await_file("started");
    let receipt = sandbox.ok("set /merge=forbid");
    assert_eq!((&receipt["changeNumber"], &receipt["stillRunning"]), (&json!(1), &json!("first")));
    sandbox.write("go", "");
    assert_eq!(owner.exits(0)["output"], json!(["ask", "forbid"]));
    assert_eq!(sandbox.steps(""), ["first ok #0", "second ok #1", "gate ok #1", "done ok #1"]);
}

#[test]
fn a_repeated_request_gets_its_receipt_and_a_different_one_conflicts() {
    let sandbox = Sandbox::with(GATED, ONE);
    sandbox.create("");
    sandbox.refused(Model, "set /merge=allow --request-id a", "not-permitted");
    let mut receipt = sandbox.ok("set /open/n:=1 --request-id a");
    receipt["repeated"] = true.into();
    for _ in ["before the end", "after it"] {
        assert_eq!(sandbox.ok("set /open/n:=1 --request-id a"), receipt);
        sandbox.refused(Controller, "set /open/n:=2 --request-id a", "request-conflict");
        sandbox.refused(Human, "set /open/n:=1 --request-id a", "request-conflict");
        sandbox.refused(Controller, "queue-follow-up hello --request-id a", "request-conflict");
        sandbox.ok("resume");
    }
    sandbox.refused(Controller, "set /open/n:=1 --request-id b", "run-finished");
    assert_eq!(each(&sandbox.ok("changes"), "changeNumber"), json!([1]));
}

#[test]
fn a_repeated_start_returns_the_same_run() {
    let sandbox = Sandbox::with(GATED, ONE);
    let first = sandbox.ok("run w.yaml --request-id a");
    assert_eq!(sandbox.ok("run w.yaml --request-id a"), first);
    sandbox.refused(Controller, "create w.yaml other --request-id a", "request-conflict");
    sandbox.refused(Controller, "create w.yaml --agent cat --request-id a", "request-conflict");

    sandbox.ok("create w.yaml --request-id b");
    sandbox.by(Human, "pause");
    assert_eq!(sandbox.exits(3, Controller, "run w.yaml --request-id b")["status"], "paused");
}

#[test]
fn an_expected_change_number_and_a_test_operation_protect_a_change() {
    let sandbox = Sandbox::with(GATED, ONE);
    sandbox.create("--set /open/n:=1.0");
    assert_contains(
        sandbox.refused(Controller, "set /open/n:=2 --expect 0", "stale-change-number"),
        "at change 1",
    );
    let patch = |n: u8| {
        format!(
            r#"change-settings '[{{"op":"add","path":"/open/m","value":0}},{{"op":"test","path":"/open/n","value":{n}}}]'"#
        )
    };
    assert_contains(
        sandbox.refused(Controller, &patch(2), "patch-failed"),
        "operation 2 (test /open/n): the value is 1, not 2",
    );
    assert_eq!(sandbox.settings()["open"], json!({"n": 1}));
    sandbox.ok(&(patch(1) + " --expect 1"));
    sandbox.ok("unset /open/n");
    assert_eq!(sandbox.settings()["open"], json!({"m": 0}));
    sandbox.refused(
        Human,
        r#"change-settings '[{"op":"test","path":"/notes","value":[]}]'"#,
        "not-permitted",
    );
}

#[test]
fn malformed_patches_name_their_fault() {
    let sandbox = Sandbox::with(GATED, ONE);
    sandbox.create("");
    for (patch, code, cause) in [
        ("[]", "invalid-patch", "empty"),
        ("{}", "invalid-patch", "an array"),
        ("[", "invalid-patch", "not valid JSON"),
        (r#"[["add","/open/a",1]]"#, "invalid-patch", "an object"),
        (r#"[{"op":"ad","path":"/open/a","value":1}]"#, "invalid-patch", "did you mean `add`"),
        (r#"[{"op":"add","path":"open","value":1}]"#, "invalid-patch", "starts with `/`"),
        (r#"[{"op":"add","path":"/open/~2","value":1}]"#, "invalid-patch", "not a JSON Pointer"),
        (r#"[{"op":"add","path":"/open/a"}]"#, "invalid-patch", "`value` is missing"),
        (r#"[{"op":"add","op":"remove","path":"/open/a"}]"#, "invalid-patch", "duplicate key `op`"),
        (r#"[{"op":"add","path":"/open/a","value":"\ud800"}]"#, "invalid-patch", "hex escape"),
        (
            r#"[{"op":"add","path":"/open/a","value":18446744073709551616}]"#,
            "invalid-patch",
            "as a string",
        ),
        (
            r#"[{"op":"replace","path":"/merge","value":"allow","actor":"human"}]"#,
            "invalid-patch",
            "no member `actor`",
        ),
        (
            r#"[{"op":"copy","from":"/open/x","path":"/open/a"}]"#,
            "patch-failed",
            "nothing is at /open/x",
        ),
        (r#"[{"op":"move","from":"/open","path":"/open/a"}]"#, "patch-failed", "into itself"),
        (r#"[{"op":"add","path":"/notes/01","value":"a"}]"#, "patch-failed", "not a position"),
        (r#"[{"op":"add","path":"/notes/-","value":1}]"#, "invalid-settings", "at /notes/0"),
    ] {
        assert_contains(sandbox.refused(Human, &format!("change-settings '{patch}'"), code), cause);
    }
    assert_eq!(sandbox.ok("settings")["changeNumber"], 0);
}

#[test]
fn a_workflow_without_settings_has_none_to_change() {
    let sandbox = Sandbox::with("", "only: { compute: 1 }");
    sandbox.refused(Human, "create w.yaml --set /a=b", "no-settings");
    assert_eq!(sandbox.ok("runs"), json!([]));
    sandbox.create("");
    sandbox.refused(Human, "set /a=b", "no-settings");
    sandbox.refused(Human, "settings", "no-settings");
}

#[test]
fn a_refused_override_leaves_nothing_behind() {
    let sandbox = Sandbox::with(GATED, ONE);
    sandbox.refused(
        Model,
        r#"create w.yaml --input '{"merge":"allow"}' --set /merge=allow"#,
        "not-permitted",
    );
    let rows: u64 = sandbox.tamper().query_row(
        "SELECT (SELECT count(*) FROM events) + (SELECT count(*) FROM blobs) + (SELECT count(*) FROM runs)", [], |row| row.get(0),
    ).unwrap();
    assert_eq!(rows, 0);
    assert_eq!(
        sandbox.by(Model, r#"run w.yaml --input '{"merge":"allow"}'"#)["output"]["merge"],
        "ask"
    );
}

#[test]
fn awkward_values_survive_a_restart_with_the_same_hash() {
    let sandbox = Sandbox::with(GATED, ONE);
    sandbox.create("");
    let value = r#"{"😀":1.5777777777770001,"\ufb33":9007199254740993,"__proto__":"\u0000"}"#;
    let hash = sandbox.ok(&format!("set '/open:={value}'"))["hash"].take();
    assert_eq!(
        sandbox.ok("resume")["output"]["open"],
        serde_json::from_str::<Value>(value).unwrap()
    );
    let canonical = "{\"merge\":\"ask\",\"notes\":[],\"open\":{\"__proto__\":\"\\u0000\",\"😀\":1.5777777777770001,\"\u{fb33}\":9007199254740993}}";
    assert_eq!(hash, blake3::hash(canonical.as_bytes()).to_string());
    assert_eq!(sandbox.ok("restart")["scopes"][0]["hash"], hash);
    sandbox.ok("audit");
}

#[test]
fn two_writers_at_once_make_two_changes_even_if_one_retries() {
    let sandbox = Sandbox::with(GATED, ONE);
    sandbox.create("");
    std::thread::scope(|scope| {
        scope.spawn(|| sandbox.by(Human, "set /open/a=1"));
        (0..3)
            .for_each(|_| drop(scope.spawn(|| sandbox.by(Model, "set /open/b=2 --request-id b"))));
    });
    let changes = sandbox.ok("changes");
    assert_eq!(each(&changes, "changeNumber"), json!([1, 2]));
    assert_eq!(changes[0]["afterHash"], changes[1]["beforeHash"]);
    assert!(
        [json!(["human", "session"]), json!(["session", "human"])]
            .contains(&each(&changes, "actor"))
    );
}

#[test]
fn lines_get_a_receipt_or_an_error_each() {
    let sandbox = Sandbox::with(GATED, ONE);
    sandbox.create("");
    let add = |key: &str| json!([{"op": "add", "path": key, "value": 1}]);
    let input = format!(
        "\u{feff}{}\r\n\nnonsense\n{}\n{}\n{}",
        add("/open/a"),
        add("/closed"),
        "x".repeat(600_000),
        add("/open/b")
    );
    for repeated in [false, true] {
        let output = sandbox.output(
            Controller,
            "change-settings --lines --request-id k --expect 0",
            input.as_bytes(),
        );
        let lines: Vec<Value> = serde_json::Deserializer::from_slice(&output.stdout)
            .into_iter()
            .map(Result::unwrap)
            .collect();
        assert_eq!(output.status.code(), Some(1));
        assert_eq!(
            (&lines[0]["changeNumber"], &lines[4]["changeNumber"], &lines[4]["repeated"]),
            (&json!(1), &json!(2), &json!(repeated))
        );
        assert_eq!(
            (&lines[1]["error"]["code"], &lines[1]["line"]),
            (&json!("invalid-patch"), &json!(3))
        );
        assert_eq!(lines[3]["error"]["code"], "limit-exceeded");
    }
}

#[test]
fn files_give_the_same_result_however_they_were_saved() {
    let workflow = "name: w\nsettings:\n  initial: { a: no, zip: 01234, when: 2027-01-02, n: 1_000, text: Привет 你好 }\n  \
        rules: [{ path: '', write: [controller] }]\nstart: say\nnodes:\n  say:\n    shell:\n      run: [printf, '%s|%s|%s', 3.10, True, '{{ input.x }}']\n    next: end\n  \
        end:\n    compute:\n      - settings\n      - outputs.say.stdout\n      - |\n        'a\n        b'\n";
    let utf16 = |text: &str| {
        "\u{feff}"
            .encode_utf16()
            .chain(text.encode_utf16())
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>()
    };
    type Save<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let forms: [Save; 4] = [
        &|text| text.into(),
        &|text| format!("\u{feff}{text}").into(),
        &|text| text.replace('\n', "\r\n").into(),
        &utf16,
    ];
    for save in forms {
        let sandbox = Sandbox::new();
        sandbox.write("w.yaml", save(workflow));
        sandbox.write("input.json", save("{\n\"x\": \"é\"\n}\n"));
        sandbox.write("patch.json", save("[{\"op\":\"add\",\n\"path\":\"/ü\",\"value\":1}]\n"));
        sandbox.create("--input @input.json");
        sandbox.ok("change-settings @patch.json");
        let settings = json!({"a": "no", "zip": "01234", "when": "2027-01-02", "n": "1_000", "text": "Привет 你好", "ü": 1});
        assert_eq!(sandbox.ok("resume")["output"], json!([settings, "3.10|True|é", "a\nb"]));
    }
    let sandbox = Sandbox::new();
    sandbox.write("w.yaml", b"name: w\n# caf\xe9\n");
    assert_contains(
        sandbox.refused(Controller, "check w.yaml", "invalid-workflow"),
        "line 2 is not UTF-8",
    );
}
