//! The `--agent` and terminal hosts: steps, reminders, the closing turn and follow-ups.

use rustix::process::Signal;
use serde_json::json;

use crate::support::As::{Controller, Human};
use crate::support::*;

const WORK: &str = "work: { agent: { prompt: Work., output: { type: object, required: [done] } } }";
const SUBMIT: &str = r#"midrun submit $MIDRUN_REQUEST '{"done":1}'"#;

/// A parked run whose agent logs each message, and then acts by `cases` on its kind and first line.
fn with_agent(nodes: &str, cases: &str) -> Sandbox {
    let sandbox = Sandbox::with(GATED, nodes);
    let cases = cases.replace("SUBMIT", SUBMIT).replace("HOLD", HOLD);
    sandbox.write("agent", format!(
        "cat > message; cat message >> messages; echo $MIDRUN_MESSAGE_KIND >> kinds\ncase \"$MIDRUN_MESSAGE_KIND $(head -n 1 message)\" in\n{cases}\nesac"
    ));
    sandbox.create("--agent 'sh agent'");
    sandbox
}

fn kinds(sandbox: &Sandbox) -> String {
    sandbox.read("kinds").trim().replace('\n', " ")
}

#[test]
fn the_live_settings_example_is_steered_as_it_runs() {
    let sandbox = Sandbox::new();
    let output = sandbox.output(
        Controller,
        &format!(
            "run {ROOT}/examples/live-settings.yaml --agent {ROOT}/examples/scripted-agent.sh"
        ),
        b"",
    );
    assert!(output.status.success(), "{output:?}");
    let shown = String::from_utf8(output.stderr).unwrap();
    let lines = [
        "Changed /variables/version = \"0.5.0\"",
        "Refused a change to /merge",
        "adds: Mention the upgrade guide",
        "which_checks → release",
        "Working on: Draft",
        "Working on: List",
    ];
    assert!(lines.map(|line| shown.find(line).expect(line)).is_sorted(), "{shown}");
    assert_eq!(sandbox.status()["output"]["merged"], false);
    sandbox.ok("verify");
}

#[test]
fn a_step_message_says_exactly_what_can_be_done() {
    let sandbox = with_agent(WORK, "step*) cp message step; echo '{\"done\": 1}';;");
    sandbox.by(Human, "set /notes/-=hello");
    let status = sandbox.ok("resume");
    assert_eq!(status["output"], json!({"done": 1}));
    let (run, scope) = (string(&status["runId"]), string(&status["scopes"][0]["scopeId"]));
    insta::assert_snapshot!(
        sandbox.read("step").replace(&run[4..12], "RUN").replace(&scope, "SCOPE")
    );
    assert_contains(
        sandbox.read("message"),
        &string(&sandbox.ok("log --type run-ended")[0]["hash"]),
    );
}

