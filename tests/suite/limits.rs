//! Each limit at its boundary and one past it, and sizes that must not grow.

use serde_json::{Value, json};

use crate::support::As::Controller;
use crate::support::*;

const OPEN: &str =
    "settings: { initial: {}, rules: [{ path: '', read: [controller], write: [controller] }] }";
const KIB: usize = 1024;

fn open() -> Sandbox {
    let sandbox = Sandbox::with(OPEN, "work: { agent: { prompt: Work. } }");
    sandbox.create("");
    sandbox
}

/// Runs `line` with the file `at` for each size, and expects only `max + 1` to be refused.
#[track_caller]
fn bounded(sandbox: &Sandbox, line: &str, max: usize, content: impl Fn(usize) -> String) {
    sandbox.write("at", content(max + 1));
    assert_contains(sandbox.refused(Controller, line, "limit-exceeded"), "and the limit is");
    sandbox.write("at", content(max));
    sandbox.ok(line);
}

fn add(path: &str, value: impl Into<Value>) -> Value {
    json!({"op": "add", "path": path, "value": value.into()})
}

fn nested(levels: usize) -> Value {
    (0..levels).fold(json!(0), |inner, _| json!([inner]))
}

#[test]
fn patches_are_bounded() {
    let (sandbox, line) = (open(), "change-settings @at");
    bounded(&sandbox, line, 256, |n| json!(vec![add("/a", 1); n]).to_string());
    let overhead = json!([add("/a", "")]).to_string().len();
    bounded(&sandbox, line, 64 * KIB, |n| {
        format!("{:#}", json!([add("/a", "x".repeat(n - overhead))]))
    });
    bounded(&sandbox, line, KIB, |n| {
        json!([add(&format!("/{}", "k".repeat(n - 1)), 1)]).to_string()
    });
    bounded(&sandbox, line, 64, |n| json!([add("/a", nested(n - 1))]).to_string());
}

#[test]
fn the_settings_are_bounded_after_every_operation() {
    let sandbox = open();
    for key in ["/a", "/b", "/c", "/d"] {
        sandbox.ok(&format!("set {key}={}", "x".repeat(60 * KIB)));
    }
    let size = sandbox.settings().to_string().len() + r#","e":"""#.len();
    let undo = json!({"op": "remove", "path": "/e"});
    bounded(&sandbox, "change-settings @at", 256 * KIB, |n| {
        json!([add("/e", "x".repeat(n - size)), undo]).to_string()
    });
}

#[test]
fn self_copies_hit_a_limit_in_little_memory() {
    let sandbox = open();
    sandbox.ok(&format!("set /a:=[{}]", "1".repeat(18)));
    let copy = |path: String| json!({"op": "copy", "from": "/a", "path": path});
    let doubling: Value = (0..40).map(|_| copy("/a/-".into())).collect();
    let nesting: Value = (0..7).map(|n| copy(format!("/a{}", "/0".repeat(1 << n)))).collect();
    for (patch, cause) in [(doubling, "too large"), (nesting, "too deep")] {
        sandbox.write("at", patch.to_string());
        let output = sandbox
            .program("sh")
            .args(["-c", "ulimit -d 100000; midrun --json change-settings @at"])
            .output();
        assert_contains(&document(&output.unwrap(), 1)["error"]["message"], cause);
    }
}

#[test]
fn inputs_outputs_and_updates_are_bounded() {
    let sandbox = Sandbox::with("", "work: { agent: { prompt: Work. }, next: work }");
    let text = |n: usize| json!("x".repeat(n - 2)).to_string();
    bounded(&sandbox, "create w.yaml --input @at", 4 * KIB * KIB, text);
    sandbox.ok("cancel");
    bounded(&sandbox, "create w.yaml --input @at", 64, |n| nested(n).to_string());
    let request = || string(&sandbox.exits(3, Controller, "resume")["request"]["id"]);
    bounded(&sandbox, &format!("update {} key @at", request()), 4 * KIB, text);
    (1..32).for_each(|key| drop(sandbox.ok(&format!("update {} {key} 1", request()))));
    sandbox.refused(Controller, &format!("update {} another 1", request()), "limit-exceeded");
    bounded(&sandbox, &format!("submit {} @at", request()), 4 * KIB * KIB, text);
    bounded(&sandbox, &format!("submit {} @at", request()), 64, |n| nested(n).to_string());
    sandbox.write("at", " ".repeat(33 * KIB * KIB));
    sandbox.refused(Controller, &format!("submit {} @at", request()), "limit-exceeded");
    sandbox.ok("audit");
}

