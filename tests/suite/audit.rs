//! Exports, forgeries, anchors, and the upkeep of a store.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::outsider;
use crate::support::As::{Controller, Human, Model};
use crate::support::forger::{forge, put, rechain};
use crate::support::*;

const SHIP: &str = r#"
    gate: { route: settings.merge, cases: { allow: merge, ask: approve, forbid: done } }
    approve: { checkpoint: { prompt: "Merge?" }, cases: { yes: merge, no: done } }
    merge: { shell: { script: seq 100000 }, next: done }
    done: { compute: 1 }"#;

fn merged_by_a_person(set: &str) -> Sandbox {
    let sandbox = Sandbox::with(GATED, SHIP);
    sandbox.create(set);
    if set.is_empty() {
        sandbox.by(
            Human,
            &format!("answer {} yes", sandbox.exits(3, Controller, "resume")["request"]["id"]),
        );
    }
    sandbox.ok("resume");
    sandbox
}

#[test]
fn a_forgery_with_recomputed_hashes_passes_verify_and_fails_audit() {
    let as_model: fn(&mut Value) = |event| {
        if event["actor"]["type"] == "human" {
            event["actor"] = json!({"type": "session", "name": "chat"});
        }
    };
    let rerouted: fn(&mut Value) = |event| put(event, "/with/case", "allow");
    let by_engine: fn(&mut Value) = |event| {
        if event["number"] != 1 {
            put(event, "/actor/type", "policy");
        }
    };
    for (set, edit, cause) in [
        (
            "--set /merge=allow",
            as_model,
            "event 2: the workflow does not allow this settings-changed by a session: Only a person",
        ),
        ("--set /merge=allow", by_engine, "settings-changed by a policy"),
        ("", as_model, "a session may not answer `approve`"),
        ("", by_engine, "step-finished by a policy"),
        ("", rerouted, "event 2: the workflow does not allow this step-finished"),
    ] {
        let sandbox = merged_by_a_person(set);
        forge(&sandbox, edit);
        sandbox.write("export", sandbox.text("export"));
        for source in ["", "export"] {
            sandbox.ok(&format!("verify {source}"));
            assert_contains(
                sandbox.refused(Controller, &format!("audit {source}"), "corrupt"),
                cause,
            );
        }
    }
}

#[test]
fn a_forged_patch_or_binding_fails_verify() {
    for (pointer, value, cause) in [
        ("/with/patch/0/value", json!("forbid"), "event 2: the settings hash after its patch"),
        ("/with/change", json!(2), "event 2: its change number"),
        ("/number", json!(1), "event 2: its number: expected 2, found 1"),
        ("/with/step/settings/change", json!(0), "event 3: its settings"),
    ] {
        let sandbox = merged_by_a_person("--set /merge=allow");
        forge(&sandbox, |event| put(event, pointer, value.clone()));
        assert_contains(sandbox.refused(Controller, "verify", "corrupt"), cause);
    }
}

#[test]
fn the_earliest_of_several_forged_patches_is_named_whatever_its_scope() {
    let sandbox = Sandbox::with(GATED, "inner: { include: { workflow: child.yaml } }");
    sandbox.workflow("child", GATED, "ask: { checkpoint: { prompt: Go on } }");
    sandbox.exits(3, Controller, "run w.yaml");
    let patch = |n| format!("{}\n", json!([{"op": "add", "path": "/open/n", "value": n}]));
    for (scope, numbers) in [("root", 0..1), ("inner", 1..3000)] {
        let (line, lines) =
            (format!("change-settings --lines --scope {scope}"), numbers.map(patch));
        assert!(
            sandbox
                .output(Controller, &line, lines.collect::<String>().as_bytes())
                .status
                .success()
        );
    }
    for forged in [2999, 1500, 1] {
        let mut number = json!(null);
        forge(&sandbox, |event| {
            if event.pointer("/with/patch/0/value") == Some(&json!(forged)) {
                put(event, "/with/patch/0/value", "forged");
                number = event["number"].clone();
            }
        });
        let cause = format!("event {number}: the settings hash after its patch");
        assert_contains(sandbox.refused(Controller, "verify", "corrupt"), &cause);
    }
}

