//! Generated and mangled input for each parser. None may panic, and each must finish in a small
//! stack, with memory and work in proportion to its input.

use midrun_core::fact::Host;
use midrun_core::schema::Schema;
use midrun_core::settings::{Patch, assignments};
use midrun_core::workflow::{File, Finder, load};
use midrun_replay::{Inquiry, export, verify_export};
use midrun_runtime::driver::{Aim, Wait};
use midrun_sim::plan::{Edit, Kind, Node, Plan, Request, Who};
use midrun_sim::rig::Rig;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

const WORKFLOWS: [&str; 3] = [
    include_str!("../../workflows/review.yaml"),
    include_str!("../../workflows/monitor.yaml"),
    include_str!("../../examples/live-settings.yaml"),
];
const SPLINTERS: &[&str] = &[
    "{", "}", "[", "]", "(", "{{", "}}", "{%", ":", ": ", "- ", "\"", "'", "\\", "\n", "\r", "\t",
    "~", "/", "*summary", "&a ", "!!", "? ", "|", "é", "😀", "\u{feff}", "null", "1e999", "-", "0",
    "not ", "+1", ".a", "\\ud800", "=", ":=",
];

/// Cuts pieces out of a sample and pushes splinters in, some of them many times over.
fn mangled(samples: Vec<String>) -> impl Strategy<Value = String> {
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
    let (mut parsed, size) =
        (None, (text.len() + 50_000 * text.matches("pattern:").count()) as u64);
    let used = allocation_counter::measure(|| parsed = Some(parse()));
    assert!(used.bytes_max < (4 << 20) + 400 * size, "{size} bytes took {used:?}");
    assert!(used.count_total < 100_000 + 20 * size, "{size} bytes took {used:?}");
    parsed.unwrap()
}

struct Itself;

impl Finder for Itself {
    fn find(&self, _: &str, from: &File) -> midrun_core::Result<File> {
        Ok(from.clone())
    }
}

fn sound_export() -> String {
    let plan = Plan(
        [Kind::Compute, Kind::Route, Kind::Include { scoped: true }]
            .map(|kind| Node { kind, other: None })
            .into(),
    );
    let mut rig = Rig::new(plan.definition(false), Host::Terminal);
    rig.request(
        0,
        Who::Model,
        Some(1),
        Request::Change { edit: Edit::Note, scope: None, expect: None },
    )
    .unwrap();
    let mut owner = rig.take_over(Wait::Never).unwrap();
    rig.tick(&mut owner, Aim::Work, 0).unwrap();
    let mut bytes = Vec::new();
    export(rig.store().reader(), None, &mut bytes, &|_| {}).unwrap();
    String::from_utf8(bytes).unwrap()
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_workflow_loads_or_has_diagnostics_that_point_into_it(text in mangled(WORKFLOWS.map(String::from).into())) {
        let file = File { identity: "w".into(), label: "w".into(), bytes: text.clone().into() };
        match bounded(&text, || load(&file, &Itself)) {
            Ok(definition) => prop_assert!(midrun_core::workflow::Definition::from_recorded(definition.recorded().clone()).is_ok()),
            Err(error) => for diagnostic in error.diagnostics() {
                prop_assert!(text.contains(&diagnostic.excerpt[diagnostic.span.0..diagnostic.span.1]) && !diagnostic.hint.is_empty());
            },
        }
    }

    #[test]
    fn a_patch_that_is_accepted_reads_back_the_same(
        text in mangled(vec![r#"[{"op":"add","path":"/a/0","value":[1.5,{"b":"c"}]},{"op":"move","from":"/a~1b","path":""}]"#.into()]),
    ) {
        if let Ok(patch) = bounded(&text, || Patch::parse(&text)) {
            prop_assert_eq!(serde_json::from_str::<Patch>(&midrun_core::json::to_canonical(&patch)).unwrap(), patch);
        }
    }

    #[test]
    fn an_assignment_is_one_operation_or_an_error(text in mangled(vec!["/a/-=text".into(), r#"/a/0:={"n":[1]}"#.into()])) {
        let patch = bounded(&text, || assignments(&[&text], &json!({"a": [0]})));
        prop_assert!(patch.ok().is_none_or(|patch| patch.operations().len() == 1));
    }

    #[test]
    fn an_export_verifies_only_with_all_its_events(text in mangled(vec![sound_export()])) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &text).unwrap();
        let report = bounded(&text, || verify_export(file.path(), &Inquiry { audit: true, ..Inquiry::default() }));
        prop_assert!(report.ok().is_none_or(|report| !report.damaged.is_empty() || report.events == 9));
    }
}

#[test]
fn a_value_that_fits_its_schema_is_checked_without_allocating() {
    let schema = Schema::new(json!({"items": {"anyOf": [{"type": "string"}, {"minimum": 0}]}}));
    let value = json!([1, 2, "three"]);
    schema.validate(&value).unwrap();
    assert_eq!(allocation_counter::measure(|| schema.validate(&value).unwrap()).count_total, 0);
}
