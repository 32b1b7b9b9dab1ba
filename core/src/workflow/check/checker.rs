//! What the checks of one workflow share. Each neighbouring file adds the checks of one topic.

use crate::workflow::Workflow;
use crate::workflow::problem::Problems;
use crate::workflow::schema::Schema;

/// Its methods take `at`, the JSON Pointer of the part of the file that they check.
pub struct Checker<'a> {
    pub workflow: &'a Workflow,
    pub problems: &'a mut Problems,
}

impl Checker<'_> {
    pub fn schema(&mut self, at: &str, schema: Option<&Schema>) {
        let Some(schema) = schema else { return };
        for flaw in schema.lint() {
            let hint = flaw.hint.unwrap_or("this must be a self-contained JSON Schema".into());
            self.problems.at_key(&format!("{at}{}", flaw.pointer), flaw.message, hint);
        }
    }
}
