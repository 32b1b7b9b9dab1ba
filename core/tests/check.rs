//! Each thing that `check` reports, beside the nearest workflow that it must accept.

use midrun_core::workflow::{File, Finder, json_schema, load};
use serde_json::json;

struct Children;

impl Finder for Children {
    fn find(&self, name: &str, _: &File) -> midrun_core::Result<File> {
        Ok(file(
            name,
            &match name {
                "needy" => workflow("input: {required: [task]}", "compute: 1"),
                "settled" => workflow("settings: {initial: {}}", "compute: 1"),
                "exits" => workflow("", "route: 1, cases: {1: b}, default: c}, c: {fail: no"),
                _ => workflow("", "compute: 1"),
            }
            .replace("b: {compute: 2", "b: {compute: 2, exit: good"),
        ))
    }
}

fn file(name: &str, text: &str) -> File {
    File { identity: name.into(), label: name.into(), bytes: text.into() }
}

/// A workflow that starts at `node`, and has a node `b` if that leads there.
fn workflow(head: &str, node: &str) -> String {
    let b = if node.contains(": b") { ", b: {compute: 2}" } else { "" };
    format!("name: w\nstart: a\n{head}\nnodes: {{a: {{{node}}}{b}}}")
}

/// Each diagnostic, after the text that it points at.
fn check(text: &str) -> Vec<String> {
    let Err(error) = load(&file("w", text), &Children) else { return vec![] };
    let show = |found: &midrun_core::Diagnostic| {
        format!(
            "<{}> {} ({})",
            &found.excerpt[found.span.0..found.span.1],
            found.message,
            found.hint
        )
    };
    assert!(!error.diagnostics().is_empty(), "{error}");
    error.diagnostics().iter().map(show).collect()
}

