//! `pi -p`, as an agent command and on its own.

use serde_json::json;

use super::CLOSING;
use super::rig::Rig;
use crate::support::model::{Asked, Reply, say};
use crate::support::*;

fn live_settings(asked: &Asked) -> Reply {
    let submit = r#"midrun submit "$MIDRUN_REQUEST" '{"summary":"Done."}'"#;
    let has_tool = asked.body.contains(r#""name":"workflow""#);
    match asked {
        _ if asked.is("Plan version") => Reply::Bash(format!(
            "midrun set '/instructions/-=Mention it' /variables/version=0.5.0 /checks=release; midrun set /merge=allow; \
             midrun queue-follow-up One; midrun queue-follow-up Two; {submit}"
        )),
        _ if asked.is("Write") && has_tool => {
            Reply::Call(vec![asked.submit(&json!({"summary": "By tool."}))])
        }
        _ if asked.is("Write") => Reply::Bash(submit.into()),
        _ => say("Fine."),
    }
}

#[test]
fn the_live_settings_example_runs_with_and_without_the_extension() {
    for (installed, note) in [(false, "Done."), (true, "By tool.")] {
        let rig = if installed {
            Rig::new("a: { compute: 1 }", live_settings)
        } else {
            Rig::bare("a: { compute: 1 }", live_settings)
        };
        let status = rig.sandbox.ok(&format!(r#"run {ROOT}/examples/live-settings.yaml --agent 'pi -p --session-id "$MIDRUN_SESSION"'"#));
        assert_eq!(
            status["output"],
            json!({"version": "0.5.0", "note": note, "checks": "release", "merged": false})
        );
        assert_eq!(status["recentRefusals"][0]["actor"], "session");
        rig.model.expect(&[
            "Plan version 0.4.0",
            "Write a one-sentence release note for version 0.5.0",
            "The `live-settings`",
            "One",
            "Two",
        ]);
    }
}

#[test]
fn print_mode_stays_until_the_workflow_is_done() {
    for (prompt, first) in [("/workflow w.yaml", &[][..]), ("Go", &["Go"])] {
        let nodes = "note: { notify: Hello., next: nap }\nnap: { shell: { run: [sleep, 0.2] }, next: work }\nwork: { agent: { prompt: Work. } }";
        let rig = Rig::new(nodes, |asked| match asked.is("Go") {
            true => Reply::Call(vec![json!({"action": "start", "workflow": "w.yaml"})]),
            false => say("Fine."),
        });
        let mut pi = Running::new(rig.pi().args(["-p", prompt]));
        eventually("Pi to exit", || pi.child().try_wait().unwrap().is_some());
        rig.model.expect(&[first, &["Work.", CLOSING]].concat());
        assert_eq!(rig.sandbox.status()["presentation"], "settled");
        assert_contains(&rig.model.asked()[0].body, "Operate and write midrun workflows");
    }
}

#[test]
fn the_extension_installs_from_a_git_url() {
    let rig = Rig::bare("work: { agent: { prompt: Work. } }", |_| say("Fine."));
    // Pi takes only a URL with a host, so git is told that this one means a folder.
    let folder = rig.sandbox.path("origin");
    let config = format!(
        "[user]\nname = Test\nemail = test@example.com\n[url \"{}\"]\ninsteadOf = https://localhost/team/midrun",
        folder.display()
    );
    rig.sandbox.write("home/.gitconfig", config);
    let setup = r#"mkdir -p origin/pi; cd origin; cp "$0/package.json" .; cp -R "$0/pi/src" "$0/pi/skills" pi
        git init -q; git add -A; git commit -qm extension"#;
    assert!(rig.sandbox.program("sh").args(["-ec", setup, ROOT]).status().unwrap().success());
    let mut install = rig.pi();
    let npm = std::env::var("PATH").unwrap();
    let output = install
        .args(["install", "https://localhost/team/midrun"])
        .env("PATH", npm)
        .env("npm_config_offline", "true")
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(rig.pi().args(["-p", "/workflow w.yaml"]).status().unwrap().success());
    rig.model.expect(&["Work.", CLOSING]);
}
