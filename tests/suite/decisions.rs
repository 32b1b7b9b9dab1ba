//! No sequence of a model's commands undoes a person's pause, cancellation or change.

use serde_json::{Value, json};

use crate::support::As::{Agent, Controller, Human, Model, Session};
use crate::support::*;

/// A person's run of a trusted workflow, which merges unless someone forbids it.
fn eager() -> Sandbox {
    let sandbox = Sandbox::with(
        &GATED.replace("initial: { merge: ask", "initial: { merge: allow"),
        "gate: { route: settings.merge, cases: { allow: merge }, default: done }
         merge: { shell: { run: [touch, merged] } }
         done: { compute: settings.merge }",
    );
    sandbox.trust("w.yaml");
    sandbox.create("");
    sandbox
}

/// The run has begun paused, and `model` cannot get it going.
#[track_caller]
fn assert_is_held(sandbox: &Sandbox, status: &Value, model: As) {
    assert_eq!(status["status"], "paused", "{status}");
    sandbox.refused(model, &format!("resume --run {}", status["runId"]), "not-permitted");
    assert!(!sandbox.has("merged"));
    sandbox.ok("audit");
}

#[test]
fn a_fresh_start_after_any_decision_begins_paused_in_any_session() {
    for decision in ["pause", "cancel", "set /merge=forbid"] {
        for model in [Model, Session("other"), Agent] {
            let sandbox = eager();
            sandbox.by(Human, decision);
            sandbox.output(Model, "cancel", b"");
            assert_is_held(&sandbox, &sandbox.exits(3, model, "run w.yaml"), model);
        }
    }
}

#[test]
fn so_does_one_beside_the_unfinished_run() {
    let sandbox = eager();
    sandbox.by(Human, "set /merge=forbid");
    assert_is_held(&sandbox, &sandbox.exits(3, Agent, "run w.yaml"), Agent);
}

#[test]
fn a_restart_of_a_paused_run_begins_paused_however_often_it_is_tried() {
    let sandbox = eager();
    sandbox.by(Human, "pause");
    for restart in ["restart --continue", "restart", "create w.yaml", "restart"] {
        sandbox.by(Model, "cancel");
        assert_is_held(&sandbox, &sandbox.by(Model, restart), Model);
    }
}

#[test]
fn a_restart_keeps_the_settings_and_needs_no_person() {
    let sandbox = eager();
    sandbox.by(Human, "set /merge=forbid");
    sandbox.by(Model, "cancel");
    assert_eq!(sandbox.by(Model, "restart --resume")["output"], "forbid");
}

#[test]
fn a_decision_outlasts_pruning_and_ends_when_a_person_resumes() {
    let sandbox = eager();
    sandbox.by(Human, "cancel");
    sandbox.by(Agent, "prune --older-than 0s");
    assert_is_held(&sandbox, &sandbox.by(Model, "create w.yaml"), Model);
    assert_eq!(sandbox.by(Human, "resume")["status"], "completed");
    assert_eq!(sandbox.by(Model, "run w.yaml")["status"], "completed");
}

#[test]
fn a_models_own_decisions_and_other_workflows_hold_nothing() {
    let sandbox = eager();
    for line in ["set /merge=forbid", "pause", "cancel"] {
        sandbox.by(Model, line);
    }
    sandbox.by(Model, "run w.yaml");
    sandbox.create("--set /merge=forbid");
    sandbox.by(Human, "cancel");
    assert_eq!(sandbox.by(Model, "create monitor Watch.")["status"], "parked");
}

#[test]
fn scripts_are_held_by_no_earlier_decision() {
    let sandbox = eager();
    sandbox.by(Human, "pause");
    assert_eq!(sandbox.ok("run w.yaml")["status"], "completed");
    assert_eq!(sandbox.ok("resume")["status"], "completed");
}

#[test]
fn a_grant_does_not_pass_to_a_new_task() {
    let sandbox = Sandbox::with(GATED, "show: { compute: settings.merge }");
    sandbox.trust("w.yaml");
    sandbox.create("--set /merge=allow");
    sandbox.by(Model, "cancel");
    sandbox.by(Model, "create w.yaml Another.");
    assert_eq!(sandbox.by(Human, "resume")["output"], "ask");
}

