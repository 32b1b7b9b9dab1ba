//! What a redaction erases, and what it leaves standing.

use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use serde_json::json;

use super::{leak, leaked, redact};
use crate::keys::with_key;
use crate::outsider;
use crate::secrets::{TOKEN, everything_kept, holds_token};
use crate::support::As::{Controller, Human};
use crate::support::*;

fn with_restart() -> Sandbox {
    let sandbox = leaked();
    sandbox.write("mended", "");
    sandbox.ok("restart --continue --requeue --resume");
    sandbox
}

#[test]
fn nothing_is_left_of_it_in_a_run_its_restart_or_their_prompts() {
    let sandbox = with_restart();
    assert!(holds_token(&sandbox, &everything_kept(&sandbox)));
    let receipt = redact(&sandbox, Controller, TOKEN, 0);
    assert_eq!(each(&receipt["erased"], "workflow"), json!(["w", "w"]));
    assert_contains(&receipt["warning"], "rotate");
    assert!(!holds_token(&sandbox, &everything_kept(&sandbox)));
    assert_eq!(sandbox.settings(), json!({"merge": "allow", "notes": ["[masked:redacted]"]}));
    assert_eq!(redact(&sandbox, Controller, TOKEN, 0)["erased"], json!([]));
}

#[test]
fn an_earlier_anchor_holds_and_an_audit_says_what_it_could_not_judge() {
    let sandbox = with_restart();
    sandbox.write("anchor", sandbox.text("anchor"));
    redact(&sandbox, Controller, TOKEN, 0);
    sandbox.write("whole", sandbox.text("export"));
    sandbox.write("one", sandbox.text(&format!("export --run {}", sandbox.status()["runId"])));
    for command in ["verify", "audit", "verify whole", "audit whole", "audit one"] {
        let report = sandbox.ok(&format!("{command} --anchor anchor"));
        assert_eq!(report["redacted"].as_array().unwrap().len(), 2, "{command}");
        assert_eq!(report["unchecked"], json!([]));
        let said = sandbox.text(command);
        assert!(said.contains("Unjudged in run-") && !said.contains("no faults"), "{said}");
    }
    let [verified, audited] =
        ["verify", "audit"].map(|command| sandbox.ok(command)["unjudged"].as_u64());
    assert!(verified < audited, "the route on the token's length cannot be taken again");
    assert!(outsider::verify(&sandbox.read("whole")).is_ok());
}

#[test]
fn every_view_and_all_upkeep_still_work() {
    let sandbox = with_restart();
    redact(&sandbox, Controller, TOKEN, 0);
    for run in each(&sandbox.ok("runs"), "runId").as_array().unwrap() {
        for view in [
            "status",
            "status --at 3",
            "steps",
            "changes",
            "blame",
            "log",
            "settings --at 0",
            "watch --print 160x50",
        ] {
            let shown = sandbox.text(&format!("--full {view} --run {run}"));
            assert!(!holds_token(&sandbox, shown.as_bytes()), "{view}");
        }
    }
    for line in
        ["rebuild", "backup copy", "restore copy", "audit", "prune --older-than 0s", "audit"]
    {
        sandbox.ok(line);
    }
}

#[test]
fn a_redacted_run_can_be_continued_and_then_redacted_again() {
    let sandbox = leaked();
    redact(&sandbox, Controller, TOKEN, 0);
    sandbox.write("mended", "");
    let output = sandbox.ok("restart --continue --resume")["output"].take();
    assert_eq!(output[1], "[masked:redacted]");
    assert!(!holds_token(&sandbox, &everything_kept(&sandbox)));
    sandbox.ok("audit");
    redact(&sandbox, Controller, "test -e mended", 0);
    assert_eq!(sandbox.ok("audit")["unchecked"], json!([]));
}

#[test]
fn a_signed_grant_still_verifies_and_a_restart_inherits_it() {
    let sandbox = with_key();
    leak(&sandbox);
    assert_eq!(redact(&sandbox, Controller, TOKEN, 1)["error"]["code"], "not-permitted");
    redact(&sandbox, Human, TOKEN, 0);
    sandbox.write("mended", "");
    assert_eq!(sandbox.ok("restart --continue --resume")["output"][0]["merge"], "allow");

    sandbox.write("signers", sandbox.text("key list"));
    sandbox.write("export", sandbox.text("export"));
    for source in ["", "export"] {
        let signed =
            each(&sandbox.ok(&format!("audit {source} --signers signers"))["signed"], "what");
        assert_contains(&signed[0], "Redacted a text in 1 run");
        assert_contains(&signed[1], "/merge");
    }
}

