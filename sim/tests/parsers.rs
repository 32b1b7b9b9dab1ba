//! Generated and mangled input for each parser. None may panic, and each must finish in a small
//! stack, with memory and work in proportion to its input.

use std::sync::LazyLock;

use midrun_app::{VerifyOptions, verify_export};
use midrun_core::json::{canonical_string, to_canonical};
use midrun_core::log::Patch;
use midrun_core::log::fact::Host;
use midrun_core::workflow::schema::Schema;
use midrun_core::workflow::settings::assignments;
use midrun_core::workflow::{Definition, File, Finder, load};
use midrun_runtime::driver::{TickMode, Wait};
use midrun_sim::plan::{Kind, Node, Plan};
use midrun_sim::request::{Edit, Request, Who};
use midrun_sim::rig::{Ask, Rig};
use midrun_sim::user::User;
use midrun_sim::workflow::definition;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

const WORKFLOWS: [&str; 3] = [
    include_str!("../../workflows/review.yaml"),
    include_str!("../../workflows/monitor.yaml"),
    include_str!("../../examples/live-settings.yaml"),
];
const PATCH: &str = r#"[{"op":"add","path":"/a/0","value":[1.5,{"b":"c"}]},{"op":"move","from":"/a~1b","path":""}]"#;
const ASSIGNMENTS: [&str; 3] = ["/a/-=some text", r#"/a/0:={"n": [1, 2.5]}"#, "/b/c~1d=x:=y"];
const SPLINTERS: &[&str] = &[
    "{", "}", "[", "]", "(", "{{", "}}", "{%", ":", ": ", "- ", "\"", "'", "\\", "\n", "\r", "\t",
    "~", "/", "*summary", "&a ", "!!", "? ", "|", "é", "😀", "\u{feff}", "null", "1e999", "-", "0",
    "not ", "+1", ".a", "\\ud800", "=", ":=",
];

/// Cuts pieces out of a sample and pushes splinters in, some of them many times over.
fn mangled(samples: &[&str]) -> impl Strategy<Value = String> + use<> {
    let samples: Vec<String> = samples.iter().map(|&sample| sample.into()).collect();
    let edit = (
        any::<Index>(),
        0..12usize,
        select(SPLINTERS),
        prop_oneof![20 => 0..2usize, 1 => Just(3000)],
    );
    (select(samples), proptest::collection::vec(edit, 1..4)).prop_map(|(mut text, edits)| {
        for (at, cut, splinter, times) in edits {
            let start = text.floor_char_boundary(at.index(text.len() + 1));
            text.replace_range(
                start..text.floor_char_boundary(start + cut),
                &splinter.repeat(times),
            );
        }
        text
    })
}

/// Allocations stand in for time, since they can be counted exactly.
#[track_caller]
fn bounded<T>(text: &str, parse: impl FnOnce() -> T) -> T {
    // A schema's regular expression is bounded by its compiler, not by its length.
    let size = (text.len() + 50_000 * text.matches("pattern:").count()) as u64;
    let mut parsed = None;
    let used = allocation_counter::measure(|| parsed = Some(parse()));
    assert!(used.bytes_max < (4 << 20) + 400 * size, "{size} bytes took {used:?}");
    assert!(used.count_total < 100_000 + 20 * size, "{size} bytes took {used:?}");
    parsed.unwrap()
}

/// Every include is the file that names it.
struct Itself;

impl Finder for Itself {
    fn find(&self, _: &str, from: &File) -> midrun_core::Result<File> {
        Ok(from.clone())
    }
}

/// The export of a store whose one run has had a change and taken a few steps.
static EXPORT: LazyLock<String> = LazyLock::new(|| {
    let kinds = [Kind::Compute, Kind::Route, Kind::Include { scoped: true }];
    let plan = Plan(kinds.map(|kind| Node { kind, other: None }).into());
    let mut rig = Rig::new(definition(&plan, false), Host::Terminal, User { has_key: false });
    let run = rig.newest();
    let change = Request::Change { edit: Edit::Note, scope: None, expect: None };
    rig.request(&run, Ask { key: Some(1), ..Ask::new(Who::Model, change) }).unwrap();
    let session = rig.run(&run).conversation.session.clone();
    rig.take_over(&session, Wait::Never).unwrap().tick(TickMode::Work, 0).unwrap();
    let mut bytes = Vec::new();
    rig.app().export(None, &mut bytes, &|_| {}).unwrap();
    String::from_utf8(bytes).unwrap()
});

/// The export with one of its lines dropped, or written over by another.
fn export_with_a_wrong_line() -> impl Strategy<Value = String> {
    (any::<Index>(), any::<Option<Index>>()).prop_map(|(target, source)| {
        let mut lines: Vec<&str> = EXPORT.split_inclusive('\n').collect();
        let target = target.index(lines.len());
        lines[target] = source.map_or("", |source| *source.get(&lines));
        lines.concat()
    })
}

fn verifies(export: &str) -> bool {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, export).unwrap();
    let options = VerifyOptions { audit: true, ..VerifyOptions::default() };
    let report = bounded(export, || verify_export(file.path(), &options));
    report.is_ok_and(|report| report.damaged.is_empty())
}

