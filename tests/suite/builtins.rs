//! The `monitor` workflow.

use serde_json::json;

use crate::support::As::Controller;
use crate::support::*;

#[test]
fn a_monitors_wait_survives_a_restart_and_follows_a_new_interval() {
    let sandbox = Sandbox::new();
    sandbox.write("agent", r#"grep -q Hurry && holds=true || holds=false; echo "{\"holds\": $holds, \"report\": \"Looked.\"}""#);
    let owner = sandbox.spawn("run monitor Watch --agent 'sh agent'");
    sandbox.await_request("wait");
    let request = sandbox.status()["request"].take();
    owner.kill();
    assert_eq!(sandbox.exits(3, Controller, "resume --no-wait")["request"], request);
    let owner = sandbox.spawn("resume");
    eventually("an owner", || {
        sandbox.status()["next"].as_str().is_some_and(|next| !next.contains("resume"))
    });
    sandbox.refused(Controller, "set /interval=soon", "invalid-settings");
    sandbox.ok("set /interval=1s /instructions/-=Hurry");
    assert_eq!(owner.exits(0)["output"], json!({"checks": 2, "report": "Looked."}));
}
