//! An expression gives the right value or an error, and loading only what it names changes nothing.

use midrun_core::text::cut_mark;
use midrun_core::time::Millis;
use midrun_core::workflow::template::{Budget, Expr, Lint, Names, Reads, Template};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, from_value, json};

fn data() -> Value {
    json!({
        "outputs": {"hash": "0123456789\n", "count": "  12\n", "list": [3, 1, 2], "none": null, "flag": true},
        "input": {"mixed": [1, "2"], "people": [{"age": 9}, {"age": "10"}], "key": "list"},
    })
}

/// The members of [`data`] that `keep` accepts.
fn names(keep: impl Fn(&str, &str) -> bool) -> Names {
    let mut names = Names::default();
    for (root, members) in data().as_object().unwrap() {
        let mut inner = Names::default();
        for (name, value) in
            members.as_object().unwrap().iter().filter(|(name, _)| keep(root, name))
        {
            inner.insert(name, value.clone());
        }
        names.nest(root, inner);
    }
    names
}

fn named_by(reads: &Reads) -> Names {
    names(|root, member| reads.reaches(root, member))
}

fn evaluate(source: &str) -> Result<Value, String> {
    let expr: Expr = from_value(source.into()).unwrap();
    expr.evaluate(&named_by(expr.reads()), &Budget::default())
}

fn render(source: &str) -> Result<String, String> {
    let template: Template = from_value(source.into()).unwrap();
    template.lint()?;
    template.render(&named_by(template.reads()), &Budget::default()).map(|rendered| rendered.text)
}

#[test]
fn an_expression_gives_the_right_value() {
    for (source, expected) in [
        ("outputs.hash[:7]", json!("0123456")),
        ("outputs.list[outputs.list[1]:][::-1]", json!([2, 1])),
        ("outputs[input.key][-1]", json!(2)),
        ("outputs.count | int >= 80", json!(false)),
        ("outputs.count | float / 8", json!(1.5)),
        ("1 < outputs.list[2] <= 2", json!(true)),
        ("[1, 'a'] < [1, 'b']", json!(true)),
        ("'a' ~ outputs.none ~ outputs.flag ~ outputs.list", json!("anulltrue[3,1,2]")),
        ("'a' ~ none ~ true", json!("anulltrue")),
        ("[outputs.none | upper, none | trim, none | pprint]", json!(["NULL", "null", "null"])),
        ("'é %(a)s %%(é)' | format({'a': 'ü'})", json!("é ü %(é)")),
        ("'%s %s %03d' | format(none, false, 7)", json!("null false 007")),
        ("'x' | replace('x', none)", json!("null")),
        ("[none, true] | map('lower') | list", json!(["null", "true"])),
        ("{none: 1, true: 2}", json!({"null": 1, "true": 2})),
        ("outputs.list | select('gt', 1) | sort", json!([2, 3])),
        ("1e300 * 10", json!(1e301)),
        ("'list' in outputs and 'other' not in outputs", json!(true)),
    ] {
        assert_eq!(evaluate(source), Ok(expected), "{source}");
    }
}

#[test]
fn a_question_with_no_right_answer_is_an_error_with_a_hint() {
    for (source, hint) in [
        ("'12' >= 80", "`| int`"),
        ("outputs.count | trim >= 80", "`| int`"),
        ("none < 5", "`is none`"),
        ("0 < outputs.none < 5", "`is none`"),
        ("outputs.flag > 0", "have no order"),
        ("[1] < ['1']", "have no order"),
        ("outputs.count is gt(3)", "have no order"),
        ("input.mixed | select('lt', 5) | list", "have no order"),
        ("input.mixed | max", "have no order"),
        ("input.people | sort(attribute='age')", "have no order"),
        ("{'a': 1, 'b': '1'} | dictsort(by='value')", "have no order"),
        ("'nan' | float > 80", "not a finite number"),
        ("outputs.hash == '0123456789'", "add `| trim`"),
        ("outputs.hash in ['0123456789']", "add `| trim`"),
        ("outputs.hash in {'0123456789': 1}", "add `| trim`"),
        ("outputs.absent[:2]", "undefined"),
        ("'%(é)s' | format({'é': 1})", "must be ASCII"),
        ("'%s %( ʛ' | format(1)", "must be ASCII"),
        ("['%%%(é)s'] | map('format', {}) | list", "must be ASCII"),
        ("{1: 'a', '1': 'b'}", "duplicate key"),
    ] {
        let result = evaluate(source);
        assert!(result.as_ref().is_err_and(|error| error.contains(hint)), "{source}: {result:?}");
    }
}

