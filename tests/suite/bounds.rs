//! Inputs within the limits that try to take the machine. Each runs under a cap on memory and time.

use serde_json::{Value, json};

use crate::support::*;

/// What a command reports with 1 GiB of address space and 20 seconds of processor time.
#[track_caller]
fn capped(sandbox: &Sandbox, line: &str, code: i32) -> Value {
    let script = format!("ulimit -v 1048576; ulimit -t 20; exec midrun --json {line}");
    document(&sandbox.program("sh").args(["-c", &script]).output().unwrap(), code)
}

#[test]
fn a_template_that_would_grow_or_run_without_bound_fails_its_step() {
    let grow = |start: &str, step: &str| {
        format!(
            "{{% set n = namespace(s={start}) %}}{{% for a in range(90000) %}}{{% set n.s = {step} %}}{{% endfor %}}"
        )
    };
    let spin = |work: &str| {
        format!(
            "{{% set big = ['x' * 100000] * 99 %}}{{% set same = ['x' * 100000] * 99 %}}{{% for a in range(90000) %}}{{% if {work} %}}{{% endif %}}{{% endfor %}}"
        )
    };
    let scan = |work: &str| {
        format!("{{% set long = 'x' * 900000 %}}{{% for a in range(90000) %}}{work}{{% endfor %}}")
    };
    for (template, cause) in [
        ("{{ 'x' * 90000000 }}".into(), "too large"),
        ("{{ ['x' * 1000000] * 10000 }}".into(), "too large"),
        ("{{ [1] * 90000000 }}".into(), "too large"),
        ("{{ range(90000) | join('x' * 1000000) }}".into(), "too large"),
        ("{{ ('x' * 90000) | replace('x', 'y' * 90000) }}".into(), "out of fuel"),
        ("{{ 'a\nb' | indent(9000000000) }}".into(), "out of fuel"),
        ("{{ '%9000000000s' | format('') }}".into(), "fuel"),
        ("{{ [1] | batch(900000000, 0) }}".into(), "out of fuel"),
        ("{% for a in range(90000) %}{{ 'x' * 900000 }}{% endfor %}".into(), "out of fuel"),
        (
            "{% for a in range(90000) %}{% for b in range(90000) %}{% endfor %}{% endfor %}".into(),
            "out of fuel",
        ),
        ("{% macro m() %}{{ m() }}{{ m() }}{% endmacro %}{{ m() }}".into(), "recursion"),
        ("{% set n = namespace() %}{% set n.s = n %}{{ n ~ '' }}".into(), "inside another value"),
        (grow("[]", "n.s + [a]"), "out of fuel"),
        (grow("1", "[n.s, n.s]"), "out of fuel"),
        (grow("1", "[n.s]"), "too deep"),
        (grow("1", "namespace(s=n.s)"), "inside another value"),
        (grow("1", "loop"), "inside another value"),
        (grow("'x'", "n.s ~ n.s"), "out of fuel"),
        (spin("big == same"), "out of fuel"),
        (spin("big | max"), "out of fuel"),
        (spin("loop.changed(big)"), "out of fuel"),
        (scan("{{ long[-1] }}"), "out of fuel"),
        (scan("{{ long is lower }}"), "out of fuel"),
        (scan("{{ long is iterable }}"), "out of fuel"),
        (scan("{{ long is startingwith(long) }}"), "out of fuel"),
        (scan("{% for c in long %}{% break %}{% endfor %}"), "out of fuel"),
    ] {
        let sandbox = Sandbox::with("", &format!("a: {{ notify: {} }}", json!(template)));
        let reason = string(&capped(&sandbox, "run w.yaml", 1)["reason"]);
        assert!(reason.contains(cause), "{template}: {reason}");
    }
}

#[test]
fn the_expressions_of_one_step_share_its_bounds() {
    for (leaf, cause) in
        [("'x' * 3000000", "too large"), ("('x' * 30000000) | length", "out of fuel")]
    {
        let sandbox = Sandbox::with("", &format!("a: {{ compute: {} }}", json!(vec![leaf; 2000])));
        assert_contains(&capped(&sandbox, "run w.yaml", 1)["reason"], cause);
    }
}

