//! Shell steps: their arguments, output, progress and process trees.

use serde_json::json;

use crate::support::As::Controller;
use crate::support::*;

/// Leaves a child, one that ignores SIGTERM, and a daemon in a session of its own.
const TREE: &str = "sleep 600 & echo $! >> pids
(trap '' TERM; exec sleep 600) & echo $! >> pids
(setsid sleep 600 & echo $! >> pids)
echo $$ >> pids; echo partial; touch started; wait";

fn none_is_alive(sandbox: &Sandbox) -> bool {
    assert_eq!(sandbox.read("pids").lines().count(), 4);
    !sandbox.read("pids").lines().any(is_alive)
}

#[test]
fn values_reach_a_command_as_exactly_their_bytes() {
    let sandbox = Sandbox::with(
        "",
        r#"
        argument: { shell: { run: [printf, "%s", "{{ input.text }}"] }, next: variable }
        variable: { shell: { script: 'printf %s "$V"', env: { V: "{{ input.text }}" } }, next: stdin }
        stdin: { shell: { run: [tee, piped], stdin: "{{ input.big }}", cwd: sub }, next: end }
        end: { compute: [outputs.argument.stdout, outputs.variable.stdout] }"#,
    );
    let (text, big) = ("'\"`touch x`\n$(touch x) ${HOME} \\n * é\n", "\né".repeat(70_000));
    sandbox.write("sub/input.json", json!({"text": text, "big": big}).to_string());
    assert_eq!(sandbox.ok("run w.yaml --input @sub/input.json")["output"], json!([text, text]));
    assert!(sandbox.read("sub/piped") == big && !sandbox.has("x"));
}

#[test]
fn a_failed_command_keeps_its_output_and_says_why() {
    let sandbox = Sandbox::with(
        "",
        r#"
        parsed: { shell: { run: [echo, '{"n": 1.0}'], json: true }, next: exits }
        exits: { shell: { script: "echo out; echo err >&2; exit 3" }, on_failure: garbled }
        garbled: { shell: { run: [echo, nope], json: true }, on_failure: missing }
        missing: { shell: { run: [no-such-program] }, on_failure: nowhere }
        nowhere: { shell: { run: [pwd], cwd: absent }, on_failure: end }
        end: { compute: results }"#,
    );
    let results = sandbox.ok("run w.yaml")["output"].take();
    assert_eq!(results["parsed"]["output"], json!({"n": 1}));
    let failed = json!({"outcome": "failed", "error": "exit code 3: out\nerr", "output": {"exitCode": 3, "stdout": "out\n", "stderr": "err\n"}});
    assert_eq!(results["exits"], failed);
    assert_contains(&results["garbled"]["error"], "its stdout: not valid JSON");
    assert_contains(&results["missing"]["error"], "no-such-program");
    assert_contains(&results["nowhere"]["error"], "absent");
}

#[test]
fn output_and_progress_show_while_the_step_runs() {
    let script = r#"printf '\033]0;title\007\033[31mlive\n'; for n in 1 2; do midrun update $MIDRUN_REQUEST tests $n; done"#;
    let sandbox = Sandbox::with("", "work: { shell: { script: sh script; HOLD } }");
    sandbox.write("script", script);
    let owner = Running::new(
        sandbox
            .command("--json run w.yaml")
            .stderr(std::fs::File::create(sandbox.path("shown")).unwrap()),
    );
    sandbox.await_file("started");
    eventually("live output", || sandbox.read("shown").contains("│ live\n"));
    assert!(!sandbox.read("shown").contains('\x1b'));
    assert_eq!(sandbox.status()["progress"], json!({"tests": 2}));
    sandbox.write("go", "");
    owner.exits(0);
}

#[test]
fn cancel_ends_the_whole_tree() {
    let sandbox = Sandbox::with("", "work: { shell: { run: [sh, tree] } }");
    sandbox.write("tree", TREE);
    let owner = sandbox.spawn("run w.yaml");
    sandbox.await_file("started");
    sandbox.ok("cancel");
    assert_eq!(owner.exits(1)["status"], "cancelled");
    assert!(none_is_alive(&sandbox));
    sandbox.ok("restart --continue");
    assert_contains(&sandbox.exits(3, Controller, "resume")["reason"], "uncertain");
}

#[test]
fn a_timeout_ends_the_whole_tree_before_the_next_step() {
    let sandbox = Sandbox::with(
        "",
        r#"
        work: { shell: { run: [sh, tree] }, timeout: 2s, on_timeout: after }
        after: { shell: { script: 'printf %s "$O"; ps -o stat= -p "$(paste -sd, pids)" | grep -v Z || :', env: { O: "{{ results.work.output.stdout }}" } } }"#,
    );
    sandbox.write("tree", TREE);
    assert_eq!(sandbox.ok("run w.yaml")["output"]["stdout"], "partial\n");
}

#[test]
fn the_owners_death_ends_the_whole_tree() {
    let sandbox = Sandbox::with("", "work: { shell: { run: [sh, tree] } }");
    sandbox.write("tree", TREE);
    let owner = sandbox.spawn("run w.yaml");
    sandbox.await_file("started");
    owner.kill();
    eventually("the tree to end", || none_is_alive(&sandbox));
}

