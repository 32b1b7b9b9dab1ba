//! No accepted patch alters or reads a place that its actor may not. The check is written apart from
//! the rules: it applies the operation itself, and then looks at every rule's place.

use std::cell::Cell;
use std::sync::Arc;

use midrun_core::log::Patch;
use midrun_core::log::{Actor, ActorType};
use midrun_core::workflow::settings::Settings;
use midrun_core::{Code, Hash, limits};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

type Path = Vec<String>;
type Permissions = Vec<&'static str>;
type Rules = Vec<(Path, Permissions)>;
/// The op, its source, its target and its value.
type Operation = (&'static str, Index, Index, Value);

fn values() -> impl Strategy<Value = Value> {
    (0..3).prop_map(Value::from).prop_recursive(3, 14, 3, |inner| {
        let members = btree_map(select(&["a", "ab", "0"][..]), inner.clone(), 0..4);
        prop_oneof![vec(inner, 0..4).prop_map(Value::from), members.prop_map(Value::from_iter)]
    })
}

/// Every place in the value, and the places just beside and below each that are empty.
fn places(value: &Value, at: &Path, all: &mut Vec<Path>) {
    all.push(at.clone());
    let tokens = match value {
        Value::Array(items) => (0..=items.len()).map(|index| index.to_string()).collect(),
        Value::Object(_) => vec!["a".into(), "ab".into(), "0".into()],
        _ => vec![],
    };
    for token in tokens {
        let child = value.pointer(&format!("/{token}")).unwrap_or(&Value::Null);
        places(child, &[at.clone(), vec![token]].concat(), all);
    }
}

fn pointer(path: impl AsRef<[String]>) -> String {
    path.as_ref().iter().map(|token| format!("/{token}")).collect()
}

/// Applies an operation with the library alone.
fn apply(value: &mut Value, operation: &Value) -> Result<(), json_patch::PatchError> {
    json_patch::patch(value, &[serde_json::from_value(operation.clone()).unwrap()])
}

/// What is wrong with having let this operation turn `before` into `after`.
fn objection(
    rules: &Rules,
    op: &str,
    from: &Path,
    to: &Path,
    before: &Value,
    after: &Value,
) -> Option<String> {
    let deciding = |path: &Path| {
        rules.iter().filter(|(at, _)| path.starts_with(at)).max_by_key(|(at, _)| at.len())
    };
    let may = |path: &Path, permission: &str| {
        deciding(path).is_some_and(|(_, held)| held.contains(&permission))
    };
    let read = if op == "test" { Some(to) } else { matches!(op, "copy" | "move").then_some(from) };
    let readable = |path: &Path| {
        may(path, "read")
            && rules.iter().all(|(at, held)| !at.starts_with(path) || held.contains(&"read"))
    };
    if read.is_some_and(|path| !readable(path)) || (op == "move" && !may(from, "remove")) {
        return Some("the source".into());
    }
    let mut middle = before.clone();
    if op == "move" {
        apply(&mut middle, &json!({"op": "remove", "path": pointer(from)})).ok()?;
    }
    let in_array = to
        .split_last()
        .is_some_and(|(_, parent)| middle.pointer(&pointer(parent)).is_some_and(Value::is_array));
    let own = match op {
        "test" => "read",
        "remove" | "replace" => op,
        _ if !in_array && middle.pointer(&pointer(to)).is_some() => "replace",
        _ => "add",
    };
    if !may(to, own) {
        return Some(format!("{own} at its own path"));
    }
    let is_above = |at: &Path| to.starts_with(at) || (op == "move" && from.starts_with(at));
    rules.iter().filter(|(at, _)| !is_above(at)).find_map(|(at, held)| {
        let needed = match (before.pointer(&pointer(at)), after.pointer(&pointer(at))) {
            (old, new) if old == new => return None,
            (None, _) => "add",
            (_, None) => "remove",
            _ => "replace",
        };
        (!held.contains(&needed)).then(|| format!("{needed} at {}", pointer(at)))
    })
}

fn settings(rules: &Rules) -> Settings {
    let rule = |(at, held): &(Path, Vec<&str>)| {
        Value::from_iter(
            held.iter()
                .map(|permission| (*permission, json!(["session"])))
                .chain([("path", json!(pointer(at)))]),
        )
    };
    serde_json::from_value(
        json!({"initial": null, "rules": rules.iter().map(rule).collect::<Vec<_>>()}),
    )
    .unwrap()
}

const ALL: &[&str] = &["read", "add", "remove", "replace"];
const OPS: &[&str] = &["add", "remove", "replace", "move", "copy", "test"];

fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })
}