#[test]
fn every_form_of_statement_sees_the_names_that_it_uses() {
    for source in [
        "{% set outputs = outputs.list %}{{ outputs[0] }}",
        "{% set text | replace('x', outputs.list[0]) %}x{% endset %}{{ text }}",
        "{% filter replace('x', outputs.list[0]) %}x{% endfilter %}",
        "{% macro first(of=outputs.list[:1]) %}{{ of[0] }}{% endmacro %}{{ first() }}",
        "{% macro wrap() %}{{ caller() }}{% endmacro %}{% call wrap() %}{{ outputs.list[:1][0] }}{% endcall %}",
        "{% with outputs = outputs.list %}{{ outputs | first }}{% endwith %}",
        "{% set it = namespace(n=0) %}{% for n in outputs.list if n > 2 %}{% set it.n = n %}{% endfor %}{{ it.n }}",
        "{% for item in [outputs.list[:1]] recursive %}{{ loop(item) if item is sequence else item }}{% endfor %}",
    ] {
        assert_eq!(render(source).as_deref(), Ok("3"), "{source}");
    }
}

#[test]
fn text_that_only_looks_like_a_comment_is_refused_and_a_comment_is_not() {
    for source in
        ["Count ${#list[@]}.\nNever push.\n{# Short. #}", "${#name}", "{#if open}\n{# c #}"]
    {
        assert!(render(source).is_err_and(|error| error.contains("{% raw %}")), "{source}");
    }
    for (source, text) in
        [("a{#b#}{# {c} #}{#{{ d }}#}e", "ae"), ("{% raw %}${#list[@]}{% endraw %}", "${#list[@]}")]
    {
        assert_eq!(render(source).as_deref(), Ok(text), "{source}");
    }
}

#[test]
fn no_conclusion_is_drawn_from_an_output_that_was_cut() {
    let mut names = Names::default();
    let half = "line\n".repeat(100_000);
    names.insert("out", json!(format!("{half}{}{half}", cut_mark(2_000_000))));
    let evaluate = |source: &str| {
        from_value::<Expr>(source.into()).unwrap().evaluate(&names, &Budget::default())
    };
    for source in ["out | length", "out | lines", "out | trim | split(' ')", "'FAILED' in out"] {
        assert!(evaluate(source).is_err_and(|error| error.contains("was cut")), "{source}");
    }
    assert_eq!(evaluate("['line' in out, out[-5:] | trim]"), Ok(json!([true, "line"])));
}

#[test]
fn a_capital_m_is_no_unit_of_time() {
    for text in ["10M", "1h 30M", "10 M"] {
        assert!(
            text.parse::<Millis>().is_err_and(|error| error.contains("minutes or months")),
            "{text}"
        );
    }
    assert_eq!("10m".parse(), Ok(Millis(600_000)));
}

/// Fills each `@` of one of the forms with a part.
fn composed(
    forms: &'static [&'static str],
    part: impl Strategy<Value = String>,
) -> impl Strategy<Value = String> {
    (prop::sample::select(forms), prop::collection::vec(part, 3)).prop_map(|(form, parts)| {
        parts.iter().fold(form.to_owned(), |text, part| text.replacen('@', part, 1))
    })
}

fn expressions() -> impl Strategy<Value = String> {
    let leaves = [
        "outputs",
        "outputs.list",
        "outputs.hash",
        "outputs['flag']",
        "outputs.absent",
        "input.key",
        "input.mixed",
        "'list'",
        "'list\\n'",
        "1",
        "x",
    ];
    let forms = &[
        "(@)[:@]",
        "(@)[@:]",
        "(@)[@]",
        "(@).list",
        "(@ if @ else @)",
        "(@ in @)",
        "(@ not in @ in @)",
        "(@ ~ @)",
        "(@ or @)",
        "(@ == @)",
        "(@ | default(@))",
        "(@ | attr(@))",
        "(@ | length)",
        "(@ is defined)",
        "[@, @]",
        "{'list': @}",
        "dict(@, k=@)",
        "dict(**@)",
        "(@ is in(@))",
    ];
    let leaf = prop::sample::select(leaves.to_vec()).prop_map(String::from);
    leaf.prop_recursive(3, 12, 3, move |inner| composed(forms, inner))
}

fn templates() -> impl Strategy<Value = String> {
    let forms = &[
        "{{ @ }}",
        "{% set x = @ %}{{ @ }}",
        "{% set outputs = @ %}{{ @ }}",
        "{% set x | replace('a', @) %}a{{ @ }}{% endset %}{{ x }}",
        "{% filter replace('a', @) %}a{{ @ }}{% endfilter %}",
        "{% for x in @ if @ %}{{ @ }}{% endfor %}",
        "{% if @ %}{% set input = 1 %}{% endif %}{{ @ }}",
        "{% with x = @ %}{{ @ }}{% endwith %}",
        "{% macro m(x=@) %}{{ @ }}{% endmacro %}{{ m() }}",
    ];
    prop::collection::vec(composed(forms, expressions().boxed()), 1..3)
        .prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn loading_only_the_detected_names_gives_what_loading_everything_does(source in templates()) {
        let template: Template = from_value(source.into()).unwrap();
        let render = |names| template.render(&names, &Budget::default()).map(|rendered| rendered.text);
        prop_assert_eq!(render(named_by(template.reads())), render(names(|_, _| true)));
    }
}
