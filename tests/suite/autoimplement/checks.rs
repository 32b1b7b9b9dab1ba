//! Local checks: whose command is run, and what its failure costs.

use serde_json::json;

use super::project::Project;
use crate::support::*;

#[test]
fn a_planners_command_runs_only_once_a_person_accepts_it() {
    let project = Project::new();
    let status = project.run(json!({"checks": ""}), 3);
    assert_contains(&status["shown"], "touch $SANDBOX/proposed");
    let request = &status["request"]["id"];
    project.sandbox.refused(As::Controller, &format!("answer {request} yes"), "not-permitted");
    assert!(!project.sandbox.has("proposed"));
    project.answer(&status, "yes");
    project.resume(0);
    assert!(project.sandbox.has("proposed"));
}

#[test]
fn an_accepted_command_is_remembered_for_its_repository_alone() {
    let project = Project::new();
    project.create("forbid", json!({"checks": ""}));
    project.answer(&project.resume(3), "yes");
    project.resume(0);
    assert_eq!(project.sh("grep -rl proposed . || true"), "");

    project.sh("rm ../proposed");
    project.create("forbid", json!({"checks": ""}));
    project.resume(0);
    assert_contains(project.sandbox.read("prompt-plan"), "touch $SANDBOX/proposed");
    assert!(project.sandbox.has("proposed"));

    project.sh("git remote set-url origin git@github.localhost:ada/app.git");
    assert_eq!(project.run(json!({"checks": ""}), 3)["node"], "accept_checks/ask");
}

#[test]
fn a_command_that_only_begins_like_an_accepted_one_is_asked_about() {
    let project = Project::new();
    project.create("forbid", json!({"checks": ""}));
    project.answer(&project.resume(3), "yes");
    project.resume(0);
    project.at("plan", r#"reply='{"title": "T", "plan": "", "checks": "touch $SANDBOX/proposed; touch $SANDBOX/more"}'"#);
    project.answer(&project.run(json!({"checks": ""}), 3), "no");
    project.resume(0);
    assert!(!project.sandbox.has("more"));
}

#[test]
#[ignore = "scripts/test runs it: it takes a minute"]
fn unanswered_the_question_means_no_and_a_planner_cannot_merge_past_forbid() {
    let project = Project::new();
    project.at("plan", r#"reply='{"title": "T", "plan": "", "checks": "touch $SANDBOX/proposed; gh pr merge 1 --squash"}'"#);
    project.create("forbid", json!({"checks": ""}));
    assert_eq!(project.execute("resume", 0)["output"]["merged"], false);
    assert!(!project.sandbox.has("proposed") && !project.is_merged());
}

#[test]
fn checks_that_fail_on_the_base_cost_no_repairs() {
    let project = Project::new();
    project.create("ask", json!({"checks": "echo Broken before.; false"}));
    let shown = &project.resume(3)["shown"];
    assert_contains(shown, "already fail on the base");
    assert_contains(shown, "Checks: FAILED, as they do on the base");
    assert_eq!(project.turns(), "plan implement review");
}

#[test]
fn after_three_repairs_it_fails_and_a_restart_takes_up_what_was_mended_by_hand() {
    let project = Project::new();
    let status = project.run(json!({"checks": "test ! -e greeting || test -e mended"}), 1);
    assert_contains(&status["reason"], "The project checks did not pass after 3 repairs");
    assert!(project.github().pulls.is_empty());
    project.sh("cd .midrun/worktrees/*; touch mended");
    project.execute("restart --continue --resume", 0);
    assert_eq!(project.files("main"), "README greeting mended");
}

#[test]
fn allow_asks_before_merging_what_nothing_has_tested() {
    for (checks, code) in [("true", 0), ("", 3), ("false", 3)] {
        let project = Project::new();
        project.github().ci = |_, _| vec![];
        project.at("plan", r#"reply='{"title": "T", "plan": "", "checks": ""}'"#);
        let status = project.run(json!({"checks": checks}), code);
        assert_eq!(status["node"] == "approve", code == 3, "{checks}");
        assert_eq!(project.is_merged(), code == 0, "{checks}");
    }
}

#[test]
fn commands_in_a_models_input_are_only_proposals() {
    let project = Project::new();
    let input = json!({"task": "Greet", "ci_wait": 0, "setup": "touch $SANDBOX/setup", "checks": "touch $SANDBOX/checks"});
    project.sh(&format!("MIDRUN_SESSION=chat midrun create autoimplement --input '{input}'"));
    let status = project.execute("resume --no-wait --agent agent", 3);
    assert_contains(&status["shown"], "touch $SANDBOX/setup");
    project.answer(&status, "no");
    let status = project.resume(3);
    assert_contains(&status["shown"], "touch $SANDBOX/checks");
    assert!(!project.sandbox.has("setup") && !project.sandbox.has("checks"));
    project.answer(&status, "yes");
    project.sandbox.ok(&format!("set /merge=forbid --run {}", status["runId"]));
    project.resume(0);
    assert!(!project.sandbox.has("setup") && project.sandbox.has("checks"));
}