#[test]
fn no_accepted_patch_alters_or_reads_what_its_actor_may_not() {
    let rules = vec((any::<Index>(), subsequence(ALL, 0..=4)), 0..4);
    let operations = vec((select(OPS), any::<Index>(), any::<Index>(), values()), 1..4);
    let accepted = Cell::new(0);
    let refused_for_side_effects = Cell::new(0);
    let case = |(value, open_root, rules, operations): (
        Value,
        bool,
        Vec<(Index, Permissions)>,
        Vec<Operation>,
    )| {
        let mut all = Vec::new();
        places(&value, &vec![], &mut all);
        let mut rules: Rules =
            rules.into_iter().map(|(at, held)| (at.get(&all).clone(), held)).collect();
        rules.extend(open_root.then(|| (vec![], ALL.to_vec())));
        rules.sort();
        rules.dedup_by(|a, b| a.0 == b.0);
        let mut current = value.clone();
        let mut patch = Vec::new();
        for (op, from, to, written) in operations {
            let from = from.get(&all);
            let to = to.get(&all);
            let mut operation = json!({"op": op, "path": pointer(to)});
            match op {
                "move" | "copy" => operation["from"] = pointer(from).into(),
                "test" => {
                    operation["value"] = current.pointer(&pointer(to)).cloned().unwrap_or_default()
                }
                "add" | "replace" => operation["value"] = written,
                _ => {}
            }
            patch.push(operation.clone());
            let before = current.clone();
            let mut memo = midrun_core::json::Memo::default();
            memo.write(&before, &mut vec![]);
            let applied = apply(&mut current, &operation);
            let verdict = settings(&rules).judge(
                &Arc::new(value.clone()),
                &Patch::from_value(json!(patch)).unwrap(),
                &Actor::new(ActorType::Session, ""),
            );
            match verdict {
                Ok(hash) => {
                    accepted.set(accepted.get() + 1);
                    let last = Patch::from_value(json!([operation])).unwrap();
                    for path in last.written_paths() {
                        memo.forget(path);
                    }
                    let mut rewritten = Vec::new();
                    memo.write(&current, &mut rewritten);
                    prop_assert!(applied.is_ok());
                    prop_assert_eq!(hash, Hash::of_value(&current));
                    prop_assert_eq!(hash, Hash::of(&rewritten), "the memoised form differs");
                    prop_assert_eq!(
                        objection(&rules, op, from, to, &before, &current),
                        None,
                        "{:?} {}",
                        rules,
                        operation
                    );
                }
                Err(refusal) => {
                    // Only a move is judged more strictly than this check asks.
                    let was_due = applied.is_err()
                        || op == "move"
                        || objection(&rules, op, from, to, &before, &current).is_some();
                    prop_assert!(was_due, "{:?} {}: {}", rules, operation, refusal.error);
                    if refusal.error.message().contains("it would also") {
                        refused_for_side_effects.set(refused_for_side_effects.get() + 1);
                    }
                    break;
                }
            }
        }
        Ok(())
    };
    runner(30_000)
        .run(&(values(), proptest::bool::weighted(0.8), rules, operations), case)
        .unwrap();
    // The cases must reach both verdicts often, or the property says little.
    assert!(accepted.get() > 5000, "{accepted:?}");
    assert!(refused_for_side_effects.get() > 200, "{refused_for_side_effects:?}");
}

#[test]
fn the_size_limit_is_exact_after_any_operations() {
    let case = |(value, operations): (Value, Vec<Operation>)| {
        let mut all = Vec::new();
        let mut patch = Vec::new();
        places(&value, &vec!["v".into()], &mut all);
        let start = json!({"v": value, "pad": ""});
        let mut current = start.clone();
        let mut peak = 0;
        for (op, from, to, written) in operations {
            let mut operation = json!({"op": op, "path": pointer(to.get(&all)), "from": pointer(from.get(&all)), "value": written});
            operation.as_object_mut().unwrap().retain(|name, _| match name.as_str() {
                "from" => matches!(op, "move" | "copy"),
                "value" => !matches!(op, "move" | "copy" | "remove"),
                _ => true,
            });
            if apply(&mut current, &operation).is_ok() {
                patch.push(operation);
                peak = peak.max(current.to_string().len());
            }
        }
        let Ok(patch) = Patch::from_value(patch.into()) else { return Ok(()) };
        for (over, expected) in [(0, None), (1, Some(Code::LimitExceeded))] {
            let padded =
                json!({"v": start["v"], "pad": "x".repeat(limits::SETTINGS.max + over - peak)});
            let verdict = settings(&vec![(vec![], ALL.to_vec())]).judge(
                &Arc::new(padded),
                &patch,
                &Actor::new(ActorType::Session, ""),
            );
            prop_assert_eq!(verdict.err().map(|refusal| refusal.error.code()), expected);
        }
        Ok(())
    };
    runner(120)
        .run(&(values(), vec((select(OPS), any::<Index>(), any::<Index>(), values()), 1..12)), case)
        .unwrap();
}
