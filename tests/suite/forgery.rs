//! Each kind of event in the stored fixture, forged in each simple way with its hashes in order.

use std::collections::BTreeMap;

use midrun_replay::{VerifyOptions, verify_export};
use serde_json::{Value, json};

use crate::support::*;

/// Words that can stand in for one another.
const WORDS: [&[&str]; 5] = [
    &["session", "human", "controller", "policy"],
    &["ok", "failed", "skipped"],
    &["completed", "cancelled"],
    &["crashed", "parked", "withdrawn"],
    &["settled", "lost"],
];

/// Each way to alter one leaf of `value`: a name, the leaf's pointer and what to put there.
fn alterations(value: &Value, pointer: &str) -> Vec<(String, String, Value)> {
    let (leaf, within) =
        (pointer.trim_start_matches("/with/"), |name: &str| format!("{pointer}/{name}"));
    let named = |name, other| (name, pointer.to_owned(), other);
    match value {
        Value::Object(members) => {
            members.iter().flat_map(|(name, member)| alterations(member, &within(name))).collect()
        }
        Value::Bool(truth) => vec![named(leaf.into(), json!(!truth))],
        Value::Number(number) => {
            let next = named(format!("{leaf}+1"), json!(number.as_u64().unwrap() + 1));
            vec![next, named(format!("{leaf}=0"), json!(0))]
        }
        Value::String(text) => match WORDS.iter().find(|words| words.contains(&&**text)) {
            Some(words) => {
                words.iter().map(|it| named(format!("{leaf}={it}"), json!(it))).collect()
            }
            None => vec![named(leaf.into(), json!(text.chars().rev().collect::<String>()))],
        },
        Value::Array(items) => items
            .iter()
            .zip(["0", "1"])
            .flat_map(|(item, at)| alterations(item, &within(at)))
            .collect(),
        Value::Null => vec![],
    }
}

/// Histories that end in a forgery of the last of `events`, by name.
fn forgeries(events: &[Value]) -> Vec<(String, Vec<Value>)> {
    let (last, earlier) = events.split_last().unwrap();
    let ending = |last: &[Value]| [earlier, last].concat();
    let mut forged = vec![("twice".into(), ending(&[last.clone(), last.clone()]))];
    for member in ["/actor/type", "/with"] {
        for (name, pointer, value) in alterations(last.pointer(member).unwrap(), member) {
            let mut event = last.clone();
            *event.pointer_mut(&pointer).unwrap() = value;
            forged.push((name.replace("/actor/type=", "by-"), ending(&[event])));
        }
    }
    forged.retain(|(_, history)| history != events);
    forged
}

/// What sets an event apart from others of its type.
fn sort(event: &Value) -> String {
    let with = &event["with"];
    let words = [&with["step"]["kind"], &with["result"]["outcome"], &with["status"]];
    let subject = with["subject"].as_object().into_iter().flat_map(|it| it.keys());
    let details = words.into_iter().filter_map(Value::as_str).chain(subject.map(String::as_str));
    let (kind, by) = (string(&event["type"]), string(&event["actor"]["type"]));
    format!("{kind}{}, by {by}", details.map(|it| format!(" {it}")).collect::<String>())
}

struct Fixture {
    sandbox: Sandbox,
    values: Vec<String>,
    /// The index, then each run in order of creation.
    streams: Vec<Vec<Value>>,
}

impl Fixture {
    fn new() -> Self {
        let sandbox = Sandbox::of_fixture();
        let (mut values, mut events) = (vec![], vec![]);
        for line in sandbox.text("export").lines() {
            let entry: Value = serde_json::from_str(line).unwrap();
            values.extend(entry.get("value").map(|_| line.to_owned()));
            events.extend(entry.get("event").cloned());
        }
        let streams = events.chunk_by(|a, b| a["stream"] == b["stream"]).map(Vec::from).collect();
        Self { sandbox, values, streams }
    }

