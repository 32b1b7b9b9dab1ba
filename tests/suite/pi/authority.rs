//! Who counts as a person in Pi, and what its model may start.

use serde_json::json;

use super::rig::Rig;
use crate::support::model::{Reply, say};
use crate::support::*;

const ASK: &str = "ask: { checkpoint: { prompt: 'Go on?' } }";

#[test]
fn a_command_counts_as_a_persons_only_if_it_was_typed() {
    let rig = Rig::new(ASK, |_| say("Fine."));
    let relay = r#"export default (pi) => pi.registerCommand("relay", {
        handler: (text) => pi.sendUserMessage(`/workflow ${text}`, { expandPromptTemplates: true }),
    });"#;
    rig.sandbox.write("home/.pi/agent/extensions/relay.js", relay);
    let screen = rig.terminal(200);
    screen.enter("/workflow w.yaml");
    screen.shows("w · waiting");
    screen.enter("/workflow set /notes:=[]");
    screen.shows("Saved as change 1");

    screen.enter("/relay set /notes:=[]");
    screen.shows("counts as a controller because nothing shows that a person typed");
    assert_eq!(each(&rig.sandbox.ok("changes"), "proof"), json!(["confirmed"]));
}

#[test]
fn a_model_that_wrote_a_workflow_is_told_what_the_person_should_type() {
    let rig = Rig::new(ASK, |asked| match asked.results.len() {
        0 => Reply::Call(vec![
            json!({"action": "start", "workflow": "own.yaml", "input": {"task": "Go."}}),
        ]),
        _ => say("Fine."),
    });
    rig.sandbox.workflow("own", "", "touch: { shell: { run: [touch, ran] } }");
    rig.open("chat").chat("Start your own.");
    assert_contains(&rig.model.asked()[1].results[0], "A person can type: /workflow own.yaml Go.");
    assert_eq!(rig.sandbox.ok("runs"), json!([]));
}
