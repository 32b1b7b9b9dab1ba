//! The gate, and the ways in which GitHub merges.

use serde_json::json;

use super::project::Project;
use crate::support::*;

#[test]
fn left_alone_it_asks_with_what_a_person_needs_to_decide() {
    let project = Project::new();
    project.create("ask", json!({}));
    let status = project.resume(3);
    for line in [
        "Merge http://github.localhost/acme/app/pull/1? Say $(hello)",
        "Into: main of acme/app, by squash",
        "Diff: 1 file changed, 1 insertion(+)",
        "Checks: passed (true)",
        "CI: passed: test",
    ] {
        assert_contains(&status["shown"], line);
    }
    assert!(!project.is_merged());
    project.answer(&status, "yes");
    assert_eq!(project.resume(0)["output"]["merged"], true);
    assert_eq!(project.github().pulls[0].input["body"], "Greets.");
}

#[test]
fn it_merges_by_a_method_that_the_repository_and_its_rules_allow() {
    let only_rebase =
        json!([{"type": "pull_request", "parameters": {"allowed_merge_methods": ["rebase"]}}]);
    for (repository, rules, method) in [
        (json!({"squashMergeAllowed": false}), json!([]), "MERGE"),
        (
            json!({"squashMergeAllowed": false}),
            json!([{"type": "required_linear_history"}]),
            "REBASE",
        ),
        (json!({}), only_rebase, "REBASE"),
    ] {
        let project = Project::new();
        project.github().repository = repository;
        project.github().rules = rules;
        project.run(json!({}), 0);
        assert_eq!(project.github().pulls[0].method, method);
    }
}

/// A run that may merge, once it waits at `node` for a pull request that stands like this.
fn waiting(standing: serde_json::Value, node: &str) -> (Project, String, Running) {
    let project = Project::new();
    project.github().pull_request = standing;
    let run = project.create("allow", json!({}));
    let owner = project.spawn(&run);
    project.await_node(&run, node);
    (project, run, owner)
}

#[test]
fn it_waits_for_a_review_and_then_merges() {
    let (project, run, owner) =
        waiting(json!({"mergeStateStatus": "BLOCKED"}), "await_review/watch");
    project.github().pull_request = json!({});
    assert_eq!(owner.exits(0)["output"]["merged"], true);
    assert!(!project.sandbox.read(&format!("{run}.log")).contains("--admin"));
}

#[test]
fn forbid_ends_the_wait_for_a_review() {
    let (project, run, owner) =
        waiting(json!({"mergeStateStatus": "BLOCKED"}), "await_review/watch");
    project.sandbox.ok(&format!("set /merge=forbid --run {run}"));
    assert_eq!(owner.exits(0)["output"]["merged"], false);
}

#[test]
fn it_waits_in_the_merge_queue() {
    let (project, _, owner) = waiting(json!({"isMergeQueueEnabled": true}), "landing/watch");
    assert!(project.github().pulls[0].is_queued);
    project.github().merge(0);
    assert_eq!(owner.exits(0)["output"]["merged"], true);
}

#[test]
fn forbid_takes_it_out_of_the_merge_queue() {
    let (project, run, owner) = waiting(json!({"isMergeQueueEnabled": true}), "landing/watch");
    project.sandbox.ok(&format!("set /merge=forbid --run {run}"));
    assert_eq!(owner.exits(0)["output"]["merged"], false);
    assert!(!project.github().pulls[0].is_queued);
}

#[test]
fn being_dropped_from_the_merge_queue_fails_the_run() {
    let (project, _, owner) = waiting(json!({"isMergeQueueEnabled": true}), "landing/watch");
    project.github().pulls[0].is_queued = false;
    assert_contains(&owner.exits(1)["reason"], "took it out of the merge queue");
}

#[test]
fn a_pull_request_that_the_agent_merged_fails_the_run() {
    let project = Project::new();
    project.github().ci = |push, _| vec![("test", if push == 0 { "failure" } else { "success" })];
    project.at("repair", "GH_TOKEN=dummy gh pr merge 1 --squash");
    project.create("forbid", json!({}));
    assert_contains(&project.resume(1)["reason"], "merged outside this run's gate");
}

#[test]
fn a_pull_request_that_was_merged_while_the_question_waited_fails_the_run() {
    for decide in ["answer REQUEST yes", "set /merge=forbid --run run-"] {
        let project = Project::new();
        project.create("ask", json!({}));
        let request = string(&project.resume(3)["request"]["id"]);
        project.github().merge(0);
        project.sandbox.by(As::Human, &decide.replace("REQUEST", &request));
        assert_contains(&project.resume(1)["reason"], "merged outside this run's gate");
    }
}

#[test]
fn a_commit_that_someone_else_pushed_is_not_merged() {
    let project = Project::new();
    project.create("ask", json!({}));
    let status = project.resume(3);
    project.sh("cd .midrun/worktrees/*; git commit -q --allow-empty -m Unreviewed; git push -q origin HEAD");
    project.answer(&status, "yes");
    assert_contains(&project.resume(1)["reason"], "has not been reviewed");
    assert!(!project.is_merged());
}
