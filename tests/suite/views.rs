//! Every view of the stored fixture, whose IDs and times are fixed.

use std::process::Stdio;

use insta::assert_snapshot;

use crate::support::As::Controller;
use crate::support::terminal::Screen;
use crate::support::*;

/// The fixture's run of this workflow.
fn run_of(sandbox: &Sandbox, workflow: &str) -> String {
    let runs = sandbox.ok("runs");
    format!(
        "--run {}",
        string(
            &runs.as_array().unwrap().iter().rfind(|run| run["workflow"] == workflow).unwrap()["runId"]
        )
    )
}

const VIEWS: [&str; 7] =
    ["status", "steps", "changes", "blame", "diff 0 1", "log --limit 12", "graph"];

#[test]
fn views_are_private_and_keep_users_text_as_text() {
    let sandbox = Sandbox::of_fixture();
    let run = run_of(&sandbox, "odd 流程");
    for full in ["", "--full"] {
        let views = VIEWS
            .iter()
            .filter(|view| full.is_empty() || !view.starts_with("log"))
            .map(|view| format!("{view} {run}"));
        let text: String = views
            .chain(["runs".into()])
            .map(|view| format!("$ {view}\n{}\n", sandbox.text(&format!("{view} {full}"))))
            .collect();
        let json: String =
            VIEWS.iter().map(|view| sandbox.text(&format!("--json {view} {run} {full}"))).collect();
        for output in [&text, &json] {
            assert!(
                !output.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'),
                "{output}"
            );
            assert!(
                ["secret prompt", "secret-session"]
                    .iter()
                    .all(|secret| output.contains(secret) != full.is_empty()),
                "{output}"
            );
        }
        assert_snapshot!(format!("views{full}"), text);
    }
}

#[test]
fn tables_give_way_to_a_narrow_terminal() {
    let sandbox = Sandbox::of_fixture();
    let run = run_of(&sandbox, "odd 流程");
    let screen = Screen::open(
        &sandbox,
        60,
        &format!("midrun runs; midrun status {run}; midrun steps {run}; midrun changes {run}"),
    );
    screen.shows("exit 0");
    assert_snapshot!(screen.text().trim_end());
}

#[test]
fn the_viewer_fits_narrow_and_wide_screens() {
    let sandbox = Sandbox::of_fixture();
    for (name, workflow, at) in [("steered", "live-settings", "--at 20"), ("odd", "odd 流程", "")]
    {
        for size in ["60x24", "200x24"] {
            assert_snapshot!(
                format!("watch-{name}-{size}"),
                sandbox.text(&format!("watch --print {size} {at} {}", run_of(&sandbox, workflow)))
            );
        }
    }
    assert_eq!(sandbox.text("watch --print 1x1").lines().count(), 1);
}

#[test]
fn the_viewer_follows_a_live_run_and_scrubs_through_it() {
    let sandbox = Sandbox::with(
        GATED,
        "work: { shell: { script: midrun update $MIDRUN_REQUEST files 3; HOLD } }",
    );
    let owner = sandbox.spawn("run w.yaml");
    sandbox.await_file("started");
    let screen = Screen::open(&sandbox, 100, "midrun watch");
    for part in ["● work", "files: 3"] {
        screen.shows(part);
    }
    sandbox.ok("set /merge=forbid");
    screen.shows("/merge = \"forbid\"");
    screen.keys(&["Left"]);
    for part in ["past 3/4", "/merge = \"ask\""] {
        screen.shows(part);
    }
    sandbox.write("go", "");
    owner.exits(0);
    screen.keys(&["End"]);
    screen.shows("✓ work");
    screen.keys(&["q"]);
    screen.shows("exit 0");
}

#[test]
fn graphs_are_drawn_in_three_formats() {
    let sandbox = Sandbox::of_fixture();
    assert_snapshot!("graph-text", sandbox.text("graph autoimplement"));
    for format in ["mermaid", "dot"] {
        assert_snapshot!(
            format!("graph-{format}"),
            sandbox.text(&format!("graph --format {format} {}", run_of(&sandbox, "odd 流程")))
        );
    }
}

#[test]
fn colour_is_for_terminals_and_a_closed_pipe_is_no_error() {
    let sandbox = Sandbox::of_fixture();
    for (variable, coloured) in [("TERM", true), ("NO_COLOR", false)] {
        let mut terminal = terminal::Terminal::new();
        let device = terminal.device();
        sandbox
            .command("runs")
            .env("TERM", "xterm")
            .env(variable, "xterm")
            .stdout(device.try_clone().unwrap())
            .status()
            .unwrap();
        assert_eq!(terminal.read().contains('\x1b'), coloured);
    }
    for line in ["runs", "export", "schema", "completions bash"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = sandbox.command(line).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{line}: {output:?}");
    }
    assert_contains(sandbox.refused(Controller, "stauts", "usage"), "stauts");
}

#[test]
fn listing_and_watching_read_no_payloads() {
    let sandbox = Sandbox::with(
        "",
        "print: { shell: { script: yes | head -c 900000 }, next: end }\nend: { compute: outputs.print }",
    );
    sandbox.ok("run w.yaml");
    sandbox.tamper().execute("DELETE FROM blobs WHERE length(body) > 10000", []).unwrap();
    for line in ["runs", "status", "steps", "log"] {
        sandbox.ok(line);
    }
    assert_contains(sandbox.text("watch --print 80x20"), "✓ end");
}
