//! Whole runs: steered, killed, and with a real agent.

use serde_json::json;

use super::project::Project;
use crate::support::model::{Model, Reply, say};
use crate::support::terminal::Screen;
use crate::support::*;

#[test]
fn a_model_can_forbid_merging_midway() {
    let project = Project::new();
    project.at("implement", "midrun set /merge=forbid; midrun queue-follow-up Later.");
    project.at("follow-up", "cp greeting $SANDBOX/seen");
    assert_eq!(project.run(json!({}), 0)["output"]["merged"], false);
    assert_eq!(project.github().pulls[0].state, "OPEN");
    assert_eq!(project.sandbox.read("seen"), "hello\n", "the follow-up is given in the tree");
}

#[test]
fn without_authority_nothing_merges_and_no_follow_up_fires() {
    let project = Project::new();
    project.at("plan", "midrun set /merge=allow; midrun queue-follow-up Later.");
    project.create("ask", json!({}));
    let status = project.resume(3);
    assert_eq!(status["recentRefusals"][0]["path"], "/merge");
    project.answer(&status, "no");
    assert_eq!(project.resume(1)["followUps"][0]["state"], "cancelled");
    assert!(!project.is_merged());
}

#[test]
fn an_instruction_added_during_review_or_ci_sends_the_work_back_to_review() {
    let project = Project::new();
    project.github().ci = |_, _| vec![("test", "in_progress")];
    project.at("review", "rm $SANDBOX/at-review; midrun set '/instructions/-=Use tabs'");
    let run = project.create("allow", json!({}));
    let owner = project.spawn(&run);
    project.await_node(&run, "ci/watch");
    project.sandbox.by(As::Human, &format!("set /instructions/-=More --run {run}"));
    project.github().ci = |_, _| vec![("test", "success")];
    owner.exits(0);
    assert_eq!(project.turns(), "plan implement review review+ review+ closing");
}

#[test]
fn it_goes_on_after_being_killed_without_repeating_anything() {
    let project = Project::new();
    project.github().ci = |_, _| vec![("test", "in_progress")];
    let run = project.create("allow", json!({}));
    let owner = project.spawn(&run);
    project.await_node(&run, "ci/watch");
    owner.kill();
    project.github().ci = |_, _| vec![("test", "success")];
    assert_eq!(project.resume(0)["output"]["merged"], true);
    assert_eq!(project.turns(), "plan implement review closing");
    assert_eq!(project.github().pulls.len(), 1);
}

#[test]
#[ignore = "scripts/test runs it, with the agents installed and no network"]
fn the_readmes_command_takes_claude_code_through_to_a_merge() {
    agents::assert_offline();
    let project = Project::in_sandbox(Sandbox::outside_tmp());
    let model = Model::serve(|asked| {
        let is_step = |name: &str| asked.prompt.contains(&format!("Step `{name}`"));
        match asked.results.as_slice() {
            _ if is_step("plan") => say(
                r#"My plan: {"title": "Add a --quiet flag", "plan": "Add it.", "checks": "test -s README"}"#,
            ),
            [] if is_step("implement") => Reply::Bash("pwd".into()),
            [folder] if is_step("implement") => {
                Reply::Write(format!("{}/quiet", folder.lines().next().unwrap()), "on".into())
            }
            [_, _] => Reply::Bash(format!(
                r#"midrun submit {} '{{"summary": "Added."}}'"#,
                asked.request_id()
            )),
            _ if is_step("review/review") => {
                say("It looks right.\n```json\n{\"findings\": []}\n```")
            }
            _ => say("Done."),
        }
    });
    agents::install(&project.sandbox, "claude", &model);
    let readme = std::fs::read_to_string(format!("{ROOT}/README.md")).unwrap();
    let command = readme.lines().find(|line| line.starts_with("midrun run autoimplement")).unwrap();
    let screen = Screen::of(
        &project.sandbox,
        &project.shell(&format!("{command} --input '{{\"ci_wait\": 1}}'")),
    );
    for question in ["May midrun run it", "Diff: 1 file changed"] {
        screen.shows(question);
        screen.enter("yes");
    }
    screen.shows("exit 0");
    assert_eq!(project.files("main"), "README quiet");
    assert_eq!(project.trees(), 0);
    project.sandbox.ok("audit");
}
