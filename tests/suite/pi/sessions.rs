//! Sessions that close, crash, fork and branch.

use serde_json::json;

use super::rig::{Rig, Rpc};
use super::{CLOSING, WORK};
use crate::support::model::{Asked, Reply, say};
use crate::support::*;

/// Hangs on the step the first time, and submits when it is sent again.
fn second_time(asked: &Asked) -> Reply {
    match asked {
        _ if asked.is("Work.") && asked.body.matches("Request ID").count() == 1 => Reply::Hang,
        _ if asked.is("Work.") => Reply::Call(vec![asked.submit(&json!({"done": true}))]),
        _ => say("Fine."),
    }
}

fn in_step(rig: &Rig) -> Rpc {
    let mut pi = rig.open("s");
    pi.chat("Hello");
    pi.prompt("/workflow w.yaml");
    rig.model.expect(&["Hello", "Work."]);
    pi
}

#[test]
fn closing_or_killing_pi_parks_the_run_and_reopening_continues_it() {
    for kill in [false, true] {
        let rig = Rig::new(WORK, second_time);
        let pi = in_step(&rig);
        if kill {
            pi.process.kill()
        } else {
            pi.quit()
        }
        rig.await_status("it to park", |it| it["status"] == "parked");
        assert_contains(
            &rig.sandbox.exits(3, As::Controller, "resume")["next"],
            "reopen its agent session",
        );
        let _pi = rig.open("s");
        rig.model.expect(&["Hello", "Work.", "Work.", CLOSING]);
        rig.await_quiet();
    }
}

#[test]
fn a_damaged_run_is_reported_on_reopening_and_nothing_is_sent() {
    let rig = Rig::new(WORK, second_time);
    in_step(&rig).quit();
    rig.sandbox.tamper().execute("UPDATE events SET body = replace(body, 'work', 'wurk') WHERE number = 2 AND stream > 0", []).unwrap();
    let mut pi = rig.open("s");
    pi.shows("event 2: its hash");
    pi.prompt("/workflow cancel");
    pi.shows("Cancelled run-");
    rig.model.expect(&["Hello", "Work."]);
}

#[test]
fn a_new_session_or_a_fork_gets_none_of_the_old_ones_messages() {
    for command in ["new_session", "clone"] {
        let rig = Rig::new(WORK, second_time);
        let mut pi = in_step(&rig);
        let file = pi.send(json!({"type": "get_state"}))["sessionFile"].take();
        pi.send(json!({"type": command}));
        rig.await_status("it to park", |it| it["status"] == "parked");
        pi.chat("Elsewhere");
        pi.prompt("/workflow status");
        pi.shows("this session has no run");
        pi.send(json!({"type": "switch_session", "sessionPath": file}));
        rig.model.expect(&["Hello", "Work.", "Elsewhere", "Work.", CLOSING]);
    }
}

#[test]
fn another_session_can_adopt_a_parked_run() {
    let rig = Rig::new(WORK, |asked| {
        if asked.body.contains("Hello") { second_time(asked) } else { say("Fine.") }
    });
    in_step(&rig).quit();
    let mut pi = rig.open("other");
    pi.prompt(&format!("/workflow resume --adopt {}", string(&rig.sandbox.status()["runId"])));
    rig.model.expect(&["Hello", "Work.", "Work.", "Reminder 1", "Reminder 2", CLOSING]);
}

#[test]
fn a_killed_host_is_replaced_and_no_follow_up_is_sent_twice() {
    let rig =
        Rig::new("ask: { checkpoint: { prompt: Go, by: [controller] } }", |asked| {
            match asked.is("One") {
                true => Reply::Bash(HOLD.into()),
                false => say("Fine."),
            }
        });
    let mut pi = rig.open("s");
    pi.prompt("/workflow w.yaml");
    pi.shows("/workflow answer req-");
    for line in ["queue-follow-up One", "queue-follow-up Two", "answer yes"] {
        pi.prompt(&format!("/workflow {line}"));
    }
    rig.sandbox.await_file("started");
    pi.kill_host();
    rig.sandbox.write("go", "");
    rig.await_quiet();
    rig.model.expect(&[CLOSING, "One", "Two"]);
}

#[test]
fn after_compaction_and_a_branch_switch_the_step_is_restated() {
    let rig = Rig::new(WORK, |asked| match asked {
        _ if asked.is("Work.") => Reply::Call(vec![json!({"action": "pause"})]),
        _ if asked.is("Reminder 1") => Reply::Call(vec![json!({"action": "pause"})]),
        _ if asked.is("Reminder 2") => Reply::Call(vec![asked.submit(&json!({"done": true}))]),
        _ => say("A reply that is long enough to be compacted away."),
    });
    let tree = "export default (pi) => pi.registerCommand('back', { handler: async (_, ctx) => { \
        await ctx.navigateTree(ctx.sessionManager.getBranch().find((it) => it.message?.role === 'assistant').id); } });";
    rig.sandbox.write("home/.pi/agent/extensions/tree.js", tree);
    let mut pi = in_step(&rig);
    for (reminders, command) in
        [(1, json!({"type": "compact"})), (2, json!({"type": "prompt", "message": "/back"}))]
    {
        eventually("a reminder to wait", || {
            rig.sandbox.text("log").matches("a reminder").count() == reminders
        });
        pi.send(command);
        pi.prompt("/workflow resume");
    }
    assert_eq!(rig.await_quiet()["status"], "completed");
    let last = rig.model.asked().into_iter().find(|it| it.is("Reminder 2")).unwrap();
    assert!(last.prompt.contains("Work.") && !last.body.contains("Reminder 1"));
}

#[test]
fn only_the_one_owner_delivers_and_only_to_its_own_session() {
    let rig = Rig::new("work: { agent: { prompt: Work. } }", |_| say("Fine."));
    let mut first = rig.open("s");
    first.chat("I am first");
    let (mut twin, mut neighbour) = (rig.open("s"), rig.open("t"));
    twin.chat("I am the twin");
    neighbour.chat("I am the neighbour");
    twin.prompt("/workflow w.yaml");
    rig.await_quiet();
    rig.model.expect(&["I am first", "I am the twin", "I am the neighbour", "Work.", CLOSING]);
    let step = &rig.model.asked()[3].body;
    assert!(
        step.contains("I am first")
            && !step.contains("I am the twin")
            && !step.contains("I am the neighbour")
    );
}

#[test]
fn a_missing_or_mismatched_binary_is_a_visible_error_and_touches_nothing() {
    let rig = Rig::new(WORK, |_| say("Fine."));
    // The real binary, told that the extension is of another release.
    rig.sandbox.write("bin/skewed", format!("#!/bin/sh\nhead -n 1 | sed 's/\"version\":\"[^\"]*/\"version\":\"9.9.9/' | {BINARY} host"));
    assert!(rig.sandbox.program("chmod").args(["+x", "bin/skewed"]).status().unwrap().success());
    let version = env!("CARGO_PKG_VERSION");
    for (binary, error) in [
        ("absent", format!("The midrun extension {version} cannot start the binary `absent`")),
        (
            "skewed",
            format!("the extension is 9.9.9 (protocol 1), and the midrun binary is {version}"),
        ),
    ] {
        let mut pi = Rpc::start(rig.pi().env("MIDRUN_BIN", binary));
        pi.shows(&error);
        pi.prompt("/workflow w.yaml");
        pi.chat("Pi still works");
        pi.quit();
        assert!(!rig.sandbox.db().exists());
    }
}
