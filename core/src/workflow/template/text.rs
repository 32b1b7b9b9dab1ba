//! Templates, which give text.

use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::Deserialize;

use super::program::Program;
use super::{Budget, Names, Reads, Rendered};
use crate::limits;

/// Text with `{{ insertions }}`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Template {
    pub(super) source: String,
    #[serde(skip)]
    program: OnceLock<Result<Program, String>>,
}

impl Template {
    /// The text, if it is the same whatever the run holds.
    pub fn literal(&self) -> Option<&str> {
        (!self.source.contains('{')).then_some(&self.source)
    }

    pub fn reads(&self) -> &Reads {
        if self.literal().is_some() {
            return Reads::NONE;
        }
        self.program().map_or(Reads::NONE, Program::reads)
    }

    pub fn render(&self, names: &Names, budget: &Budget) -> Result<Rendered, String> {
        if let Some(text) = self.literal() {
            return Ok(Rendered { text: text.into(), insertions: vec![] });
        }
        let rendered = self.program()?.render(names, budget)?;
        limits::RENDERED.check(rendered.text.len()).map_err(|error| error.to_string())?;
        Ok(rendered)
    }

    pub(super) fn program(&self) -> Result<&Program, String> {
        self.program.get_or_init(|| Program::template(&self.source)).as_ref().map_err(String::clone)
    }
}
