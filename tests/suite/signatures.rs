//! With a key enrolled, what is written straight into the store stops the owner and fails the audit.

use serde_json::{Value, json};

use crate::keys::{make_key, with_key};
use crate::support::As::{Controller, Human};
use crate::support::forger::{append, forge, put};
use crate::support::*;

/// A run that has a key, and waits at its question.
fn waiting() -> Sandbox {
    let sandbox = with_key();
    sandbox.create("--agent 'echo Done.'");
    sandbox.exits(3, Controller, "resume");
    sandbox
}

/// The latest event of this type in the latest run.
fn latest(sandbox: &Sandbox, kind: &str) -> Value {
    sandbox.ok(&format!("log --full --type {kind} --limit 1"))[0]["event"].take()
}

/// A change of `/merge` to `allow` that would come next, with this actor and signature.
fn grant(sandbox: &Sandbox, like: &Value) -> Value {
    let mut settings = sandbox.ok("settings");
    settings["value"]["merge"] = json!("allow");
    let mut event = like.clone();
    event["type"] = json!("settings-changed");
    event["with"] = json!({
        "scope": settings["scopeId"],
        "change": settings["changeNumber"].as_u64().unwrap() + 1,
        "before": settings["hash"],
        "after": blake3::hash(settings["value"].to_string().as_bytes()).to_string(),
        "patch": like["with"].get("patch").unwrap_or(&json!([{"op": "replace", "path": "/merge", "value": "allow"}])),
    });
    event
}

fn unsigned(proof: Option<&str>) -> Value {
    let mut event = json!({"actor": {"type": "human", "name": "ada"}, "at": 1, "source": "cli"});
    if let Some(proof) = proof {
        event["actor"]["proof"] = json!(proof);
    }
    event
}

/// The hashes are in order, yet nothing runs, and no audit passes.
#[track_caller]
fn assert_is_exposed(sandbox: &Sandbox, cause: &str) {
    sandbox.ok("rebuild");
    sandbox.ok("verify");
    assert_contains(sandbox.refused(Controller, "resume", "corrupt"), cause);
    assert!(!sandbox.has("merged"));
    sandbox.sh("midrun key list > signers; midrun export > history");
    for audit in ["audit", "audit --signers signers", "audit history --signers signers"] {
        assert_contains(sandbox.refused(Controller, audit, "corrupt"), cause);
    }
}

#[test]
fn a_stranger_can_check_who_allowed_what() {
    let sandbox = waiting();
    sandbox.by(Human, &format!("answer {} yes", sandbox.await_request("approve")));
    sandbox.ok("resume");
    sandbox.sh("midrun key list > signers; midrun export > history");

    let stranger = Sandbox::new();
    let (name, key) = sandbox
        .read("signers")
        .split_once(' ')
        .map(|(name, key)| (name.to_owned(), key.to_owned()))
        .unwrap();
    stranger
        .write("signers", format!("\u{feff}# Our team\r\n\r\nada@example.com\t{}\r\n", key.trim()));
    stranger.write("history", sandbox.read("history"));
    let signed = &stranger.ok("audit history --signers signers")["signed"];
    assert_eq!(each(signed, "signer"), json!(["ada@example.com"]));
    assert_contains(stranger.text("audit history --signers signers"), "Answered approve → yes");

    // The statement can be checked without midrun too.
    let signature = &sandbox.ok("log --full --actor human --node approve")[0]["event"]["signature"];
    assert_eq!(signature["statement"]["act"]["answer"]["question"], json!([{"value": "Merge?"}]));
    sandbox.write("statement", signature["statement"].to_string());
    sandbox.write("statement.sig", string(&signature["ssh"]));
    sandbox.sh(&format!(
        "ssh-keygen -Y verify -f signers -I {name} -n midrun -s statement.sig < statement"
    ));
}

#[test]
fn other_keys_do_not_vouch_and_a_damaged_file_of_them_is_refused() {
    let sandbox = with_key();
    sandbox.create("--set /merge=allow");
    make_key(&sandbox, "other", "ed25519");
    sandbox.write("signers", format!("eve {}", sandbox.read("other.pub")));
    sandbox.refused(Controller, "audit --signers signers", "corrupt");
    let key = sandbox.read("first.pub");
    for (text, cause) in [
        (String::new(), "lists no key"),
        (format!("ada namespaces=\"git\" {key}"), "lists no key"),
        (format!("ada {key}ada {}", &key[..40]), "line 2"),
        (key.clone(), "line 1"),
        (format!("ada valid-before=\"20200101\" {key}"), "cannot honour"),
    ] {
        sandbox.write("signers", text);
        assert_contains(sandbox.refused(Controller, "audit --signers signers", "usage"), cause);
    }
}

#[test]
fn a_grant_with_no_signature_is_exposed() {
    for (proof, cause) in [
        (None, "none of the run's keys"),
        (Some("confirmed"), "none of the run's keys"),
        (Some("signed"), "its proof does not fit"),
    ] {
        let sandbox = waiting();
        append(&sandbox, grant(&sandbox, &unsigned(proof)));
        assert_is_exposed(&sandbox, cause);
    }
}

