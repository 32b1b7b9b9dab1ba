//! What is checked before the first agent step, and where the work starts from and goes to.

use serde_json::json;

use super::github::{FORK, UPSTREAM};
use super::project::Project;
use crate::support::*;

/// The clone of a fork, with the repository that it was forked from as `upstream`.
const CLONE_OF_FORK: &str = "git remote rename origin upstream
    git remote add origin git@github.localhost:ada/app.git";

#[track_caller]
fn assert_stops_early(project: &Project, status: &serde_json::Value, cause: &str) {
    assert_contains(&status["reason"], cause);
    assert_eq!(project.turns(), "closing", "{cause}");
    assert_eq!(project.trees(), 0, "{cause}");
}

#[test]
fn what_is_wrong_with_the_checkout_stops_the_run_before_any_agent_step() {
    for (damage, cause) in [
        ("rm -rf .git", "Start this in a git checkout"),
        ("git config --global --unset user.email", "git has no identity"),
        ("git remote remove origin", "no remote called origin"),
        ("git remote set-url origin ../github/acme/app.git", "cannot read the GitHub repository"),
        ("git config commit.gpgSign true; git config gpg.program false", "cannot sign"),
        ("git config remote.origin.receivepack false", "cannot push to origin"),
    ] {
        let project = Project::new();
        project.sh(damage);
        let status = project.run(json!({}), 1);
        project.sh("git init -q");
        assert_stops_early(&project, &status, cause);
    }
}

#[test]
fn gh_without_a_working_login_stops_the_run_before_any_agent_step() {
    for variable in ["GH_TOKEN=", "GH_TOKEN=expired"] {
        let project = Project::new();
        project.create("allow", json!({}));
        let output = project.shell(&format!("{variable} midrun --json resume")).output().unwrap();
        assert_stops_early(&project, &document(&output, 1), "gh auth login");
    }
}

#[test]
fn what_github_would_refuse_stops_the_run_before_any_agent_step() {
    let no_method = json!({"squashMergeAllowed": false, "rebaseMergeAllowed": false});
    for (repository, cause) in [
        (json!({"viewerPermission": "READ"}), "You may not push to acme/app"),
        (json!({"isArchived": true}), "acme/app is archived"),
        (no_method, "no merge method"),
    ] {
        let project = Project::new();
        project.github().repository = repository;
        project.github().rules = json!([{"type": "required_linear_history"}]);
        assert_stops_early(&project, &project.run(json!({}), 1), cause);
    }
}

#[test]
fn a_base_that_was_never_pushed_is_refused() {
    let project = Project::new();
    project.sh("git branch local");
    assert_stops_early(&project, &project.run(json!({"base": "local"}), 1), "has no branch local");
}

#[test]
fn the_base_is_the_given_one_or_the_upstream_or_the_default_branch() {
    let release = "git push -q origin main:release/1.0";
    for (arrange, base, expected) in [
        (release, "release/1.0", "release/1.0"),
        (release, "origin/release/1.0", "release/1.0"),
        ("git switch -qc 'a\"b#c'; git push -qu origin HEAD", "", "a\"b#c"),
        ("git switch -qc unpushed", "", "main"),
        ("git switch -q --detach", "", "main"),
        ("git switch -qc midrun/0123abcd; git push -qu origin HEAD", "", "main"),
        (
            "git switch -qc gone; git push -qu origin HEAD; git -C ../github/acme/app.git branch -D gone",
            "",
            "main",
        ),
    ] {
        let project = Project::new();
        project.sh(arrange);
        let status = project.run(json!({"base": base}), 0);
        assert_eq!(project.github().pulls[0].input["baseRefName"], expected, "{arrange}");
        assert_contains(string(&status["shown"]), &format!("starts from origin/{expected} at"));
    }
}

#[test]
fn work_on_an_upstream_base_is_pushed_to_the_fork_and_proposed_upstream() {
    let project = Project::new();
    project.sh(CLONE_OF_FORK);
    let branch = string(&project.run(json!({}), 0)["output"]["branch"]);
    assert_eq!(project.github().pulls[0].repository, UPSTREAM);
    assert_eq!(project.github().pulls[0].input["headRefName"], format!("ada:{branch}"));
    assert_eq!(project.sh("git ls-remote --heads upstream").lines().count(), 1);
    assert_eq!(project.files("main"), "README greeting");
}

#[test]
fn work_on_the_forks_own_base_stays_in_the_fork_and_says_so() {
    let project = Project::new();
    project.sh(&format!("{CLONE_OF_FORK}\ngit push -qu origin main"));
    assert_contains(&project.run(json!({}), 0)["shown"], "To propose the work to acme/app instead");
    assert_eq!(project.github().pulls[0].repository, FORK);
    assert_eq!(project.files("main"), "README");
}

#[test]
fn a_contributor_who_may_not_merge_gets_an_open_pull_request() {
    let project = Project::new();
    project.sh(CLONE_OF_FORK);
    project.github().repository = json!({"viewerPermission": "READ"});
    let status = project.run(json!({}), 0);
    assert_contains(&status["shown"], "You may not merge there");
    assert_eq!(status["output"]["merged"], false);
}