#[test]
fn a_wrong_submission_to_a_recursive_schema_is_refused() {
    let branch = |op| json!({"type": "object", "properties": {"op": {"const": op}, "args": {"items": {"$ref": "#"}}}});
    let twice = json!({"type": "object", "properties": {"args": {"items": {"allOf": [{"$ref": "#"}, {"$ref": "#"}]}}}});
    for schema in
        [json!({"oneOf": [branch("and"), branch("or"), branch("not"), {"type": "string"}]}), twice]
    {
        let sandbox =
            Sandbox::with("", &format!("a: {{ agent: {{ prompt: x, output: {schema} }} }}"));
        let request = sandbox.exits(3, As::Controller, "run w.yaml")["request"]["id"].take();
        let nested = (0..30).fold(json!(1), |inner, _| json!({"op": "and", "args": [inner]}));
        let refusal = capped(&sandbox, &format!("submit {request} '{nested}'"), 1);
        assert_eq!(refusal["error"]["code"], "invalid-output");
    }
}

#[test]
fn parts_of_a_schema_that_never_look_at_the_value_are_charged_for() {
    let thirty =
        |name: &str| json!({"allOf": vec![json!({"$ref": format!("#/$defs/{name}")}); 30]});
    for leaf in [json!({"not": false}), json!(true), json!({})] {
        let parts = json!({
            "a": {"allOf": vec![leaf; 3000]},
            "b": thirty("a"), "c": thirty("b"), "d": thirty("c"), "e": thirty("d"),
        });
        let input = format!("input: {}", json!({"$defs": parts, "items": thirty("e")}));
        let sandbox = Sandbox::with(&input, "a: { compute: 1 }");
        let refusal = capped(&sandbox, "create w.yaml --input [1]", 2);
        assert_contains(&refusal["error"]["message"], "more work than is allowed");
    }
}

#[test]
fn a_chain_of_references_in_an_old_draft_is_charged_for() {
    let link = |n: u32| json!({"$ref": format!("#/definitions/{n}")});
    let mut chain: serde_json::Map<_, _> = (0..300).map(|n| (n.to_string(), link(n + 1))).collect();
    chain.insert("300".into(), json!({"type": "number"}));
    let draft = "http://json-schema.org/draft-07/schema#";
    let schema = json!({"$schema": draft, "definitions": chain, "items": link(0)});
    let sandbox = Sandbox::with(&format!("input: {schema}"), "a: { compute: 1 }");
    capped(&sandbox, "create w.yaml --input [1]", 0);
    sandbox.write("input", json!(vec![1; 1_000_000]).to_string());
    assert_contains(capped(&sandbox, "create w.yaml --input @input", 2), "more work");
}

#[test]
fn data_in_a_schema_cannot_be_used_as_a_part_of_it() {
    for (target, code) in [("#/$defs/a/%63onst", 2), ("#/$defs/a/enum/0", 2), ("#/$defs/const", 0)]
    {
        let parts = json!({"a": {"const": {}, "enum": [{}]}, "const": {}});
        let input = format!("input: {}", json!({"$defs": parts, "$ref": target}));
        let checked = capped(&Sandbox::with(&input, "a: { compute: 1 }"), "check w.yaml", code);
        assert_eq!(checked.to_string().contains("which is data"), code == 2, "{target}");
    }
}

#[test]
fn a_refusal_quotes_the_schema_as_it_was_written() {
    let sandbox = Sandbox::with("input: { not: { type: integer } }", "a: { compute: 1 }");
    let refusal = capped(&sandbox, "create w.yaml --input 1", 2);
    assert_contains(
        string(&refusal["error"]["message"]),
        r#"{"type":"integer"} is not allowed for 1"#,
    );
}

#[test]
fn keywords_that_are_dear_are_charged_for_what_they_cost() {
    let long = "x".repeat(400_000);
    let by_pattern: serde_json::Map<_, _> =
        (0..3000).map(|n| (format!("^{n}$"), json!(true))).collect();
    let names: serde_json::Map<_, _> = (0..200_000).map(|n| (format!("n{n}"), json!(1))).collect();
    for (schema, input, cause) in [
        (
            json!({"items": {"allOf": vec![json!({"multipleOf": 0.1}); 900]}}),
            json!(vec![12345.6; 20_000]),
            "more work",
        ),
        (json!({"patternProperties": by_pattern}), json!(names), "more work"),
        (json!({"anyOf": [{"items": {"const": [long]}}]}), json!(vec![1; 50_000]), "too many ways"),
    ] {
        let sandbox = Sandbox::with(&format!("input: {schema}"), "a: { compute: 1 }");
        sandbox.write("input", input.to_string());
        let refusal = capped(&sandbox, "create w.yaml --input @input", 2);
        assert_contains(&refusal["error"]["message"], cause);
    }
}

