//! The output that is found in an agent's reply.

use midrun_core::message::reply::output;
use midrun_core::workflow::schema::Schema;
use serde_json::{Value, json};

fn read(reply: &str, schema: Value) -> Result<Value, String> {
    output(reply, Some(&Schema::new(schema)))
}

#[test]
fn one_fitting_object_is_found_beside_anything_else() {
    for reply in [
        r#"{"ok": true}"#,
        "\u{feff}{\"ok\": true}\r\n",
        "Here it is:\n```json\n{\"ok\":true}\n```\nAnything else?",
        "Here it is:\r\n```JSON\r\n{\r\n\"ok\":true}\r\n```\r\n",
        "~~~\n{\"ok\":true}\n~~~",
        "1. Result:\n   ```json\n   {\n     \"ok\": true\n   }\n   ```",
        "```json\n{\"ok\":true}",
        "```json {\"ok\":true}```",
        "```sh\nmake\n```\n```json\n{\"ok\":true}\n```",
        "```js\nconst wrong = {\"ok\": false};\n```\n{\"ok\":true}",
        "```json\n{\"name\": \"a package\", ...}\n```\n{\"ok\":true}",
        "agent 1.2 [ready]\n{\"level\":\"info\"}\n{\n\n    \"ok\": true\n}",
        "[1/2 starting\n{\"ok\":true}",
        "\x1b[1m\x1b]0;title\x07{\"ok\": \x1b[32mtrue\x1b[0m}",
        "I'm done :-} and so {\"ok\": true} is my answer.",
        "It is `{\"ok\": true}`. Again:\n```\n{ \"ok\":true }\n```",
    ] {
        let schema = json!({"type": "object", "required": ["ok"]});
        assert_eq!(read(reply, schema), Ok(json!({"ok": true})), "{reply}");
    }
}

#[test]
fn a_scalar_counts_only_as_the_whole_reply_or_a_whole_code_block() {
    for (reply, found) in [
        ("3\n", Some(json!(3))),
        ("\"a {\\\"b\\\": 1}\"", Some(json!("a {\"b\": 1}"))),
        ("I counted.\n```\nfalse\n```", Some(json!(false))),
        ("There are 3 files.", None),
        ("The count:\n3", None),
        ("true, I think", None),
        ("```\n3 files\n```", None),
    ] {
        assert_eq!(read(reply, json!({})).ok(), found, "{reply}");
    }
}

#[test]
fn brackets_in_a_sentence_are_not_a_value() {
    for (reply, found) in [
        ("See [1] and [2].", None),
        ("- [ ] Write tests", None),
        ("[1] is the source", None),
        ("I replaced {} with names[\"first\"].", None),
        ("Findings: []", Some(json!([]))),
        ("Done, see [3].\n[1, 2]", Some(json!([1, 2]))),
        ("The files are [\"a\", \"b]\"], I think.", Some(json!(["a", "b]"]))),
    ] {
        assert_eq!(read(reply, json!({})).ok(), found, "{reply}");
    }
}

#[test]
fn a_reply_that_is_not_accepted_says_why() {
    for (reply, problem) in [
        (" \n\x1b[0m", "it was blank"),
        ("I need approval.", "no JSON value"),
        (r#"{"ok": true} or {"ok": false}"#, "two different values"),
        ("```\n{\"ok\": true}\n```\n{\"ok\": false}", "two different values"),
        (r#"{"no": 1}"#, r#""ok" is a required property"#),
        (r#"{"result": {"ok": true}}"#, "does not fit"),
        (r#"{"a": 1,, "inner": {"ok": true}}"#, "not valid JSON"),
        (r#"{'inner': {"ok": true}}"#, "not valid JSON"),
        (r#"So: {"inner": {"ok": true}, "cut"#, "not valid JSON"),
        ("{ inner: {\"ok\": true} }", "no JSON value"),
        (r#"{"ok": true, "ok": false}"#, "duplicate key"),
        (&"{\"n\": 1}\n".repeat(1001), "too much JSON"),
    ] {
        let found = read(reply, json!({"type": "object", "required": ["ok"]}));
        assert!(found.as_ref().is_err_and(|why| why.contains(problem)), "{reply:.80}: {found:?}");
    }
}

#[test]
fn a_quoted_schema_is_not_an_answer() {
    let reply = "It must fit {\"type\":\"object\"}, so:\n{\"ok\": true}";
    assert_eq!(read(reply, json!({"type": "object"})), Ok(json!({"ok": true})));
}

#[test]
fn without_a_schema_the_output_is_the_plain_reply() {
    assert_eq!(output("\x1b[1mAll\x1b[0m {\"done\": 1}\n", None), Ok(json!("All {\"done\": 1}")));
    assert_eq!(output("\n", None), Err("it was blank".into()));
}

#[test]
fn the_values_in_one_reply_share_one_bound_on_work() {
    // One value takes about 100,000 looks: a thousand for each of its numbers.
    let checks: Vec<_> = (0..1000).map(|n| json!({"items": {"maximum": n}})).collect();
    let schema = Schema::new(json!({"properties": {"list": {"allOf": checks}}}));
    let value = json!({"list": vec![0; 100]});
    let reply = |copies| format!("{value}\n\n").repeat(copies);
    assert_eq!(output(&reply(2), Some(&schema)), Ok(value.clone()));
    let refusal = output(&reply(1000), Some(&schema)).unwrap_err();
    assert!(refusal.contains("more work than is allowed"), "{refusal}");
}
