//! Each kind of event in the stored fixture, forged in each simple way with its hashes in order.

use std::collections::BTreeMap;

use midrun_replay::{Inquiry, verify_export};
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
    let (leaf, within) = (pointer.trim_start_matches("/with/"), |name| format!("{pointer}/{name}"));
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
        Value::Null | Value::Array(_) => vec![],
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

/// An export of one stream, numbered and chained afresh.
fn export(values: &[&str], events: Vec<Value>) -> String {
    let (stream, length, mut head) = (events[0]["stream"].clone(), events.len(), [0; 32]);
    let header = json!({"export": "midrun", "format": 1, "release": "0", "run": stream});
    let mut text = format!("{header}\n{}\n", values.join("\n"));
    let hex = |hash| blake3::Hash::from_bytes(hash).to_string();
    for (mut event, number) in events.into_iter().zip(1..) {
        event["number"] = json!(number);
        head = blake3::hash(&[&head, event.to_string().as_bytes()].concat()).into();
        text += &format!("{}\n", json!({"hash": hex(head), "event": event}));
    }
    let end = json!({"stream": stream, "length": length, "head": hex(head)});
    text + &json!({"streams": [end], "values": values.len()}).to_string()
}

/// What sets an event apart from others of its type.
fn sort(event: &Value) -> String {
    let with = &event["with"];
    let details = [&with["step"]["kind"], &with["result"]["outcome"], &with["status"]];
    let details = details.into_iter().filter_map(Value::as_str).map(|it| format!(" {it}"));
    let (kind, by) = (string(&event["type"]), string(&event["actor"]["type"]));
    format!("{kind}{}, by {by}", details.collect::<String>())
}

/// The snapshot lists what `verify` lets through, and whether `audit` or only an anchor exposes it.
#[test]
fn each_forgery_is_exposed_as_early_as_it_can_be() {
    let sandbox = Sandbox::of_fixture();
    let (mut streams, mut report) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
    let whole = sandbox.text("export");
    let member = |line: &str, name| serde_json::from_str::<Value>(line).unwrap().get(name).cloned();
    let values: Vec<_> = whole.lines().filter(|line| member(line, "value").is_some()).collect();
    for event in whole.lines().filter_map(|line| member(line, "event")) {
        let (stream, sort) = (string(&event["stream"]), sort(&event));
        let events = streams.entry(stream.clone()).or_default();
        events.push(event);
        let passes = |audit| {
            let inquiry = Inquiry { audit, ..Inquiry::default() };
            let faults = verify_export(&sandbox.path("export"), &inquiry).unwrap().damaged;
            faults.iter().flat_map(|fault| &fault.stream).all(|id| id.as_str() != stream)
        };
        report.entry(sort).or_insert_with(|| {
            let mut exposed = [String::new(), String::new()];
            for (name, history) in forgeries(events) {
                sandbox.write("export", export(&values, history));
                if passes(false) {
                    exposed[usize::from(passes(true))] += &format!(" {name}");
                }
            }
            exposed
        });
    }
    let row = |(sort, [audit, anchor]): (_, [String; 2])| {
        format!("{sort}\n  audit:{audit}\n  anchor:{anchor}\n")
    };
    insta::assert_snapshot!(report.into_iter().map(row).collect::<String>());
}
