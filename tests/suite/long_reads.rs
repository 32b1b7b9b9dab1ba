//! Reading a long log: progress, what changes meanwhile, and how much is read.

use std::cell::{Cell, RefCell};

use midrun_replay::{Timeline, VerifyOptions, settings_at, verify_export, verify_store};
use midrun_store::Store;

use crate::support::*;

/// A finished run of some 3,000 events.
fn long() -> (Sandbox, Store) {
    let sandbox = Sandbox::with(
        &format!("{GATED}max_steps: 3000"),
        "spin: { route: visits.spin < 2900, cases: { true: spin }, default: end }\nend: { compute: 1 }",
    );
    sandbox.ok("run w.yaml");
    let store = Store::open(&sandbox.db()).unwrap();
    (sandbox, store)
}

#[test]
fn progress_comes_as_the_work_is_done_and_adds_up_to_all_of_it() {
    let ((sandbox, store), amounts) = (long(), RefCell::new(vec![]));
    let options = VerifyOptions {
        progress: Some(&|it| amounts.borrow_mut().push(it)),
        ..VerifyOptions::default()
    };
    let events = verify_store(store.reader(), &options).unwrap().events;
    assert_eq!(amounts.take(), [1, 1024, 1024, events - 2049]);

    let export = sandbox.text("export");
    sandbox.write("export", &export);
    verify_export(&sandbox.path("export"), &options).unwrap();
    let after_header = export.split_once('\n').unwrap().1;
    assert_eq!(amounts.take().iter().sum::<u64>(), after_header.len() as u64);
}

#[test]
fn a_run_that_goes_while_the_store_is_verified_is_a_fault_unless_it_was_pruned() {
    let sandbox = Sandbox::with("", "only: { compute: 1 }");
    let runs = [(); 3].map(|()| string(&sandbox.ok("run w.yaml")["runId"]));
    let (store, done) = (Store::open(&sandbox.db()).unwrap(), Cell::new(false));
    let meddle = |_| {
        if !done.replace(true) {
            runs[..2].iter().for_each(|run| drop(sandbox.ok(&format!("prune --run {run}"))));
            sandbox.tamper().execute("DELETE FROM streams WHERE name = ?", [&runs[2]]).unwrap();
        }
    };
    let options = VerifyOptions { progress: Some(&meddle), ..VerifyOptions::default() };
    let damaged = verify_store(store.reader(), &options).unwrap().damaged;
    let named: Vec<_> = damaged.iter().flat_map(|it| &it.stream).map(|id| id.as_str()).collect();
    assert_eq!(named, [&runs[2]]);
}

/// Damage shows which events are read.
#[test]
fn a_look_back_reads_only_the_events_that_it_needs() {
    let ((sandbox, store), mut timeline) = (long(), Timeline::default());
    let (reader, stream) = (store.reader(), &store.reader().streams(None).unwrap()[1]);
    let scope =
        timeline.at(reader, stream, 2900).unwrap().run().scope("root").unwrap().1.id.clone();
    let damage = "UPDATE events SET body = '' WHERE number = 1000";
    sandbox.tamper().execute(damage, []).unwrap();
    assert_eq!(
        [999, 1000, 1023, 1024].map(|at| timeline.at(reader, stream, at).is_ok()),
        [true, false, false, true]
    );
    assert!(settings_at(reader, stream, &scope, Some(0)).is_ok());
    assert!(settings_at(reader, stream, &scope, None).is_err());
}