#[test]
fn a_live_owner_stops_at_a_forged_grant() {
    let sandbox = waiting();
    let owner = sandbox.spawn("resume --wait");
    eventually("the owner", || {
        sandbox.status()["next"]
            == format!("midrun answer --run {}", &string(&sandbox.status()["runId"])[4..12])
    });
    append(&sandbox, grant(&sandbox, &unsigned(Some("confirmed"))));
    assert_contains(&owner.exits(4)["error"]["message"], "none of the run's keys");
    assert!(!sandbox.has("merged"));
}

#[test]
fn a_live_owner_acts_on_a_signed_grant() {
    let sandbox = with_key();
    sandbox.create("--agent 'echo Done.'");
    let owner = sandbox.spawn("resume --wait");
    sandbox.await_request("approve");
    sandbox.by(Human, "set /merge=allow");
    assert_eq!(owner.exits(0)["status"], "completed");
}

#[test]
fn taking_the_keys_out_of_a_run_does_not_help() {
    let sandbox = waiting();
    forge(&sandbox, |event| drop(event["with"].as_object_mut().unwrap().remove("signers")));
    append(&sandbox, grant(&sandbox, &unsigned(Some("confirmed"))));
    assert_is_exposed(&sandbox, "none of the keys has signed this settings-changed");
}

#[test]
fn a_forged_route_is_exposed() {
    let sandbox = waiting();
    let route = latest(&sandbox, "step-finished")["number"].clone();
    let stream = "(SELECT max(key) FROM streams)";
    let cut = format!(
        "DELETE FROM events WHERE stream = {stream} AND number > {route}; UPDATE streams SET length = {route} WHERE key = {stream}"
    );
    sandbox.tamper().execute_batch(&cut).unwrap();
    forge(&sandbox, |event| {
        if event["number"] == route {
            put(event, "/with/case", "allow");
            put(event, "/with/result/output/value", "allow");
        }
    });
    assert_is_exposed(&sandbox, "does not allow this step-finished by a policy");
}

#[test]
fn a_restart_that_invents_its_inheritance_is_exposed() {
    for (parent, cause) in
        [(None, "differs from its parent"), (Some("run-0000000000000000"), "run-0000000000000000")]
    {
        let sandbox = with_key();
        sandbox.create("--set /merge=allow");
        let allowed = sandbox.ok("settings")["hash"].clone();
        sandbox.ok("cancel");
        sandbox.ok("restart");
        sandbox.ok("cancel");
        sandbox.create("--agent 'echo Done.'");
        sandbox.ok("cancel");
        sandbox.ok("restart");
        forge(&sandbox, |event| {
            put(event, "/with/settings", allowed.clone());
            if let Some(parent) = parent {
                put(event, "/with/origin/run", parent);
            }
        });
        assert_is_exposed(&sandbox, cause);
    }
}

#[test]
fn a_real_signature_is_no_good_on_another_run() {
    let sandbox = with_key();
    sandbox.create("--set /merge=allow");
    let signed = latest(&sandbox, "settings-changed");
    sandbox.ok("cancel");
    sandbox.create("--agent 'echo Done.'");
    append(&sandbox, grant(&sandbox, &signed));
    assert_is_exposed(&sandbox, "its signature is for another run, change or question");
}

#[test]
fn a_real_signature_is_no_good_a_second_time_or_after_a_later_forbid() {
    for (meanwhile, cause) in [
        ("status", "a signature of something else"),
        ("set /merge=forbid", "for another run, change"),
    ] {
        let sandbox = waiting();
        sandbox.by(Human, "set /merge=allow");
        let signed = latest(&sandbox, "settings-changed");
        sandbox.ok(meanwhile);
        append(&sandbox, grant(&sandbox, &signed));
        assert_is_exposed(&sandbox, cause);
    }
}

#[test]
fn a_statement_cannot_be_edited_to_fit() {
    let sandbox = waiting();
    sandbox.by(Human, "set /merge=allow");
    let mut signed = latest(&sandbox, "settings-changed");
    sandbox.ok("set /merge=forbid");
    put(&mut signed, "/signature/statement/act/change/change", 3);
    append(&sandbox, grant(&sandbox, &signed));
    assert_is_exposed(&sandbox, "is not of this statement");
}

#[test]
fn a_signature_anchors_the_history_before_it() {
    let sandbox = waiting();
    sandbox.by(Human, "set /merge=allow");
    forge(&sandbox, |event| {
        if event["with"]["step"]["node"] == "work" {
            put(event, "/with/result/output/value", "Rewritten.");
        }
    });
    assert_is_exposed(&sandbox, "after another history");
}

#[test]
fn pruning_keeps_the_source_of_an_inherited_grant_while_it_is_needed() {
    let sandbox = with_key();
    let parent = sandbox.create("--set /merge=allow --agent 'echo Done.'");
    sandbox.ok("cancel");
    sandbox.ok("restart");
    assert_eq!(sandbox.ok("prune --older-than 0s")["pruned"], json!([]));
    assert_contains(
        sandbox.refused(Controller, &format!("prune --run {parent}"), "run-unfinished"),
        "holds the signatures",
    );
    assert_eq!(sandbox.ok("resume")["status"], "completed");
    assert_eq!(sandbox.ok("prune --older-than 0s")["pruned"].as_array().unwrap().len(), 2);
}
