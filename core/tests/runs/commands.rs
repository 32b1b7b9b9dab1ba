//! The edges of each command.

use midrun_core::Code;
use midrun_core::decide::command::{Command, find_follow_up};
use midrun_core::limits::{FOLLOW_UPS, PROGRESS_KEYS, RECORDED_REFUSALS};
use midrun_core::log::ActorType::{Human, Session};
use midrun_core::log::ScopeId;
use midrun_core::log::fact::Host;
use serde_json::json;

use crate::trial::*;

fn working() -> Trial {
    Trial::new(Host::Terminal, SETTINGS, "a: {agent: {prompt: p}}")
}

#[test]
fn only_the_first_refusals_of_authority_are_recorded() {
    let mut trial = working();
    for _ in 0..RECORDED_REFUSALS {
        assert_eq!(trial.set(Session, "root", "/k=y").unwrap(), "change-refused");
    }
    assert_eq!(trial.set(Session, "root", "/k=y").unwrap_err().code(), Code::NotPermitted);
}

#[test]
fn a_change_that_is_malformed_or_too_deep_is_not_recorded() {
    let too_deep = format!("/k:={}{}", "[".repeat(64), "]".repeat(64));
    for (assignment, code) in [("/k:=[", Code::InvalidPatch), (&too_deep, Code::LimitExceeded)] {
        let error = working().set(Human, "root", assignment).unwrap_err();
        assert_eq!(error.code(), code, "{assignment}");
    }
}

#[test]
fn a_refusal_says_who_may_make_the_change() {
    // A refusal comes back as an error only once no more are recorded.
    let mut trial = working();
    for _ in 0..RECORDED_REFUSALS {
        trial.set(Session, "root", "/k=y").unwrap();
    }
    for (by, assignment, hint) in [
        (Session, "/k=y", "those who may: human"),
        (Human, "/k/below=y", "the workflow lets nobody add there"),
    ] {
        assert_eq!(trial.set(by, "root", assignment).unwrap_err().hint(), hint, "{assignment}");
    }
}

#[test]
fn a_scope_is_closed_only_if_it_was_once_open() {
    let child = include(SETTINGS, "a: {compute: 1}");
    let nodes = format!(
        "a: {{{child}, next: b}}, b: {{route: visits.a, cases: {{1: a}}, default: c}}, c: {{agent: {{prompt: p}}}}"
    );
    let mut trial = Trial::new(Host::Terminal, "", &nodes);
    let refusals = [0, 1, 2, 3].map(|entry| {
        let scope = ScopeId::new(&trial.run().id, "a", entry);
        trial.set(Human, scope.as_str(), "/k=y").unwrap_err()
    });
    assert_contains(refusals[0].hint(), "declares settings under its `settings` key");
    assert_eq!(
        refusals.map(|refusal| refusal.code()),
        [Code::NotFound, Code::ScopeClosed, Code::ScopeClosed, Code::NotFound]
    );
}

#[test]
fn removed_follow_ups_count_toward_the_total() {
    let mut trial = working();
    for order in 1..=FOLLOW_UPS.max {
        trial.queue("Later").unwrap();
        trial.ask(Human, &Command::RemoveFollowUp { id: order.to_string() }).unwrap();
    }
    assert_eq!(trial.queue("Later").unwrap_err().code(), Code::LimitExceeded);
}

#[test]
fn a_follow_ups_prefix_has_at_least_one_digit() {
    let mut trial = working();
    trial.queue("Later").unwrap();
    let id = trial.run().outbox.follow_ups[0].id.as_str();
    assert!(find_follow_up(trial.run(), &id[..11]).is_ok());
    assert!(find_follow_up(trial.run(), &id[..10]).is_err());
}

#[test]
fn a_step_that_has_all_its_progress_keys_can_still_update_them() {
    let mut trial = working();
    let mut update = |key: &str| {
        let command = Command::Update { data: json!(1), key: key.into(), request: trial.request() };
        trial.ask(Session, &command).map(drop).map_err(|error| error.code())
    };
    for key in 0..PROGRESS_KEYS.max {
        update(&key.to_string()).unwrap();
    }
    assert_eq!(["0", "new", ""].map(update), [Ok(()), Err(Code::LimitExceeded), Err(Code::Usage)]);
}

#[test]
fn a_reply_of_the_wrong_kind_is_told_the_right_one() {
    let mut trial = working();
    let answer = Command::Answer { answer: json!(1), note: None, request: trial.request() };
    assert_eq!(trial.ask(Human, &answer).unwrap_err().hint(), "it takes `submit`");
    let mut trial = Trial::new(Host::Terminal, "", "a: {checkpoint: {prompt: p}}");
    assert_eq!(trial.submit(Human, json!(1)).unwrap_err().hint(), "it takes `answer`");
}

/// The trial checks each fact as it is recorded.
#[test]
fn every_large_value_is_named_by_its_fact() {
    let large = "x".repeat(200);
    let insert = "'{{ \"y\" * 200 }}'";
    let nodes = format!(
        "a: {{notify: {insert}, next: b}}, b: {{agent: {{prompt: {insert}}}, next: c}}, c: {{compute: outputs.b}}"
    );
    let mut trial = Trial::new(Host::Terminal, "", &nodes);
    let update = Command::Update { data: json!(large), key: "k".into(), request: trial.request() };
    trial.ask(Session, &update).unwrap();
    trial.queue(&large).unwrap();
    trial.submit(Session, json!(large)).unwrap();
    assert_eq!(trial.advance(), "step-finished run-ended");
}