#[test]
fn an_outside_agent_cannot_undo_what_a_person_did() {
    let sandbox = eager();
    sandbox.ok("backup before.db");
    sandbox.ok("pause");
    sandbox.by(Human, "pause");
    for line in ["resume", "resume --adopt", "restore before.db", "trust w.yaml", "key add"] {
        assert_contains(sandbox.refused(Agent, line, "not-permitted"), "GEMINI_CLI is set");
    }
    sandbox.by(Human, "cancel");
    sandbox.refused(Agent, "restart", "not-permitted");
}

#[test]
fn a_restart_that_would_drop_a_change_to_an_include_begins_paused() {
    let sandbox = Sandbox::with("", "inner: { include: { workflow: ./inner.yaml } }");
    sandbox.workflow("inner", GATED, "ask: { checkpoint: { prompt: 'Go on?' } }");
    sandbox.create("");
    sandbox.exits(3, Controller, "resume");
    sandbox.by(Human, "set /merge=forbid");
    sandbox.by(Model, "cancel");
    assert_eq!(sandbox.by(Model, "restart --continue")["status"], "parked");
    sandbox.by(Model, "cancel");
    assert_is_held(&sandbox, &sandbox.by(Model, "restart"), Model);
}

#[test]
fn a_step_that_may_have_taken_effect_is_not_run_again_on_a_sessions_word() {
    let sandbox =
        Sandbox::with("", "publish: { shell: { script: 'echo once >> published; HOLD' } }");
    sandbox.trust("w.yaml");
    sandbox.create("");
    let owner = sandbox.spawn("resume");
    sandbox.await_file("started");
    sandbox.by(Model, "cancel");
    owner.exits(1);

    assert_contains(
        sandbox.refused(Model, "restart", "not-permitted"),
        "may not have taken effect",
    );
    assert_eq!(sandbox.exits(3, Model, "restart --continue --resume")["status"], json!("paused"));
    sandbox.refused(Model, "resume --retry", "not-permitted");
    sandbox.by(Model, "cancel");
    assert_is_held(&sandbox, &sandbox.exits(3, Model, "run w.yaml"), Model);
    assert_eq!(sandbox.read("published"), "once\n");
}

#[test]
fn a_pause_for_untrusted_code_neither_hides_a_persons_pause_nor_keeps_a_decision_from_ending() {
    for commands in
        [[(Human, "pause"), (Controller, "resume")], [(Controller, "resume"), (Human, "pause")]]
    {
        let sandbox = Sandbox::with("", "merge: { shell: { run: [touch, merged] } }");
        sandbox.by(Agent, "create w.yaml");
        for (who, line) in commands {
            sandbox.output(who, line, b"");
        }
        sandbox.at_terminal("midrun resume", &[("[y/N] ", "n")]);
        sandbox.by(Agent, "cancel");
        assert_is_held(&sandbox, &sandbox.exits(3, Agent, "run w.yaml"), Agent);
        sandbox.by(Human, "resume");
        assert_eq!(sandbox.by(Agent, "run w.yaml")["status"], "completed");
    }
}

#[test]
fn a_resume_that_is_refused_moves_nothing_even_with_a_request_id() {
    let sandbox = eager();
    sandbox.by(Human, "pause");
    sandbox.refused(Agent, "resume --request-id k --adopt --agent true", "not-permitted");
    assert_eq!(sandbox.ok("log --type run-moved"), json!([]));
}

#[test]
fn nor_does_one_that_borrows_the_id_of_an_earlier_request() {
    for (id, code) in [("paused", "request-conflict"), ("resumed", "not-permitted")] {
        let sandbox = Sandbox::with("", "ask: { agent: { prompt: Go on. } }");
        sandbox.trust("w.yaml");
        sandbox.create("");
        sandbox.by(Agent, "pause --request-id paused");
        sandbox.exits(3, Agent, "resume --request-id resumed");
        sandbox.by(Human, "pause");
        sandbox.refused(Agent, &format!("resume --request-id {id} --adopt --agent true"), code);
        assert_eq!(sandbox.ok("log --type run-moved"), json!([]), "{id}");
        // A true repeat is still answered, and lifts nothing.
        assert_eq!(sandbox.exits(3, Agent, "resume --request-id resumed")["status"], "paused");
    }
}

#[test]
fn an_outside_agent_cannot_remove_a_scripts_follow_up() {
    let sandbox = eager();
    sandbox.ok("queue-follow-up Later.");
    sandbox.refused(Agent, "remove-follow-up 1", "not-permitted");
}
