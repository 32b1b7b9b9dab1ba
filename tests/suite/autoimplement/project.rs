//! A clone of a repository on the stand-in GitHub, and a scripted agent that works on it.

use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use super::github::{GitHub, UPSTREAM};
use crate::support::terminal::{AGREEING, Terminal};
use crate::support::*;

/// It logs each turn, does the usual work, and then runs the test's script for the step, if there is one.
const AGENT: &str = r#"step=${MIDRUN_NODE:-$MIDRUN_MESSAGE_KIND}
step=${step#*/}
cat > "$SANDBOX/prompt-$step"
echo "$step$(grep -q 'Use tabs' "$SANDBOX/prompt-$step" && echo +)" >> "$SANDBOX/turns"
reply='{"summary": "Greets.", "findings": []}'
case $step in
plan) reply='{"title": "Say $(hello)", "plan": "Write it.", "checks": "touch $SANDBOX/proposed"}';;
implement) echo hello > greeting;;
repair | fix) echo "$step" >> greeting;;
esac
test ! -e "$SANDBOX/at-$step" || . "$SANDBOX/at-$step" >&2
echo "$reply""#;

const REPOSITORIES: &str = "
    git config --global user.name Ada
    git config --global user.email ada@example.com
    git config --global init.defaultBranch main
    git init -q --bare github/acme/app.git
    git clone -q git@github.localhost:acme/app.git repo
    cd repo
    echo start > README
    git add README
    git commit -q -m Start
    git push -q -u origin main
    git clone -q --bare ../github/acme/app.git ../github/ada/app.git";

pub struct Project {
    pub sandbox: Sandbox,
    github: Arc<Mutex<GitHub>>,
    proxy: String,
}

impl Project {
    pub fn new() -> Self {
        Self::in_sandbox(Sandbox::new())
    }

    pub fn in_sandbox(sandbox: Sandbox) -> Self {
        let github = Arc::new(Mutex::new(GitHub::new(sandbox.path("github"))));
        let served = github.clone();
        let proxy = http::serve(move |request| Some(served.lock().unwrap().answer(&request)));
        sandbox.install("agent", AGENT);
        // git's side of an SSH connection, without the connection.
        sandbox.install("serve-git", r#"cd "$SANDBOX/github" && exec sh -c "$2""#);
        if let Some(gh) = std::env::var_os("MIDRUN_TEST_GH") {
            sandbox.install("gh", &format!("exec '{}' \"$@\"", gh.display()));
        }
        sandbox
            .write("home/.gitconfig", "[core]\nsshCommand = serve-git\n[ssh]\nvariant = simple\n");
        std::fs::create_dir(sandbox.path("repo")).unwrap();
        let project = Self { sandbox, github, proxy };
        project.sh(&format!("cd ..{REPOSITORIES}"));
        project
    }

    pub fn github(&self) -> MutexGuard<'_, GitHub> {
        self.github.lock().unwrap()
    }

    /// Has the agent run `script` in each turn of a step. It may set `reply`.
    pub fn at(&self, step: &str, script: &str) {
        self.sandbox.write(&format!("at-{step}"), script);
    }

    /// A shell command in the user's checkout, logged in to GitHub.
    pub fn shell(&self, script: &str) -> Command {
        let mut command = self.sandbox.program("sh");
        command.args(["-ec", script]).current_dir(self.sandbox.path("repo"));
        command
            .env("SANDBOX", self.sandbox.path(""))
            .env("GH_HOST", "github.localhost")
            .env("GH_TOKEN", "dummy");
        command
            .env("HTTP_PROXY", &self.proxy)
            .env("NO_PROXY", "127.0.0.1")
            .env("GH_NO_UPDATE_NOTIFIER", "1");
        command
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let output = self.shell(script).output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap().trim().into()
    }

    /// Has a person save a run, and returns its ID. `input` is laid over quick defaults.
    pub fn create(&self, merge: &str, input: Value) -> String {
        let mut whole = json!({"task": "Greet", "checks": "true", "ci_wait": 0});
        midrun_core::json::overlay(&mut whole, input);
        let mut create = self.shell(&format!(
            r#"midrun --json create autoimplement --agent agent --set /merge={merge} --input "$INPUT""#
        ));
        create.env("INPUT", whole.to_string());
        let output = Terminal::new().attend(&self.sandbox, &create, b"", AGREEING);
        string(&document(&output, 0)["runId"])
    }

    /// Runs the newest run until it ends or must wait, and returns its status with what it showed.
    #[track_caller]
    pub fn resume(&self, code: i32) -> Value {
        self.execute("resume --no-wait", code)
    }

    #[track_caller]
    pub fn execute(&self, command: &str, code: i32) -> Value {
        let output = self.shell(&format!("midrun --json {command}")).output().unwrap();
        let shown = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(code), "{shown}");
        let mut status = document(&output, code);
        status["shown"] = shown.into();
        self.sandbox.ok("audit");
        status
    }

    /// A run that a person has allowed to merge, which must exit with `code`.
    #[track_caller]
    pub fn run(&self, input: Value, code: i32) -> Value {
        self.create("allow", input);
        self.resume(code)
    }

    pub fn spawn(&self, run: &str) -> Running {
        let log = self.sandbox.path(&format!("{run}.log"));
        Running::new(
            &mut self
                .shell(&format!("exec midrun --json resume --run {run} 2> '{}'", log.display())),
        )
    }

    pub fn await_node(&self, run: &str, node: &str) {
        eventually(node, || self.sandbox.ok(&format!("status --run {run}"))["node"] == node);
    }

    #[track_caller]
    pub fn answer(&self, status: &Value, answer: &str) {
        self.sandbox.by(As::Human, &format!("answer {} {answer}", status["request"]["id"]));
    }

    /// The agent's turns so far. A `+` marks one whose prompt said "Use tabs".
    pub fn turns(&self) -> String {
        self.sandbox.read("turns").trim().replace('\n', " ")
    }

    /// The files on a branch of the upstream repository.
    pub fn files(&self, branch: &str) -> String {
        self.sh(&format!("git -C ../github/{UPSTREAM}.git ls-tree -r --name-only {branch}"))
            .replace('\n', " ")
    }

    pub fn is_merged(&self) -> bool {
        self.github().pulls.iter().any(|pull| pull.state == "MERGED")
    }

    pub fn trees(&self) -> usize {
        self.sh("git worktree list").lines().count() - 1
    }
}
