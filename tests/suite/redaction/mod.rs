//! A secret that got into the log can be erased, and that is no way to forge history.

mod again;
mod erasing;
mod forging;
mod refusals;

use serde_json::Value;

use crate::secrets::{TOKEN, WRITE_FORMS, with_token};
use crate::support::*;

const SETTINGS: &str = "settings:
  initial: { merge: ask, notes: [] }
  rules: [{ path: /merge, replace: [human] }, { path: /notes, write: [controller], read: [controller] }]";

/// It prints the token, quotes that in a prompt and a question, and fails until the file `mended` exists.
const NODES: &str = "
    print: { shell: { run: [cat, forms] }, next: short }
    short: { compute: '(outputs.print.stdout | lines)[0]', next: length }
    length: { route: outputs.short | length > 50, cases: { true: work, false: work }, }
    work: { agent: { prompt: '{{ input.task }} {{ outputs.print.stdout }} {{ settings }}' }, next: ask }
    ask: { checkpoint: { prompt: Go on?, by: [controller] }, cases: { yes: last, no: gate } }
    last: { shell: { script: 'test -e mended || { head -n 1 forms >&2; exit 1; }' }, next: gate }
    gate: { route: settings.merge, cases: { allow: done }, default: done }
    done: { compute: [settings, outputs.short] }";

/// Writes the workflow and the file of the token's forms, which midrun is never told is secret.
fn prepare(sandbox: &Sandbox) {
    sandbox.workflow("w", SETTINGS, NODES);
    sandbox.write("write-forms", WRITE_FORMS);
    sandbox.workflow("forms", "", "a: { shell: { run: [sh, write-forms] } }");
    assert!(with_token(sandbox, "--db other/db run forms.yaml").status.success());
}

/// Makes a run that has the token nearly everywhere, and has failed. A person has allowed its merge.
fn leak(sandbox: &Sandbox) {
    prepare(sandbox);
    sandbox.ok(&format!("create w.yaml 'Use {TOKEN}' --agent 'KEY=$(head -n 1 forms); cat'"));
    sandbox.ok(&format!("set '/notes/-={TOKEN}'"));
    sandbox.by(As::Human, "set /merge=allow");
    sandbox.ok(&format!("queue-follow-up 'Publish with {TOKEN}'"));
    let request = sandbox.exits(3, As::Controller, "resume")["request"]["id"].take();
    sandbox.ok(&format!("answer {request} yes --note '{TOKEN}'"));
    sandbox.exits(1, As::Controller, "resume");
}

fn leaked() -> Sandbox {
    let sandbox = Sandbox::new();
    leak(&sandbox);
    sandbox
}

#[track_caller]
fn redact(sandbox: &Sandbox, who: As, text: &str, code: i32) -> Value {
    document(&sandbox.output(who, "--json redact", format!("{text}\n").as_bytes()), code)
}
