//! Pausing, parking, cancelling, restarting and adopting.

use rustix::process::Signal;
use serde_json::json;

use crate::support::As::{Controller, Human, Model};
use crate::support::*;

const TWO: &str = r#"
    first: { shell: { script: 'echo "$M" >> log; HOLD', env: { M: "{{ settings.merge }}" }, repeatable: true }, next: second }
    second: { shell: { script: echo second >> log } }"#;

#[test]
fn a_pause_lets_the_step_finish_and_then_holds() {
    let sandbox = Sandbox::with(GATED, TWO);
    let owner = sandbox.spawn("run w.yaml");
    sandbox.await_file("started");
    assert_eq!(sandbox.status()["status"], "running");
    sandbox.by(Human, "pause");
    sandbox.write("go", "");
    let status = owner.exits(3);
    assert_eq!(
        (&status["status"], &status["reason"]),
        (&json!("paused"), &json!("paused by a human"))
    );
    assert_contains(&status["next"], "midrun resume --run");
    assert_eq!(sandbox.steps(""), ["first ok #0"]);
    sandbox.ok("resume");
    assert_eq!(sandbox.read("log"), "ask\nsecond\n");
}

#[test]
fn a_signal_parks_the_run_and_the_next_attempt_sees_the_latest_settings() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let sandbox = Sandbox::with(GATED, TWO);
        let mut owner = sandbox.spawn("run w.yaml");
        sandbox.await_file("started");
        owner.signal(signal);
        assert_eq!(owner.exits(3)["status"], "parked");
        sandbox.ok("set /merge=forbid");
        sandbox.write("go", "");
        sandbox.ok("resume");
        assert_eq!(sandbox.steps(""), ["first interrupted #0", "first ok #1", "second ok #1"]);
    }
}

#[test]
fn an_attempt_keeps_its_settings_however_it_is_disturbed() {
    let bodies = [
        "agent: { prompt: '{{ settings.merge }}' }",
        "checkpoint: { prompt: '{{ settings.merge }}' }",
        "include: { workflow: child.yaml }",
    ];
    for body in bodies {
        let sandbox = Sandbox::with(GATED, &format!("held: {{ {body} }}"));
        sandbox.workflow("child", "", "ask: { checkpoint: { prompt: ask } }");
        sandbox.exits(3, Controller, "run w.yaml");
        for line in ["set /merge=forbid", "pause", "set /open/a=1"] {
            sandbox.ok(line);
        }
        assert_eq!(sandbox.exits(3, Controller, "resume --full")["request"]["prompt"], "ask");
        assert_eq!(sandbox.steps("")[0], "held open #0");
        sandbox.ok("cancel");
        assert!(
            sandbox
                .steps("")
                .iter()
                .all(|step| step.ends_with("cancelled #0") || step.ends_with("cancelled"))
        );
    }
    for (ending, outcome) in [("cancel", "cancelled"), ("status", "timed-out")] {
        let sandbox = Sandbox::with(
            GATED,
            &format!(
                "held: {{ shell: {{ script: HOLD }}, timeout: {} }}",
                if ending == "cancel" { "none" } else { "2s" }
            ),
        );
        let owner = sandbox.spawn("run w.yaml");
        sandbox.await_file("started");
        sandbox.ok("set /merge=forbid");
        sandbox.ok(ending);
        assert_eq!(owner.exits(1)["status"], outcome);
        assert_eq!(sandbox.steps(""), [format!("held {outcome} #0")]);
    }
}

