//! Any file is a workflow or an error, and a workflow reads back from what a run records.

#![no_main]

use midrun_core::workflow::{Definition, File, Finder, load};
use midrun_core::{Code, Result, json};

/// The name of an include is taken as its text.
struct Inline;

impl Finder for Inline {
    fn find(&self, text: &str, _: &File) -> Result<File> {
        Ok(File { identity: text.into(), label: "included".into(), bytes: text.into() })
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = File { identity: String::new(), label: "root".into(), bytes: bytes.into() };
    if let Ok(definition) = load(&file, &Inline) {
        let stored = json::canonical_string(definition.recorded());
        Definition::from_recorded(json::parse(&stored, Code::Corrupt).unwrap()).unwrap();
    }
});
