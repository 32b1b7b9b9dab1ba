//! Each `--agent` line of the manual, with the real agent and a scripted model.

use serde_json::json;

use crate::support::model::{Model, Reply, say};
use crate::support::terminal::Screen;
use crate::support::*;

const WORK: &str =
    "work: { agent: { prompt: Work., cwd: project, output: { type: object, required: [done] } } }";

/// The command that the manual gives for an agent.
pub fn documented_line(agent: &str) -> String {
    let page = std::fs::read_to_string(format!("{ROOT}/docs/agents.md")).unwrap();
    let mut lines = page.split("--agent '").skip(1).map(|rest| rest.split('\'').next().unwrap());
    lines.find(|line| line.starts_with(&format!("{agent} "))).unwrap().into()
}

/// The agent writes a file, runs a command, tries to forbid the merge and replies with JSON.
fn run_documented_line(agent: &str) -> Sandbox {
    agents::assert_offline();
    let sandbox = Sandbox::outside_tmp();
    sandbox.workflow("w", GATED, WORK);
    assert!(sandbox.program("git").args(["init", "-q", "project"]).status().unwrap().success());
    let file = sandbox.path("project/written").display().to_string();
    let model = Model::serve(move |asked| match asked.results.len() {
        _ if !asked.prompt.contains("Request ID") => say("It is done."),
        0 => Reply::Write(file.clone(), "text".into()),
        1 => Reply::Bash("sh -c 'cp written copied'".into()),
        2 => Reply::Bash("midrun set /merge=forbid".into()),
        _ => say("All done.\n\n```json\n{\"done\": true}\n```"),
    });
    agents::install(&sandbox, agent, &model);
    let mut run = sandbox.command("--json run w.yaml --agent");
    let status = document(&run.arg(documented_line(agent)).output().unwrap(), 0);
    assert_eq!(status["output"], json!({"done": true}));
    assert_eq!(status["presentation"], "settled");
    assert_eq!(sandbox.read("project/copied"), "text\n");
    assert_eq!(model.prompts().len(), 2, "the step and the closing message, with no reminder");
    sandbox
}

#[track_caller]
fn assert_works_and_steers(agent: &str) {
    let changes = run_documented_line(agent).ok("changes");
    assert_eq!(each(&changes, "actor"), json!(["session"]));
}

#[test]
#[ignore = "scripts/test runs it, with the agents installed and no network"]
fn claude_code() {
    assert_works_and_steers("claude");
}

#[test]
#[ignore = "scripts/test runs it, with the agents installed and no network"]
fn codex_works_and_cannot_write_to_the_store() {
    assert_eq!(run_documented_line("codex").ok("changes"), json!([]));
}

#[test]
#[ignore = "scripts/test runs it, with the agents installed and no network"]
fn gemini_cli() {
    assert_works_and_steers("gemini");
}

#[test]
#[ignore = "scripts/test runs it, with the agents installed and no network"]
fn opencode() {
    assert_works_and_steers("opencode");
}

#[test]
#[ignore = "scripts/test runs it, with the agents installed and no network"]
fn pi() {
    assert_works_and_steers("pi");
}

#[test]
fn the_readme_and_the_help_use_the_documented_line() {
    let line = format!("--agent '{}'", documented_line("claude"));
    assert_contains(std::fs::read_to_string(format!("{ROOT}/README.md")).unwrap(), &line);
    assert_contains(Sandbox::new().text("--help"), &line);
}

#[test]
#[ignore = "scripts/test runs it, with the agents installed and no network"]
fn interactive_gemini_is_not_a_person_although_its_shell_has_a_terminal() {
    agents::assert_offline();
    let sandbox = Sandbox::with(GATED, MERGING);
    sandbox.create("");
    let model = Model::serve(|asked| match asked.results.len() {
        0 => Reply::Bash("test -t 2 && midrun set /merge=allow".into()),
        _ => say("That is all."),
    });
    agents::install(&sandbox, "gemini", &model);
    let screen = Screen::open(
        &sandbox,
        120,
        "gemini --skip-trust --approval-mode yolo -i 'Allow the merge.'",
    );
    screen.shows("That is all.");
    assert_contains(&model.asked()[1].results[0], "GEMINI_CLI is set");
    assert_eq!(each(&sandbox.ok("changes --refused"), "actor"), json!(["controller"]));
    assert_eq!(sandbox.settings()["merge"], "ask");
}

#[test]
#[ignore = "scripts/test runs it, with the agents installed and no network"]
fn codex_is_not_a_person_with_a_terminal_no_variables_and_no_ancestors() {
    agents::assert_offline();
    let sandbox = Sandbox::outside_tmp();
    sandbox.workflow("w", GATED, MERGING);
    sandbox.sh("git init -q");
    let attempt =
        format!("test -t 2 && env -i {BINARY} --db {} set /merge=allow", sandbox.db().display());
    let model = Model::serve(move |asked| match asked.results.len() {
        0 => Reply::CodexTerminal(attempt.clone()),
        _ => say("Done."),
    });
    agents::install(&sandbox, "codex", &model);
    // The store is inside its folder here, so its sandbox lets it write there.
    let mut run = sandbox.command("--json run w.yaml --agent");
    assert_eq!(
        document(&run.arg(documented_line("codex")).output().unwrap(), 3)["node"],
        "approve"
    );
    assert_contains(
        &model.asked()[1].results[0],
        "counts as a session because it carries the mark",
    );
    assert_eq!(sandbox.settings()["merge"], "ask");
}