fn events_in(export: &str) -> Vec<Value> {
    let lines = serde_json::Deserializer::from_str(export).into_iter::<Value>();
    lines.filter_map(|line| line.unwrap().get("event").cloned()).collect()
}

/// An assignment, as the manual says that it is read.
struct Typed {
    path: String,
    value: Value,
}

impl Typed {
    fn read(text: &str) -> Self {
        let (target, value) = text.split_once('=').unwrap();
        match target.strip_suffix(':') {
            Some(path) => Self { path: path.into(), value: serde_json::from_str(value).unwrap() },
            None => Self { path: target.into(), value: value.into() },
        }
    }

    /// What is at the path, in which a final `-` means the end of a list.
    fn find_in<'a>(&self, settings: &'a Value) -> Option<&'a Value> {
        if let Some(parent) = self.path.strip_suffix("/-")
            && let Some(Value::Array(items)) = settings.pointer(parent)
        {
            return items.last();
        }
        settings.pointer(&self.path)
    }
}

#[test]
fn the_unmangled_export_verifies() {
    assert!(verifies(&EXPORT));
    assert!(events_in(&EXPORT).len() > 5);
}

proptest! {
    #![proptest_config(Config {
        cases: 1500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_workflow_loads_or_has_diagnostics_that_point_into_it(text in mangled(&WORKFLOWS)) {
        let file = File { identity: "w".into(), label: "w".into(), bytes: text.clone().into() };
        match bounded(&text, || load(&file, &Itself)) {
            Ok(loaded) => prop_assert!(Definition::from_recorded(loaded.recorded().clone()).is_ok()),
            Err(error) => {
                for diagnostic in error.diagnostics() {
                    let (start, end) = diagnostic.span;
                    prop_assert!(text.contains(&diagnostic.excerpt[start..end]));
                    prop_assert!(!diagnostic.hint.is_empty());
                }
            }
        }
    }

    #[test]
    fn a_patch_that_is_accepted_reads_back_the_same(text in mangled(&[PATCH])) {
        if let Ok(patch) = bounded(&text, || Patch::parse(&text)) {
            prop_assert_eq!(serde_json::from_str::<Patch>(&to_canonical(&patch)).unwrap(), patch);
        }
    }

    #[test]
    fn an_assignment_that_applies_puts_the_typed_value_at_the_typed_path(
        text in mangled(&ASSIGNMENTS),
    ) {
        let mut settings = json!({"a": [0], "b": {}});
        if let Ok(patch) = bounded(&text, || assignments(&[&text], &settings))
            && patch.replay(&mut settings).is_ok()
        {
            let typed = Typed::read(&text);
            let found = typed.find_in(&settings).map(canonical_string);
            prop_assert_eq!(found, Some(canonical_string(&typed.value)));
        }
    }

    #[test]
    fn an_export_that_verifies_holds_exactly_the_events_of_the_original(
        text in prop_oneof![mangled(&[&EXPORT]), export_with_a_wrong_line()],
    ) {
        if verifies(&text) {
            prop_assert_eq!(events_in(&text), events_in(&EXPORT));
        }
    }

    #[test]
    fn a_schema_accepts_exactly_the_values_that_fit(text in mangled(&[r#"[1, 20, "three", 40]"#])) {
        let schema = Schema::new(json!({"items": {"anyOf": [{"minimum": 5}, {"const": 1}]}}));
        if let Ok(Value::Array(items)) = serde_json::from_str(&text) {
            let mut numbers = items.iter().filter_map(Value::as_f64);
            let fits = numbers.all(|number| number >= 5.0 || number == 1.0);
            let verdict = bounded(&text, || schema.validate(&items.into()));
            prop_assert_eq!(verdict.is_ok(), fits, "{:?}", verdict);
        }
    }
}
