//! The built-in workflows, against a real git repository, a scripted agent and a stand-in for `gh`.

use serde_json::json;

use crate::support::As::{Controller, Human};
use crate::support::*;

/// Accepts only the documented forms that the workflow uses, and answers as `gh` documents.
const GH: &str = r#"#!/bin/sh
cd "$(dirname "$0")/.."
echo "$*" >> gh.log
url=https://example.com/owner/repo/pull/1
case "$*" in
"pr view midrun/"*" --json url") test -e pr || { echo "no pull requests found for branch \"$3\"" >&2; exit 1; }; echo "{\"url\":\"$url\"}";;
"pr view $url --json state") echo "{\"state\":\"$(cat pr)\"}";;
"pr create --base main --head midrun/"*" --title "*" --body-file -") cat > body; echo OPEN > pr; echo $url;;
"pr checks $url"|"pr checks $url --watch --fail-fast")
    test ! -e slow-ci || { touch started; until [ -e go ]; do sleep 0.01; done; }
    test ! -e red-ci || { printf 'test\tfail\t1s\t%s\n' $url; exit 1; }
    printf 'test\tpass\t1s\t%s\n' $url;;
"pr merge $url --squash --match-head-commit "*) git -C origin.git update-ref refs/heads/main "$6" && echo MERGED > pr;;
*) echo "unknown command: $*" >&2; exit 2;;
esac"#;

const AGENT: &str = r#"cat > ../prompt
echo "$MIDRUN_MESSAGE_KIND ${MIDRUN_NODE:-}$(grep -q 'Use tabs' ../prompt && echo +)" >> ../turns
test ! -e "../at-${MIDRUN_NODE#*/}" || { sh "../at-${MIDRUN_NODE#*/}" >&2; rm "../at-${MIDRUN_NODE#*/}"; }
case "${MIDRUN_NODE:-}" in
plan) echo '{"title": "Say $(hello)", "plan": "Write it.", "checks": "grep -q hello greeting"}';;
implement) test -e ../lazy || echo helo > greeting; echo '{"summary": "Greets."}';;
repair) test -e ../lazy || echo hello >> greeting; echo '{"summary": "Mended."}';;
review/review) grep -q '!' greeting && echo '{"findings": []}' || echo '{"findings": ["Be cheerful."]}';;
review/fix) echo '!' >> greeting; echo '{"summary": "Cheered."}';;
esac"#;

fn project(options: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("bin/gh", GH);
    sandbox.write("agent", AGENT);
    sandbox.write(
        "home/.gitconfig",
        "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main",
    );
    let setup = "chmod +x bin/gh; git init -q --bare origin.git; git clone -q origin.git repo; cd repo; git commit -q --allow-empty -m start; git push -q origin main";
    assert!(sandbox.program("sh").args(["-ec", setup]).output().unwrap().status.success());
    let terminal = terminal::Terminal::new();
    let mut create = sandbox
        .command(&format!("--json create autoimplement Greet --agent 'sh ../agent' {options}"));
    document(
        &create.current_dir(sandbox.path("repo")).stderr(terminal.device()).output().unwrap(),
        0,
    );
    sandbox.ok("queue-follow-up 'Release it.' --run run-");
    sandbox
}

fn turns(sandbox: &Sandbox) -> String {
    sandbox.read("turns").replace("step ", "").split_whitespace().collect::<Vec<_>>().join(" ")
}

fn is_merged(sandbox: &Sandbox) -> bool {
    sandbox
        .program("git")
        .args(["-C", "origin.git", "show", "main:greeting"])
        .output()
        .unwrap()
        .status
        .success()
}

#[test]
fn left_alone_it_asks_before_merging() {
    let sandbox = project("");
    let status = sandbox.exits(3, Controller, "resume --run run-");
    assert!(status["node"] == "approve" && !is_merged(&sandbox));
    sandbox.by(Human, &format!("answer {} yes", status["request"]["id"]));
    assert_eq!(sandbox.ok("resume --run run-")["output"]["merged"], true);
    assert_eq!(
        turns(&sandbox),
        "plan implement repair review/review review/fix review/review closing follow-up"
    );
    assert!(is_merged(&sandbox) && sandbox.read("body") == "Greets.");
    assert_contains(sandbox.read("gh.log"), "--title Say $(hello) --body-file");
    sandbox.ok("audit");
}