#[test]
fn json_beside_prose_finishes_the_step_with_no_reminder() {
    let sandbox = with_agent(WORK, r#"step*) printf 'Here:\n```json\n{"done": 1}\n```\nBye.';;"#);
    assert_eq!(sandbox.ok("resume")["output"], json!({"done": 1}));
    assert_eq!(kinds(&sandbox), "step closing");
}

#[test]
fn a_blank_reply_does_not_finish_a_step() {
    let nodes = "work: { agent: { prompt: Work. }, next: ship }\nship: { shell: { run: [touch, shipped] } }";
    let sandbox = with_agent(nodes, "*) echo;;");
    sandbox.exits(1, Controller, "resume");
    assert_eq!(kinds(&sandbox), "step reminder reminder closing");
    assert_contains(sandbox.read("messages"), "Your reply was not accepted: it was blank.");
    assert!(!sandbox.has("shipped"));
}

#[test]
fn a_failure_quotes_what_the_agent_last_said_on_either_output() {
    for redirection in ["", ">&2"] {
        let sandbox = with_agent(WORK, &format!("*) echo 'Usage limit reached.' {redirection};;"));
        let reason = &sandbox.exits(1, Controller, "resume")["reason"];
        assert_contains(reason, "It said: Usage limit reached.");
    }
}

#[test]
fn steps_and_the_turns_after_them_start_in_their_folder_while_it_exists() {
    let sandbox = Sandbox::with("", "part: { include: { workflow: ./part.yaml, cwd: tree } }");
    let nodes = "make: { shell: { run: [mkdir, web] }, next: work }\nwork: { agent: { prompt: Work., cwd: web } }";
    sandbox.workflow("part", "", nodes);
    sandbox.write("tree/file", "");
    let agent = r#"echo "$MIDRUN_MESSAGE_KIND $PWD" | tee -a "$HOME"; test $MIDRUN_MESSAGE_KIND != closing || rmdir "$PWD""#;
    sandbox.create(&format!("--agent '{agent}'"));
    sandbox.ok("queue-follow-up Later.");
    sandbox.ok("resume");
    let (root, web) = (sandbox.path(""), sandbox.path("tree/web"));
    let root = root.components().as_path().display();
    assert_eq!(
        sandbox.read("home"),
        format!("step {0}\nclosing {0}\nfollow-up {root}\n", web.display())
    );
    sandbox.ok("audit");
}

#[test]
fn an_agent_whose_folder_is_missing_is_not_started_elsewhere() {
    let sandbox = with_agent("work: { agent: { prompt: Work., cwd: absent } }", "");
    assert_contains(&sandbox.exits(3, Controller, "resume")["reason"], "absent");
    assert_eq!(kinds(&sandbox), "");
}

#[test]
fn two_reminders_are_sent_even_across_restarts_and_then_the_step_fails() {
    let sandbox = with_agent(
        WORK,
        "*Reminder\\ 1*) echo '{\"wrong\": 1}'; midrun pause >&2;; *) midrun submit $MIDRUN_REQUEST 1 2>&1 || :;;",
    );
    sandbox.exits(3, Controller, "resume");
    assert_eq!(kinds(&sandbox), "step reminder");
    assert_contains(&sandbox.exits(1, Controller, "resume")["reason"], "after 2 reminders");
    assert_eq!(kinds(&sandbox), "step reminder reminder closing");
    assert_contains(sandbox.read("messages"), "\"done\" is a required property");
}

#[test]
fn a_failing_agent_pauses_the_run_and_spends_no_reminder() {
    let sandbox =
        with_agent(WORK, "step*) test -e up || { echo 'provider down' >&2; exit 7; }; SUBMIT;;");
    for _ in 0..4 {
        assert_eq!(
            sandbox.exits(3, Controller, "resume")["reason"],
            "the agent failed: exit code 7: provider down"
        );
    }
    sandbox.write("up", "");
    sandbox.ok("resume");
    assert_eq!(
        (kinds(&sandbox).as_str(), sandbox.steps("").len()),
        ("step step step step step closing", 1)
    );
}

#[test]
fn a_timeout_counts_active_time_and_refuses_a_late_submission() {
    let nodes = "work: { agent: { prompt: Work., output: {} }, timeout: 1500ms, on_timeout: ask }\nask: { checkpoint: { prompt: Well } }";
    let sandbox = with_agent(
        nodes,
        "step*) midrun pause;; reminder*) echo $$ > pid; echo $MIDRUN_REQUEST > request; exec sleep 600;;",
    );
    sandbox.exits(3, Controller, "resume");
    std::thread::sleep(std::time::Duration::from_millis(1600));
    assert_eq!(sandbox.exits(3, Controller, "resume")["node"], "ask");
    assert_eq!(kinds(&sandbox), "step reminder");
    assert!(!is_alive(&sandbox.read("pid")));
    sandbox.refused(Controller, &format!("submit {} 1", sandbox.read("request")), "not-found");
}

#[test]
fn the_next_step_waits_for_the_turn_that_submitted() {
    let nodes = "work: { agent: { prompt: Work., output: {} }, next: test }\ntest: { shell: { run: [test, -e, edited] } }";
    with_agent(nodes, "step*) SUBMIT; sleep 0.2; touch edited;;").ok("resume");
}

#[test]
fn follow_ups_go_in_order_and_wait_for_a_run_that_one_starts() {
    let sandbox = with_agent(WORK, "
        'step Work.') for p in /first removed second; do midrun queue-follow-up $p --request-id $p; done; midrun remove-follow-up 2; SUBMIT;;
        'closing The `w`'*) midrun --json status > closing;;
        *first) midrun run inner.yaml;;
        'step Inner.') midrun queue-follow-up nested;;");
    sandbox.workflow("inner", "", "work: { agent: { prompt: Inner. } }");
    sandbox.trust("inner.yaml");
    let status = sandbox.ok("resume");
    assert_eq!(kinds(&sandbox), "step closing follow-up step closing follow-up follow-up");
    assert_contains(sandbox.read("closing"), "pending-presentation");
    assert_eq!(each(&status["followUps"], "state"), json!(["sent", "removed", "sent"]));
    let last = sandbox.read("message");
    assert!(
        last.starts_with("second\n")
            && last.contains("The `w` workflow has completed")
            && !last.contains("run-")
            && !last.contains("follow-up-")
    );

    let run = string(&status["runId"]);
    let receipt =
        sandbox.by(As::Model, &format!("queue-follow-up second --request-id second --run {run}"));
    assert_eq!(
        receipt,
        json!({"followUpId": status["followUps"][2]["followUpId"], "order": 3, "repeated": true})
    );
    assert_eq!(string(&receipt["followUpId"]).len(), 50);
    sandbox.refused(Human, &format!("remove-follow-up 3 --run {run}"), "run-finished");
    sandbox.ok(&format!("resume --run {run}"));
    assert_eq!(sandbox.read("kinds").lines().count(), 7);
    sandbox.ok("audit");
}

