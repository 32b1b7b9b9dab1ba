//! Who counts as which actor, and what each may do.

use serde_json::json;

use crate::support::As::{Controller, Human, Model, Session};
use crate::support::terminal::Terminal;
use crate::support::*;

const ONE: &str = "only: { compute: settings }";

#[test]
fn each_caller_is_recorded_as_what_it_is() {
    let sandbox = Sandbox::with(GATED, ONE);
    sandbox.create("");
    let refusal = sandbox.refused(Model, "set /merge=allow", "not-permitted");
    assert_contains(
        refusal,
        "Only a person can widen merge authority. The caller counts as a session because MIDRUN_SESSION",
    );
    assert_contains(
        sandbox.refused(Controller, "set /merge=allow", "not-permitted"),
        "counts as a controller",
    );
    for marker in ["CI", "AI_AGENT", "CLAUDECODE", "MIDRUN_CONTROLLER"] {
        let terminal = Terminal::new();
        let output = sandbox
            .command("--json set /merge=allow")
            .env(marker, "1")
            .stderr(terminal.device())
            .output();
        assert_contains(
            &document(&output.unwrap(), 1)["error"]["message"],
            "counts as a controller",
        );
    }
    sandbox.by(Human, "set /merge=allow");
    sandbox.by(Model, r#"set /merge=forbid '/open/actor:={"type":"human"}'"#);
    assert_eq!(each(&sandbox.ok("changes"), "actor"), json!(["human", "session"]));
    let refusals = sandbox.ok("changes --refused");
    assert_eq!(
        (&refusals[0]["actor"], &refusals[0]["path"], &refusals[1]["actor"]),
        (&json!("session"), &json!("/merge"), &json!("controller"))
    );
}

#[test]
fn a_model_that_hides_its_environment_behind_a_terminal_is_still_a_session() {
    let sandbox = Sandbox::with(GATED, "work: { agent: { prompt: Work. } }");
    let terminal = Terminal::new();
    let attempt = |file: &str| {
        format!(
            "env -i {BINARY} --json --db \"$MIDRUN_DB\" set /merge=allow 2>\"$TTY\" >{file}.part; mv {file}.part {file}"
        )
    };
    // The second attempt is an orphan, whose parent is no longer the agent.
    let agent = format!(
        "[ $MIDRUN_MESSAGE_KIND = step ] || exit 0\n{}\n( (sleep 0.1; {}) & )\nuntil [ -e orphan ]; do sleep 0.01; done; echo Done.",
        attempt("child"),
        attempt("orphan")
    );
    sandbox.write("agent", agent);
    document(
        &sandbox
            .command("--json run w.yaml --agent 'sh agent'")
            .env("TTY", terminal.name())
            .output()
            .unwrap(),
        0,
    );
    for file in ["child", "orphan"] {
        assert_contains(
            sandbox.read(file),
            "counts as a session because it was started by a running workflow",
        );
    }
    assert_eq!(sandbox.settings()["merge"], "ask");
}

#[test]
fn writing_a_parent_or_shifting_an_array_is_no_way_round_a_rule() {
    let sandbox = Sandbox::with(
        r#"
settings:
  initial: { config: { merge: ask, x: 1 }, spare: { merge: allow }, same: { merge: ask }, list: [a, b, c], configs: 1 }
  rules:
    - { path: /config, read: [session], write: [session] }
    - { path: /config/merge, read: [human], write: [human] }
    - { path: /spare, read: [session], write: [session] }
    - { path: /same, read: [session], write: [session] }
    - { path: /list, read: [session], write: [session] }
    - { path: /list/1, read: [session], write: [human] }"#,
        ONE,
    );
    sandbox.create("");
    let change = |operation: &str| format!("change-settings '[{{{operation}}}]'");
    for operation in [
        r#""op":"replace","path":"/config","value":{"merge":"allow"}"#,
        r#""op":"add","path":"/config","value":{}"#,
        r#""op":"remove","path":"/config""#,
        r#""op":"move","from":"/spare","path":"/config""#,
        r#""op":"copy","from":"/spare","path":"/config""#,
        r#""op":"copy","from":"/config","path":"/spare""#,
        r#""op":"move","from":"/config/merge","path":"/spare/x""#,
        r#""op":"test","path":"/config","value":1"#,
        r#""op":"add","path":"/list/0","value":"z""#,
        r#""op":"remove","path":"/list/0""#,
        r#""op":"move","from":"/list/2","path":"/list/0""#,
        r#""op":"replace","path":"/configs","value":2"#,
        r#""op":"replace","path":"","value":{}"#,
    ] {
        sandbox.refused(Model, &change(operation), "not-permitted");
    }
    for operation in [
        r#""op":"replace","path":"/config","value":{"merge":"ask","x":2}"#,
        r#""op":"copy","from":"/same","path":"/config""#,
        r#""op":"move","from":"/same","path":"/config""#,
        r#""op":"replace","path":"/list/0","value":"z""#,
        r#""op":"add","path":"/list/-","value":"d""#,
        r#""op":"remove","path":"/list/2""#,
    ] {
        sandbox.by(Model, &change(operation));
    }
    let refusal = sandbox.refused(Model, "unset /config", "not-permitted");
    assert_contains(&refusal, "operation 1 (remove /config): it would also remove /config/merge");
    assert_contains(&refusal, "those who may: human");
    assert_eq!(
        (&sandbox.settings()["config"], &sandbox.settings()["list"]),
        (&json!({"merge": "ask"}), &json!(["z", "b", "d"]))
    );
}

#[test]
fn a_guard_that_cannot_be_evaluated_refuses() {
    let settings = "settings: { initial: { a: {} }, rules: [{ path: /a, write: [human] }], guards: [{ refuse: after.a.n > 3 }] }";
    let sandbox = Sandbox::with(settings, ONE);
    sandbox.create("");
    assert_contains(
        sandbox.refused(Human, "set /a/m:=1", "not-permitted"),
        "could not be evaluated",
    );
    assert_contains(sandbox.refused(Human, "set /a/n:=4", "not-permitted"), "after.a.n > 3");
    sandbox.by(Human, "set /a/n:=3");
}

#[test]
fn editing_the_file_changes_nothing_for_a_run_that_has_started() {
    let sandbox = Sandbox::with(GATED, ONE);
    sandbox.create("");
    sandbox.workflow(
        "w",
        "settings: { initial: {}, rules: [{ path: '', write: [session] }] }",
        "other: { fail: edited }",
    );
    sandbox.refused(Model, "set /merge=allow", "not-permitted");
    assert_eq!(sandbox.ok("resume")["output"]["merge"], "ask");
}

#[test]
fn a_session_is_held_to_the_table_of_who_may_do_what() {
    let sandbox = Sandbox::with(GATED, ONE);
    let run = sandbox.create("");
    for line in ["pause", "cancel", "resume", "set /open/a=1", "queue-follow-up hello"] {
        assert_contains(
            sandbox.refused(Session("other"), line, "not-permitted"),
            "another session",
        );
    }
    for line in [
        "resume --retry",
        "resume --skip",
        "resume --adopt",
        "resume --agent true",
        "create w.yaml --session x",
        "rebuild",
        "prune --older-than 1s",
    ] {
        sandbox.refused(Model, line, "not-permitted");
    }
    sandbox.refused(Model, "create w.yaml", "session-busy");

    [Model, Controller, Human]
        .into_iter()
        .for_each(|who| drop(sandbox.by(who, "queue-follow-up hello")));
    for (who, order) in [(Model, 2), (Model, 3), (Controller, 1), (Controller, 3)] {
        sandbox.refused(who, &format!("remove-follow-up {order}"), "not-permitted");
    }
    for (who, order) in [(Model, 1), (Model, 1), (Human, 2)] {
        sandbox.by(who, &format!("remove-follow-up {order}"));
    }

    // Pausing as well does not make another's pause the model's own.
    [Model, Human, Model].into_iter().for_each(|who| drop(sandbox.by(who, "pause")));
    sandbox.refused(Model, "resume", "not-permitted");
    sandbox.by(Human, "cancel");
    sandbox.refused(Model, "restart", "not-permitted");
    sandbox.ok(&format!("restart --run {run}"));
    sandbox.by(Model, "cancel");
    sandbox.refused(Model, "restart --requeue", "not-permitted");
    sandbox.by(Model, "restart");
    sandbox.by(Model, "pause");
    assert_eq!(sandbox.by(Model, "resume")["status"], "completed");
    sandbox.ok("audit");
}
