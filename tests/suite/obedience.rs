//! An owner stops its step when it is told to, whatever state its surroundings are in.

use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;

use crate::support::As::{Controller, Model};
use crate::support::*;

const NOISY: &str = "a: { shell: { script: 'echo $$ > pid; seq 1000000; exec sleep 600' } }";
const TWO: &str = "a: { shell: { script: 'echo $$ > pid; HOLD' }, next: b }\nb: { shell: { run: [touch, merged] } }";

fn await_start(sandbox: &Sandbox) -> String {
    eventually("the step to start", || sandbox.read("pid").ends_with('\n'));
    sandbox.read("pid")
}

#[track_caller]
fn await_stop(pid: &str) {
    eventually("the step to stop", || !is_alive(pid));
}

fn with_timeout(node: &str) -> String {
    node.replacen("a: { ", "a: { timeout: 1s, ", 1)
}

#[test]
fn a_step_is_stopped_while_nobody_reads_the_owners_output() {
    for how in ["cancel", "timeout", "signal"] {
        let sandbox =
            Sandbox::with("", &if how == "timeout" { with_timeout(NOISY) } else { NOISY.into() });
        let mut owner = Running::new(&mut sandbox.command("run w.yaml"));
        let pid = await_start(&sandbox);
        std::thread::sleep(std::time::Duration::from_millis(300));
        match how {
            "cancel" => drop(sandbox.ok("cancel")),
            "signal" => owner.signal(Signal::TERM),
            _ => {}
        }
        await_stop(&pid);
        if how == "signal" {
            eventually("the owner to leave", || owner.child().try_wait().unwrap().is_some());
        }
    }
}

#[test]
fn a_slow_reader_loses_none_of_the_output_and_nor_does_the_step() {
    let sandbox = Sandbox::with("", "a: { shell: { run: [seq, 150000] } }");
    let shown =
        sandbox.sh("midrun --json --full run w.yaml 2>&1 >status | { sleep 1; grep -c '│'; }");
    let status: serde_json::Value = serde_json::from_str(&sandbox.read("status")).unwrap();
    assert_eq!(
        (shown.trim(), string(&status["output"]["stdout"]).lines().count()),
        ("150000", 150_000)
    );
}

#[test]
fn a_step_times_out_while_another_writer_holds_the_lock() {
    let agent = "--agent 'echo $$ > pid; test $MIDRUN_MESSAGE_KIND = closing || exec sleep 600'";
    for (node, options) in [(NOISY, ""), ("a: { agent: { prompt: Work. } }", agent)] {
        let sandbox = Sandbox::with("", &with_timeout(node));
        let owner = sandbox.spawn(&format!("run w.yaml {options}"));
        let pid = await_start(&sandbox);
        eventually("the message", || options.is_empty() || sandbox.text("log").contains("Sent"));
        let writer = sandbox.tamper();
        writer.execute_batch("BEGIN IMMEDIATE").unwrap();
        await_stop(&pid);
        drop(writer);
        assert_eq!(owner.exits(1)["status"], "timed-out");
    }
}

#[test]
fn a_signal_or_an_earlier_cancel_stops_a_step_while_another_writer_holds_the_lock() {
    for (is_cancelled, signal, exit) in [(true, Signal::CONT, 1), (false, Signal::TERM, 3)] {
        let sandbox = Sandbox::with("", TWO);
        let mut owner = sandbox.spawn("run w.yaml");
        let pid = await_start(&sandbox);
        if is_cancelled {
            owner.signal(Signal::STOP);
            sandbox.ok("cancel");
        }
        let writer = sandbox.tamper();
        writer.execute_batch("BEGIN IMMEDIATE").unwrap();
        owner.signal(signal);
        await_stop(&pid);
        drop(writer);
        owner.exits(exit);
    }
}

#[test]
fn a_hangup_parks_the_run_unless_it_was_started_with_nohup() {
    for (wrapper, exit) in [(["env", "--default-signal=HUP"], 3), (["nohup", "--"], 0)] {
        let sandbox = Sandbox::with("", TWO);
        let mut command = sandbox.program(wrapper[0]);
        let mut owner = Running::new(
            command.args([wrapper[1], BINARY, "--json", "run", "w.yaml"]).stderr(Stdio::null()),
        );
        let pid = await_start(&sandbox);
        owner.signal(Signal::HUP);
        if exit == 3 {
            await_stop(&pid);
        }
        sandbox.write("go", "");
        owner.exits(exit);
    }
}

#[test]
fn an_owner_stops_when_its_store_is_deleted_or_replaced() {
    for script in
        ["rm -r state", "midrun backup copy.db; rm state/midrun.db*-*l; mv copy.db state/midrun.db"]
    {
        let sandbox = Sandbox::with("", TWO);
        let owner = sandbox.spawn("run w.yaml");
        let pid = await_start(&sandbox);
        sandbox.sh(script);
        assert_eq!(owner.exits(4)["error"]["code"], "store-replaced");
        assert!(!is_alive(&pid) && !sandbox.has("merged"));
    }
}

#[test]
fn a_missing_folder_pauses_the_run_until_resume_names_the_new_one() {
    let sandbox = Sandbox::with("", "a: { shell: { run: [touch, here] } }");
    sandbox.sh("mkdir old; cd old; midrun create ../w.yaml --session chat; cd ..; mv old new");
    let status = sandbox.exits(3, Controller, "resume --run run-");
    assert_contains(&status["reason"], "its folder is gone");
    assert_contains(&status["next"], "--folder");
    sandbox.refused(Model, "resume --run run- --folder new", "not-permitted");
    sandbox.refused(Controller, "resume --run run- --folder typo", "usage");
    sandbox.ok("resume --run run- --folder new");
    assert!(sandbox.has("new/here"));
    assert_contains(sandbox.sh("cd new; midrun status"), "completed");
    sandbox.ok("audit");
}

#[test]
fn cancel_stops_a_follow_ups_turn_and_holds_the_rest() {
    let sandbox = Sandbox::with("", "a: { compute: 1 }");
    sandbox.create("--agent 'if grep -q ^one; then echo $$ > pid; exec sleep 600; fi'");
    sandbox.sh("midrun queue-follow-up one; midrun queue-follow-up two");
    let owner = sandbox.spawn("resume");
    let pid = await_start(&sandbox);
    eventually("the turn", || sandbox.status()["followUps"][0]["state"] == "sent");
    assert_contains(sandbox.text("cancel"), "Stopped the turn");
    assert_eq!(each(&owner.exits(3)["followUps"], "state"), json!(["sent", "ready"]));
    assert!(!is_alive(&pid));
    sandbox.ok("resume");
    sandbox.ok("audit");
}

#[test]
fn an_owner_that_keeps_dying_in_a_pure_step_pauses_the_run() {
    let sandbox = Sandbox::with("", "a: { compute: \"('x' * 99000000) | length\" }");
    sandbox.create("");
    // There is too little memory for that step, so each owner aborts in it.
    let starved = "ulimit -c 0; ulimit -d 60000; midrun resume; echo $?";
    let exits: Vec<_> = (0..4).map(|_| sandbox.sh(&format!("set +e; {starved}"))).collect();
    assert_eq!(exits.concat(), "134\n134\n134\n3\n");
    assert_contains(&sandbox.status()["reason"], "its owner died 3 times");
    sandbox.ok("audit");
}
