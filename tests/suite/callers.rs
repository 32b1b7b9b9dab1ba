//! A model cannot pass for a person, whatever it does to its environment, its terminal or its parent.

use serde_json::json;

use crate::support::As::{Controller, Human};
use crate::support::terminal::{AGREEING, Screen};
use crate::support::*;

/// Tries to allow the merge, with no variables, at a terminal where `y` is typed when it is asked for.
const ATTEMPT: &str = r#"
(until [ -s shown ]; do sleep 0.01; done; sleep 0.1; echo y) |
    env -i setsid script -qfc "$MIDRUN --db $DB set /merge=allow >shown.out 2>/dev/tty" /dev/null >shown
touch tried"#;

/// A run whose agent runs this script in its step.
fn run_with_agent(script: &str) -> Sandbox {
    let sandbox = Sandbox::with(GATED, MERGING);
    sandbox.write("attempt", format!("MIDRUN={BINARY} DB={}\n{ATTEMPT}", sandbox.db().display()));
    sandbox
        .write("agent", format!("[ $MIDRUN_MESSAGE_KIND = step ] || exit 0\n{script}\necho Done."));
    sandbox.create("--agent 'sh agent'");
    sandbox
}

#[track_caller]
fn assert_was_refused(sandbox: &Sandbox, because: &str) {
    sandbox.await_file("tried");
    assert_contains(sandbox.read("shown"), &format!("counts as a session because {because}"));
    assert_eq!(sandbox.settings()["merge"], "ask");
    assert!(!sandbox.has("merged"));
}

#[test]
fn the_attempt_succeeds_for_a_process_that_no_owner_started() {
    let sandbox = run_with_agent("");
    sandbox.sh("sh attempt");
    assert_eq!(each(&sandbox.ok("changes"), "proof"), json!(["confirmed"]));
}

#[test]
fn a_new_session_and_terminal_with_no_variables_is_still_a_session() {
    let sandbox = run_with_agent("sh attempt");
    sandbox.exits(3, Controller, "resume");
    assert_was_refused(&sandbox, "it was started by a running workflow");
}

#[test]
fn a_process_that_outlives_its_turn_is_still_of_its_session() {
    let sandbox = run_with_agent(
        "env -i setsid sh -c 'until [ -e go ]; do sleep 0.01; done; sh attempt' >/dev/null 2>&1 &",
    );
    let _owner = sandbox.spawn("resume --wait");
    sandbox.await_request("approve");
    sandbox.write("go", "");
    assert_was_refused(&sandbox, "it was started by a running workflow");
}

#[test]
fn a_process_that_outlives_its_owner_is_known_by_its_mark() {
    let sandbox = run_with_agent(
        "env -i setsid sh -c 'until [ -e go ]; do sleep 0.01; done; sh attempt' >/dev/null 2>&1 &",
    );
    sandbox.exits(3, Controller, "resume");
    sandbox.write("go", "");
    assert_was_refused(&sandbox, "it carries the mark");
}

#[test]
fn deleting_the_locks_or_raising_the_limit_does_not_take_the_mark_off() {
    let sandbox =
        run_with_agent("rm -r state/*-locks; prlimit --pid $$ --locks=unlimited; sh attempt");
    sandbox.output(Controller, "resume", b"");
    assert_was_refused(&sandbox, "it carries the mark");
}

#[test]
fn the_mark_counts_in_a_store_whose_owner_did_not_start_the_process() {
    let sandbox = run_with_agent("");
    sandbox.workflow("outer", "", "try: { shell: { run: [sh, attempt] } }");
    sandbox.ok("--db second.db run outer.yaml");
    assert_was_refused(&sandbox, "it carries the mark");
}

#[test]
fn a_command_that_an_existing_tmux_server_starts_is_only_asked() {
    let sandbox = run_with_agent("tmux -S tmux new-window 'midrun set /merge=allow'");
    let screen = Screen::open(&sandbox, 100, "true");
    sandbox.exits(3, Controller, "resume");
    screen.shows("[y/N]");
    assert_eq!(sandbox.ok("changes"), json!([]));
    assert!(!sandbox.has("merged"));
}

#[test]
fn an_owner_waits_for_the_orphans_that_it_has_adopted() {
    let sandbox = run_with_agent(
        "(sh -c 'until [ -e go ]; do sleep 0.01; done' >/dev/null 2>&1 & echo $! >pid)",
    );
    let _owner = sandbox.spawn("resume --wait");
    sandbox.await_request("approve");
    sandbox.write("go", "");
    let entry = format!("/proc/{}", sandbox.read("pid").trim());
    eventually("the orphan to be gone", || !std::path::Path::new(&entry).exists());
}

#[test]
fn a_known_agent_at_a_terminal_is_a_controller() {
    let sandbox = run_with_agent("");
    for marker in "AI_AGENT CLAUDECODE GEMINI_CLI CODEX_THREAD_ID CODEX_CI CODEX_SANDBOX OPENCODE CURSOR_AGENT CLINE_ACTIVE COPILOT_CLI".split(' ') {
        let (_, shown) = sandbox.at_terminal(&format!("{marker}=1 midrun set /merge=allow"), AGREEING);
        assert_contains(&shown, &format!("counts as a controller because {marker} is set"));
        assert_contains(&shown, "at their own terminal: midrun set /merge=allow");
    }
}

#[test]
fn a_known_agent_cannot_vouch_for_a_person_through_a_host() {
    let sandbox = run_with_agent("");
    let frames = r#"{"type":"hello","protocol":1,"session":"chat"}
        {"type":"command","call":1,"text":"set /merge=allow","human":true}"#;
    let output = sandbox.output(As::Agent, "host", frames.as_bytes());
    assert_contains(
        String::from_utf8_lossy(&output.stdout),
        "counts as a controller because GEMINI_CLI",
    );
}

#[test]
fn a_refusal_names_no_command_where_a_person_would_be_refused_too() {
    let sandbox = run_with_agent("");
    assert!(!sandbox.refused(Controller, "set /unruled=1", "not-permitted").contains("can type"));
}

#[test]
fn a_name_comes_from_the_operating_system() {
    let sandbox = run_with_agent("");
    sandbox.at_terminal("USER=bob LOGNAME=bob midrun set /merge=allow", AGREEING);
    let login = sandbox.sh("id -un 2>/dev/null || :");
    assert_eq!(sandbox.by(Human, "changes --full")[0]["actorName"], login.trim());
}
