//! Any file is audited as an export, or refused.

#![no_main]

use std::collections::HashMap;

use midrun_core::{Hash, json};
use midrun_replay::{VerifyOptions, verify_export};
use serde_json::Value;

/// The fuzzer cannot guess a hash, so this puts each event's right, to get past that check.
fn rechain(text: &str) -> String {
    let mut heads: HashMap<String, Hash> = HashMap::new();
    let mend = |line: &str| {
        let entry: Value = serde_json::from_str(line).unwrap_or_default();
        let Some(event) = entry.get("event") else { return format!("{line}\n") };
        let body = json::canonical_string(event);
        let head = heads.entry(event["stream"].to_string()).or_default();
        *head = head.link(body.as_bytes());
        format!("{{\"hash\":\"{head}\",\"event\":{body}}}\n")
    };
    text.lines().map(mend).collect()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    match str::from_utf8(bytes) {
        Ok(text) => std::fs::write(&file, rechain(text)).unwrap(),
        Err(_) => std::fs::write(&file, bytes).unwrap(),
    }
    let _ = verify_export(file.path(), &VerifyOptions { audit: true, ..VerifyOptions::default() });
});
