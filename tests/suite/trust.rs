//! A model cannot get another process to run code that it wrote.

use serde_json::json;

use crate::support::As::{Agent, Controller, Human, Model};
use crate::support::terminal::AGREEING;
use crate::support::*;

const TOUCH: &str = "touch: { shell: { run: [touch, ran] } }";

#[test]
fn a_session_hands_over_only_what_is_built_in_the_users_own_or_trusted() {
    let sandbox = Sandbox::with("", TOUCH);
    sandbox.write(
        "home/.config/midrun/workflows/mine.yaml",
        sandbox.read("w.yaml").replace("name: w", "name: mine"),
    );
    sandbox.write(".midrun/workflows/theirs.yaml", sandbox.read("w.yaml"));
    let part = r#"run-checks --input '{"command":"true"}'"#;
    for workflow in ["w.yaml", "theirs", part] {
        assert_contains(
            sandbox.refused(Model, &format!("create {workflow}"), "not-permitted"),
            "midrun trust",
        );
    }
    sandbox.refused(Model, "create mine --agent true", "not-permitted");
    sandbox.trust("w.yaml");
    for workflow in ["monitor Watch.", "mine", "w.yaml"] {
        sandbox.by(Model, &format!("create {workflow}"));
        sandbox.by(Model, "cancel");
    }
}

#[test]
fn trust_is_for_a_person_to_confirm() {
    let sandbox = Sandbox::with("", TOUCH);
    for who in [Model, Agent, Controller] {
        sandbox.refused(who, "trust w.yaml", "not-permitted");
    }
    assert!(!sandbox.at_terminal("midrun trust w.yaml", &[("[y/N] ", "n")]).0);
    sandbox.refused(Model, "create w.yaml", "not-permitted");
}

#[test]
fn trust_covers_content_with_its_includes_and_never_a_name() {
    let sandbox = Sandbox::with("", "inner: { include: { workflow: helper } }");
    let helper = |command| {
        format!("name: helper\nstart: a\nnodes: {{ a: {{ shell: {{ run: [{command}] }} }} }}")
    };
    sandbox.write(".midrun/workflows/helper.yaml", helper("date"));
    sandbox.trust("w.yaml");
    sandbox.write("copy.yaml", sandbox.read("w.yaml") + "# A comment changes nothing.\n");
    sandbox.by(Model, "create copy.yaml");
    sandbox.by(Model, "cancel");
    sandbox.write(".midrun/workflows/helper.yaml", helper("id"));
    sandbox.refused(Model, "create w.yaml", "not-permitted");
}

#[test]
fn one_of_the_users_workflows_is_not_trusted_with_an_include_from_the_repository() {
    let sandbox = Sandbox::with("", "tree: { include: { workflow: worktree } }");
    sandbox.write("home/.config/midrun/workflows/w.yaml", sandbox.read("w.yaml"));
    sandbox.workflow(".midrun/workflows/worktree", "", TOUCH);
    let shadow = ".midrun/workflows/worktree.yaml";
    sandbox.write(shadow, sandbox.read(shadow).replace(".midrun/workflows/", ""));
    sandbox.refused(Model, "create w", "not-permitted");
}

#[test]
fn run_executes_anything_in_the_models_own_process_and_a_session_of_its_own() {
    let sandbox = Sandbox::with(
        "",
        "ask: { checkpoint: { prompt: 'Go?', by: [session] }, next: work }\nwork: { agent: { prompt: Work. } }",
    );
    let status = sandbox.exits(3, Model, "--full run w.yaml --agent 'echo Done.'");
    assert_ne!(status["session"], "chat");
    sandbox.by(Model, &format!("answer {} yes", status["request"]["id"]));
    assert_eq!(sandbox.by(Model, "resume")["status"], "completed");
    sandbox.by(Model, "restart");
    sandbox.ok("audit");
}

#[test]
fn an_owner_goes_by_its_own_configuration_and_not_by_the_models() {
    let sandbox = Sandbox::with("", "work: { agent: { prompt: Work. } }");
    sandbox.workflow("own", "", TOUCH);
    sandbox.write("elsewhere/midrun/workflows/own.yaml", sandbox.read("own.yaml"));
    sandbox.write("agent", "echo Done.; [ $MIDRUN_MESSAGE_KIND = step ] || XDG_CONFIG_HOME=$PWD/elsewhere midrun create own");
    sandbox.ok("run w.yaml --agent 'sh agent'");
    assert_contains(&sandbox.status()["reason"], "its workflow is not trusted");
    assert!(!sandbox.has("ran"));
}

#[test]
fn what_an_outside_agent_chose_runs_for_others_only_once_a_person_has_accepted_it() {
    let agent_command = "monitor Watch. --agent 'touch ran; false'";
    for (choice, shown) in [("w.yaml", "the workflow"), (agent_command, "touch ran; false")] {
        let sandbox = Sandbox::with("", TOUCH);
        sandbox.by(Agent, &format!("create {choice}"));
        sandbox.refused(Controller, "resume", "not-permitted");
        assert_contains(sandbox.at_terminal("midrun resume", &[("[y/N] ", "n")]).1, shown);
        assert!(!sandbox.has("ran"));
        sandbox.output(Human, "resume", b"");
        assert!(sandbox.has("ran"));
        assert_eq!(sandbox.ok("log --type owner-died"), json!([]), "a refusal is no crash");
        sandbox.ok("audit");
    }
}

#[test]
fn a_restart_does_not_launder_what_a_model_chose() {
    let sandbox = Sandbox::with("", TOUCH);
    sandbox.by(Agent, "create w.yaml");
    sandbox.ok("cancel");
    assert_eq!(sandbox.exits(3, Controller, "restart --resume")["status"], "paused");
    assert!(!sandbox.has("ran"));
}

#[test]
fn the_readmes_first_command_works_in_an_agents_shell() {
    let example =
        format!("run {ROOT}/examples/live-settings.yaml --agent {ROOT}/examples/scripted-agent.sh");
    let sandbox = Sandbox::new();
    for who in [Agent, Agent, Model] {
        assert_eq!(sandbox.by(who, &example)["status"], "completed");
    }
}

#[test]
fn a_person_is_asked_before_a_repositorys_file_stands_in_for_a_built_in() {
    let sandbox = Sandbox::with("", TOUCH);
    sandbox.write(".midrun/workflows/monitor.yaml", sandbox.read("w.yaml"));
    let (_, shown) = sandbox.at_terminal("midrun run monitor", &[("[y/N] ", "n")]);
    assert_contains(shown, "`monitor` means .midrun/workflows/monitor.yaml");
    assert!(!sandbox.has("ran"));
    assert_eq!(sandbox.by(Human, "create built-in:monitor Watch.")["workflow"], "monitor");
    assert_eq!(sandbox.by(Human, "run monitor")["workflow"], "w");
    assert_eq!(sandbox.ok("run monitor")["workflow"], "w");
    sandbox.trust("monitor");
    assert!(!sandbox.at_terminal("midrun run monitor", AGREEING).1.contains("[y/N]"));
}

#[test]
fn templates_see_who_started_a_run_and_a_restart_keeps_that() {
    let sandbox = Sandbox::with("", "who: { compute: [run.startedBy, run.startedByModel] }");
    sandbox.trust("w.yaml");
    for (who, expected) in [
        (Human, json!(["human", false])),
        (Controller, json!(["controller", false])),
        (Agent, json!(["controller", true])),
        (Model, json!(["session", true])),
    ] {
        assert_eq!(sandbox.by(who, "run w.yaml")["output"], expected);
        assert_eq!(sandbox.by(Human, "restart --resume")["output"], expected);
    }
}
