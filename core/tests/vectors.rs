//! The public JSON Patch and RFC 8785 test cases, read from the folder that `MIDRUN_VECTORS` names.

use std::path::PathBuf;
use std::sync::Arc;

use midrun_core::log::Patch;
use midrun_core::log::{Actor, ActorType};
use midrun_core::workflow::settings::Settings;
use midrun_core::{Hash, json};
use serde_json::{Value, json};

fn read(path: &str) -> String {
    let folder = PathBuf::from(std::env::var_os("MIDRUN_VECTORS").expect("MIDRUN_VECTORS is set"));
    std::fs::read_to_string(folder.join(path)).unwrap()
}

#[test]
#[ignore = "needs the public test data, at MIDRUN_VECTORS"]
fn the_json_patch_cases_pass_but_for_unknown_members() {
    let open =
        json!({"initial": null, "rules": [{"path": "", "read": ["human"], "write": ["human"]}]});
    let settings: Settings = serde_json::from_value(open).unwrap();
    let human = Actor::new(ActorType::Human, "");
    let mut passed = 0;
    let mut differences = Vec::new();
    for file in ["tests.json", "spec_tests.json"] {
        let cases: Vec<Value> =
            serde_json::from_str(&read(&format!("json-patch-tests/{file}"))).unwrap();
        for case in cases.iter().filter(|case| case["disabled"] != true) {
            // An empty patch is refused as a change, so each begins with a test that cannot fail.
            let mut operations = vec![json!({"op": "test", "path": "", "value": case["doc"]})];
            operations.extend(case["patch"].as_array().unwrap().iter().cloned());
            let outcome = Patch::from_value(operations.into()).ok().and_then(|patch| {
                let hash = settings.judge(&Arc::new(case["doc"].clone()), &patch, &human).ok()?;
                let mut replayed = case["doc"].clone();
                patch.replay(&mut replayed).unwrap();
                assert_eq!(Hash::of_value(&replayed), hash);
                Some(replayed)
            });
            if outcome.as_ref() == case.get("expected") {
                passed += 1;
            } else {
                differences.push(case["comment"].clone());
            }
        }
    }
    assert_eq!(differences, ["spurious patch properties", "A.11.  Ignoring Unrecognized Elements"]);
    assert!(passed > 100);
}

#[test]
#[ignore = "needs the public test data, at MIDRUN_VECTORS"]
fn the_canonical_form_is_that_of_rfc_8785() {
    for name in ["arrays", "french", "structures", "unicode", "values", "weird"] {
        let input = serde_json::from_str(&read(&format!("jcs/input/{name}.json"))).unwrap();
        assert_eq!(
            json::canonical_string(&input),
            read(&format!("jcs/output/{name}.json")),
            "{name}"
        );
    }
}
