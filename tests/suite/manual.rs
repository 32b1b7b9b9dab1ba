//! The manual's examples run, and its generated parts are current.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::terminal::{AGREEING, Terminal};
use crate::support::*;

fn pages() -> Vec<PathBuf> {
    let docs =
        fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    docs.chain(["README.md", "pi/skills/midrun/SKILL.md"].map(|page| Path::new(ROOT).join(page)))
        .collect()
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[test]
fn each_pages_workflows_are_valid_and_its_commands_succeed() {
    let mut commands = 0;
    for path in pages() {
        let (page, sandbox) = (fs::read_to_string(&path).unwrap(), Sandbox::new());
        for workflow in blocks(&page, "yaml") {
            let file = format!(
                "{}.yaml",
                workflow.lines().next().unwrap().strip_prefix("name: ").unwrap()
            );
            sandbox.write(&file, workflow);
            sandbox.ok(&format!("check {file}"));
        }
        let script: String = blocks(&page, "sh").collect();
        commands += script.lines().count();
        let mut shell = sandbox.program("sh");
        let output = Terminal::new().attend(&sandbox, shell.args(["-exc", &script]), b"", AGREEING);
        let shown = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{}: {shown}", path.display());
    }
    assert!(commands > 40);
}

#[test]
fn every_link_to_a_file_leads_somewhere() {
    for path in pages() {
        let page = fs::read_to_string(&path).unwrap();
        let targets = page.split("](").skip(1).map(|rest| rest.split([')', '#']).next().unwrap());
        for target in targets.filter(|target| !target.starts_with("https:")) {
            assert!(path.with_file_name(target).exists(), "{}: {target}", path.display());
        }
    }
}

#[test]
fn the_command_reference_is_current_and_its_examples_parse() {
    let (sandbox, page) =
        (Sandbox::new(), fs::read_to_string(Path::new(ROOT).join("docs/commands.md")).unwrap());
    assert!(page == sandbox.text("reference"), "run: midrun reference > docs/commands.md");
    for example in blocks(&page, "bash").flat_map(str::lines) {
        let command = example.split(" > ").next().unwrap();
        let output = sandbox.program("sh").args(["-c", command]).output().unwrap();
        assert!(!String::from_utf8_lossy(&output.stderr).contains("Usage:"), "{example}");
    }
}

#[test]
fn the_readme_shows_the_real_viewer() {
    let sandbox = Sandbox::of_fixture();
    let run = string(&sandbox.ok("runs")[3]["runId"]);
    let screen = sandbox.text(&format!("watch --run {run} --at 22 --print 96x22"));
    assert_contains(fs::read_to_string(Path::new(ROOT).join("README.md")).unwrap(), &screen);
}

#[test]
fn the_extension_is_of_this_release() {
    for (file, form) in
        [("package.json", "\"version\": \""), ("pi/src/protocol.ts", "VERSION = \"")]
    {
        let text = fs::read_to_string(Path::new(ROOT).join(file)).unwrap();
        assert_contains(text, &format!("{form}{}\"", env!("CARGO_PKG_VERSION")));
    }
}