#[tokio::test]
async fn follow_ups_and_recorded_refusals_are_bounded() {
    let sandbox = Sandbox::with(GATED, "work: { compute: 1 }");
    let run = sandbox.create("").as_str().into();
    let queue = |prompt: String| {
        sandbox.output(Controller, "queue-follow-up -", prompt.as_bytes()).status.success()
    };
    assert!(
        !queue("x".repeat(64 * KIB + 1)) && !queue(" \n".into()) && queue("x".repeat(64 * KIB))
    );
    let bot = midrun::Midrun::open(sandbox.db()).unwrap().controller("bot");
    for order in 2..=1000 {
        bot.queue_follow_up(&run, &order.to_string(), "more").await.unwrap();
    }
    sandbox.refused(Controller, "queue-follow-up more", "limit-exceeded");
    sandbox.ok("remove-follow-up 1");
    assert_eq!(sandbox.ok("queue-follow-up more")["order"], 1001);

    let output = sandbox.output(
        Controller,
        "change-settings --lines",
        format!("[{}]\n", add("/x", 1)).repeat(1001).as_bytes(),
    );
    assert_eq!(String::from_utf8(output.stdout).unwrap().matches("not-permitted").count(), 1001);
    assert_eq!(sandbox.ok("changes --refused --all").as_array().unwrap().len(), 1000);
}

#[test]
fn workflow_files_and_includes_are_bounded() {
    let sandbox = Sandbox::with("", "only: { compute: 1 }");
    let file = sandbox.read("w.yaml");
    bounded(&sandbox, "check ./at", KIB * KIB, |n| {
        format!("{file}#{}", " ".repeat(n - file.len() - 1))
    });
    sandbox.write("0.yaml", &file);
    for depth in 1..=17 {
        sandbox.workflow(
            &depth.to_string(),
            "",
            &format!("inner: {{ include: {{ workflow: {}.yaml }} }}", depth - 1),
        );
    }
    assert_eq!(sandbox.ok("run 16.yaml")["output"], 1);
    assert_contains(
        sandbox.exits(2, Controller, "check 17.yaml"),
        "17 levels, and the limit is 16",
    );

    let laughs: String =
        (1..30).map(|n| format!("a{n}: &a{n} [*a{m}, *a{m}, *a{m}]\n", m = n - 1)).collect();
    sandbox.write("laughs.yaml", format!("a0: &a0 x\n{laughs}"));
    sandbox.refused(Controller, "check laughs.yaml", "invalid-workflow");
    sandbox.workflow(
        "sum",
        "",
        &format!("only: {{ notify: '{{{{ {} }}}}' }}", ["1"; 2000].join("+")),
    );
    assert_contains(sandbox.exits(2, Controller, "check sum.yaml"), "the expression is too long");
}

#[test]
fn a_large_value_that_every_step_carries_is_stored_once() {
    let sandbox = Sandbox::with(
        "max_steps: 2001",
        "
        carry: { compute: input.big, next: again }
        again: { route: visits.carry < 1000, cases: { true: carry, false: end } }
        end: { compute: outputs.carry | length }",
    );
    sandbox.write("input.json", json!({"big": "x".repeat(50 * KIB)}).to_string());
    assert_eq!(sandbox.ok("run w.yaml --input @input.json")["output"], 50 * KIB);
    assert!(sandbox.db().metadata().unwrap().len() < 1500 * 1024);
}

#[test]
fn replies_and_messages_stay_small_after_large_outputs() {
    let sandbox = Sandbox::with(
        "",
        r#"
        print: { shell: { script: "yes 0123456789 | head -c 1000000; yes | head -c 3000000 >&2" }, next: read }
        read: { agent: { prompt: "Before {{ outputs.print.stdout }} after.", output: {} }, next: end }
        end: { compute: outputs.print }"#,
    );
    sandbox.write("agent", "cat > $MIDRUN_MESSAGE_KIND; echo 1");
    let status = sandbox.ok("run w.yaml --agent 'sh agent'");
    assert!(status.to_string().len() < 4 * KIB && status["output"]["truncated"] == true);
    let (step, closing) = (sandbox.read("step"), sandbox.read("closing"));
    assert!((90 * KIB..=96 * KIB).contains(&step.len()) && closing.len() < 20 * KIB);
    assert!(
        step.starts_with("Before 0123")
            && step.contains(" after.")
            && step.contains("midrun submit req-")
    );
    let fetch = step.split("run: midrun ").nth(1).unwrap().split(" …").next().unwrap();
    assert_eq!(sandbox.text(fetch).len(), 1_000_000);
    let stderr = string(&sandbox.ok("status --full")["output"]["stderr"]);
    assert!(stderr.len() <= KIB * KIB && stderr.contains("[… cut from 3000000 bytes …]"));
}

#[test]
fn a_run_with_megabytes_of_history_is_steered_with_small_replies() {
    let sandbox = Sandbox::with(OPEN, "work: { agent: { prompt: Work. }, next: work }");
    sandbox.create("");
    let patches: String =
        (0..3000).map(|n| format!("[{}]\n", add("/a", format!("{n:1000}")))).collect();
    assert!(
        sandbox.output(Controller, "change-settings --lines", patches.as_bytes()).status.success()
    );
    sandbox.write("at", json!("x".repeat(2 * KIB * KIB)).to_string());
    let request = string(&sandbox.exits(3, Controller, "resume")["request"]["id"]);
    for (exit, line) in
        [(0, &*format!("submit {request} @at")), (3, "resume"), (0, "status"), (0, "cancel")]
    {
        assert!(sandbox.exits(exit, Controller, line).to_string().len() < 8 * KIB, "{line}");
    }
}