#[test]
fn a_model_can_forbid_merging_midway() {
    let sandbox = project("--set /merge=allow");
    sandbox.write("at-implement", "midrun set /merge=forbid");
    assert_eq!(sandbox.ok("resume --run run-")["output"]["merged"], false);
    assert!(!is_merged(&sandbox) && sandbox.read("pr") == "OPEN\n");
}

#[test]
fn without_authority_nothing_merges_and_no_follow_up_fires() {
    let sandbox = project("");
    sandbox.write("at-plan", "midrun set /merge=allow");
    let status = sandbox.exits(3, Controller, "resume --run run-");
    assert_eq!(status["recentRefusals"][0]["path"], "/merge");
    sandbox.by(Human, &format!("answer {} no", status["request"]["id"]));
    assert_eq!(
        sandbox.exits(1, Controller, "resume --run run-")["followUps"][0]["state"],
        "cancelled"
    );
    assert!(!is_merged(&sandbox));
}

#[test]
fn an_instruction_added_during_review_reaches_every_later_prompt() {
    let sandbox = project("--set /merge=allow");
    sandbox.write("at-review", "midrun set '/instructions/-=Use tabs'");
    sandbox.write("slow-ci", "");
    let owner = sandbox.spawn("resume --run run-");
    sandbox.await_file("started");
    sandbox.by(Human, "set '/instructions/-=One more thing' --run run-");
    sandbox.write("go", "");
    owner.exits(0);
    assert_eq!(
        turns(&sandbox),
        "plan implement repair review/review review/fix+ review/review+ review/review+ closing follow-up"
    );
}

#[test]
fn it_goes_on_after_being_killed_without_repeating_anything() {
    let sandbox = project("--set /merge=allow");
    sandbox.write("slow-ci", "");
    let owner = sandbox.spawn("resume --run run-");
    sandbox.await_file("started");
    owner.kill();
    sandbox.write("go", "");
    sandbox.ok("resume --run run-");
    assert_eq!(
        (
            sandbox.read("gh.log").matches("pr create").count(),
            turns(&sandbox).matches("implement").count()
        ),
        (1, 1)
    );
    assert!(is_merged(&sandbox));
}

#[test]
fn an_unmet_goal_fails() {
    for (flag, reason) in [
        ("lazy", "The project checks did not pass after 3 repairs"),
        ("red-ci", "CI on the pull request did not pass"),
        ("repo/mine", "uncommitted changes"),
    ] {
        let sandbox = project("--set /merge=allow");
        sandbox.write(flag, "");
        assert_contains(&sandbox.exits(1, Controller, "resume --run run-")["reason"], reason);
        assert!(!is_merged(&sandbox) && !turns(&sandbox).contains("follow-up"));
    }
}

#[test]
fn a_monitors_wait_survives_a_restart_and_follows_a_new_interval() {
    let sandbox = Sandbox::new();
    sandbox.write("agent", r#"grep -q Hurry && holds=true || holds=false; echo "{\"holds\": $holds, \"report\": \"Looked.\"}""#);
    let owner = sandbox.spawn("run monitor Watch --agent 'sh agent'");
    sandbox.await_request("wait");
    let request = sandbox.status()["request"].take();
    owner.kill();
    assert_eq!(sandbox.exits(3, Controller, "resume --no-wait")["request"], request);
    let owner = sandbox.spawn("resume");
    eventually("an owner", || {
        sandbox.status()["next"].as_str().is_some_and(|next| !next.contains("resume"))
    });
    sandbox.refused(Controller, "set /interval=soon", "invalid-settings");
    sandbox.ok("set /interval=1s /instructions/-=Hurry");
    assert_eq!(owner.exits(0)["output"], json!({"checks": 2, "report": "Looked."}));
}
