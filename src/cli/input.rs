//! Arguments that are given inline, as `@FILE`, or as `-` for stdin.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use midrun::{Code, Error, Result};
use midrun_core::limits::Limit;
use midrun_core::{json, text};
use serde_json::Value;

/// The argument's text. What is malformed is an error of kind `code`.
pub fn text(argument: &str, limit: Limit, code: Code) -> Result<String> {
    match argument.strip_prefix('@') {
        Some(path) => file(Path::new(path), limit, code),
        None => inline_or_stdin(argument, limit, code),
    }
}

pub fn inline_or_stdin(argument: &str, limit: Limit, code: Code) -> Result<String> {
    if argument == "-" { read(std::io::stdin(), "stdin", limit, code) } else { Ok(argument.into()) }
}

pub fn file(path: &Path, limit: Limit, code: Code) -> Result<String> {
    let name = path.display().to_string();
    read(File::open(path).map_err(|error| unreadable(&name, &error))?, &name, limit, code)
}

pub fn value(argument: &str, limit: Limit, code: Code) -> Result<Value> {
    let parsed = json::parse(&text(argument, limit, code)?, code);
    parsed.map_err(|error| match argument.strip_prefix('@') {
        Some(path) => error.at(path),
        None if Path::new(argument).is_file() => {
            error.with_hint(format!("to read that file, write @{argument}"))
        }
        None => error,
    })
}

/// What a person typed: JSON if it is or looks like JSON, and otherwise the text itself.
pub fn lenient(typed: &str) -> Result<Value> {
    let typed = typed.trim();
    match json::parse(typed, Code::InvalidOutput) {
        Err(_) if !typed.starts_with(['{', '[']) => Ok(typed.into()),
        parsed => parsed,
    }
}

fn read(source: impl Read, name: &str, limit: Limit, code: Code) -> Result<String> {
    let mut bytes = Vec::new();
    source
        .take(limit.max_text() as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| unreadable(name, &error))?;
    if bytes.len() > limit.max_text() {
        return Err(limit.exceeded(format_args!("more than {}", limit.max_text())).at(name));
    }
    Ok(text::decode(&bytes, code).map_err(|error| error.at(name))?.into())
}

fn unreadable(name: &str, error: &std::io::Error) -> Error {
    Error::new(Code::Usage, format!("cannot read {name}: {error}")).with_hint("check the path")
}
