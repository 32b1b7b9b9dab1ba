//! Owners that die, and disks that fill.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;

use crate::support::As::Controller;
use crate::support::*;

#[test]
fn an_interrupted_step_is_uncertain_until_someone_retries_or_skips_it() {
    for (choice, runs, outcome) in [("--retry", 2, "ok"), ("--skip", 1, "skipped")] {
        let sandbox = Sandbox::with(
            "",
            "
            deploy: { shell: { script: echo $MIDRUN_EFFECT_KEY >> log; HOLD }, next: end }
            end: { compute: results.deploy.outcome }",
        );
        let owner = sandbox.spawn("run w.yaml");
        sandbox.await_file("started");
        owner.kill();
        assert_eq!(sandbox.status()["status"], "parked");
        for _ in 0..2 {
            let status = sandbox.exits(3, Controller, "resume");
            assert_eq!(status["status"], "paused");
            assert_contains(&status["next"], "--retry");
        }
        sandbox.write("go", "");
        assert_eq!(sandbox.ok(&format!("resume {choice}"))["output"], outcome);
        let log = sandbox.read("log");
        assert_eq!((log.lines().count(), log.lines().collect::<BTreeSet<_>>().len()), (runs, 1));
        sandbox.ok("audit");
    }
}

#[test]
fn a_step_that_starts_over_follows_a_route_that_has_changed() {
    let sandbox = Sandbox::with(
        GATED,
        "
        gate: { route: settings.merge, cases: { forbid: end }, default: merge }
        merge: { shell: { script: HOLD, repeatable: true } }
        end: { compute: 1 }",
    );
    let owner = sandbox.spawn("run w.yaml");
    sandbox.await_file("started");
    owner.kill();
    sandbox.ok("set /merge=forbid");
    sandbox.ok("resume");
    assert_eq!(
        sandbox.steps(""),
        ["gate ok #0", "merge interrupted #0", "gate ok #1", "end ok #1"]
    );
}

#[test]
fn a_step_that_kills_its_owner_three_times_pauses_the_run() {
    let sandbox = Sandbox::with(
        "",
        "fatal: { shell: { script: test -e mended || kill -9 $PPID, repeatable: true } }",
    );
    sandbox.create("");
    (0..3).for_each(|_| assert_eq!(sandbox.output(Controller, "resume", b"").status.code(), None));
    assert_contains(
        &sandbox.exits(3, Controller, "resume")["reason"],
        "died 3 times during `fatal`",
    );
    sandbox.write("mended", "");
    sandbox.ok("resume");
}

#[test]
fn two_hundred_kills_lose_nothing_and_repeat_nothing() {
    let sandbox = Sandbox::with(
        &format!("{GATED}max_steps: 10000000"),
        "
        once: { shell: { script: echo $MIDRUN_EFFECT_KEY >> once }, next: think }
        think: { compute: visits.once, next: safe }
        safe: { shell: { script: echo $MIDRUN_EFFECT_KEY >> safe, repeatable: true }, next: ask }
        ask: { agent: { prompt: Go on. }, next: gate }
        gate: { route: settings.merge, cases: { forbid: end }, default: once }
        end: { compute: settings.open }",
    );
    sandbox.create("--agent 'echo done'");
    let (mut random, mut acknowledged) = (0x9e37_79b9_7f4a_7c15_u64, serde_json::Map::new());
    for round in 0..200 {
        random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let (owner, mut writer) =
            (sandbox.spawn("resume --skip"), sandbox.spawn(&format!("set /open/{round}:=true")));
        // Starting takes longer as there is more to verify.
        std::thread::sleep(Duration::from_micros((random >> 33) % (40_000 + round * 300)));
        let _ = writer.child().kill();
        owner.kill();
        if writer.child().wait().unwrap().success() {
            acknowledged.insert(round.to_string(), true.into());
        }
    }
    sandbox.ok("set /merge=forbid");
    let output = sandbox.ok("resume --skip")["output"].take();
    assert!(!acknowledged.is_empty() && acknowledged.keys().all(|key| output[key] == true));
    let steps = sandbox.steps("");
    let count = |prefix: &str| steps.iter().filter(|step| step.starts_with(prefix)).count();
    let (once, safe) = (sandbox.read("once"), sandbox.read("safe"));
    let distinct = |log: &str| log.lines().collect::<BTreeSet<_>>().len();
    assert_eq!(distinct(&once), once.lines().count(), "a step that is not repeatable ran twice");
    assert!(
        (count("once ok")..=count("once ok") + count("once skipped")).contains(&distinct(&once))
    );
    assert_eq!(distinct(&safe), count("safe ok"));
    assert!(
        safe.lines().count() <= count("safe ok") + count("safe interrupted"),
        "a finished step ran again"
    );
    assert!(count("once interrupted") + count("safe interrupted") > 5, "too few kills met a step");
    sandbox.ok("audit");
}

#[test]
fn a_full_disk_is_a_clear_error_and_the_run_goes_on_when_there_is_room() {
    let sandbox = Sandbox::with(
        &format!("{GATED}max_steps: 1000"),
        "
        grow: { compute: \"visits.grow ~ 'x' * 20000\", next: again }
        again: { route: visits.grow < 100, cases: { true: grow, false: end } }
        end: { compute: [visits.grow, settings.open] }",
    );
    sandbox.create("--set /open/kept:=true");
    // A limit on file size fails writes as a full disk does, and needs no privileges.
    let output = sandbox
        .program("sh")
        .args(["-c", "trap '' XFSZ; ulimit -f 1000; midrun --json resume"])
        .output();
    let error = document(&output.unwrap(), 1)["error"].take();
    assert_eq!(error["code"], "io");
    assert_contains(&error["hint"], "disk has room");
    assert_eq!(sandbox.ok("resume")["output"], json!([100, {"kept": true}]));
    sandbox.ok("audit");
}