#[test]
fn a_dry_run_says_the_same_and_changes_nothing() {
    let sandbox = leaked();
    let before = sandbox.text("export");
    let trial =
        document(&sandbox.output(Controller, "--json redact --dry-run", TOKEN.as_bytes()), 0);
    assert!(sandbox.text("export") == before);
    assert_eq!(trial["erased"], redact(&sandbox, Controller, TOKEN, 0)["erased"]);
}

#[test]
fn the_text_may_come_from_a_file_however_it_was_saved() {
    let sandbox = leaked();
    let utf16: Vec<u8> =
        format!("\u{feff}{TOKEN}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let found =
        |bytes: &[u8]| document(&sandbox.output(Controller, "--json redact --dry-run", bytes), 0);
    for saved in [format!("\u{feff}{TOKEN}\r\n").into_bytes(), utf16] {
        assert_eq!(found(&saved), found(TOKEN.as_bytes()));
    }
}

#[test]
fn a_store_of_format_1_can_be_redacted() {
    let sandbox = crate::earlier_release::old_store();
    sandbox.write("anchor", sandbox.text("anchor"));
    assert_eq!(
        each(&redact(&sandbox, Controller, "An address.", 0)["erased"], "workflow"),
        json!(["other-rules", "other-rules"])
    );
    assert!(!String::from_utf8_lossy(&everything_kept(&sandbox)).contains("An address."));
    assert_eq!(sandbox.ok("audit --anchor anchor")["anchored"], 6);
}

#[test]
fn a_redaction_that_is_killed_leaves_a_sound_store_and_the_next_one_finishes() {
    let sandbox = with_restart();
    sandbox.ok("backup copy");
    for millis in 0.. {
        sandbox.sh("rm state/midrun.db*-wal state/midrun.db-shm 2>/dev/null || true; cp copy state/midrun.db");
        let mut redaction = Running::new(sandbox.command("redact").stdin(Stdio::piped()));
        redaction.child().stdin.take().unwrap().write_all(TOKEN.as_bytes()).unwrap();
        std::thread::sleep(Duration::from_millis(millis * millis));
        let had_ended = redaction.child().try_wait().unwrap().is_some();
        redaction.kill();
        sandbox.ok("audit");
        redact(&sandbox, Controller, TOKEN, 0);
        assert!(!holds_token(&sandbox, &everything_kept(&sandbox)));
        if had_ended {
            return;
        }
    }
}

#[test]
fn it_fails_while_a_reader_keeps_the_text_in_the_file_and_the_next_one_finishes() {
    let sandbox = leaked();
    let reader = sandbox.tamper();
    reader.execute_batch("BEGIN; SELECT count(*) FROM events").unwrap();
    assert_contains(&redact(&sandbox, Controller, TOKEN, 1)["error"]["message"], "still holds it");
    reader.execute_batch("COMMIT").unwrap();
    redact(&sandbox, Controller, TOKEN, 0);
    assert!(!holds_token(&sandbox, &everything_kept(&sandbox)));
}

#[tokio::test]
async fn a_program_that_has_read_the_run_does_not_bring_the_text_back() {
    let sandbox = leaked();
    let run = string(&sandbox.status()["runId"]).as_str().into();
    let midrun = midrun::Midrun::open(sandbox.db()).unwrap();
    assert!(holds_token(
        &sandbox,
        json!(midrun.status(&run).await.unwrap()).to_string().as_bytes()
    ));
    redact(&sandbox, Controller, TOKEN, 0);
    assert!(!holds_token(
        &sandbox,
        json!(midrun.status(&run).await.unwrap()).to_string().as_bytes()
    ));
    midrun.controller("bot").continue_run(&run, "again").await.unwrap();
    assert!(!holds_token(&sandbox, sandbox.text("export").as_bytes()));
}
