//! Pruning, cancelling, backing up and restoring lose nothing, whatever state the store is in.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::As::{Controller, Model};
use crate::support::forger::{forge, put};
use crate::support::*;

const ECHO: &str = "a: { compute: input.task * 100 }";
const WAIT: &str = "a: { shell: { script: HOLD } }";

#[test]
fn prune_keeps_a_value_that_the_table_of_uses_has_lost() {
    let sandbox = Sandbox::with("", ECHO);
    let doomed = string(&sandbox.ok("run w.yaml doomed")["runId"]);
    sandbox.ok("run w.yaml kept");
    sandbox.tamper().execute("DELETE FROM uses", []).unwrap();
    sandbox.ok(&format!("prune --run {doomed}"));
    sandbox.ok("rebuild");
    assert_eq!(sandbox.ok("audit")["runs"], 1);
    assert_eq!(
        sandbox.sh("cat state/midrun.db* 2>/dev/null | grep -ac doomeddoomed || true"),
        "0\n"
    );
}

#[test]
fn prune_does_not_take_the_table_of_runs_at_its_word() {
    let sandbox = Sandbox::with("", ECHO);
    sandbox.create("unfinished");
    sandbox.tamper().execute("UPDATE runs SET abandoned = 1, open = 0, ended = 1", []).unwrap();
    sandbox.refused(Controller, "prune --older-than 0s", "stale-projection");
    sandbox.ok("rebuild");
    sandbox.ok("resume");
}

#[test]
fn prune_fails_while_a_reader_keeps_the_text_in_the_file() {
    let sandbox = Sandbox::with("", ECHO);
    sandbox.ok("run w.yaml secret");
    let reader = sandbox.tamper();
    reader.execute_batch("BEGIN; SELECT count(*) FROM events").unwrap();
    assert_contains(
        sandbox.refused(Controller, "prune --older-than 0s", "busy"),
        "still holds the text",
    );
    drop(reader);
    sandbox.ok("prune --older-than 1000years");
    assert_eq!(
        sandbox.sh("cat state/midrun.db* 2>/dev/null | grep -ac secretsecret || true"),
        "0\n"
    );
}

#[test]
fn cancel_abandons_a_run_only_if_its_log_is_damaged() {
    let stale: fn(&Sandbox) = |sandbox| {
        sandbox.ok("rebuild");
        sandbox.tamper().execute("UPDATE snapshots SET state = state || ' '", []).unwrap();
    };
    let newer: fn(&Sandbox) =
        |sandbox| forge(sandbox, |event| put(event, "/type", "from-the-future"));
    let failing: fn(&Sandbox) = |sandbox| {
        let sql = "CREATE TRIGGER fails BEFORE INSERT ON events WHEN NEW.stream > 0 BEGIN SELECT RAISE(ABORT, 'no'); END";
        sandbox.tamper().execute_batch(sql).unwrap();
    };
    for (damage, code) in
        [(stale, "stale-projection"), (newer, "unsupported-store"), (failing, "database")]
    {
        let sandbox = Sandbox::with("", ECHO);
        sandbox.create("task");
        damage(&sandbox);
        sandbox.refused(Controller, "cancel", code);
        assert_eq!(sandbox.ok("runs")[0]["status"], "parked", "{code}");
    }
}

#[test]
fn restore_replaces_a_store_that_a_crash_left_and_keeps_the_old_one() {
    let sandbox = Sandbox::with("", ECHO);
    sandbox.workflow("wait", "", WAIT);
    sandbox.ok("run w.yaml first");
    sandbox.ok("backup copy.db");
    let owner = sandbox.spawn("run wait.yaml");
    sandbox.await_file("started");
    sandbox.refused(Controller, "restore copy.db", "session-busy");
    owner.kill();
    assert!(sandbox.has("state/midrun.db-wal"));
    sandbox.refused(Model, "restore copy.db", "not-permitted");
    let kept = sandbox.ok("restore copy.db")["kept"].take();
    assert_eq!(sandbox.ok("audit")["runs"], 1);
    assert_eq!(sandbox.ok(&format!("--db {kept} audit"))["runs"], 2);
    sandbox.ok("run w.yaml second");
}