#[test]
fn every_unfinished_status_can_be_steered_and_no_terminal_one() {
    let nodes = "
        first: { shell: { script: HOLD }, next: ask }
        ask: { checkpoint: { prompt: How }, cases: { completed: end, failed: fail, timed-out: slow, cancelled: ask } }
        fail: { fail: Because. }
        slow: { shell: { run: [sleep, 60] }, timeout: 1ms }
        end: { compute: 1 }";
    for ending in ["completed", "failed", "timed-out", "cancelled"] {
        let sandbox = Sandbox::with(GATED, nodes);
        let run = sandbox.create("");
        let steer = |status: &str| {
            assert_eq!(sandbox.status()["status"], status);
            sandbox.by(Model, "set /open/a=1");
            sandbox.by(Model, "queue-follow-up Later.");
        };
        steer("parked");
        sandbox.ok("pause");
        steer("paused");
        let owner = sandbox.spawn("resume --wait");
        sandbox.await_file("started");
        steer("running");
        sandbox.write("go", "");
        let request = sandbox.await_request("ask");
        steer("waiting");
        sandbox.by(
            Human,
            &if ending == "cancelled" {
                "cancel".into()
            } else {
                format!("answer {request} {ending}")
            },
        );
        let status = owner.exits(i32::from(ending != "completed"));
        assert_eq!(status["status"], ending);
        assert_eq!(
            each(&status["followUps"], "state"),
            json!(vec![if ending == "completed" { "sent" } else { "cancelled" }; 4])
        );
        for line in ["set /open/a=2", "queue-follow-up Late.", "pause", "cancel"] {
            sandbox.refused(Human, &format!("{line} --run {run}"), "run-finished");
        }
    }
}

#[test]
fn what_races_the_end_is_kept_or_refused_but_never_lost() {
    for delay in 0..20 {
        let sandbox = Sandbox::with(GATED, "only: { shell: { run: ['true'] } }");
        sandbox.create("");
        let owner = sandbox.spawn("resume");
        std::thread::sleep(std::time::Duration::from_millis(delay));
        let accepted = |line| usize::from(sandbox.output(Controller, line, b"").status.success());
        let (follow_ups, changes) = (accepted("queue-follow-up Later."), accepted("set /open/a=1"));
        let status = owner.exits(0);
        assert_eq!(each(&status["followUps"], "state"), json!(vec!["sent"; follow_ups]));
        assert_eq!(status["scopes"][0]["changeNumber"], changes);
    }
}

#[test]
fn a_new_runs_id_works_at_once_and_an_ambiguous_target_lists_the_candidates() {
    let sandbox = Sandbox::with(GATED, TWO);
    let (first, second) = (sandbox.create(""), string(&sandbox.ok("create w.yaml")["runId"]));
    let error = sandbox.refused(Controller, "cancel", "ambiguous-run");
    assert!(error.contains(&first) && error.contains(&second));
    sandbox.refused(Controller, "status --run run-", "ambiguous-run");
    sandbox.refused(Controller, "status --run zz", "not-found");
    assert_eq!(sandbox.ok(&format!("status --run {}", &first[4..12]))["status"], "parked");
    sandbox.ok(&format!("cancel --run {first}"));
    assert_eq!(sandbox.status()["runId"], second);
}

#[test]
fn a_restart_inherits_settings_but_not_follow_ups_unless_asked() {
    let sandbox = Sandbox::with(
        &format!("{GATED}max_steps: 3"),
        "
        spin: { compute: visits.spin, next: enough }
        enough: { route: visits.spin < 3, cases: { true: spin, false: end } }
        end: { compute: [input.task, settings.merge, outputs.spin] }",
    );
    let run = sandbox.create("job --set /merge=forbid");
    sandbox.refused(Controller, "restart", "run-unfinished");
    sandbox.ok("queue-follow-up Later.");
    assert_contains(&sandbox.exits(1, Controller, "resume")["reason"], "max_steps");
    let child = sandbox.ok("restart --continue --requeue");
    assert_eq!(
        (&child["parentRunId"], &child["followUps"][0]["state"]),
        (&json!(run), &json!("queued"))
    );
    assert_eq!(
        sandbox.ok(&format!("restart --continue --requeue --run {run}"))["runId"],
        child["runId"]
    );
    for (other, difference) in [("--requeue", "with --continue"), ("--continue", "with --requeue")]
    {
        assert_contains(
            sandbox.refused(
                Controller,
                &format!("restart {other} --run {run}"),
                "request-conflict",
            ),
            difference,
        );
    }
    sandbox.exits(1, Controller, "resume");
    let status = sandbox.ok("restart --continue --resume");
    assert_eq!(
        (&status["output"], &status["followUps"]),
        (&json!(["job", "forbid", 3]), &json!([]))
    );
    sandbox.refused(Controller, "restart --continue", "run-finished");
    sandbox.ok("audit");
}

