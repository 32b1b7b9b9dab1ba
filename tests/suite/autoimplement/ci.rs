//! What counts as green.

use std::time::Duration;

use serde_json::json;

use super::project::Project;
use crate::support::*;

fn after(seconds: u64, age: Duration) -> bool {
    age > Duration::from_secs(seconds)
}

#[track_caller]
fn assert_repaired_once_then_merged(project: &Project) {
    assert_eq!(project.turns(), "plan implement review repair review closing");
    assert_eq!(project.sh("git -C ../github/acme/app.git show main:greeting"), "hello\nrepair");
}

#[test]
fn cancelled_ci_is_reported_and_a_restart_looks_again() {
    let project = Project::new();
    project.github().ci = |_, _| vec![("lint", "success"), ("test", "cancelled")];
    assert_contains(&project.run(json!({}), 1)["reason"], "cancelled: test");
    assert!(!project.is_merged() && !project.turns().contains("repair"));
    project.github().ci = |_, _| vec![("test", "success")];
    assert_eq!(project.execute("restart --continue --resume", 0)["output"]["merged"], true);
}

#[test]
fn a_run_that_was_cancelled_for_a_later_one_does_not_count() {
    let project = Project::new();
    project.github().ci = |_, _| vec![("test", "cancelled"), ("test", "success")];
    let run = |id, conclusion| json!({"id": id, "workflow_id": 7, "check_suite_id": id, "status": "completed", "conclusion": conclusion});
    project.github().workflow_runs = json!([run(1, "cancelled"), run(2, "success")]);
    project.run(json!({}), 0);
}

#[test]
fn ci_that_was_all_skipped_is_not_green() {
    let project = Project::new();
    project.github().ci = |_, _| vec![("test", "skipped"), ("lint", "neutral")];
    assert_contains(&project.run(json!({}), 3)["shown"], "CI: skipped: lint, test");
    assert!(!project.is_merged());
}

#[test]
fn a_failed_check_or_status_goes_to_the_agent_with_its_log() {
    let project = Project::new();
    project.github().ci = |push, _| match push {
        0 => vec![("test", "failure"), ("other", "cancelled"), ("ci/deploy", "error")],
        _ => vec![("test", "success"), ("ci/deploy", "success")],
    };
    project.run(json!({}), 0);
    assert_repaired_once_then_merged(&project);
    assert_contains(project.sandbox.read("prompt-repair"), "failed: ci/deploy, test");
    assert_contains(project.sandbox.read("prompt-repair"), "expected 2, got 3");
}

#[test]
fn the_previous_commits_checks_do_not_count() {
    let project = Project::new();
    project.github().lag = Duration::from_secs(2);
    project.github().ci = |push, _| vec![("test", if push == 1 { "failure" } else { "success" })];
    project.create("ask", json!({}));
    let run = string(&project.resume(3)["runId"]);
    project.at("review", r#"grep -q fix greeting || reply='{"findings": ["More."]}'"#);
    project.sandbox.by(As::Human, &format!("set /instructions/-=More /merge=allow --run {run}"));
    project.resume(0);
    assert_eq!(project.turns(), "plan implement review review fix review repair review closing");
}

#[test]
fn a_quick_check_that_ends_before_the_tests_attach_is_not_green() {
    let project = Project::new();
    project.github().ci = |push, age| match push {
        0 if after(2, age) => vec![("label", "success"), ("test", "failure")],
        _ => vec![("label", "success")],
    };
    project.run(json!({"ci_wait": 3}), 0);
    assert_repaired_once_then_merged(&project);
}

#[test]
fn a_required_check_is_waited_for() {
    for by_rule in [false, true] {
        let project = Project::new();
        let rule = json!({"type": "required_status_checks", "parameters": {"required_status_checks": [{"context": "test"}]}});
        match by_rule {
            true => project.github().rules = json!([rule]),
            false => project.github().required_checks = vec!["test"],
        }
        project.github().ci = |push, age| match push {
            0 if after(2, age) => vec![("label", "success"), ("test", "failure")],
            0 => vec![("label", "success")],
            _ => vec![("test", "success")],
        };
        project.run(json!({}), 0);
        assert_repaired_once_then_merged(&project);
    }
}

#[test]
fn no_checks_is_not_green_once_there_have_been_some() {
    let project = Project::new();
    project.github().ci = |push, _| if push == 0 { vec![("test", "failure")] } else { vec![] };
    assert_contains(
        &project.run(json!({}), 3)["shown"],
        "no checks, though an earlier commit had some",
    );
    assert!(!project.is_merged());
}

#[test]
fn a_title_cannot_switch_ci_off() {
    let project = Project::new();
    project.at("plan", r#"reply='{"title": "Greet [Skip CI]", "plan": "", "checks": ""}'"#);
    let branch = string(&project.run(json!({}), 0)["output"]["branch"]);
    assert_eq!(
        project.sh(&format!("git -C ../github/acme/app.git log -1 --format=%B {branch}")),
        "Greet (Skip CI)"
    );
    assert_eq!(project.github().pulls[0].input["title"], "Greet (Skip CI)");
}

#[test]
fn a_conflict_is_reported() {
    let project = Project::new();
    project.github().ci = |_, _| vec![];
    project.github().pull_request =
        json!({"mergeable": "CONFLICTING", "mergeStateStatus": "DIRTY"});
    assert_contains(&project.run(json!({}), 1)["reason"], "conflicts with main");
}

#[test]
fn an_api_error_is_retried_and_never_sent_to_the_agent() {
    let project = Project::new();
    project.github().outages =
        vec!["createPullRequest", "isInMergeQueue", "check-runs", "mergePullRequest"];
    assert_eq!(project.run(json!({}), 0)["output"]["merged"], true);
    assert_eq!(project.turns(), "plan implement review closing");
    assert!(project.github().outages.is_empty());
}

#[test]
fn a_workflow_that_could_not_start_is_reported_and_not_waited_for() {
    let project = Project::new();
    project.github().workflow_runs =
        json!([{"name": "CI", "status": "completed", "conclusion": "startup_failure"}]);
    assert_contains(&project.run(json!({}), 1)["reason"], "startup_failure: CI");
    assert_eq!(project.turns(), "plan implement review closing");
}
