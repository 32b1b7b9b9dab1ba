//! Reminders and the closing turn, however a step or a run ends.

use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::json;

use super::rig::Rig;
use super::{CLOSING, WORK};
use crate::support::model::{Reply, say};
use crate::support::*;

#[test]
fn a_rejected_submission_gets_a_reminder_and_the_run_a_closing_turn() {
    let rig = Rig::new(WORK, |asked| match asked {
        _ if asked.is("Work.") => Reply::Call(vec![
            asked.submit(&json!({"wrong": 1})),
            json!({"action": "pause", "prompt": "x"}),
        ]),
        _ if asked.is("Reminder 1") => Reply::Call(vec![asked.submit(&json!({"done": "yes"}))]),
        _ => say(r#"{"done": "in chat"}"#),
    });
    let mut pi = rig.open("s");
    pi.prompt("/workflow w.yaml");
    rig.model.expect(&["Work.", "Reminder 1 of 2", CLOSING]);
    let asked = rig.model.asked();
    assert_contains(&asked[1].results[0], "invalid-output");
    assert_contains(&asked[1].results[1], "unknown field `prompt`");
    assert_eq!(asked[0].request_id(), asked[2].request_id());
    assert_eq!(rig.await_quiet()["presentation"], "settled");
    assert_contains(&asked[3].prompt, r#"Output: {"done":"yes"}"#);
    assert_contains(&asked[3].prompt, &string(&rig.sandbox.ok("log --type run-ended")[0]["hash"]));
}

#[test]
fn failures_get_closing_turns_until_the_bounds_are_used_up() {
    let rig = Rig::new(WORK, |asked| match asked.is(CLOSING) {
        true => Reply::Call(vec![json!({"action": "restart", "continue": true})]),
        false => say("Nothing to submit."),
    });
    let mut pi = rig.open("s");
    pi.prompt("/workflow w.yaml");
    rig.model.expect(&["Work.", "Reminder 1", "Reminder 2", CLOSING].repeat(3));
    assert_eq!(rig.await_quiet()["status"], "failed");
    let last = rig.model.asked().pop().unwrap();
    assert_contains(&last.prompt, "after 2 reminders");
    assert_contains(&last.prompt, "as a blocker");
    assert_contains(&last.results[0], "as many runs in a row");
}

#[test]
fn a_timeout_aborts_the_turn_and_gets_a_closing_turn() {
    let rig = Rig::new("work: { agent: { prompt: Work. }, timeout: 5s }", |asked| {
        if asked.is("Work.") { Reply::Hang } else { say("Fine.") }
    });
    let mut pi = rig.open("s");
    pi.prompt("/workflow w.yaml");
    rig.model.expect(&["Work.", CLOSING]);
    assert_contains(&rig.model.prompts()[1], "has timed out");
    assert_eq!(rig.await_quiet()["status"], "timed-out");
}

#[test]
fn a_cancelled_run_gets_a_notice_and_no_turn() {
    let rig = Rig::new(WORK, |asked| if asked.is("Work.") { Reply::Hang } else { say("Fine.") });
    let mut pi = rig.open("s");
    pi.prompt("/workflow w.yaml");
    rig.model.expect(&["Work."]);
    pi.prompt("/workflow set /merge=allow");
    pi.shows("counts as a controller");
    pi.prompt("/workflow queue-follow-up Never.");
    pi.prompt("/workflow cancel");
    rig.await_quiet();
    pi.chat("Hello");
    rig.model.expect(&["Work.", "Hello"]);
    assert_contains(&rig.model.asked()[1].body, "was cancelled by a controller");
}

#[test]
fn a_provider_outage_spends_nothing_and_chat_is_not_the_steps_output() {
    let tries = AtomicU32::new(0);
    let rig = Rig::new("work: { agent: { prompt: Work. } }", move |asked| match asked {
        _ if asked.is("Work.") && tries.fetch_add(1, Ordering::SeqCst) < 3 => Reply::Fail(400),
        _ if asked.is("Work.") => say("The result."),
        _ => say("Just chatting."),
    });
    let mut pi = rig.open("s");
    pi.prompt("/workflow w.yaml");
    for _ in 0..3 {
        assert_contains(
            &rig.await_status("a pause", |it| it["status"] == "paused")["reason"],
            "provider down",
        );
        pi.chat("Hello");
        pi.prompt("/workflow resume");
    }
    assert_eq!(rig.await_quiet()["output"], "The result.");
    rig.model.expect(&["Work.", "Hello", "Work.", "Hello", "Work.", "Hello", "Work.", CLOSING]);
}

#[test]
fn an_aborted_closing_turn_holds_the_queue_until_resume() {
    let rig = Rig::new("ask: { checkpoint: { prompt: Go, by: [controller] } }", |asked| {
        if asked.is(CLOSING) { Reply::Hang } else { say("Fine.") }
    });
    let mut pi = rig.open("s");
    pi.prompt("/workflow w.yaml");
    pi.shows("/workflow answer req-");
    pi.prompt("/workflow queue-follow-up Next.");
    pi.prompt("/workflow answer yes");
    rig.model.expect(&[CLOSING]);
    pi.send(json!({"type": "abort"}));
    rig.await_status("the hold", |it| it["presentation"] == "unavailable");
    pi.chat("Hello");
    pi.prompt("/workflow resume");
    rig.model.expect(&[CLOSING, "Hello", "Next."]);
}

#[test]
fn a_model_that_polls_is_told_to_end_its_turn() {
    let rig = Rig::new("work: { agent: { prompt: Work. } }", |asked| match asked.is("Go") {
        true => Reply::Call(vec![
            json!({"action": "start", "workflow": "w.yaml"}),
            json!({"action": "status"}),
        ]),
        false => say("Fine."),
    });
    let mut pi = rig.open("s");
    pi.prompt("Go");
    rig.model.expect(&["Go", "Work.", CLOSING]);
    rig.model.asked()[1]
        .results
        .iter()
        .for_each(|result| assert_contains(result, "End your turn now"));
}

#[test]
fn a_large_output_is_shortened_in_a_prompt_and_can_be_fetched() {
    let nodes = "print: { shell: { script: yes | head -c 1000000 }, next: read }\nread: { agent: { prompt: 'Read {{ outputs.print.stdout }}' } }";
    let rig = Rig::new(nodes, |asked| {
        match asked.prompt.split("run: ").nth(1).filter(|_| asked.is("Read")) {
            Some(rest) => Reply::Bash(format!("{} | wc -c", rest.split(" …").next().unwrap())),
            None => Reply::Say(asked.results.concat()),
        }
    });
    let mut pi = rig.open("s");
    pi.prompt("/workflow w.yaml");
    assert_eq!(rig.await_quiet()["output"], "1000000");
    assert!(rig.model.prompts()[0].len() <= 96 * 1024);
}
