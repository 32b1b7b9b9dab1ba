//! Only the steps that declare a secret get it, and it reaches no file, message or console.

use std::path::Path;
use std::process::Output;

use midrun::{Context, Midrun, Node, Workflow};
use serde_json::{Value, json};

use crate::support::As::Controller;
use crate::support::*;

/// JSON, URLs and each alphabet of base64 all spell it differently. Its first and last parts are the
/// same in each but base64.
pub const TOKEN: &str =
    "Zq8xWv3Lm0 /\"é\\<+>~?>?>?Rr4Kk5Hh1Dd6Bb3Ff9Gg0Jj7Nn2Pp4Ss8Tt1Uu6Vv3Yy7Xx2Cc9Ee5";

/// A script that writes the file `forms`, with `$TOKEN` as real programs encode it.
pub const WRITE_FORMS: &str = r#"
{
  printf '%s\n' "$TOKEN"
  for before in '' a ab; do
    printf %s "$before$TOKEN" | base64 -w 0; echo
    printf %s "$before$TOKEN" | base64
    printf %s "$before$TOKEN" | basenc --base64url -w 0; echo
  done
  "$NODE" -e 't = process.env.TOKEN; console.log(JSON.stringify(t), JSON.stringify(JSON.stringify(t)), encodeURIComponent(t), `${new URLSearchParams({t})}`)'
} >forms"#;

/// Runs the command line with `TOKEN` set.
pub fn with_token(sandbox: &Sandbox, line: &str) -> Output {
    let node = std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .map(|folder| folder.join("node"))
        .find(|node| node.is_file());
    sandbox.command(line).env("TOKEN", TOKEN).env("NODE", node.unwrap()).output().unwrap()
}

fn json_with_token(sandbox: &Sandbox, line: &str, code: i32) -> Value {
    document(&with_token(sandbox, &format!("--json --full {line}")), code)
}

/// Whether the bytes hold any ten in a row of a line that `forms` has, or of the token.
pub fn holds_token(sandbox: &Sandbox, bytes: &[u8]) -> bool {
    let forms = sandbox.read("forms") + TOKEN;
    let parts: std::collections::HashSet<_> =
        forms.lines().flat_map(|form| form.as_bytes().windows(10)).collect();
    bytes.windows(10).any(|window| parts.contains(window))
}

/// The bytes of every file in the store's folder and the user's home, and of an export.
pub fn everything_kept(sandbox: &Sandbox) -> Vec<u8> {
    fn read_all(path: &Path) -> Vec<u8> {
        match path.read_dir() {
            Ok(entries) => entries.flat_map(|entry| read_all(&entry.unwrap().path())).collect(),
            Err(_) => std::fs::read(path).unwrap_or_default(),
        }
    }
    let files = [read_all(&sandbox.path("state")), read_all(&sandbox.path("home"))].concat();
    [files, sandbox.text("export").into_bytes()].concat()
}

