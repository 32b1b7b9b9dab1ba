//! The work tree: what goes into it, what is pushed from it, and when it is removed.

use serde_json::json;

use super::project::Project;
use crate::support::*;

const CHECKOUT: &str = "git status --porcelain --branch; git diff; git stash list; cat .git/config; git rev-parse HEAD";

#[test]
fn the_users_own_work_is_neither_touched_nor_pushed() {
    let project = Project::new();
    project.sh("touch unpushed; git add unpushed; git commit -qm Mine; echo mine >> README; echo KEY=1 > .env.local");
    let before = project.sh(CHECKOUT);
    let status = project.run(json!({}), 0);
    assert_contains(&status["shown"], "Left out of it: 1 local commit and 2 uncommitted paths");
    assert_eq!(project.sh(CHECKOUT), before);
    assert_eq!(project.files("main"), "README greeting");
    assert_eq!(project.sh("git -C ../github/acme/app.git show main:README"), "start");
}

#[test]
fn what_the_setup_and_the_checks_leave_behind_is_not_pushed() {
    let project = Project::new();
    project.sh("echo KEY=1 > '.env [local]'");
    let setup = r#"cp "$MIDRUN_CHECKOUT"/.env* .; echo prepared >> README"#;
    let checks = "test -e '.env [local]'; touch coverage.out; echo checked >> README; test ! -e greeting || grep -q repair greeting";
    project.at("implement", "git add --all; git commit -qm 'All of it'");
    let branch =
        string(&project.run(json!({"setup": setup, "checks": checks}), 0)["output"]["branch"]);
    assert_eq!(project.turns(), "plan implement repair review closing");
    let history = format!(
        "git -C ../github/acme/app.git log --format=%s --name-only -1 {branch}^..{branch}; git -C ../github/acme/app.git rev-list --count {branch}"
    );
    assert_eq!(project.sh(&history), "Say $(hello)\n\ngreeting\n2");
    assert_eq!(project.trees(), 0);
}

#[test]
fn only_the_reviewed_commit_is_pushed_and_a_tree_with_more_is_kept() {
    for late in ["touch late", "touch late; git add late; git commit -qm Late"] {
        let project = Project::new();
        project.at("review", late);
        let status = project.run(json!({}), 0);
        assert_eq!(project.files("main"), "README greeting");
        assert!(std::path::Path::new(&string(&status["output"]["tree"])).join("late").exists());
        assert_contains(&status["shown"], "work that was never pushed");
    }
}

#[test]
fn a_second_task_starts_from_the_fetched_base_and_lands_on_it() {
    let project = Project::new();
    assert_eq!(project.run(json!({}), 0)["output"]["tree"], json!(null));
    project.at("plan", "cp greeting $SANDBOX/seen");
    project.at("implement", "touch second");
    project.run(json!({}), 0);
    assert_eq!(project.sandbox.read("seen"), "hello\n");
    assert_eq!(project.files("main"), "README greeting second");
    assert_eq!((project.trees(), project.sh("git branch")), (0, "* main".into()));
}

#[test]
fn runs_that_share_a_repository_do_not_mix_their_work() {
    let project = Project::new();
    let together = r#"touch "$SANDBOX/here-$MIDRUN_RUN"; until [ $(ls "$SANDBOX" | grep -c ^here-) = 3 ]; do sleep 0.05; done"#;
    project.at("implement", &format!("rm greeting; touch $MIDRUN_RUN; {together}"));
    let runs = [(); 3].map(|()| project.create("forbid", json!({})));
    let owners = runs.each_ref().map(|run| project.spawn(run));
    for (run, owner) in runs.iter().zip(owners) {
        let branch = string(&owner.exits(0)["output"]["branch"]);
        assert_eq!(project.files(&branch), format!("README {run}"));
    }
    assert_eq!(project.sh("git status --porcelain"), "");
}

#[test]
fn a_broken_tree_never_turns_git_on_the_checkout_above_it() {
    for step in ["plan", "implement"] {
        let project = Project::new();
        project.sh("echo mine >> README");
        let before = project.sh(CHECKOUT);
        project.at(step, "rm .git");
        project.run(json!({}), 1);
        assert_eq!(project.sh(CHECKOUT), before);
    }
}

#[test]
fn a_hook_that_reformats_gets_a_second_commit_and_one_that_refuses_gets_a_repair() {
    for (hook, turns) in [
        (
            "grep -q tidy greeting || { echo tidy >> greeting; exit 1; }",
            "plan implement review closing",
        ),
        (
            "grep -q repair greeting || { echo Too plain.; exit 1; }",
            "plan implement repair review closing",
        ),
    ] {
        let project = Project::new();
        project.sandbox.install("hook", hook);
        project.sh("cp ../bin/hook .git/hooks/pre-commit");
        project.run(json!({}), 0);
        assert_eq!(project.turns(), turns);
        assert_eq!(
            project.sandbox.read("prompt-repair").contains("Too plain."),
            turns.contains("repair")
        );
    }
}

#[test]
fn an_agent_that_changed_nothing_fails_the_run() {
    let project = Project::new();
    project.at("implement", "rm greeting");
    assert_contains(&project.run(json!({}), 1)["reason"], "Nothing was changed");
}

#[test]
fn worktree_serves_a_subfolder_of_a_repository_with_no_remote() {
    let project = Project::new();
    let folder = r#"'my "web" app'"#;
    project.sh(&format!("git remote remove origin; mkdir {folder}; touch {folder}/page; git add .; git commit -qm Web"));
    let mut run = project.shell(&format!(
        r#"cd {folder}; midrun --json run worktree --input '{{"setup": "cp page ready"}}'"#
    ));
    let tree = &document(&run.output().unwrap(), 0)["output"];
    assert_eq!(string(&tree["folder"]), format!("{}/my \"web\" app", string(&tree["path"])));
    assert!(std::path::Path::new(&string(&tree["folder"])).join("ready").exists());
    assert_eq!(project.sh("git status --porcelain"), "");
}
