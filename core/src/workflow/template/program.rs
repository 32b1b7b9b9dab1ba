//! A template or an expression, compiled and ready to run.

use std::collections::BTreeMap;
use std::ops::Range;

use minijinja::machinery::{self, CodeGenerator, Instruction, Instructions, Token};
use minijinja::{AutoEscape, Value};

use super::convert::{Size, to_json};
use super::error::describe;
use super::filters::{CHARGE, ENVIRONMENT, Insertions};
use super::rewrite::Rewriter;
use super::{Budget, Names, Reads};
use crate::{effort, limits};

/// The name under which a program finds how much fuel has been used before it.
const FUEL_USED: &str = "@fuel-used";

self_cell::self_cell! {
    struct Code {
        owner: String,
        #[covariant]
        dependent: Instructions,
    }
}

pub struct Program {
    code: Code,
    reads: Reads,
}

/// The output of a template.
#[derive(Debug)]
pub struct Rendered {
    pub text: String,
    /// Where large values were inserted.
    pub insertions: Vec<Range<usize>>,
}

/// What a run of a program leaves.
struct Outcome {
    value: Option<Value>,
    text: String,
    insertions: Insertions,
}

impl Program {
    pub fn template(source: &str) -> Result<Self, String> {
        Self::compile(source, false)
    }

    pub fn expression(source: &str) -> Result<Self, String> {
        Self::compile(source, true)
    }

    pub fn reads(&self) -> &Reads {
        &self.reads
    }

    pub fn render(&self, names: &Names, budget: &Budget) -> Result<Rendered, String> {
        let Outcome { text, insertions, .. } = self.run(names, budget)?;
        let mut ranges: Vec<Range<usize>> = Vec::new();
        for inserted in insertions.0.iter().filter_map(Value::as_str) {
            let from = ranges.last().map_or(0, |previous| previous.end);
            let Some(distance) = text[from..].find(inserted) else { break };
            ranges.push(from + distance..from + distance + inserted.len());
        }
        Ok(Rendered { text, insertions: ranges })
    }

    pub fn evaluate(&self, names: &Names, budget: &Budget) -> Result<serde_json::Value, String> {
        let value = self.run(names, budget)?.value.unwrap_or_default();
        let mut size = Size { bytes: budget.result_bytes.get(), limit: limits::OUTPUT };
        let result = to_json(&value, &mut size, 0);
        budget.result_bytes.set(size.bytes);
        result.map_err(|error| describe(&error, self.code.borrow_owner()))
    }

    fn compile(source: &str, is_expression: bool) -> Result<Self, String> {
        check_length(source, is_expression)?;
        let mut rewriter = Rewriter::default();
        let code = Code::try_new(source.to_owned(), |source| {
            let unreadable = |error| describe(&error, source);
            let mut generator = CodeGenerator::new("", source);
            // Each run has a fresh supply of fuel, so it first pays for what is not left to it.
            generator.add(Instruction::Lookup(FUEL_USED));
            generator.add(Instruction::ApplyFilter(CHARGE, Some(1), !0));
            generator.add(Instruction::DiscardTop);
            if is_expression {
                let tree = machinery::parse_expr(source).map_err(unreadable)?;
                generator.compile_expr(&rewriter.expression(&tree));
            } else {
                let tree = machinery::parse(source, "", ENVIRONMENT.syntax().clone())
                    .map_err(unreadable)?;
                generator.compile_stmt(&rewriter.statement(&tree)?);
            }
            Ok::<_, String>(generator.finish().0)
        })?;
        Ok(Self { code, reads: rewriter.reads })
    }

    fn run(&self, names: &Names, budget: &Budget) -> Result<Outcome, String> {
        let mut names = names.clone();
        let withheld = limits::TEMPLATE_FUEL - effort::allowance(limits::TEMPLATE_FUEL);
        names.insert(FUEL_USED, serde_json::Value::from(withheld + budget.fuel_used.get()));
        let mut text = String::new();
        let blocks = BTreeMap::new();
        let (value, mut state) = machinery::eval(
            &ENVIRONMENT,
            self.code.borrow_dependent(),
            names.into_value(),
            &blocks,
            &mut machinery::make_string_output(&mut text),
            AutoEscape::None,
        )
        .map_err(|error| {
            // A filter can report a lack of fuel as an error of its own, so any error may be that.
            effort::give_up_if_brief();
            describe(&error, self.code.borrow_owner())
        })?;
        budget.fuel_used.set(state.fuel_levels().map_or(0, |(used, _)| used - withheld));
        let insertions = state.get_extension_mut().map(std::mem::take).unwrap_or_default();
        Ok(Outcome { value, text, insertions })
    }
}

impl std::fmt::Debug for Program {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.code.borrow_owner().fmt(f)
    }
}

/// Refuses what would nest too deeply, before it is parsed.
fn check_length(source: &str, is_expression: bool) -> Result<(), String> {
    let mut length = 0;
    let tokens = machinery::tokenize(source, is_expression, ENVIRONMENT.syntax().clone());
    for (token, _) in tokens.map_while(Result::ok) {
        length = match token {
            Token::VariableStart | Token::VariableEnd | Token::BlockStart | Token::BlockEnd => 0,
            _ => length + 1,
        };
        limits::EXPRESSION.check(length).map_err(|error| error.to_string())?;
    }
    Ok(())
}