#[test]
fn a_turn_that_fails_holds_the_rest_of_the_queue() {
    let sandbox = with_agent(WORK, "step*) SUBMIT;; closing*|*one) exit 1;;");
    for prompt in ["one", "two"] {
        sandbox.ok(&format!("queue-follow-up {prompt}"));
    }
    let status = sandbox.exits(3, Controller, "resume");
    assert_eq!(
        (&status["presentation"], each(&status["followUps"], "state")),
        (&json!("unavailable"), json!(["ready", "ready"]))
    );
    assert_contains(&sandbox.exits(3, Controller, "resume")["reason"], "1 follow-up held");
    sandbox.ok("resume");
    assert_eq!(kinds(&sandbox), "step closing follow-up follow-up");
}

#[test]
fn a_follow_up_is_never_sent_twice_however_its_owner_stops() {
    for signal in [Signal::KILL, Signal::TERM] {
        let sandbox = with_agent(WORK, "step*) SUBMIT;; *one) HOLD;;");
        for prompt in ["one", "two"] {
            sandbox.ok(&format!("queue-follow-up {prompt}"));
        }
        let mut owner = sandbox.spawn("resume");
        eventually("the evidence", || {
            sandbox.has("started") && sandbox.status()["followUps"][0]["state"] == "sent"
        });
        owner.signal(signal);
        owner.child().wait().unwrap();
        sandbox.ok("resume");
        assert_eq!(kinds(&sandbox), "step closing follow-up follow-up");
        assert!(sandbox.read("message").starts_with("two"));
    }
}

#[test]
fn a_send_that_a_crash_left_in_doubt_waits_for_retry_or_skip() {
    for (choice, state) in [("--retry", "sent"), ("--skip", "removed")] {
        let sandbox = Sandbox::with("", "only: { compute: 1 }");
        sandbox.create("");
        // More than a pipe holds, so the owner blocks between its claim and its evidence.
        for _ in 0..2 {
            assert!(
                sandbox
                    .output(Controller, "queue-follow-up -", "x".repeat(60_000).as_bytes())
                    .status
                    .success()
            );
        }
        let owner = Running::new(&mut sandbox.command("resume"));
        eventually("the claim", || sandbox.status()["followUps"][1]["delivery"] == "claimed");
        owner.kill();
        assert_eq!(sandbox.exits(3, Controller, "resume")["followUps"][1]["delivery"], "in-doubt");
        assert_eq!(
            each(&sandbox.ok(&format!("resume {choice}"))["followUps"], "state"),
            json!(["sent", state])
        );
        sandbox.ok("audit");
    }
}

