//! What comes after a redaction: the same leak again, a second secret, a restart, and pruning.

use serde_json::json;

use super::redact;
use crate::secrets::everything_kept;
use crate::support::As::Controller;
use crate::support::*;

const FIRST: &str = "first-Zq8xLeakedValue77";
const SECOND: &str = "second-Yy7secretValue123";
/// It prints the file `leak` in an output that is too large to stand in its event.
const PRINT: &str = "a: { shell: { script: 'cat leak; seq 100' } }";

fn is_kept(sandbox: &Sandbox, text: &str) -> bool {
    String::from_utf8_lossy(&everything_kept(sandbox)).contains(text)
}

#[track_caller]
fn erase(sandbox: &Sandbox, text: &str) {
    redact(sandbox, Controller, text, 0);
    assert!(!is_kept(sandbox, text));
    sandbox.ok("audit");
}

fn long(text: &str) -> String {
    format!("{text} {}", "and more ".repeat(30))
}

#[test]
fn an_output_or_a_reply_that_is_given_again_stays_erased() {
    let agent = "a: { agent: { prompt: Work., output: { pattern: '^first' } } }";
    for (node, options) in [(PRINT, ""), (agent, "--agent 'cat leak'")] {
        let sandbox = Sandbox::with("", node);
        sandbox.write("leak", json!(long(FIRST)).to_string());
        sandbox.ok(&format!("run w.yaml {options}"));
        erase(&sandbox, FIRST);
        assert_contains(
            &sandbox.ok(&format!("run w.yaml {options}"))["output"],
            "[masked:redacted]",
        );
        assert!(!is_kept(&sandbox, FIRST));
        assert_eq!(sandbox.ok("audit")["redacted"].as_array().unwrap().len(), 2);
    }
}

#[test]
fn an_input_that_was_erased_is_refused_until_its_run_is_pruned() {
    let sandbox = Sandbox::with("", "a: { compute: 1 }");
    let run = format!("run w.yaml '{}'", long(FIRST));
    sandbox.ok(&run);
    erase(&sandbox, FIRST);
    assert_contains(sandbox.refused(Controller, &run, "holds-secret"), "has been redacted");
    sandbox.ok("prune --older-than 0s");
    sandbox.ok(&run);
    erase(&sandbox, FIRST);
}

#[test]
fn a_second_secret_in_the_same_value_can_be_erased_or_pruned() {
    for is_pruned in [false, true] {
        let sandbox = Sandbox::with("", PRINT);
        sandbox.write("leak", format!("{FIRST} {SECOND}"));
        sandbox.ok("run w.yaml");
        erase(&sandbox, FIRST);
        if is_pruned {
            sandbox.ok("prune --older-than 0s");
            assert!(!is_kept(&sandbox, SECOND));
        }
        erase(&sandbox, SECOND);
    }
}

#[test]
fn two_secrets_that_are_names_in_the_settings_stay_different() {
    let sandbox = Sandbox::with(GATED, "a: { compute: settings.open }");
    sandbox.ok(&format!("create w.yaml --set /open/{FIRST}=1 --set /open/{SECOND}=2"));
    sandbox.ok(&format!("unset /open/{FIRST}"));
    sandbox.ok("resume");
    erase(&sandbox, FIRST);
    erase(&sandbox, SECOND);
    assert_eq!(sandbox.settings()["open"], json!({"[masked:redacted_2]": "2"}));
}

#[test]
fn a_follow_up_that_was_erased_can_be_queued_again() {
    let sandbox = Sandbox::with("", "a: { compute: 1 }");
    sandbox.ok("create w.yaml --agent 'echo Done.'");
    sandbox.ok(&format!("queue-follow-up '{}'", long(FIRST)));
    sandbox.ok("cancel");
    erase(&sandbox, FIRST);
    sandbox.ok("restart --requeue --resume");
    sandbox.ok("audit");
}

#[test]
fn a_default_answer_whose_mask_fails_its_schema_is_unjudged() {
    let body =
        format!("prompt: Well?, deadline: 1ms, default: {FIRST}, answer: {{ minLength: 20 }}");
    let sandbox = Sandbox::with("", &format!("a: {{ checkpoint: {{ {body} }} }}"));
    sandbox.ok("run w.yaml");
    erase(&sandbox, FIRST);
}

#[test]
fn what_is_left_of_a_secret_where_a_text_was_shortened_is_erased_too() {
    let token =
        [blake3::hash(b"a").to_hex().as_str(), blake3::hash(b"b").to_hex().as_str()].concat();
    let nodes = "a: { route: input.task, cases: { x: b }, on_failure: b }
        b: { shell: { script: 'cat leak; printf %0600d 0; exit 1' } }";
    let sandbox = Sandbox::with("", nodes);
    sandbox.write("leak", &token);
    sandbox.exits(1, Controller, &format!("run w.yaml {token}"));
    erase(&sandbox, &token);
    assert!(!is_kept(&sandbox, &token[..16]) && !is_kept(&sandbox, &token[112..]));
}
