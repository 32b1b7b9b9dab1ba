//! The bytes that are hashed. If a golden value here changes, stored logs no longer verify.

use midrun_core::actor::{Actor, ActorType};
use midrun_core::chain::Head;
use midrun_core::event::{Event, Request};
use midrun_core::fact::{Change, Fact};
use midrun_core::id::{FollowUpId, MessageId, NodePath, RequestId, RunId, ScopeId, effect_key};
use midrun_core::settings::Patch;
use midrun_core::time::Timestamp;
use midrun_core::{Code, Hash, json};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

#[test]
fn the_documented_event_has_the_documented_hash() {
    let stream = RunId::new(0x0123_4567_89ab_cdef);
    let fact = Fact::SettingsChanged(Change {
        after: Hash::of_value(&json!({"merge": "forbid"})),
        before: Hash::of_value(&json!({"merge": "ask"})),
        change: 1,
        patch: Patch::parse(r#"[{"op": "replace", "path": "/merge", "value": "forbid"}]"#).unwrap(),
        running: None,
        scope: ScopeId::new(&stream, "", 1),
    });
    let (actor, request) =
        (Actor::new(ActorType::Human, "root"), Some(Request::new("k".into(), &"content")));
    let event = Event {
        actor,
        at: Timestamp(1_800_000_000_000),
        number: 1,
        request,
        source: "cli".into(),
        stream: stream.clone(),
        fact,
    };
    let (record, body) = Head::default().seal(event);
    let page = include_str!("../../docs/log-format.md");
    assert!(
        page.contains(&body) && page.contains(&record.hash.to_string()),
        "{body}\n{}",
        record.hash
    );
    assert_eq!(Head::default().follow(&stream, record.hash, body.as_bytes()).unwrap(), record);
}

#[test]
fn derived_ids_never_change() {
    let (run, node) = (RunId::new(0x0123_4567_89ab_cdef), NodePath::new("review", "fix"));
    let digits =
        |text: &str, count: usize| blake3::hash(text.as_bytes()).to_hex()[..count].to_owned();
    let keyed = FollowUpId::new(&run, Some(&"k".into()), 2);
    assert_eq!(keyed.as_str(), format!("follow-up-{}", digits(&format!("{run} request k"), 40)));
    assert_eq!(keyed.short(), &keyed.as_str()[..18]);
    assert_eq!(
        FollowUpId::new(&run, None, 2).as_str(),
        format!("follow-up-{}", digits(&format!("{run} order 2"), 40))
    );
    assert_eq!(effect_key(&run, &node, 2, 3), digits(&format!("{run} review/fix 2 3"), 32));
    assert_eq!(RequestId::new(&run, 2).as_str(), "req-01234567-2");
    assert_eq!(MessageId::new(&run, 2).as_str(), "run-0123456789abcdef/2");
}

#[test]
fn a_stream_that_ends_elsewhere_is_faulted_at_the_first_event_in_question() {
    let head = |length, byte| Head { hash: Hash([byte; 32]), length };
    for (read, recorded, number) in [(head(3, 1), head(3, 2), 3), (head(3, 1), head(9, 1), 4)] {
        let error = read.ends_at(&RunId::INDEX, recorded).unwrap_err().to_string();
        let expected = format!(
            "index, event {number}: the end of the stream: expected event {}",
            recorded.length
        );
        assert!(error.starts_with(&expected), "{error}");
    }
}

#[test]
fn an_unreadable_event_says_what_belongs_there() {
    let hash = r#"{"actor":{"type":"human"},"at":0,"number":1,"source":"","stream":"index",
        "type":"run-indexed","with":{"hash":1}}"#;
    for (body, expected) in [("1", "an event in canonical form"), (hash, "64 hex digits")] {
        let error = midrun_core::chain::read(body.as_bytes()).unwrap_err();
        assert!(error.message().contains(expected), "{error}");
    }
}

fn values() -> impl Strategy<Value = Value> {
    let text = "[a\"\\\\\u{0}\u{1f}\u{7f}é\u{d7ff}\u{e000}\u{fb33}\u{ffff}😀]{0,3}";
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        (-1e15..1e15, -30..0)
            .prop_map(|(digits, exponent): (f64, i32)| (digits * 10f64.powi(exponent)).into()),
        text.prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 40, 6, move |inner| {
        prop_oneof![
            proptest::collection::vec(inner.clone(), 0..6).prop_map(Value::from),
            proptest::collection::btree_map(text, inner, 0..6).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_canonical_form_agrees_with_another_implementation_and_reads_back(value in values()) {
        let text = json::canonical_string(&value);
        prop_assert_eq!(&text, &serde_json_canonicalizer::to_string(&value).unwrap());
        prop_assert_eq!(json::canonical_len(&value), text.len());
        prop_assert_eq!(json::canonical_string(&json::parse(&text, Code::Usage).unwrap()), text);
    }

    #[test]
    fn a_sketch_keeps_to_its_budget(value in values(), budget in 3..80usize) {
        prop_assert!(json::sketch(&value, budget).len() <= budget);
    }
}