#[test]
fn a_run_that_is_not_the_one_indexed_fails_verify() {
    let sandbox = merged_by_a_person("");
    rechain(&sandbox, 1, |event| event["source"] = json!("forged"));
    sandbox.write("export", sandbox.text("export"));
    for line in ["verify", "verify export"] {
        assert_contains(sandbox.refused(Controller, line, "corrupt"), "its hash in the index");
    }
}

#[test]
fn a_restart_that_sheds_its_parents_settings_fails_audit() {
    let sandbox = Sandbox::with(GATED, SHIP);
    sandbox.create("--set /merge=forbid");
    let initial = sandbox.ok("settings --at 0")["hash"].take();
    sandbox.ok("cancel");
    let child = string(&sandbox.ok("restart")["runId"]);
    forge(&sandbox, |event| put(event, "/with/settings", initial.clone()));
    sandbox.ok("rebuild");
    for line in ["audit", &format!("audit --run {child}")] {
        assert_contains(sandbox.refused(Controller, line, "corrupt"), "initial settings");
    }
    for parent in [&*child, "run-0000000000000000"] {
        forge(&sandbox, |event| put(event, "/with/origin/run", parent));
        sandbox.ok("rebuild");
        for line in ["audit", &format!("audit --run {child}")] {
            assert_contains(
                sandbox.refused(Controller, line, "corrupt"),
                "did not exist before it",
            );
        }
    }
}

#[test]
fn a_tombstone_accounts_only_for_an_anchor_that_it_could_follow() {
    let sandbox = merged_by_a_person("");
    let (run, anchor) = (string(&sandbox.status()["runId"]), sandbox.ok("anchor"));
    sandbox.ok(&format!("prune --run {run}"));
    let length = anchor["streams"][&run]["length"].as_u64().unwrap();
    for (length, exit) in [(length - 1, 0), (length, 4), (length + 1, 4)] {
        let mut anchor = anchor.clone();
        anchor["streams"][&run] = json!({"head": "0".repeat(64), "length": length});
        sandbox.write("anchor", anchor.to_string());
        sandbox.exits(exit, Controller, "verify --anchor anchor");
    }
}

#[test]
fn an_export_reports_as_its_store_does_unless_it_is_of_a_newer_format() {
    let sandbox = Sandbox::of_fixture();
    for name in ["export", "anchor"] {
        sandbox.write(name, sandbox.text(name));
        let mut lines: Vec<_> = sandbox.read(name).lines().map(str::to_owned).collect();
        lines
            .iter_mut()
            .filter(|it| it.contains("\"format\""))
            .take(1)
            .for_each(|it| *it = it.replacen("\"format\":1", "\"format\":3", 1));
        sandbox.write(&format!("newer-{name}"), lines.join("\n"));
    }
    assert_eq!(sandbox.ok("verify")["anchored"], 0);
    assert_eq!(sandbox.ok("verify export --anchor anchor"), sandbox.ok("verify --anchor anchor"));
    for line in ["verify newer-export", "verify --anchor newer-anchor"] {
        assert_contains(sandbox.refused(Controller, line, "unsupported-store"), "has format 3");
    }
}

#[test]
fn an_anchor_exposes_a_consistent_rewrite_and_a_rollback() {
    let sandbox = Sandbox::with(GATED, SHIP);
    sandbox.create("");
    let early = fs::read(sandbox.db()).unwrap();
    sandbox.by(Model, "set /open/note=mine");
    sandbox.write("anchor", sandbox.text("anchor"));
    sandbox.by(Model, "set /open/note=later");
    assert_eq!(sandbox.ok("verify --anchor anchor")["anchored"], 2);

    forge(&sandbox, |event| event["actor"] = json!({"type": "human"}));
    sandbox.ok("audit");
    sandbox.write("export", sandbox.text("export"));
    for source in ["", "export"] {
        assert_contains(
            sandbox.refused(Controller, &format!("verify {source} --anchor anchor"), "corrupt"),
            "in the anchor",
        );
    }
    fs::write(sandbox.db(), early).unwrap();
    sandbox.ok("audit");
    let rolled_back = sandbox.refused(Controller, "verify --anchor anchor", "corrupt");
    assert_contains(&rolled_back, "event 2: the anchor: expected event 2");
    assert_contains(&rolled_back, "only 1 events");
    fs::remove_file(sandbox.db()).unwrap();
    sandbox.create("");
    assert_contains(sandbox.exits(4, Controller, "verify --anchor anchor"), "no such stream");
}

