//! Any text, as a template or as an expression, gives a value or an error within the bounds.

#![no_main]

use midrun_core::workflow::template::{Budget, Expr, Lint, Names, Template};
use serde_json::{from_value, json};

libfuzzer_sys::fuzz_target!(|source: &str| {
    let mut names = Names::default();
    names.insert(
        "input",
        json!({"task": "é 12\n", "list": [3, "a", null, [1.5]], "map": {"k": true}}),
    );

    let template: Template = from_value(source.into()).unwrap();
    let _ = template.lint();
    if let Ok(rendered) = template.render(&names, &Budget::default()) {
        assert!(rendered.insertions.into_iter().all(|range| rendered.text.get(range).is_some()));
    }
    let expression: Expr = from_value(source.into()).unwrap();
    let _ = expression.lint();
    let _ = expression.evaluate(&names, &Budget::default());
});