#[test]
fn closing_turns_launch_one_run_each_and_two_in_a_row() {
    let sandbox = with_agent(
        "broken: { fail: It broke. }",
        "closing*) midrun restart >> log 2>&1; while midrun runs | grep -q running; do sleep 0.01; done; midrun create w.yaml >> log 2>&1 || :;;",
    );
    sandbox.ok("queue-follow-up Release.");
    let status = sandbox.exits(1, Controller, "resume");
    assert_eq!(
        (kinds(&sandbox).as_str(), &status["followUps"][0]["state"]),
        ("closing closing closing", &json!("cancelled"))
    );
    assert_eq!(sandbox.ok("runs").as_array().unwrap().len(), 3);
    assert_contains(sandbox.read("log"), "already launched a run");
    assert_contains(sandbox.read("log"), "as many runs in a row");
    assert_contains(sandbox.read("message"), "as a blocker");
}

#[test]
fn a_closing_turn_cannot_undo_steering_or_repeat_what_is_uncertain() {
    let sandbox = with_agent("broken: { fail: It broke. }", "closing*) midrun create w.yaml;;");
    sandbox.trust("w.yaml");
    sandbox.by(Human, "set /merge=forbid");
    sandbox.exits(1, Controller, "resume");
    assert_contains(&sandbox.status()["reason"], "starting again could undo that");

    let sandbox = with_agent(
        "slow: { shell: { run: [sleep, 60] }, timeout: 10ms }",
        "closing*) midrun restart 2> log || :;;",
    );
    sandbox.exits(1, Controller, "resume");
    assert_contains(sandbox.read("log"), "may or may not have taken effect");
}

#[test]
fn cancel_stops_the_agent_and_sends_nothing_more() {
    let sandbox = with_agent(WORK, "step*) echo $$ > pid; HOLD;;");
    let owner = sandbox.spawn("resume");
    sandbox.await_file("started");
    sandbox.ok("cancel");
    assert_eq!(owner.exits(1)["presentation"], "not-needed");
    assert!(kinds(&sandbox) == "step" && !is_alive(&sandbox.read("pid")));
}

#[test]
fn without_an_agent_messages_are_printed_for_a_person() {
    let sandbox = Sandbox::with(
        "",
        "note: { notify: Starting., next: work }\nwork: { agent: { prompt: Work. } }",
    );
    let output = sandbox.output(Controller, "run w.yaml", b"");
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(
        output.status.code() == Some(3)
            && printed.find("Starting.").unwrap() < printed.find("Work.").unwrap()
    );
    sandbox.ok("queue-follow-up Afterwards.");
    sandbox.ok(&format!("submit {} '\"made\"'", sandbox.await_request("work")));
    assert_eq!(
        sandbox.text("resume").split_whitespace().collect::<Vec<_>>(),
        ["Follow-up", "Afterwards.", "made"]
    );
}

#[test]
fn with_nowhere_to_print_a_notice_is_dropped_and_a_follow_up_is_kept() {
    let sandbox = Sandbox::with("", "note: { notify: Hello. }");
    sandbox.create("");
    sandbox.ok("queue-follow-up Later.");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(sandbox.command("resume").stdout(writer).output().unwrap().status.code(), Some(3));
    let status = sandbox.status();
    assert_eq!(
        (&status["status"], &status["followUps"][0]["state"]),
        (&json!("completed"), &json!("ready"))
    );
    sandbox.ok("audit");
}

#[test]
fn a_closing_turn_cannot_undo_steering_by_restarting_an_older_run() {
    let sandbox = with_agent(
        "broken: { fail: It broke. }",
        "closing*) test ! -e older || midrun restart --run $(cat older);;",
    );
    sandbox.write("older", string(&sandbox.exits(1, Controller, "resume")["runId"]));
    sandbox.create("--agent 'sh agent' --set /merge=forbid");
    sandbox.exits(1, Controller, "resume");
    assert_contains(&sandbox.status()["reason"], "starting again could undo that");
}