#[test]
fn an_export_stands_alone_and_any_cut_or_edit_fails() {
    let sandbox = merged_by_a_person("");
    let run = string(&sandbox.ok("restart")["runId"]);
    for scope in [String::new(), format!("--run {run}")] {
        let export = sandbox.text(&format!("export {scope}"));
        let check = |text: &str| {
            sandbox.write("export", text);
            sandbox.output(Controller, "--db absent audit export", b"").status.code()
        };
        assert_eq!((check(&export), check(&export.replace('\n', "\r\n"))), (Some(0), Some(0)));
        assert_eq!(
            json!(outsider::verify(&export).unwrap()),
            sandbox.ok(&format!("audit {scope}"))["events"]
        );
        let lines: Vec<_> = export.split_inclusive('\n').collect();
        let without = |index: usize| [&lines[..index], &lines[index + 1..]].concat().concat();
        for damaged in (0..lines.len())
            .map(without)
            .chain([export.replace("\"ask\"", "\"all\""), export[..export.len() - 9].into()])
        {
            assert!(check(&damaged) == Some(4) && outsider::verify(&damaged).is_err());
        }
    }
}

#[test]
fn pruning_shrinks_the_file_and_the_rest_still_verifies() {
    let sandbox = merged_by_a_person("");
    let finished = string(&sandbox.status()["runId"]);
    let open = sandbox.create("");
    sandbox.write("anchor", sandbox.text("anchor"));
    let size = || sandbox.db().metadata().unwrap().len();
    let before = size();
    sandbox.refused(Controller, &format!("prune --run {open} --run {finished}"), "run-unfinished");
    assert_eq!(sandbox.ok("prune --older-than 1h")["pruned"], json!([]));
    assert_eq!(
        each(&sandbox.ok("prune --older-than 0s --dry-run")["pruned"], "runId"),
        json!([finished])
    );
    assert_eq!(sandbox.ok("verify")["runs"], 2);
    sandbox.ok("prune --older-than 0s");
    assert!(size() < before / 4);
    assert_eq!(sandbox.ok("audit --anchor anchor")["pruned"], json!([finished]));
    sandbox.exits(3, Controller, "resume");
}

#[test]
fn a_live_store_can_be_backed_up_and_verified() {
    let sandbox = Sandbox::with(
        &format!("{GATED}max_steps: 100000000"),
        "spin: { route: settings.merge, cases: { forbid: end }, default: spin }\nend: { compute: 1 }",
    );
    sandbox.create("");
    let owner = sandbox.spawn("resume");
    eventually("some steps", || sandbox.steps("").len() > 100);
    sandbox.ok("backup copy.db");
    sandbox.ok("verify");
    sandbox.ok("set /merge=forbid");
    owner.exits(0);
    sandbox.refused(Controller, "backup copy.db", "io");
    assert_eq!(sandbox.ok("--db copy.db verify")["runs"], 1);
    assert_eq!(sandbox.ok("--db copy.db set /merge=forbid")["changeNumber"], 1);
    sandbox.ok("--db copy.db resume");
}

#[test]
fn the_stored_fixture_of_format_1_opens_whole() {
    let sandbox = Sandbox::of_fixture();
    let report = sandbox.ok(&format!("audit --anchor {ROOT}/tests/fixtures/format-1.anchor.json"));
    let export = sandbox.text("export");
    assert_eq!(json!(outsider::verify(&export).unwrap()), report["events"]);
    let events = export.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let kinds: BTreeSet<String> =
        events.filter_map(|line| Some(line["event"]["type"].as_str()?.to_owned())).collect();
    let all: BTreeSet<String> = midrun::Fact::KINDS.iter().map(|kind| kind.to_string()).collect();
    assert_eq!(
        Vec::from_iter(all.difference(&kinds)),
        ["decision-stands", "decisions-released", "folder-changed", "owner-died", "redacted"],
        "those of format 2"
    );
    let documented = fs::read_to_string(format!("{ROOT}/docs/log-format.md")).unwrap();
    all.iter().for_each(|kind| assert_contains(&documented, &format!("| `{kind}` |")));
}