#[test]
fn a_token_that_is_printed_in_every_way_is_nowhere_to_be_found() {
    let nodes = r#"
        forms: { shell: { run: [sh, write-forms], secrets: [TOKEN] }, next: print }
        print: { shell: { run: [sh, -c, 'sh slowly; cat forms >&2'] }, next: parsed }
        parsed: { shell: { run: [sh, escaped], json: true, secrets: [TOKEN] }, next: cut }
        cut: { shell: { run: [sh, -c, 'for n in $(seq 3000); do cat forms; done'] }, next: progress }
        progress: { shell: { run: [sh, update], secrets: [TOKEN] }, next: fail }
        fail: { shell: { run: [sh, -c, 'cat forms forms forms >&2; exit 1'] }, on_failure: reply }
        reply: { agent: { prompt: '{{ outputs.print }} {{ results.fail }}' }, next: refused }
        refused: { agent: { prompt: '{{ outputs.reply }}', output: { type: integer } } }"#;
    let sandbox = Sandbox::with("", nodes);
    sandbox.write("write-forms", WRITE_FORMS);
    // A process for each byte makes a read for each byte.
    sandbox.write(
        "slowly",
        "for n in $(seq 0 $(wc -c <forms)); do dd if=forms bs=1 count=1 skip=$n status=none; done",
    );
    sandbox.write("escaped", r#""$NODE" -p 't = process.env.TOKEN.replace(/./g, c => "\\u" + c.charCodeAt().toString(16).padStart(4, 0)); `{"${t}":"${t}"}`'"#);
    sandbox.write("update", r#"midrun update $MIDRUN_REQUEST "$TOKEN" "$("$NODE" -p 'JSON.stringify(process.env.TOKEN)')""#);

    let output =
        with_token(&sandbox, "run w.yaml --agent 'mkdir -p home; cat >>home/prompts; cat forms'");
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    assert_eq!(sandbox.steps("").len(), 8);
    assert!(holds_token(&sandbox, sandbox.read("forms").as_bytes()));
    assert_contains(String::from_utf8_lossy(&output.stderr), "│ [masked:TOKEN]");
    assert_contains(sandbox.read("home/prompts"), "[masked:TOKEN]");
    assert_contains(sandbox.text("export"), r#"{"[masked:TOKEN]":"[masked:TOKEN]"}"#);
    assert_contains(sandbox.text("log"), r#"[masked:TOKEN]: "[masked:TOKEN]""#);
    for bytes in [output.stdout, output.stderr, everything_kept(&sandbox)] {
        assert!(!holds_token(&sandbox, &bytes));
    }
    assert_eq!(sandbox.ok("audit")["unjudged"], 0);
}

#[test]
fn only_the_steps_that_declare_a_variable_get_it() {
    let nodes = r#"
        plain: { shell: { run: [sh, note] }, next: inner }
        inner: { include: { workflow: ./inner.yaml }, next: unaware }
        unaware: { agent: { prompt: Work. }, next: aware }
        aware: { agent: { prompt: Work., secrets: [TOKEN], output: { type: integer } } }"#;
    let sandbox = Sandbox::with("", nodes);
    sandbox.workflow(
        "inner",
        "",
        "own: { shell: { run: [sh, note], secrets: ['TOKEN?', 'UNSET?'] } }",
    );
    sandbox.write("note", "echo ${MIDRUN_MESSAGE_KIND:-shell} $MIDRUN_NODE ${TOKEN:+has} >>seen; [ $MIDRUN_MESSAGE_KIND = reminder ] && echo 1 || echo Done.");
    json_with_token(&sandbox, "run w.yaml --agent 'sh note'", 0);
    let seen = "shell plain\nshell inner/own has\nstep unaware\nstep aware has\nreminder aware has\nclosing\n";
    assert_eq!(sandbox.read("seen"), seen);
}

#[test]
fn a_run_warns_at_the_start_and_pauses_before_a_step_whose_secret_is_unset_or_blank() {
    let sandbox = Sandbox::with(
        "",
        "a: { shell: { run: [touch, built] }, next: b }\nb: { shell: { run: [touch, published], secrets: [TOKEN] } }",
    );
    let output = sandbox.command("run w.yaml").output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(said.find("Not set TOKEN").unwrap() < said.find("Started").unwrap(), "{said}");
    let blank = sandbox.command("--json resume").env("TOKEN", " ").output().unwrap();
    assert_eq!(document(&blank, 3)["reason"], "a secret is not set: `b` needs TOKEN");
    assert!(sandbox.has("built") && !sandbox.has("published"));
    json_with_token(&sandbox, "resume", 0);
    assert!(sandbox.has("published"));
    assert_eq!(sandbox.ok("audit")["ok"], true);
}

#[test]
fn an_agent_step_that_has_begun_does_not_go_on_without_its_secret() {
    let sandbox = Sandbox::with("", "a: { agent: { prompt: Work., secrets: [TOKEN] } }");
    json_with_token(&sandbox, "run w.yaml --agent false", 3);
    let resumed = sandbox.exits(3, Controller, "resume --agent 'touch ran; echo Done.'");
    assert_eq!(resumed["reason"], "a secret is not set: `a` needs TOKEN");
    assert!(!sandbox.has("ran"));
    json_with_token(&sandbox, "resume", 0);
}

#[test]
fn a_variable_with_a_telling_name_is_masked_and_still_reaches_every_step() {
    let sandbox = Sandbox::with("", "a: { shell: { run: [printenv, NPM_TOKEN] } }");
    let output =
        sandbox.command("--json --full run w.yaml").env("NPM_TOKEN", TOKEN).output().unwrap();
    assert_eq!(document(&output, 0)["output"]["stdout"], "[masked:NPM_TOKEN]\n");
}

#[test]
fn what_someone_asks_to_record_is_refused_if_it_holds_a_secret() {
    let nodes = "a: { checkpoint: { prompt: 'Well?', by: [controller] }, next: b }\nb: { shell: { run: ['true'], secrets: [TOKEN] } }";
    let sandbox = Sandbox::with(GATED, nodes);
    let request = string(&json_with_token(&sandbox, "run w.yaml", 3)["request"]["id"]);
    sandbox.workflow(
        "literal",
        "",
        &format!("a: {{ shell: {{ script: {}, secrets: [TOKEN] }} }}", json!(TOKEN)),
    );
    for (line, what) in [
        ("create w.yaml 'Use SECRET'", "the input"),
        ("create w.yaml --set '/open/a=SECRET'", "the change"),
        ("create w.yaml --agent 'KEY=SECRET agent'", "the agent command"),
        ("create w.yaml --session 'SECRET'", "the session's name"),
        ("create w.yaml --request-id 'SECRET'", "the request ID"),
        ("pause --request-id 'SECRET'", "the request ID"),
        ("create literal.yaml", "the workflow"),
        ("resume --agent 'KEY=SECRET agent'", "the agent command"),
        ("set '/open/a=SECRET'", "the change"),
        ("queue-follow-up 'Use SECRET'", "the follow-up"),
        (&format!("answer {request} 'SECRET'"), "the answer"),
        (&format!("answer {request} yes --note 'SECRET'"), "the answer"),
    ] {
        let error = json_with_token(&sandbox, &line.replace("SECRET", TOKEN), 1)["error"].take();
        assert_eq!(error["code"], "holds-secret", "{line}");
        assert_contains(&error["message"], &format!("{what} holds the value of TOKEN"));
    }
    assert!(!holds_token(&sandbox, &everything_kept(&sandbox)));
}

#[test]
fn a_secret_that_another_process_recorded_is_not_sent_to_the_agent() {
    let sandbox =
        Sandbox::with("", "a: { agent: { prompt: '{{ input.task }}', secrets: [TOKEN] } }");
    sandbox.ok(&format!("create w.yaml 'Use {TOKEN}' --agent 'tee -a prompts'"));
    json_with_token(&sandbox, "resume", 0);
    assert_contains(sandbox.read("prompts"), "Use [masked:TOKEN]");
}

#[test]
fn masked_output_is_not_given_to_a_command() {
    for body in [
        "run: [echo, 'OUTPUT']",
        "run: [echo, '{{ outputs.a.stdout | upper | urlencode }}']",
        "run: [cat], stdin: 'OUTPUT'",
        "run: [env], env: { A: 'OUTPUT' }",
    ] {
        let body = body.replace("OUTPUT", "{{ outputs.a.stdout }}");
        let nodes = format!(
            "a: {{ shell: {{ run: [printenv, TOKEN], secrets: [TOKEN] }}, next: b }}\nb: {{ shell: {{ {body} }} }}"
        );
        let status = json_with_token(&Sandbox::with("", &nodes), "run w.yaml", 1);
        assert_contains(&status["reason"], "holds [masked:TOKEN] in place of a secret");
    }
}

#[test]
fn check_refuses_a_secret_that_is_not_a_name_or_is_also_in_env() {
    for (body, cause) in [
        ("secrets: ['$TOKEN']", "not a variable name"),
        ("secrets: TOKEN", "expected a list"),
        ("secrets: [TOKEN], env: { TOKEN: x }", "is in `env` too"),
    ] {
        let sandbox = Sandbox::with("", &format!("a: {{ shell: {{ run: [env], {body} }} }}"));
        assert_contains(sandbox.exits(2, Controller, "check w.yaml"), cause);
    }
}

#[tokio::test]
async fn what_an_action_returns_reports_or_fails_with_is_masked() {
    // A test cannot set a variable in its own process, so one that cargo sets stands for the secret.
    const NAME: &str = "CARGO_PKG_DESCRIPTION";
    let sandbox = Sandbox::new();
    let midrun =
        Midrun::open(sandbox.db()).unwrap().action("leak", |context: Context| async move {
            let secret = context.secret(NAME).unwrap_or("withheld");
            context.progress("using", secret).unwrap();
            if context.node().name() == "fails" {
                Err(secret.to_owned())
            } else {
                Ok(secret.to_owned())
            }
        });
    let workflow = Workflow::builder("actions")
        .node("returns", Node::action("leak").secrets([NAME]).next("fails"))
        .node("fails", Node::action("leak").secrets([NAME]).on_failure("other"))
        .node("other", Node::action("leak").next("done"))
        .node(
            "done",
            Node::compute(json!(["outputs.returns", "results.fails.error", "outputs.other"])),
        )
        .build()
        .unwrap();
    let run = midrun.create(&workflow, json!({})).await.unwrap();
    let mask = format!("[masked:{NAME}]");
    assert_eq!(json!(midrun.resume(&run).await.unwrap().output), json!([mask, mask, "withheld"]));
    assert!(!sandbox.text("export").contains(env!("CARGO_PKG_DESCRIPTION")));
}

#[test]
fn a_step_that_was_not_given_a_secret_cannot_record_it_either() {
    let nodes = "a: { agent: { prompt: Look., output: { type: object } }, next: b }
        b: { shell: { run: ['true'], secrets: [TOKEN] }, next: c }
        c: { compute: outputs.a }";
    let sandbox = Sandbox::with(GATED, nodes);
    sandbox.write("found", json!({"found": TOKEN}).to_string());
    let agent = r#"[ $MIDRUN_MESSAGE_KIND = step ] || exit 0
        midrun update $MIDRUN_REQUEST found @found
        midrun queue-follow-up "$(cat found)" 2>refusals
        midrun set "/open/a:=$(cat found)" 2>>refusals
        midrun submit $MIDRUN_REQUEST @found"#;
    sandbox.write("agent", agent);
    let status = json_with_token(&sandbox, "run w.yaml --agent 'sh agent'", 0);
    assert_eq!(status["output"], json!({"found": "[masked:TOKEN]"}));
    assert_eq!(sandbox.read("refusals").matches("holds the value of TOKEN").count(), 2);
    assert!(!holds_token(&sandbox, &everything_kept(&sandbox)));
}
