//! Enrolling keys and signing with them, through the real `ssh-keygen`.

use serde_json::json;

use crate::support::As::{Controller, Human};
use crate::support::terminal::{AGREEING, PASSPHRASE};
use crate::support::*;

const KEYS: &str = "home/.config/midrun/keys.json";

/// Makes the key `name`, with few enough rounds of its passphrase to be quick.
pub fn make_key(sandbox: &Sandbox, name: &str, kind: &str) {
    sandbox.sh(&format!("ssh-keygen -q -a 1 -t {kind} -N '{PASSPHRASE}' -f {name}"));
}

/// A sandbox whose user has enrolled the key `first`.
pub fn with_key() -> Sandbox {
    let sandbox = Sandbox::with(GATED, MERGING);
    make_key(&sandbox, "first", "ed25519");
    sandbox.by(Human, "key add first.pub");
    sandbox
}

#[test]
fn the_default_key_is_new_and_signs_in_place_of_the_question() {
    let sandbox = Sandbox::with(GATED, MERGING);
    sandbox.by(Human, "key add");
    sandbox.create("");
    let (succeeded, shown) = sandbox.at_terminal("midrun set /merge=allow", AGREEING);
    assert!(succeeded && shown.contains("passphrase") && !shown.contains("[y/N]"), "{shown}");
    assert_contains(shown, r#"/merge = "allow""#);
    assert_eq!(each(&sandbox.ok("changes"), "proof"), json!(["signed"]));
}

#[test]
fn a_new_key_needs_a_passphrase() {
    let sandbox = Sandbox::new();
    let replies = [("[y/N] ", "y"), ("passphrase): ", ""), ("again: ", "")];
    assert_contains(sandbox.at_terminal("midrun key add", &replies).1, "without a passphrase");
    assert_eq!(sandbox.sh("find home -type f"), "");
}

#[test]
fn each_common_kind_of_key_signs() {
    for kind in ["ecdsa", "ecdsa -b 521", "rsa -b 2048"] {
        let sandbox = Sandbox::with(GATED, MERGING);
        make_key(&sandbox, "key", kind);
        sandbox.by(Human, "key add key.pub");
        sandbox.create("--set /merge=allow");
        assert_eq!(each(&sandbox.ok("audit")["signed"], "event"), json!([2]), "{kind}");
    }
}

#[test]
fn a_key_in_an_ssh_agent_signs() {
    let sandbox = with_key();
    sandbox.create("");
    let script = "ssh-agent sh -ec 'ssh-add first </dev/tty; rm first; midrun set /merge=allow'";
    let (succeeded, shown) = sandbox.at_terminal(script, &[("for first: ", PASSPHRASE)]);
    assert!(succeeded, "{shown}");
}

#[test]
fn a_wrong_passphrase_or_a_missing_or_swapped_key_changes_nothing() {
    let sandbox = with_key();
    sandbox.create("");
    let (_, shown) = sandbox
        .at_terminal("midrun set /merge=allow", &[("passphrase: ", "wrong"), ("\": ", "wrong")]);
    assert_contains(shown, "the passphrase was wrong");
    for (change, cause) in [
        ("rm first", "its private key is missing"),
        ("rm first.pub", "that file is missing"),
        ("ssh-keygen -q -t ed25519 -N '' -f first", "no longer the key that was enrolled"),
        ("rm -r home", "none of the run's keys is enrolled"),
    ] {
        sandbox.sh(change);
        assert_contains(sandbox.refused(Human, "set /merge=allow", "not-permitted"), cause);
    }
    assert_eq!(sandbox.ok("changes"), json!([]));
}

#[test]
fn a_damaged_file_of_keys_stops_grants_and_owners_but_not_a_cancel() {
    let sandbox = with_key();
    sandbox.create("");
    let damaged = sandbox.read(KEYS).replace("AAAA", "AA");
    sandbox.write(KEYS, &damaged);
    for line in ["set /merge=allow", "resume", "create w.yaml", "key list", "key add", "audit"] {
        assert_contains(sandbox.refused(Human, line, "usage"), "keys.json, is damaged");
    }
    assert_eq!(sandbox.read(KEYS), damaged);
    sandbox.by(Human, "set /merge=forbid");
    sandbox.by(Human, "cancel");
}

#[test]
fn adding_or_removing_a_key_and_trusting_need_a_signature_by_an_enrolled_one() {
    let sandbox = with_key();
    make_key(&sandbox, "second", "ed25519");
    let keys = sandbox.read(KEYS);
    for command in ["key add second.pub", "key remove first.pub", "trust w.yaml"] {
        let replies = [("[y/N] ", "y"), ("passphrase: ", "wrong"), ("\": ", "wrong")];
        assert!(!sandbox.at_terminal(&format!("midrun {command}"), &replies).0, "{command}");
        sandbox.refused(Controller, command, "not-permitted");
    }
    assert_eq!(sandbox.read(KEYS), keys);
    let second = sandbox.by(Human, "key add second.pub");
    sandbox.by(Human, "key remove first.pub");
    assert_eq!(sandbox.ok("key list"), json!([second]));
}

#[test]
fn a_file_that_is_no_public_key_is_refused() {
    let sandbox = with_key();
    assert_contains(sandbox.refused(Human, "key add first", "usage"), "ends in .pub");
}

#[test]
fn runs_from_before_the_first_key_go_on_and_their_new_grants_are_signed() {
    let sandbox = Sandbox::with(GATED, MERGING);
    let ended = sandbox.create("--set /merge=allow");
    sandbox.ok("cancel");
    sandbox.create("--set /merge=allow --agent 'echo Done.'");
    make_key(&sandbox, "first", "ed25519");
    sandbox.by(Human, "key add first.pub");

    sandbox.by(Human, "set /merge=ask");
    sandbox.by(Human, "set /merge=allow");
    assert_eq!(each(&sandbox.ok("changes"), "proof"), json!(["confirmed", "signed", "signed"]));
    assert_eq!(sandbox.ok("resume")["status"], "completed");
    sandbox.ok("restart --resume");
    sandbox.ok("audit");
    assert_contains(
        sandbox.refused(Human, &format!("restart --run {ended}"), "corrupt"),
        "before these keys",
    );
}

#[test]
fn after_a_key_is_lost_a_new_one_serves_new_runs() {
    let sandbox = with_key();
    sandbox.create("--set /merge=allow --agent 'echo Done.'");
    sandbox.sh(&format!("rm first first.pub {KEYS}"));
    make_key(&sandbox, "second", "ed25519");
    sandbox.by(Human, "key add second.pub");
    sandbox.refused(Human, "set /merge=ask", "not-permitted");
    assert_eq!(sandbox.ok("resume")["status"], "completed");
    sandbox.create("--set /merge=allow");
    sandbox.ok("audit");
}

#[test]
fn a_chat_prints_the_terminal_command() {
    let sandbox = with_key();
    let run = sandbox.create("");
    let frames = r#"{"type":"hello","protocol":1,"session":"chat"}
        {"type":"command","call":1,"text":"set /merge=allow","human":true}"#;
    let printed = sandbox.output(Controller, "host", frames.as_bytes()).stdout;
    assert_contains(
        String::from_utf8_lossy(&printed),
        &format!("midrun set /merge=allow --run {}", &run[4..12]),
    );
    assert_eq!(sandbox.ok("changes"), json!([]));
}