/// Each case has no diagnostic, or else one that holds this text.
#[track_caller]
fn assert_each(cases: &[(&str, &str)], write: impl Fn(&str) -> String) {
    let wrong = |&(case, expected): &(&str, &str)| {
        let found = check(&write(case));
        let right = match &found[..] {
            [] => expected.is_empty(),
            [only] => !expected.is_empty() && only.contains(expected),
            _ => false,
        };
        (!right).then(|| format!("{case}\n  expected {expected:?}\n  found {found:?}"))
    };
    let wrong: Vec<String> = cases.iter().filter_map(wrong).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn each_body_has_what_it_needs() {
    let cases = [
        ("description: idle", "<a> `a` does nothing"),
        ("agent: {prompt: p}, timeout: 5m", ""),
        ("compute: 1, timeout: none", ""),
        ("compute: 1, timeout: 5m", "<timeout> `timeout` does not apply to compute nodes"),
        ("shell: {run: [ls]}", ""),
        ("shell: {run: []}", "needs one of `run` and `script`"),
        ("shell: {run: [ls], script: ls}", "needs one of `run` and `script`"),
        ("shell: {script: ls, env: {A: 1}}", ""),
        ("shell: {script: ls, env: {'': x}}", "not a variable name"),
        ("shell: {script: ls, env: {A=B: x}}", "<A=B> not a variable name"),
        ("shell: {script: ls, cwd: '{{ x }}'}", "<x> unknown name `x`"),
        ("shell: {script: \"docker ps --format '{{.ID}} {{ running }}'\"}", ""),
        ("shell: {script: 'echo {{ run.id }}'}", "<{{> a `script` is not a template"),
        ("action: {call: f, input: [1, {k: x}]}", "<x> unknown name `x`"),
        ("checkpoint: {prompt: p, by: [], deadline: 1h}", ""),
        ("checkpoint: {prompt: p, by: []}", "`by` does not say who"),
        ("checkpoint: {prompt: p, by: [policy], deadline: 1h}", "`by` does not say who"),
        ("checkpoint: {prompt: p, deadline: '{{ input.wait }}', default: 1}", ""),
        ("checkpoint: {prompt: p, default: 1}", "<default> a `default` is used only after"),
        ("include: {workflow: needy, input: input}", ""),
        ("include: {workflow: needy}", "\"task\" is a required property (add `input`)"),
        ("include: {workflow: settled, settings: {}}", ""),
        ("include: {workflow: plain, settings: {}}", "declares no settings"),
    ];
    assert_each(&cases, |node| workflow("", node));
}

#[test]
fn each_edge_suits_its_node() {
    let cases = [
        ("fail: no, on_failure: b", "a `fail` node ends its workflow"),
        ("fail: no, exit: early", "this node is not an ending"),
        ("compute: 1, on_timeout: b, exit: early", ""),
        ("compute: 1, cases: {1: b}", "<cases> this compute node cannot have `cases` (follow it"),
        ("compute: 1, default: b", "<default> this compute node cannot have `default`"),
        ("route: 1", "a route needs `cases`"),
        ("route: 1, default: b", ""),
        ("route: 1, default: b, exit: early", "this node is not an ending"),
        ("route: 1, cases: {1: b}, exit: early", "this node is not an ending"),
        ("route: 1, default: b, next: b", "cannot have `next` (write `default`)"),
        ("checkpoint: {prompt: p}, next: b", ""),
        ("checkpoint: {prompt: p}, cases: {y: b}", ""),
        ("checkpoint: {prompt: p}, cases: {y: b}, next: b", "use either `next` or `cases`"),
        ("checkpoint: {prompt: p}, default: b", "a default answer goes inside `checkpoint`"),
        ("include: {workflow: exits}, next: b", ""),
        ("include: {workflow: exits}, cases: {good: b}", ""),
        ("include: {workflow: plain}, default: b", ""),
        ("include: {workflow: exits}, cases: {bad: b}, default: b", "`bad` is not a possible exit"),
    ];
    assert_each(&cases, |node| workflow("", node));
}

#[test]
fn a_route_covers_the_values_that_a_schema_lists() {
    let cases = [
        ("{type: string}", ""),
        ("{const: a}", ""),
        ("{enum: [a, 1]}", "no case for the value `1`"),
        ("{oneOf: [{const: a}, {type: boolean}]}", "no case for the value `false`, `true`"),
        ("{anyOf: [{const: a}, {$ref: '#/$defs/z'}]}", "no case for the value `z`"),
        ("{anyOf: [{const: z}, {type: string}]}", ""),
    ];
    let schema =
        |member: &str| format!("{{properties: {{k: {member}}}, $defs: {{z: {{const: z}}}}}}");
    let route = |root: &str| format!("route: {root}.k, cases: {{a: b}}");
    assert_each(&cases, |case| workflow(&format!("input: {}", schema(case)), &route("input")));
    for body in ["agent: {prompt: p, output:", "checkpoint: {prompt: p, answer:"] {
        assert_each(&cases, |case| {
            workflow(
                "",
                &format!("{body} {}}}, next: r}}, r: {{{}", schema(case), route("outputs.a")),
            )
        });
    }
}

#[test]
fn templates_use_only_names_filters_and_tests_that_exist() {
    let head =
        "input: {properties: {task: {}}}\nsettings: {initial: {merge: 1}, rules: [path: /later/k]}";
    let long = "1".to_owned() + &"+1".repeat(128);
    let fits = "-1".to_owned() + &"+1".repeat(127);
    let cases = [
        ("{{ input.task }} {{ settings.merge }} {{ settings.later }} {{ run.id }}", ""),
        ("{{ range(2) }} {{ outputs }} {{ 1 is not none }} {{ 1 | abs }}", ""),
        ("a {{ input.tsak }}", "<input.tsak> unknown name `input.tsak` (did you mean `task`?)"),
        ("{{ settings.x }}", "(choose from: later, merge)"),
        ("{{ run.scope }}", "did you mean `scopeId`?"),
        ("{{ results.b }}", "unknown name `results.b`"),
        ("{{ 1 is not nome }}", "unknown test `nome`"),
        ("{{ 1 | not }}", "unknown filter `not`"),
        ("{{ 1 +", "syntax error"),
        (&format!("{{{{ {fits} }}}}{{{{ {fits} }}}}"), ""),
        (&format!("{{{{ {long} }}}}"), "257 tokens, and the limit is 256"),
    ];
    assert_each(&cases, |text| workflow(head, &format!("notify: '{text}'")));
}

#[test]
fn expressions_are_checked_like_templates() {
    let cases = [
        ("compute: settings", "this workflow declares no `settings`"),
        ("compute: '{{ 1 }}'", "it takes no `{{ }}`"),
        ("compute: input.anything", ""),
    ];
    assert_each(&cases, |node| workflow("", node));
}

#[test]
fn a_member_is_unknown_only_where_the_members_are_listed() {
    let cases = [
        ("", "unknown name"),
        ("additionalProperties: false", "unknown name"),
        ("additionalProperties: true", ""),
        ("patternProperties: {}", ""),
        ("allOf: [{}]", ""),
    ];
    let schema = |more: &str| format!("{{properties: {{k: {{}}}}, {more}}}");
    assert_each(&cases, |case| workflow(&format!("input: {}", schema(case)), "compute: input.x"));
    assert_each(&cases, |case| {
        workflow(
            &format!("settings: {{initial: {{}}, schema: {}}}", schema(case)),
            "compute: settings.x",
        )
    });
    assert_each(&[("{}", "")], |case| {
        workflow(&format!("settings: {{initial: {case}}}"), "compute: settings.x")
    });
}

#[test]
fn rules_guards_and_the_initial_value_make_sense() {
    let large = format!("initial: {}, schema: {{}}", "x".repeat(256 << 10));
    let cases = [
        ("initial: [], rules: [path: /-]", "`-` and `*` name no place"),
        ("initial: {}, rules: [path: /a/*]", "`-` and `*` name no place"),
        ("initial: {}, rules: [path: /]", "`/` is the member whose name is empty"),
        ("initial: {'': 1}, rules: [path: /]", ""),
        ("initial: {}, rules: [{path: /a, read: [policy]}]", "unknown actor \"policy\""),
        ("initial: {merge: 1}, rules: [path: /merga]", "did you mean `/merge`"),
        ("initial: {merge: 1}, rules: [path: /merga, path: /merge]", ""),
        ("initial: {merge: 1}, rules: [path: /merg]", ""),
        ("initial: {merge1: 1}, rules: [path: /merge2]", ""),
        ("initial: {}, guards: [refuse: actor.name]", ""),
        ("initial: {}, guards: [refuse: actor.kind]", "unknown name `actor.kind`"),
        ("initial: {k: 1}, guards: [refuse: after.x]", "unknown name `after.x`"),
        ("initial: {}, schema: {x-own: 1, allOf: [{items: {tpye: 1}}]}", "<tpye> unknown schema"),
        ("initial: {}, schema: {properties: {k: {zzzz: 1}}}", "list members under `properties`"),
        ("initial: {}, schema: {type: text}", "self-contained JSON Schema"),
        (&large, "<initial> the settings are too large"),
    ];
    assert_each(&cases, |case| workflow(&format!("settings: {{{case}}}"), "compute: 1"));
}

#[test]
fn a_workflows_name_is_neither_blank_nor_too_long() {
    let most = "n".repeat(256);
    let over = "n".repeat(257);
    let cases = [("' '", "empty or too long"), (&most, ""), (&over, "empty or too long")];
    assert_each(&cases, |name| workflow("", "compute: 1").replace(": w", &format!(": {name}")));
}

#[test]
fn a_nodes_name_is_a_short_identifier() {
    let most = "n".repeat(256);
    let cases = [
        ("_1", ""),
        ("n1-", "identifier"),
        ("1n", "identifier"),
        (&most[..128], ""),
        (&most[..129], "identifier"),
    ];
    assert_each(&cases, |name| {
        format!("name: w\nstart: {name}\nnodes: {{{name}: {{compute: 1}}}}")
    });
}

#[test]
fn a_value_of_the_wrong_shape_says_what_belongs_there() {
    let cases = [
        ("max_steps: 0", "<0> `max_steps` allows no step"),
        ("max_steps: -1", "<-1> -1 is less than the minimum of 1 (How many node starts"),
        ("max_steps: many", "expected a whole number, found \"many\""),
        ("$schema: [1]", "expected text, found [1] (put it in quotes."),
        ("settings: {initial: 1, rules: null}", "expected a list, found null"),
        ("settings: {}", "`initial` is missing (The value at change 0."),
        ("settings: {initial: 123456789012345678901}", "number"),
        ("\n\nx:\u{a0}1\ny: 2", "line 5 has a non-breaking space"),
        ("x: 'é' é", "<é>"),
    ];
    assert_each(&cases, |head| workflow(head, "compute: 1"));
    let cases = [
        ("shell: {script: ls, json: 1}", "expected true or false, found 1"),
        ("shell: {script: ls, env: ls}", "expected a map, found \"ls\" (Environment"),
    ];
    assert_each(&cases, |node| workflow("", node));
    assert_each(&[("[]", "expected a map, found []")], str::to_owned);
}

#[test]
fn a_value_may_nest_as_deep_in_a_file_as_anywhere() {
    let nested = |levels| "[".repeat(levels) + &"]".repeat(levels);
    let cases = [(&*nested(64), ""), (&nested(65), "65 levels"), (&nested(80), "depth")];
    assert_each(&cases, |case| workflow(&format!("settings: {{initial: {case}}}"), "compute: 1"));
}

#[test]
fn the_editors_schema_takes_what_the_reader_takes() {
    let validator = jsonschema::validator_for(&json_schema()).unwrap();
    let takes =
        |node| validator.is_valid(&json!({"name": "w", "start": "a", "nodes": {"a": node}}));
    assert!(takes(json!({"shell": {"run": ["sleep", 1]}})) && takes(json!({"compute": [1]})));
    assert!(!takes(json!({"shell": {"run": [[]]}})));
    assert!(!takes(json!({"agent": {"prompt": "p", "output": 1}})));
}

#[test]
fn a_diagnostic_reads_as_a_compilers_would() {
    let error = load(&file("w", &workflow("x: é", "compute: 1")), &Children).unwrap_err();
    assert!(error.diagnostics()[0].to_string().starts_with("w:3:1: unknown key `x` ("), "{error}");
}

#[test]
fn a_file_that_was_read_before_still_counts_toward_the_depth_of_includes() {
    struct Chain;

    impl Finder for Chain {
        fn find(&self, name: &str, _: &File) -> midrun_core::Result<File> {
            Ok(match name.parse::<u8>().unwrap() {
                1 => file(name, &workflow("", "compute: 1")),
                n => file(name, &workflow("", &format!("include: {{workflow: '{}'}}", n - 1))),
            })
        }
    }

    let fits = |depth: u8| {
        let nodes =
            format!("include: {{workflow: '8'}}, next: c}}, c: {{include: {{workflow: '{depth}'}}");
        load(&file("w", &workflow("", &nodes)), &Chain).is_ok()
    };
    assert!(fits(16) && !fits(17));
}

#[test]
fn a_diagnostic_points_past_characters_of_several_bytes() {
    let found = check("description: ééé\nname: w\nstart: a\nnodes: {a: {notify: é, next: gone}}");
    assert!(matches!(&found[..], [only] if only.starts_with("<gone> unknown node")), "{found:?}");
}
