//! Finds a step's output in an agent's final reply.
//!
//! Models wrap JSON in prose and code blocks, and their command lines add banners and colours. All
//! of that is passed over. Nothing is guessed: the reply must hold exactly one value that fits.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use serde_json::Value;

use crate::text::is_cut;
use crate::workflow::schema::Schema;
use crate::{Code, json, limits};

/// The step's output, or what is wrong with the reply in words that the agent is shown.
pub fn output(reply: &str, schema: Option<&Schema>) -> Result<Value, String> {
    let reply = plain_text(reply);
    if reply.is_empty() {
        return Err("it was blank".into());
    }
    if is_cut(&reply) {
        return Err("it was too long to be kept whole".into());
    }
    match schema {
        Some(schema) => only_fitting_value(&reply, schema),
        None => Ok(reply.into()),
    }
}

/// What a program printed, without colour codes, a byte-order mark or surrounding space.
pub fn plain_text(printed: &str) -> String {
    let stripped = anstream::adapter::strip_str(printed).to_string();
    stripped.trim_start_matches('\u{feff}').trim().to_owned()
}

fn only_fitting_value(reply: &str, schema: &Schema) -> Result<Value, String> {
    let candidates = candidates(reply);
    limits::REPLY_VALUES.check(candidates.len()).map_err(|error| error.to_string())?;
    let mut values = Vec::new();
    // What is wrong with the last candidate, if it is malformed.
    let mut malformed = None;
    for text in candidates {
        match json::parse(text, Code::InvalidOutput) {
            // An agent that quotes its instructions has not answered with the schema.
            Ok(value) if value == schema.source && text != reply => {}
            Ok(value) => {
                values.push(value);
                malformed = None;
            }
            Err(error) => malformed = Some(error.to_string()),
        }
    }

    let unfit = |flaws| format!("its JSON does not fit the schema: {flaws}");
    let fits = schema.fits_each(&values).map_err(unfit)?;
    let mut fitting = values.iter().zip(fits).filter(|(_, fits)| *fits).map(|(value, _)| value);
    let Some(first) = fitting.next() else {
        let none = "it holds no JSON value; give one as the whole reply, or in a code block";
        let flaws_of_last = || schema.validate(values.last()?).err().map(unfit);
        return Err(malformed.or_else(flaws_of_last).unwrap_or(none.into()));
    };
    if let Some(other) = fitting.find(|value| *value != first) {
        let both = [first, other].map(|value| json::abbreviate(value, 80)).join(" and ");
        return Err(format!("it holds two different values that fit, {both}; give one"));
    }
    Ok(first.clone())
}

/// The parts of a reply that are meant as JSON, in order. Some may be malformed.
fn candidates(reply: &str) -> Vec<&str> {
    if is_json(reply) {
        return vec![reply];
    }
    let mut found = Vec::new();
    let mut prose_start = 0;
    for code in fenced_code(reply) {
        found.extend(values_in_prose(&reply[prose_start..code.start]));
        prose_start = code.end;
        let code = reply[code].trim();
        if is_json(code) || begins_like_json(code) {
            found.push(code);
        }
    }
    found.extend(values_in_prose(&reply[prose_start..]));
    found
}

/// Where the content of each fenced code block is. Indented text counts as prose, since that is
/// how the inside of a JSON value looks after a blank line.
fn fenced_code(reply: &str) -> Vec<Range<usize>> {
    let mut blocks = Vec::new();
    let mut is_fenced = false;
    let mut content: Option<Range<usize>> = None;
    for (event, range) in Parser::new(reply).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(kind)) => is_fenced = kind.is_fenced(),
            Event::Text(_) if is_fenced => {
                let start = content.map_or(range.start, |earlier| earlier.start);
                content = Some(start..range.end);
            }
            Event::End(TagEnd::CodeBlock) => {
                is_fenced = false;
                blocks.extend(content.take());
            }
            _ => {}
        }
    }
    blocks
}

/// The outermost objects and lists in running text. A part of a malformed or unfinished value is
/// never taken for the whole.
fn values_in_prose(prose: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let mut next = 0;
    while let Some(distance) = prose[next..].find(['{', '[']) {
        let start = next + distance;
        let before = &prose[..start];
        let rest = &prose[start..];
        let may_be_value =
            is_set_apart(before) && (rest.starts_with('{') || begins_like_list(rest));
        if !begins_like_json(rest) && !may_be_value {
            // In a sentence, `[1]`, `[ ]` and `{}` are punctuation.
            next = start + 1;
            continue;
        }
        let (text, after) = rest.split_at(bracketed_length(rest));
        next = start + text.len();
        let is_subscript = before.ends_with(|c: char| c.is_alphanumeric() || "_)]".contains(c));
        let ends_its_line =
            matches!(after.trim_start_matches(CLOSERS).chars().next(), None | Some('\r' | '\n'));
        let is_value =
            if begins_like_json(text) { !is_subscript } else { ends_its_line && is_json(text) };
        if is_value {
            found.push(text);
        }
    }
    found
}

/// What may stand between a value and the end of its line.
const CLOSERS: [char; 5] = [' ', '\t', '`', '*', '.'];

/// Whether what follows `before` begins a line, or comes straight after a colon.
fn is_set_apart(before: &str) -> bool {
    let last = before.trim_end_matches([' ', '\t', '`', '*']).chars().next_back();
    matches!(last, None | Some('\n' | ':'))
}

/// Whether `text` opens an object or a list, and goes on with a quotation or a comment.
fn begins_like_json(text: &str) -> bool {
    text.starts_with(['{', '['])
        && ["\"", "'", "//", "/*"].iter().any(|opener| inside(text).starts_with(opener))
}

/// Whether `text` opens a list of numbers or the like, unlike a banner such as `[1/2] Starting`.
fn begins_like_list(text: &str) -> bool {
    let first_item = inside(text).split([',', ']', '}']).next().unwrap_or_default();
    first_item.is_empty() || is_json(first_item)
}

/// The start of what follows the brackets that open `text`. It is short, so that a long run of
/// brackets does not take quadratic time.
fn inside(text: &str) -> &str {
    let start = &text[..text.floor_char_boundary(128)];
    start.trim_start_matches(|c: char| c.is_whitespace() || matches!(c, '{' | '['))
}

/// The length of `text` up to the bracket that closes its first, or all of it if none does.
fn bracketed_length(text: &str) -> usize {
    let mut depth = 0usize;
    let mut in_string = false;
    let mut bytes = text.bytes().enumerate();
    while let Some((index, byte)) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' if in_string => {
                // An escaped quote does not end the string.
                bytes.next();
            }
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string && depth == 1 => return index + 1,
            b'}' | b']' if !in_string => depth -= 1,
            _ => {}
        }
    }
    text.len()
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}
