//! Texts, templates, schemas and patches: the small rules that no workflow is needed for.

use midrun_core::json;
use midrun_core::log::Patch;
use midrun_core::log::{Actor, ActorType};
use midrun_core::log::{NewValues, Payload, Values};
use midrun_core::time::{Millis, Timestamp};
use midrun_core::workflow::Definition;
use midrun_core::workflow::schema::Schema;
use midrun_core::workflow::settings::Settings;
use midrun_core::workflow::template::{Expr, Names, Template};
use midrun_core::{Code, Hash, text};
use serde_json::{Value, from_value, json};

fn names() -> Names {
    let mut names = Names::default();
    let mut outputs = Names::default();
    outputs.insert("a", json!({"x": 1, "y": [2.5]}));
    names.nest("outputs", outputs);
    names
}

fn evaluate(source: &str) -> Result<Value, String> {
    from_value::<Expr>(source.into()).unwrap().evaluate(&names(), &Default::default())
}

#[test]
fn an_expression_yields_json() {
    for (source, expected) in [
        ("outputs", json!({"a": {"x": 1, "y": [2.5]}})),
        ("[4 / 2, 9007199254740993]", json!([2, 9_007_199_254_740_993u64])),
    ] {
        assert_eq!(evaluate(source), Ok(expected), "{source}");
    }
}

#[test]
fn an_expression_names_what_it_could_not_find() {
    assert_eq!(
        evaluate("outputs.a.z_1.w").unwrap_err(),
        "`outputs.a.z_1.w` uses an undefined value"
    );
}

#[test]
fn an_infinite_result_is_refused() {
    assert!(evaluate("1e308 * 10").unwrap_err().contains("not a finite number"));
}

#[test]
fn a_template_meets_keys_in_the_same_order_however_they_were_added() {
    let mut names = Names::default();
    names.insert("it", json!({"z": {"y": 1, "b": 1}, "a": 1}));
    let keys = from_value::<Expr>("[it | list, it.z | list]".into())
        .unwrap()
        .evaluate(&names, &Default::default());
    assert_eq!(keys, Ok(json!([["a", "z"], ["b", "y"]])));
}

#[test]
fn a_value_that_a_template_nests_without_end_is_refused() {
    for wrapped in ["[it.value]", "{'k': it.value}"] {
        let nest = |levels: usize| {
            let source = format!(
                "{{% set it = namespace(value=1) %}}{{% for _ in range({levels}) %}}\
                 {{% set it.value = {wrapped} %}}{{% endfor %}}{{{{ it.value }}}}"
            );
            from_value::<Template>(source.into()).unwrap().render(&names(), &Default::default())
        };
        assert!(nest(64).is_ok(), "{wrapped}");
        assert!(nest(65).unwrap_err().contains("too deep"), "{wrapped}");
    }
}

#[test]
fn an_expression_reaches_only_the_members_that_it_names() {
    let expr = from_value::<Expr>("[outputs.a.x, visits]".into()).unwrap();
    let reads = expr.reads();
    assert_eq!(["outputs", "visits", "input"].map(|root| reads.uses(root)), [true, true, false]);
    let members = [("outputs", "a"), ("outputs", "b"), ("visits", "b"), ("results", "a")];
    assert_eq!(members.map(|(root, name)| reads.reaches(root, name)), [true, false, true, false]);
}

#[test]
fn a_long_text_loses_the_middle_of_its_insertions_and_none_of_its_own_words() {
    let mut names = Names::default();
    names.insert("log", json!("x".repeat(2000)));
    let words = "Read this. ".repeat(20);
    let template = from_value::<Template>(format!("{words}{{{{ log }}}}{words}").into()).unwrap();
    let rendered = template.render(&names, &Default::default()).unwrap();
    let mut new_values = NewValues::default();
    let stored = new_values.text(&rendered.text, rendered.insertions);
    assert_eq!(stored.load(&new_values, rendered.text.len()).unwrap(), rendered.text);
    for budget in [3 * words.len(), 1000] {
        let cut = stored.load(&new_values, budget).unwrap();
        assert!((budget - 1..=budget).contains(&cut.len()), "{cut}");
        let middle = cut.strip_prefix(&words).and_then(|rest| rest.strip_suffix(&words)).unwrap();
        assert!(middle.contains(&format!("midrun value {}", stored.0[1].hash().unwrap())));
    }
}

#[test]
fn only_a_large_value_leaves_its_event() {
    let mut new_values = NewValues::default();
    assert!(matches!(new_values.payload("x".repeat(126).into()), Payload::Value(_)));
    let large = Value::from("x".repeat(127));
    assert_eq!(
        new_values.payload(large.clone()),
        Payload::Stored { bytes: 129, hash: Hash::of_value(&large) }
    );
    assert_eq!(*new_values.value(Hash::of_value(&large)).unwrap(), large);
}

#[test]
fn defaults_are_filled_in_at_any_depth() {
    let schema =
        Schema::new(json!({"properties": {"kept": {"default": 1}, "next": {"$ref": "#"}}}));
    let mut value = json!({"kept": 2, "next": {"next": {}}});
    schema.fill_defaults(&mut value).unwrap();
    assert_eq!(value, json!({"kept": 2, "next": {"kept": 1, "next": {"kept": 1}}}));
}