#[test]
fn patterns_that_backtrack_work_on_ordinary_values_and_share_one_bound() {
    let create = |pattern: &str, texts: Vec<String>, code| {
        let input = format!("input: {}", json!({"items": {"pattern": pattern}}));
        let sandbox = Sandbox::with(&input, "a: { compute: 1 }");
        capped(&sandbox, &format!("create w.yaml --input '{}'", json!(texts)), code)
    };
    create("^(?!main$).+$", vec!["a-branch".into(); 1000], 0);
    let refusal = create("^(?!main$).+$", vec!["main".into()], 2);
    assert_contains(&refusal["error"]["message"], "does not match");
    // Each of these matches, but only after thousands of tries.
    let refusal = create(r"^(?:(a|a)*\1(?=b)|a*)$", vec!["a".repeat(10); 9000], 2);
    assert_contains(&refusal["error"]["message"], "more work than is allowed");
}

#[test]
fn patterns_that_would_compile_to_too_much_are_refused_before_they_are_compiled() {
    for (pattern, count, code) in
        [(r"^\p{L}{1,100}", 1000, 2), ("^.{1,255}", 5000, 2), ("^[a-z]+", 1000, 0)]
    {
        let patterns: Vec<_> =
            (0..count).map(|n| json!({"pattern": format!("{pattern}{n}$")})).collect();
        let sandbox =
            Sandbox::with(&format!("input: {}", json!({"anyOf": patterns})), "a: { compute: 1 }");
        let checked = capped(&sandbox, "check w.yaml", code);
        assert_eq!(
            checked.to_string().contains("more work than is allowed"),
            code == 2,
            "{pattern}"
        );
    }
}

#[test]
fn a_wide_pattern_is_charged_for_the_text_that_it_is_matched_against() {
    let wide = "[ab]*a[ab]{1000}c";
    let mut bits = blake3::Hasher::new().finalize_xof();
    let mut noise = vec![0; 3_000_000];
    bits.fill(&mut noise);
    let noise: String = noise.iter().map(|byte| if byte % 2 == 0 { 'a' } else { 'b' }).collect();
    for (schema, input, code) in [
        (json!({"pattern": wide}), json!(noise), 2),
        (json!({"patternProperties": {wide: false}}), json!({&noise: 1}), 2),
        (json!({"pattern": "^[ab]+$"}), json!(noise), 0),
        (json!({"minLength": 1, "items": {"pattern": wide}}), json!(noise), 0),
    ] {
        let sandbox = Sandbox::with(&format!("input: {schema}"), "a: { compute: 1 }");
        sandbox.write("input", input.to_string());
        let created = capped(&sandbox, "create w.yaml --input @input", code);
        assert_eq!(
            created.to_string().contains("more work than is allowed"),
            code == 2,
            "{schema}"
        );
    }
}

#[test]
fn defaults_that_fill_each_other_in_without_end_are_refused() {
    let input = "input: { properties: { left: { $ref: '#', default: {} }, right: { $ref: '#', default: {} } } }";
    let refusal = capped(&Sandbox::with(input, "a: { compute: 1 }"), "create w.yaml", 1);
    assert_contains(&refusal["error"]["message"], "filling in defaults");
}

#[test]
fn json_of_very_many_small_parts_is_refused_wherever_it_is_read() {
    let sandbox = Sandbox::with("", "a: { shell: { run: [cat, parts], json: true } }");
    let parts = format!("[{}1]", r#"{"a":1},"#.repeat(3_500_000));
    sandbox.write("parts", &parts);
    assert_contains(&capped(&sandbox, "run w.yaml 2>/dev/null", 1)["reason"], "too many parts");
    assert_contains(capped(&sandbox, "create w.yaml --input @parts", 1), "too many parts");

    let export = sandbox.text("export");
    let header = export.lines().next().unwrap();
    let hash = blake3::hash(b"");
    for line in
        [parts.clone(), format!(r#"{{"hash":"{hash}","event":{parts}}}"#), "x".repeat(70 << 20)]
    {
        sandbox.write("export", format!("{header}\n{line}\n"));
        assert_contains(&capped(&sandbox, "verify export", 4)["error"]["message"], "line 2");
    }
}

#[test]
fn an_anchor_of_very_many_runs_can_be_read_back() {
    let sandbox = Sandbox::with("", "a: { compute: 1 }");
    sandbox.ok("run w.yaml");
    let stream =
        |index| format!(r#""run-{index:016x}":{{"head":"{}","length":14}}"#, "0".repeat(64));
    let streams: Vec<_> = (0..320_000).map(stream).collect();
    sandbox.write("anchor", format!(r#"{{"format":2,"streams":{{{}}}}}"#, streams.join(",")));
    let run = string(&sandbox.status()["runId"]);
    assert_eq!(capped(&sandbox, &format!("verify --anchor anchor --run {run}"), 0)["ok"], true);
}