#[test]
fn restore_needs_a_sound_backup_but_no_sound_store() {
    let sandbox = Sandbox::with("", ECHO);
    sandbox.ok("run w.yaml first");
    sandbox.sh(
        "midrun backup copy.db; head -c 20480 copy.db > cut.db; echo rubbish > state/midrun.db",
    );
    sandbox.refused(Controller, "restore cut.db", "corrupt");
    sandbox.refused(Controller, "restore absent.db", "not-found");
    assert_eq!(sandbox.read("state/midrun.db"), "rubbish\n");
    sandbox.ok("restore copy.db");
    assert_eq!(sandbox.ok("--db new/store.db restore copy.db")["kept"], json!(null));
    assert_eq!(sandbox.ok("audit"), sandbox.ok("--db new/store.db audit"));
}

#[test]
fn a_backup_that_is_killed_leaves_nothing_under_its_name() {
    let sandbox = Sandbox::with("", "a: { compute: input.task * 100000 }");
    sandbox.ok("run w.yaml large");
    // Writing past this limit on the size of files kills the process half-way.
    sandbox.sh("ulimit -c 0; ulimit -f 200; ! midrun backup copy.db");
    assert!(!sandbox.has("copy.db"));
    sandbox.ok("backup copy.db");
}

#[test]
fn a_store_on_a_read_only_or_full_disk_can_be_read() {
    let sandbox = Sandbox::with("", WAIT);
    let owner = sandbox.spawn("run w.yaml");
    sandbox.await_file("started");
    owner.kill();
    sandbox.sh("mkdir disk crashed; cp state/midrun.db state/midrun.db-wal crashed; midrun backup closed.db");
    for files in ["crashed/*", "closed.db"] {
        for trouble in ["mount -o remount,ro disk", "! cat /dev/zero > disk/filler"] {
            let db = if files == "closed.db" { "disk/closed.db" } else { "disk/midrun.db" };
            let inside = format!(
                "mount -t tmpfs -o size=2m none disk; cp {files} disk; {trouble}; export MIDRUN_DB={db}
                midrun verify; rm -f out.db; midrun backup out.db; midrun --json cancel || true"
            );
            let printed = sandbox.sh(&format!("unshare --map-root-user --mount sh -ec '{inside}'"));
            assert_contains(&printed, "Verified 1 run and 3 events");
            assert_contains(&printed, r#""code":"io""#);
        }
    }
}

#[test]
fn reading_a_read_only_file_leaves_nothing_beside_it() {
    let sandbox = Sandbox::with("", ECHO);
    sandbox.ok("run w.yaml task");
    // Root may write to anything, so this gives up being root.
    let listing =
        sandbox.sh("chmod 400 state/midrun.db; unshare --user midrun verify >&2; ls state");
    assert_eq!(listing, "midrun.db\nmidrun.db-locks\n");
}

#[test]
fn what_is_not_a_file_is_neither_opened_nor_changed() {
    let sandbox = Sandbox::with("", ECHO);
    sandbox.sh("mkfifo -m 666 pipe; mkdir -m 777 folder");
    for (name, mode) in [("pipe", 0o666), ("folder", 0o777)] {
        for line in ["runs", "run w.yaml task"] {
            sandbox.refused(Controller, &format!("--db {name} {line}"), "unsupported-store");
        }
        assert_eq!(sandbox.path(name).metadata().unwrap().permissions().mode() & 0o777, mode);
    }
}

#[test]
fn output_that_nobody_reads_does_not_pin_the_write_ahead_log() {
    let patches =
        format!("{}\n", json!([{"op": "add", "path": "/open/a", "value": "x".repeat(1000)}]))
            .repeat(100);
    for line in ["--full log --follow --limit 1", "export"] {
        let sandbox = Sandbox::with(GATED, ECHO);
        sandbox.create("task");
        let change = || {
            assert!(
                sandbox
                    .output(Controller, "change-settings --lines", patches.as_bytes())
                    .status
                    .success()
            )
        };
        change();
        let _unread = Running::new(&mut sandbox.command(line));
        let _keeps_the_log = sandbox.spawn("log --follow --type run-ended");
        (0..60).for_each(|_| change());
        assert!(sandbox.path("state/midrun.db-wal").metadata().unwrap().len() < 4 << 20, "{line}");
    }
}
