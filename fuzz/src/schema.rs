//! Any schema, on the first line, fills in and judges any value, on the second, within the bounds.

#![no_main]

use midrun_core::workflow::schema::Schema;
use midrun_core::{Code, json};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some((schema, value)) = text.split_once('\n') else { return };
    let Ok(schema) = json::parse(schema, Code::Usage).map(Schema::new) else { return };
    let Ok(mut value) = json::parse(value, Code::Usage) else { return };
    if schema.lint().is_empty() && schema.fill_defaults(&mut value).is_ok() {
        let _ = schema.validate(&value);
    }
});