#[test]
fn a_new_owner_ends_a_tree_whose_watchdog_died_too() {
    let sandbox = Sandbox::with("", "work: { shell: { run: [sh, tree] } }");
    sandbox.write("tree", TREE);
    let mut owner = sandbox.spawn("run w.yaml");
    sandbox.await_file("started");
    let parent = owner.child().id().to_string();
    assert!(
        sandbox
            .program("pkill")
            .args(["-KILL", "-P", &parent, "-f", "midrun-watchdog"])
            .status()
            .unwrap()
            .success()
    );
    owner.kill();
    assert!(!none_is_alive(&sandbox));
    sandbox.exits(3, Controller, "resume");
    assert!(none_is_alive(&sandbox));
}

#[test]
fn a_step_ends_although_something_that_it_left_holds_its_output() {
    let sandbox = Sandbox::with("", "serve: { shell: { script: '(HOLD) & echo up' } }");
    assert_eq!(sandbox.ok("run w.yaml")["output"]["stdout"], "up\n");
    sandbox.write("go", "");
    std::thread::sleep(std::time::Duration::from_millis(100));
}

#[test]
fn a_script_is_run_by_the_program_that_its_first_line_names() {
    for (script, printed) in [
        ("#!/bin/bash\n[[ -e w.yaml ]] && echo bash", Some("bash\n")),
        ("#!/usr/bin/env bash\nfalse\necho went on", None),
        ("#!/usr/bin/awk -f\nBEGIN { print 6 * 7 }", Some("42\n")),
        ("#!/no/such/program\necho sh", None),
    ] {
        let sandbox =
            Sandbox::with("", &format!("a: {{ shell: {{ script: {} }} }}", json!(script)));
        let status = sandbox.exits(printed.is_none().into(), Controller, "run w.yaml");
        assert_eq!(status["output"]["stdout"].as_str(), printed, "{script}");
    }
}

#[test]
fn a_variable_reaches_its_program_whatever_its_name() {
    let sandbox = Sandbox::with(
        "",
        "a: { shell: { run: [./a=b, own-name, inherited.name], env: { own-name: one } } }",
    );
    sandbox.sh("cp /usr/bin/printenv a=b");
    let output =
        sandbox.command("--json run w.yaml").env("inherited.name", "two").output().unwrap();
    assert_eq!(document(&output, 0)["output"]["stdout"], "one\ntwo\n");
    sandbox.workflow("w", "", "a: { shell: { script: printenv, env: { own-name: one } } }");
    assert_contains(sandbox.exits(2, Controller, "check w.yaml"), "a shell drops the variable");
}

#[test]
fn the_value_of_an_oddly_named_variable_stays_text_and_off_every_command_line() {
    let sandbox = Sandbox::with("", "a: { shell: { run: [printenv] } }");
    sandbox.sh(
        r#"mkdir spy; printf '#!/bin/sh\necho "$@" >>seen\nexec /usr/bin/env "$@"\n' >spy/env; chmod +x spy/env"#,
    );
    let secret = "hunter2 'a b' \"c\" ${HOME} \\c #d";
    let mut command = sandbox.command("--json run w.yaml");
    command.env("PATH", "spy:/usr/bin:/bin").env("registry/:_authToken", secret);
    let printed = string(&document(&command.output().unwrap(), 0)["output"]["stdout"]);
    assert_contains(&printed, &format!("registry/:_authToken={secret}\n"));
    assert!(!printed.contains("MIDRUN_CARRIED"), "{printed}");
    let seen = sandbox.sh("cat seen");
    assert!(seen.contains("printenv") && !seen.contains("hunter2"), "{seen}");
}

#[test]
fn a_route_on_what_a_command_printed_ignores_its_padding() {
    let nodes = "a: { shell: { run: [echo, ' dirty'] }, next: which }
        which: { route: outputs.a.stdout, cases: { dirty: stop }, default: ship }
        ship: { compute: \"'shipped'\" }
        stop: { compute: \"'stopped'\" }";
    assert_eq!(Sandbox::with("", nodes).ok("run w.yaml")["output"], "stopped");
}

#[test]
fn output_that_was_cut_is_never_given_to_a_command() {
    for input in
        ["{{ outputs.a.stdout }}", "{{ outputs.kept | tojson }}", "{{ outputs.kept.all | trim }}"]
    {
        let nodes = format!(
            "a: {{ shell: {{ run: [seq, 300000] }}, next: kept }}
            kept: {{ compute: {{ all: outputs.a.stdout }}, next: b }}
            b: {{ shell: {{ run: [wc], stdin: '{input}' }} }}"
        );
        assert_contains(
            &Sandbox::with("", &nodes).exits(1, Controller, "run w.yaml")["reason"],
            "was cut",
        );
    }
}

#[test]
fn a_schemas_format_is_checked() {
    let sandbox =
        Sandbox::with("input: { properties: { task: { format: date } } }", "a: { compute: 1 }");
    sandbox.refused(Controller, "create w.yaml 2027-02-30", "invalid-input");
    sandbox.ok("create w.yaml 2027-02-28");
    sandbox.workflow("w", "input: { format: emial }", "a: { compute: 1 }");
    assert_contains(sandbox.exits(2, Controller, "check w.yaml"), "did you mean `email`?");
}
