//! A forger can write a redaction too.

use serde_json::{Value, json};

use super::{leak, leaked, redact};
use crate::keys::with_key;
use crate::secrets::TOKEN;
use crate::support::As::{Controller, Human};
use crate::support::forger::{append_to, forge, put};
use crate::support::*;

fn record_redaction(sandbox: &Sandbox, kept: &str, replacement: blake3::Hash, runs: &Value) {
    let with = json!({"replaced": {kept: replacement.to_string()}, "runs": runs});
    let actor = json!({"type": "human", "name": "ada", "proof": "confirmed"});
    append_to(
        sandbox,
        0,
        json!({"actor": actor, "at": 1, "source": "cli", "type": "redacted", "with": with}),
    );
}

/// Replaces the first event of the only run that has `part` in it, as a redaction would.
fn replace(sandbox: &Sandbox, part: &str, edit: impl FnOnce(&mut Value)) {
    let connection = sandbox.tamper();
    let find = "SELECT e.position, lower(hex(e.hash)), e.body, before.hash FROM events e
        JOIN events before ON before.stream = e.stream AND before.number = e.number - 1
        WHERE instr(e.body, ?) ORDER BY e.position";
    let (position, kept, body, previous): (i64, String, String, Vec<u8>) =
        connection.query_row(find, [part], |row| row.try_into()).unwrap();
    let mut event: Value = serde_json::from_str(&body).unwrap();
    edit(&mut event);
    let body = event.to_string();
    connection.execute("UPDATE events SET body = ? WHERE position = ?", (&body, position)).unwrap();
    let run = string(&event["stream"]);
    let heads = sandbox.ok("anchor")["streams"].take();
    let replacement = blake3::hash(&[&previous, body.as_bytes()].concat());
    record_redaction(sandbox, &kept, replacement, &json!({&run: heads[&run]}));
    // This mends the projections, unless the log itself is at fault.
    sandbox.output(Controller, "rebuild", b"");
}

fn mask_note(event: &mut Value) {
    put(event, "/with/note", "[masked:redacted]");
}

#[track_caller]
fn assert_fails(sandbox: &Sandbox, line: &str, cause: &str) {
    assert_contains(&sandbox.exits(4, Controller, line)["error"]["message"], cause);
}

#[test]
fn a_changed_actor_is_listed_as_unjudged_and_fails_where_keys_must_sign() {
    let sandbox = with_key();
    leak(&sandbox);
    replace(&sandbox, r#""note""#, |event| {
        mask_note(event);
        put(event, "/actor/name", "someone-else");
    });
    sandbox.write("export", sandbox.text("export"));
    assert_eq!(sandbox.ok("audit export")["unjudged"], 1);
    assert!(!sandbox.text("verify").contains("no faults"));
    sandbox.write("signers", sandbox.text("key list"));
    for line in ["audit", "audit export --signers signers", "restart"] {
        assert_fails(&sandbox, line, "none of the keys has signed the redaction");
    }
}

#[test]
fn an_actor_that_may_not_do_it_fails() {
    let sandbox = leaked();
    replace(&sandbox, r#""note""#, |event| {
        mask_note(event);
        put(event, "/actor/type", "human");
    });
    assert_fails(&sandbox, "audit", "a human may not answer");
}

#[test]
fn a_changed_answer_does_not_fit_the_step_after_it() {
    let sandbox = leaked();
    replace(&sandbox, r#""note""#, |event| {
        mask_note(event);
        put(event, "/with/case", "no");
        put(event, "/with/result/output/value", "no");
    });
    assert_fails(&sandbox, "audit", "does not allow this step-started");
}

#[test]
fn a_changed_setting_fails_unless_something_was_erased_from_it_and_is_then_unjudged() {
    for (value, code) in [("forbid", 4), ("[masked:redacted]", 0)] {
        let sandbox = leaked();
        replace(&sandbox, r#""/merge""#, |event| put(event, "/with/patch/0/value", value));
        let report = sandbox.exits(code, Controller, "audit");
        assert_eq!(report["redacted"].as_array().unwrap().len(), usize::from(code == 0));
    }
}

#[test]
fn an_unfinished_run_with_a_replaced_event_does_not_run() {
    let sandbox = Sandbox::with(GATED, MERGING);
    sandbox.create("--agent 'echo Done.'");
    sandbox.ok("set /open/a=1");
    replace(&sandbox, "/open/a", |event| put(event, "/with/patch/0/value", "[masked:redacted]"));
    assert_fails(&sandbox, "resume", "a redaction says that it had finished");
}

#[test]
fn a_signed_redaction_does_not_excuse_a_later_rewrite() {
    let sandbox = with_key();
    sandbox.workflow(
        "w",
        "",
        "a: { shell: { run: [cat, long] }, next: b }\nb: { compute: outputs.a.stdout | length }",
    );
    sandbox.write("long", TOKEN.repeat(9));
    sandbox.ok("run w.yaml");
    redact(&sandbox, Human, TOKEN, 0);
    sandbox.ok("audit");
    forge(&sandbox, |event| {
        put(event, "/with/result/output/value", 1);
        put(event, "/with/output/value", 1);
    });
    assert_fails(&sandbox, "audit", "its hash in a redaction");
}

#[test]
fn a_live_owner_with_keys_does_not_use_a_value_that_an_unsigned_redaction_replaced() {
    let sandbox = with_key();
    let nodes = "a: { shell: { run: [seq, 100] }, next: b }
        b: { shell: { script: HOLD }, next: c }
        c: { shell: { run: [touch, '{{ outputs.a.stdout[:1] }}'] } }";
    sandbox.workflow("w", "", nodes);
    let owner = sandbox.spawn("run w.yaml");
    sandbox.await_file("started");
    let body = json!({"stdout": "X"}).to_string();
    let replace =
        "UPDATE blobs SET body = ? WHERE instr(body, 'exitCode') RETURNING lower(hex(hash))";
    let kept: String = sandbox.tamper().query_row(replace, [&body], |row| row.get(0)).unwrap();
    record_redaction(&sandbox, &kept, blake3::hash(body.as_bytes()), &json!({}));
    sandbox.write("go", "");
    assert_contains(
        &owner.exits(4)["error"]["message"],
        "none of the keys has signed the redaction",
    );
    assert!(!sandbox.has("X"));
}

#[test]
fn an_export_cannot_bring_a_redaction_that_its_index_lacks() {
    let sandbox = leaked();
    redact(&sandbox, Controller, TOKEN, 0);
    sandbox.write(
        "export",
        sandbox.text("export").replacen(r#""name":"script""#, r#""name":"other""#, 1),
    );
    assert_fails(&sandbox, "verify export", "a redaction is not in the index stream");
}
