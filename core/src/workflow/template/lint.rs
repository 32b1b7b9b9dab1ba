//! What can be known to be wrong with a template before it runs.

use minijinja::machinery::{Token, tokenize};

use super::filters::ENVIRONMENT;
use super::{Expr, Reads, Template};
use crate::text::clip;

/// A template or expression that `check` can examine.
pub trait Lint {
    /// The names that it reads, or why it can never be evaluated.
    fn lint(&self) -> Result<&Reads, String>;
}

impl Lint for Template {
    fn lint(&self) -> Result<&Reads, String> {
        if self.literal().is_some() {
            return Ok(Reads::NONE);
        }
        check_comments(&self.source)?;
        check_filters_and_tests(&self.source, false)?;
        Ok(self.program()?.reads())
    }
}

impl Lint for Expr {
    fn lint(&self) -> Result<&Reads, String> {
        if self.source().trim_start().starts_with("{{") {
            return Err("this is an expression, so it takes no `{{ }}`".into());
        }
        check_filters_and_tests(self.source(), true)?;
        Ok(self.program()?.reads())
    }
}

impl Reads {
    /// Whether `root` is one of minijinja's own functions, such as `range`.
    pub fn is_builtin(root: &str) -> bool {
        ENVIRONMENT.globals().any(|(name, _)| name == root)
    }
}

/// Finds text such as the shell's `${#list[@]}`, which opens a comment that swallows what follows.
fn check_comments(source: &str) -> Result<(), String> {
    // The tokenizer passes over comments, so they are what lies between its tokens.
    let mut gaps = Vec::new();
    let mut end_of_previous = 0;
    for (_, span) in tokenize(source, false, ENVIRONMENT.syntax().clone()).map_while(Result::ok) {
        gaps.extend(source.get(end_of_previous..span.start_offset as usize));
        end_of_previous = span.end_offset as usize;
    }
    gaps.extend(source.get(end_of_previous..));
    for piece in gaps.into_iter().flat_map(|gap| gap.split("#}")) {
        let Some((_, comment)) = piece.split_once("{#") else { continue };
        let opens_like_code = !comment.starts_with(|c: char| c.is_whitespace() || "-+".contains(c));
        let first_line = comment.lines().next().unwrap_or_default();
        if opens_like_code
            && let Some((inside, _)) = first_line.split_once('}')
            && !inside.contains('{')
        {
            let text = format!("{{#{}}}", clip(inside, 40));
            return Err(format!(
                "`{text}` opens a comment, which hides the text after it; write {{% raw %}}{text}{{% endraw %}}"
            ));
        }
    }
    Ok(())
}

fn check_filters_and_tests(source: &str, is_expression: bool) -> Result<(), String> {
    let mut expected = None;
    for (token, _) in
        tokenize(source, is_expression, ENVIRONMENT.syntax().clone()).map_while(Result::ok)
    {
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

/// `kind` is `filter` or `test`, each of which is also minijinja's test for whether one exists.
fn exists(kind: &str, name: &str) -> bool {
    let answer = ENVIRONMENT.empty_state().perform_test(kind, &[name.into()]);
    answer.unwrap_or(false)
}