    /// The first fault of a stream, once it is numbered and chained afresh.
    fn fault(&self, events: &[Value], audit: bool) -> Option<String> {
        let (stream, mut head) = (string(&events[0]["stream"]), blake3::Hash::from([0; 32]));
        let header = json!({"export": "midrun", "format": 1, "release": "0", "run": stream});
        let mut text = format!("{header}\n{}\n", self.values.join("\n"));
        for (mut event, number) in events.iter().cloned().zip(1..) {
            event["number"] = json!(number);
            head = blake3::hash(&[head.as_bytes(), event.to_string().as_bytes()].concat());
            text += &format!("{}\n", json!({"hash": head.to_string(), "event": event}));
        }
        let end = json!({"stream": stream, "length": events.len(), "head": head.to_string()});
        text += &json!({"streams": [end], "values": self.values.len()}).to_string();
        self.sandbox.write("export", text);
        let options = VerifyOptions { audit, ..VerifyOptions::default() };
        let mut faults = verify_export(&self.sandbox.path("export"), &options).unwrap().damaged;
        faults.retain(|fault| fault.stream == Some(stream.as_str().into()));
        faults.pop().map(|fault| fault.message)
    }
}

/// The snapshot lists what `verify` lets through, and whether `audit` or only an anchor exposes it.
#[test]
fn each_forgery_is_exposed_as_early_as_it_can_be() {
    let (fixture, mut rows) = (Fixture::new(), BTreeMap::new());
    for events in fixture.streams.iter().flat_map(|all| (1..=all.len()).map(|end| &all[..end])) {
        rows.entry(sort(events.last().unwrap())).or_insert_with_key(|sort| {
            let (mut audit, mut anchor) = (String::new(), String::new());
            for (name, history) in forgeries(events) {
                if fixture.fault(&history, false).is_none() {
                    let exposed = fixture.fault(&history, true).is_some();
                    *(if exposed { &mut audit } else { &mut anchor }) += &format!(" {name}");
                }
            }
            format!("{sort}\n  audit:{audit}\n  anchor:{anchor}\n")
        });
    }
    insta::assert_snapshot!(rows.into_values().collect::<String>());
}

#[test]
fn a_fault_says_what_was_expected_in_its_place() {
    let fixture = Fixture::new();
    let attempt = |number| json!({"with": {"step": {"attempt": number}}});
    let invalid =
        json!({"actor": {"type": "policy"}, "with": {"result": {"output": {"value": 1}}}});
    for (stream, number, over, cause) in [
        (1, 7, json!({"with": {"change": 9}}), "its change number: expected 2, found 9"),
        (1, 13, invalid, "the output does not fit `plan`"),
        (1, 15, attempt(9), "its attempt number: expected 2, found 9"),
        (1, 15, json!({"with": {"step": {"visit": 9}}}), "its visit number: expected 1, found 9"),
        (1, 30, json!({"with": {"message": 6}}), "it was not that message's turn"),
        (2, 11, attempt(2), "`inner` is not under way as recorded"),
        (3, 1, json!({"with": {"origin": null}}), "only a restart inherits work"),
        (3, 21, fixture.streams[3][10].clone(), "follow-up-queued follows the end of the run"),
    ] {
        let mut events = fixture.streams[stream][..number].to_vec();
        if over.get("type").is_some() {
            events[number - 1] = json!({});
        }
        midrun_core::json::overlay(&mut events[number - 1], over);
        let fault = [false, true].into_iter().find_map(|audit| fixture.fault(&events, audit));
        assert_contains(fault.unwrap_or_default(), cause);
    }
}

#[test]
fn a_value_that_no_reducer_reads_is_missed_all_the_same() {
    let mut fixture = Fixture::new();
    let hash = string(&fixture.streams[3][10]["with"]["prompt"]["stored"]["hash"]);
    fixture.values.retain(|line| !line.contains(&hash));
    let fault = fixture.fault(&fixture.streams[3], false).unwrap();
    assert_contains(fault, &format!("event 11: value {hash} is missing"));
}
