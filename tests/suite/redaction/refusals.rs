//! What is not erased, and why.

use super::{leaked, redact};
use crate::secrets::TOKEN;
use crate::support::As::{Agent, Controller, Model};
use crate::support::*;

#[track_caller]
fn assert_is_refused(sandbox: &Sandbox, who: As, text: &str, code: i32, cause: &str) {
    let before = sandbox.text("anchor");
    assert_contains(&redact(sandbox, who, text, code)["error"]["message"], cause);
    assert_eq!(sandbox.text("anchor"), before);
}

#[test]
fn a_model_may_not_redact() {
    let sandbox = leaked();
    for who in [Model, Agent] {
        assert_is_refused(&sandbox, who, TOKEN, 1, "erase text from history");
    }
}

#[test]
fn a_text_that_is_too_short_or_too_long_is_refused() {
    let sandbox = leaked();
    for text in ["", "allow", "1234567", "         a"] {
        assert_is_refused(&sandbox, Controller, text, 2, "too short to be a secret");
    }
    assert_is_refused(&sandbox, Controller, &"x".repeat(200_000), 1, "too long");
}

#[test]
fn a_text_that_is_part_of_the_logs_structure_is_refused() {
    let sandbox = leaked();
    let status = sandbox.status();
    let ids = [string(&status["runId"]), string(&status["scopes"][0]["hash"])];
    let words =
        ["step-finished", "controller", "exitCode", "redacted", "includes", r#""outcome":"ok""#];
    for text in ids.iter().map(String::as_str).chain(words) {
        assert_is_refused(&sandbox, Controller, text, 2, "the log's own structure");
    }
    assert_contains(sandbox.text("audit"), "no faults");
}

#[test]
fn a_secret_that_is_given_as_an_argument_is_not_shown_again() {
    let refusal = Sandbox::new().refused(Controller, "redact some-secret-text", "usage");
    assert!(refusal.contains("stdin") && !refusal.contains("some-secret"), "{refusal}");
}

#[test]
fn an_unfinished_run_that_holds_it_is_named() {
    let sandbox = leaked();
    let restart = string(&sandbox.ok("restart")["runId"]);
    assert_is_refused(&sandbox, Controller, TOKEN, 1, &restart);
    sandbox.ok("cancel");
    redact(&sandbox, Controller, TOKEN, 0);
}

#[test]
fn damage_is_not_passed_off_as_a_redaction() {
    let sandbox = leaked();
    let damage = r#"UPDATE events SET body = replace(body, '"controller"', '"human"') WHERE instr(body, '"note"')"#;
    assert_eq!(sandbox.tamper().execute(damage, []).unwrap(), 1);
    assert_is_refused(&sandbox, Controller, TOKEN, 4, "its hash");
}
