//! The bytes that are hashed. If a golden value here changes, stored logs no longer verify.

use json_patch::jsonptr::PointerBuf;
use midrun_core::log::Patch;
use midrun_core::log::chain::Head;
use midrun_core::log::fact::{Change, Fact};
use midrun_core::log::{Actor, ActorType, KnownReplacements};
use midrun_core::log::{
    Event, FollowUpId, KeyedRequest, MessageId, NodePath, RequestId, RunId, ScopeId, effect_key,
};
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
    let actor = Actor::new(ActorType::Human, "root");
    let request = Some(KeyedRequest::new("k".into(), &"content"));
    let event = Event {
        signature: None,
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
    assert_eq!(
        Head::default()
            .follow(&stream, record.hash, body.as_bytes(), &KnownReplacements::default())
            .unwrap(),
        (record, None)
    );
}

#[test]
fn derived_ids_never_change() {
    let run = RunId::new(0x0123_4567_89ab_cdef);
    let node = NodePath::new("review", "fix");
    let digits = |text: &str, count: usize| {
        blake3::hash(format!("{run} {text}").as_bytes()).to_hex()[..count].to_owned()
    };
    let keyed = FollowUpId::new(&run, Some(&"k".into()), 2);
    let unkeyed = FollowUpId::new(&run, None, 2);
    for (what, id, expected) in [
        ("keyed follow-up", keyed.to_string(), format!("follow-up-{}", digits("request k", 40))),
        ("short follow-up", keyed.short().into(), format!("follow-up-{}", digits("request k", 8))),
        ("follow-up", unkeyed.to_string(), format!("follow-up-{}", digits("order 2", 40))),
        ("effect key", effect_key(&run, &node, 2, 3), digits("review/fix 2 3", 32)),
        ("request", RequestId::new(&run, 2).to_string(), "req-01234567-2".into()),
        ("message", MessageId::new(&run, 2).to_string(), "run-0123456789abcdef/2".into()),
    ] {
        assert_eq!(id, expected, "{what}");
    }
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
        let error = midrun_core::log::chain::read(body.as_bytes()).unwrap_err();
        assert!(error.message().contains(expected), "{body}: {error}");
    }
}

#[test]
fn an_event_parses_whatever_the_order_of_its_keys() {
    let mut members = [
        r#""actor":{"name":"ada","type":"human"}"#,
        r#""at":5"#,
        r#""number":2"#,
        r#""request":{"digest":"d","id":"k"}"#,
        r#""source":"cli""#,
        r#""stream":"run-1""#,
        r#""type":"message-sent""#,
        r#""with":{"message":3,"turn":true}"#,
    ];
    let parse = |members: &[&str]| {
        let text = format!("{{{}}}", members.join(","));
        serde_json::from_str::<Event>(&text).unwrap_or_else(|error| panic!("{text}: {error}"))
    };
    let expected = parse(&members);
    assert_eq!(expected.fact, Fact::MessageSent { message: 3, turn: true });
    // These orders put each key in every place, and on both sides of every other key.
    for _ in 0..2 {
        for _ in 0..members.len() {
            members.rotate_left(1);
            assert_eq!(parse(&members), expected, "{members:?}");
        }
        members.reverse();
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
    fn the_memoised_canonical_form_is_always_the_plain_one(
        mut value in values(),
        edits in proptest::collection::vec((proptest::option::weighted(0.8, "[a/~]"), values()), 0..8),
    ) {
        let mut memo = json::Memo::default();
        memo.write(&value, &mut Vec::new());
        for (member, written) in edits {
            match member {
                Some(name) if value.is_object() => {
                    memo.forget(&PointerBuf::from_tokens([name.as_str()]));
                    value[name] = written;
                }
                _ => {
                    memo.forget(&PointerBuf::root());
                    value = written;
                }
            }
            let mut memoised = Vec::new();
            memo.write(&value, &mut memoised);
            prop_assert_eq!(memoised, json::canonical(&value));
        }
    }

    #[test]
    fn an_abbreviation_keeps_to_its_budget(value in values(), budget in 3..80usize) {
        prop_assert!(json::abbreviate(&value, budget).len() <= budget);
    }
}
