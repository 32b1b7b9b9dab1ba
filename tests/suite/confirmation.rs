//! What only a person may do, a person confirms at the keyboard.

use serde_json::json;

use crate::support::As::{Controller, Human};
use crate::support::terminal::{AGREEING, Screen, Terminal};
use crate::support::*;

/// A run that waits at its question.
fn waiting() -> (Sandbox, String) {
    let sandbox = Sandbox::with(GATED, MERGING);
    sandbox.create("--agent 'echo Done.'");
    sandbox.exits(3, Controller, "resume");
    let request = sandbox.await_request("approve");
    (sandbox, request)
}

#[test]
fn a_grant_is_shown_and_takes_effect_only_after_a_yes() {
    let (sandbox, _) = waiting();
    for reply in ["", "n", "maybe"] {
        let (succeeded, shown) =
            sandbox.at_terminal("midrun set /merge=allow", &[("[y/N] ", reply)]);
        assert!(!succeeded);
        assert_contains(&shown, r#"/merge = "allow""#);
        assert_contains(&shown, "it was not confirmed");
    }
    assert_eq!(sandbox.ok("changes"), json!([]));
    assert!(sandbox.at_terminal("midrun set /merge=allow", &[("[y/N] ", "Yes")]).0);
    assert_eq!(sandbox.settings()["merge"], "allow");
}

#[test]
fn forbidding_pausing_and_cancelling_never_ask() {
    let (sandbox, _) = waiting();
    let (succeeded, shown) =
        sandbox.at_terminal("midrun set /merge=forbid; midrun pause; midrun cancel", AGREEING);
    assert!(succeeded && !shown.contains("[y/N]"), "{shown}");
}

#[test]
fn the_views_show_each_proof() {
    let (sandbox, _) = waiting();
    sandbox.by(Human, "set /merge=forbid");
    sandbox.by(Human, "set /merge=allow");
    assert_eq!(each(&sandbox.ok("changes"), "proof"), json!(["terminal", "confirmed"]));
    assert_eq!(each(&sandbox.ok("blame /merge"), "proof"), json!(["confirmed"]));
    assert_eq!(
        each(&sandbox.ok("log --actor human"), "proof"),
        json!(["terminal", "terminal", "confirmed"])
    );
    for view in ["changes", "blame /merge", "log"] {
        assert_contains(sandbox.text(view), "confirmed");
    }
}

#[test]
fn an_answer_given_as_an_argument_is_shown_with_its_question() {
    let (sandbox, request) = waiting();
    let (_, shown) = sandbox.at_terminal(&format!("midrun answer {request} yes"), AGREEING);
    assert_contains(shown, "Answer \"yes\" to:\r\n  Merge?");
}

#[test]
fn an_answer_typed_at_a_prompt_is_confirmed_already() {
    for command in ["midrun answer", "midrun resume"] {
        let (sandbox, _) = waiting();
        let screen = Screen::open(&sandbox, 100, command);
        screen.shows("> ");
        screen.enter("yes");
        screen.shows("exit 0");
        assert_eq!(
            each(&sandbox.ok("log --actor human --node approve"), "proof"),
            json!(["confirmed"])
        );
    }
}

#[test]
fn input_that_was_typed_ahead_is_dropped() {
    let (sandbox, _) = waiting();
    let screen = Screen::open(
        &sandbox,
        100,
        "until [ -e go ]; do sleep 0.01; done; midrun set /merge=allow",
    );
    screen.enter("y");
    screen.shows("y");
    sandbox.write("go", "");
    screen.shows("[y/N]");
    screen.enter("n");
    screen.shows("it was not confirmed");
}

#[test]
fn an_endless_yes_confirms_nothing() {
    for command in ["set /merge=allow", "answer"] {
        let (sandbox, _) = waiting();
        // This is more than a terminal holds. `script` would keep all of a truly endless input in memory.
        let run = format!(
            "sleep 0.2; midrun {command} 2>/dev/tty; echo $? >code; timeout --foreground 1 cat"
        );
        sandbox.sh(&format!(
            "yes yes | head -n 20000 | timeout 20 script -qc '{run}' /dev/null >/dev/null || :"
        ));
        assert_eq!(sandbox.read("code"), "1\n", "{command}");
        assert_eq!(
            sandbox.ok("log --actor human").as_array().unwrap().len(),
            1,
            "only its creation"
        );
    }
}

#[test]
fn a_terminal_that_is_not_the_controlling_one_cannot_confirm() {
    let (sandbox, _) = waiting();
    let terminal = Terminal::new();
    let mut command = sandbox.program("setsid");
    let output = command
        .args(["-w", "midrun", "--json", "set", "/merge=allow"])
        .stderr(terminal.device())
        .output();
    assert_contains(&document(&output.unwrap(), 1)["error"]["message"], "no controlling terminal");
}

#[test]
fn a_run_is_not_created_if_its_grant_is_declined() {
    let sandbox = Sandbox::with(GATED, MERGING);
    assert!(!sandbox.at_terminal("midrun create w.yaml --set /merge=allow", &[("[y/N] ", "n")]).0);
    assert_eq!(sandbox.ok("runs"), json!([]));
}

#[test]
fn among_piped_lines_each_grant_is_asked_about_in_its_turn() {
    let (sandbox, _) = waiting();
    let line =
        |value| json!([{"op": "replace", "path": "/merge", "value": value}]).to_string() + "\n";
    let lines = ["forbid", "allow", "forbid"].map(line).concat();
    assert!(sandbox.output(Human, "change-settings --lines", lines.as_bytes()).status.success());
    assert_eq!(each(&sandbox.ok("changes"), "proof"), json!(["terminal", "confirmed", "terminal"]));
}

#[test]
fn the_store_is_free_while_a_person_decides_and_a_change_meanwhile_asks_again() {
    let (sandbox, _) = waiting();
    let screen = Screen::open(&sandbox, 100, "midrun set /merge=allow");
    screen.shows("[y/N]");
    sandbox.ok("set /merge=forbid");
    screen.enter("y");
    eventually("a second question", || screen.text().matches("[y/N]").count() == 2);
    assert_eq!(sandbox.settings()["merge"], "forbid");
}

#[test]
fn ctrl_c_declines_even_in_an_owner() {
    let sandbox = Sandbox::with(GATED, MERGING);
    sandbox.by(As::Agent, "create w.yaml");
    let screen = Screen::open(&sandbox, 100, "midrun resume");
    screen.shows("[y/N]");
    screen.keys(&["C-c"]);
    screen.shows("it was not confirmed");
}

#[test]
fn an_owner_prints_nothing_until_its_question_is_answered() {
    let sandbox = Sandbox::with("", "work: { shell: { run: [touch, worked] } }");
    sandbox.by(As::Agent, "create w.yaml");
    let output = sandbox.output(As::Human, "resume", b"");
    let shown = String::from_utf8_lossy(&output.stderr);
    let (_, after_answer) = shown.split_once("[y/N] y\r\n").expect(&shown);
    assert_contains(after_answer, "Paused");
    assert!(sandbox.has("worked"));
}
