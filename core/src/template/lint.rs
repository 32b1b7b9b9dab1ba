//! What can be known to be wrong with a template before it runs.

use minijinja::machinery::{Token, tokenize};

use super::{ENVIRONMENT, Expr, Reads, Template, describe};
use crate::limits;

/// A template or expression that `check` can examine.
pub trait Lint {
    /// The names that it reads, or why it can never be evaluated.
    fn lint(&self) -> Result<&Reads, String>;
}

impl Lint for Template {
    fn lint(&self) -> Result<&Reads, String> {
        scan(&self.source, false)?;
        ENVIRONMENT.template_from_str(&self.source).map_err(|e| describe(&e, &self.source))?;
        Ok(self.reads())
    }
}

impl Lint for Expr {
    fn lint(&self) -> Result<&Reads, String> {
        if self.source.trim_start().starts_with("{{") {
            return Err("this is an expression, so it takes no `{{ }}`".into());
        }
        scan(&self.source, true)?;
        Ok(&self.compiled()?.1)
    }
}

impl Reads {
    /// Whether `root` is one of minijinja's own functions, such as `range`.
    pub fn is_builtin(root: &str) -> bool {
        ENVIRONMENT.globals().any(|(name, _)| name == root)
    }
}

/// Finds overlong expressions before they are parsed, and filters and tests that do not exist.
fn scan(source: &str, is_expression: bool) -> Result<(), String> {
    let tokens = tokenize(source, is_expression, ENVIRONMENT.syntax().clone());
    let (mut length, mut expected) = (0, None);
    for (token, _) in tokens.map_while(Result::ok) {
        length = match token {
            Token::VariableStart | Token::VariableEnd | Token::BlockStart | Token::BlockEnd => 0,
            _ => length + 1,
        };
        limits::EXPRESSION.check(length).map_err(|error| error.to_string())?;
        expected = match (token, expected) {
            (Token::Ident("not"), Some("test")) => expected,
            (Token::Ident(name), Some(kind)) if !exists(kind, name) => {
                return Err(format!("unknown {kind} `{name}`"));
            }
            (Token::Pipe, _) => Some("filter"),
            (Token::Ident("is"), _) => Some("test"),
            _ => None,
        };
    }
    Ok(())
}

fn exists(kind: &str, name: &str) -> bool {
    let answer = ENVIRONMENT.empty_state().perform_test(kind, &[name.into()]);
    answer.unwrap_or(false)
}
