//! The steps that talk to GitHub get its token, and the agent and its code do not.

use serde_json::json;

use super::project::Project;
use crate::support::*;

const NOTE: &str = r#"echo "token:$GH_TOKEN$GITHUB_TOKEN" >>"$SANDBOX/seen""#;

#[test]
fn the_agent_the_setup_the_checks_and_the_commit_hooks_get_no_token() {
    let project = Project::new();
    for step in ["plan", "implement", "review", "closing"] {
        project.at(step, NOTE);
    }
    project.sandbox.install("note", NOTE);
    project.sh("cp ../bin/note .git/hooks/pre-commit");
    project.create("allow", json!({"setup": "note", "checks": "note"}));
    let resumed = project.shell("GITHUB_TOKEN=second midrun --json resume").output().unwrap();
    document(&resumed, 0);
    assert!(project.is_merged());
    assert_eq!(project.sandbox.read("seen"), "token:\n".repeat(8));
}

#[test]
fn a_login_that_gh_keeps_itself_works_with_no_token_set() {
    let project = Project::new();
    let hosts = "github.localhost:\n  oauth_token: dummy\n  user: ada\n  users: { ada: { oauth_token: dummy } }\n";
    project.sandbox.write("home/.config/gh/hosts.yml", hosts);
    project.sandbox.write("home/.config/gh/config.yml", "version: \"1\"\n");
    project.create("allow", json!({}));
    document(&project.shell("unset GH_TOKEN; midrun --json resume").output().unwrap(), 0);
    assert!(project.is_merged());
}