#[test]
fn a_run_is_adopted_only_from_a_session_without_an_owner() {
    let sandbox = Sandbox::with(GATED, TWO);
    sandbox.create("");
    let mut owner = sandbox.spawn("resume");
    sandbox.await_file("started");
    assert_eq!(sandbox.ok("resume")["status"], "running");
    sandbox.refused(Human, "resume --adopt --session new", "session-busy");
    owner.signal(Signal::TERM);
    owner.exits(3);
    let run = string(&sandbox.status()["runId"]);
    sandbox.ok("create w.yaml --session taken");
    sandbox.refused(Human, &format!("resume --run {run} --adopt --session taken"), "session-busy");
    sandbox.write("go", "");
    assert_eq!(
        sandbox.ok(&format!("resume --run {run} --adopt --session new --full"))["session"],
        "new"
    );
    sandbox.ok("audit");
}

#[test]
fn a_stopped_owner_keeps_its_session_and_cancel_still_works() {
    for cancel in [false, true] {
        let sandbox = Sandbox::with(GATED, TWO);
        let mut owner = sandbox.spawn("run w.yaml");
        sandbox.await_file("started");
        owner.signal(Signal::STOP);
        assert_eq!(sandbox.ok("resume")["status"], "running");
        sandbox.ok(if cancel { "cancel" } else { "status" });
        sandbox.write("go", "");
        owner.signal(Signal::CONT);
        owner.exits(cancel.into());
        assert_eq!(sandbox.read("log"), if cancel { "ask\n" } else { "ask\nsecond\n" });
    }
}

#[test]
fn a_writer_stuck_in_a_transaction_gives_others_a_clear_error_and_the_owner_waits() {
    let sandbox = Sandbox::with(GATED, TWO);
    let owner = sandbox.spawn("run w.yaml");
    sandbox.await_file("started");
    let stuck = sandbox.tamper();
    stuck.execute_batch("BEGIN IMMEDIATE").unwrap();
    sandbox.write("go", "");
    assert_contains(sandbox.refused(Controller, "cancel", "busy"), "nothing was saved");
    assert_eq!(sandbox.status()["status"], "running");
    drop(stuck);
    owner.exits(0);
}

#[test]
fn an_owner_with_an_old_epoch_or_a_newer_store_writes_nothing() {
    for (sql, exit) in
        [("UPDATE sessions SET epoch = epoch + 1", 1), ("PRAGMA user_version = 3", 4)]
    {
        let sandbox = Sandbox::with(GATED, TWO);
        let owner = sandbox.spawn("run w.yaml");
        sandbox.await_file("started");
        sandbox.tamper().execute_batch(sql).unwrap();
        owner.exits(exit);
        assert_eq!(
            sandbox.tamper().query_row("SELECT max(number) FROM events", [], |row| row.get(0)),
            Ok(2)
        );
    }
}

#[test]
fn sixteen_processes_create_a_store_and_append_at_once() {
    let sandbox = Sandbox::with(GATED, "only: { compute: 1 }");
    let together = |line: &str| {
        (0..16)
            .map(|_| sandbox.spawn(line))
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|it| drop(it.exits(0)))
    };
    together("run w.yaml");
    sandbox.create("");
    together("set /open/a=1");
    assert_eq!(sandbox.ok("settings")["changeNumber"], 16);
    assert_eq!(sandbox.ok("audit")["runs"], 17);
    let mode = |path: &str| {
        std::os::unix::fs::MetadataExt::mode(&sandbox.path(path).metadata().unwrap()) & 0o777
    };
    assert_eq!((mode("state"), mode("state/midrun.db")), (0o700, 0o600));
}