#[test]
fn a_flaw_is_placed_unless_it_is_in_the_whole() {
    let schema = Schema::new(json!({"type": "array", "items": {"type": "string"}}));
    assert_eq!(schema.validate(&json!(1)).unwrap_err(), "1 is not of type \"array\"");
    assert_eq!(schema.validate(&json!([1])).unwrap_err(), "at /0, 1 is not of type \"string\"");
}

fn every_operation() -> Value {
    json!([
        {"op": "test", "path": "/a", "value": null},
        {"op": "add", "path": "/b", "value": 1},
        {"op": "replace", "path": "/c", "value": 1},
        {"op": "copy", "from": "/a", "path": "/d"},
        {"op": "move", "from": "/e", "path": "/f"},
        {"op": "remove", "path": "/g"},
    ])
}

#[test]
fn every_operation_is_read_back_as_it_was_recorded() {
    let operations = every_operation();
    let patch = Patch::from_value(operations.clone()).unwrap();
    assert_eq!(from_value::<Patch>(operations).unwrap(), patch);
}

#[test]
fn a_patch_lists_the_paths_that_it_changes() {
    let patch = Patch::from_value(every_operation()).unwrap();
    assert_eq!(text::list(patch.written_paths()), "/b, /c, /d, /e, /f, /g");
    assert_eq!(patch.first_written_path(), "/b");
}

#[test]
fn an_overlay_merges_maps_and_replaces_the_rest() {
    let mut base = json!({"map": {"a": 1, "b": 1}, "list": [1]});
    json::overlay(&mut base, json!({"map": {"b": 2}, "list": [2]}));
    assert_eq!(base, json!({"map": {"a": 1, "b": 2}, "list": [2]}));
}

#[test]
fn a_negative_number_is_an_integer_only_if_it_is_whole() {
    assert_eq!(
        json::parse("[-1.5, -1.0, -0.0, 1e19]", Code::Usage),
        Ok(json!([-1.5, -1, 0, 10u64.pow(19)]))
    );
}

#[test]
fn an_abbreviation_shows_as_many_members_as_fit() {
    let long = "x".repeat(100);
    let value = json!({"a": long, "bb": long, "c": 1});
    assert_eq!(
        json::abbreviate(&value, 60),
        r#"{"a":"xxxxxxxxxxxxxxxxx…,"bb":"xxxxxxxxxxxxxxxxx…,"c":1}"#
    );
    let many: Value = (0..100).map(|n| (format!("{n:02}"), 0)).collect();
    assert_eq!(json::abbreviate(&many, 32), r#"{"00":0,"01":0,"02":0,"03":0,…"#);
}

#[test]
fn a_suggestion_completes_a_name_only_from_four_letters() {
    assert_eq!(text::suggest("Inst", ["instructions"]), "did you mean `instructions`?");
    assert_eq!(text::suggest("ins", ["instructions"]), "choose from: instructions");
}

#[test]
fn only_a_count_of_one_is_singular() {
    assert_eq!([1, 2].map(|n| text::count(n, "step")), ["1 step", "2 steps"]);
}

#[test]
fn times_are_written_for_people() {
    let start = Timestamp(1_800_000_000_000);
    assert_eq!(start.to_string(), "2027-01-15T08:00:00Z");
    assert_eq!(start.plus(Millis(90_000)).since(start).to_string(), "1m 30s");
}

#[test]
fn times_stay_within_what_can_be_written() {
    let latest = Timestamp(1_800_000_000_000).plus(Millis(u64::MAX));
    assert_eq!(latest.to_string(), "9999-12-31T23:59:59Z");
}

#[test]
fn a_patch_that_grows_too_large_is_faulted_where_it_first_did() {
    let rules = json!([{"path": "", "read": ["human"], "add": ["human"]}]);
    let settings: Settings = from_value(json!({"initial": {}, "rules": rules})).unwrap();
    let patch = json!([{"op": "copy", "from": "/a", "path": "/b"}, {"op": "test", "path": "/c", "value": 1}]);
    let value = json!({"a": "x".repeat(150 << 10), "c": 1});
    let human = Actor::new(ActorType::Human, "");
    let refusal =
        settings.judge(&value.into(), &Patch::from_value(patch).unwrap(), &human).unwrap_err();
    assert_eq!((refusal.error.code(), &*refusal.path), (Code::LimitExceeded, "/b"));
}

#[test]
fn a_recorded_definition_is_whole_and_has_no_cycle() {
    let part = |node| json!({"includes": {"a": 0}, "workflow": {"name": "w", "start": "a", "nodes": {"a": node}}});
    let leaf = part(json!({"compute": 1}));
    let including = part(json!({"include": {"workflow": "w"}}));
    assert!(Definition::from_recorded(json!([leaf, including])).is_ok());
    for recorded in [json!([]), json!([including]), json!([part(json!({}))])] {
        let error = Definition::from_recorded(recorded.clone()).unwrap_err();
        assert_eq!(error.code(), Code::Corrupt, "{recorded}");
    }
}
