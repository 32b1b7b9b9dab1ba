//! Reads the lines of an exported file, in bounded memory whatever they hold.

use std::io::Read;

use midrun_core::lines::{Line, Lines};
use midrun_core::{Code, Error, Hash, Result, json, limits, text};
use serde::de::DeserializeOwned;

/// A line that is not as midrun wrote it must be parsed to be understood. Up to this size, that is cheap.
const REFORMATTED_BYTES: usize = 2 << 20;

/// A value or an event, in canonical form, and the hash that its line claims for it.
pub enum Entry {
    Value(Hash, Vec<u8>),
    Event(Hash, Vec<u8>),
    /// A copy of the event that accounts for some later lines.
    Redaction(Vec<u8>),
}

/// The next line that is not blank. The trailer lists every stream, and so may be longer than the rest.
pub fn next_line(lines: &mut Lines<impl Read>) -> Result<Option<Vec<u8>>> {
    let max_bytes = |opening: &[u8]| {
        if opening.starts_with(br#"{"streams":"#) {
            limits::STREAM_LIST.max
        } else {
            limits::EXPORT_LINE.max
        }
    };
    match lines.next_by_opening(max_bytes).map_err(|error| Error::io("read the export", error))? {
        None => Ok(None),
        Some(Line::Whole(line)) => Ok(Some(line.to_vec())),
        Some(Line::LongerThan(max)) => {
            Err(damaged(&format!("the line is too long: more than {max} bytes")))
        }
    }
}

/// The header or the trailer.
pub fn parse<T: DeserializeOwned>(line: &[u8]) -> Result<T> {
    let line = text::decode(line, Code::Corrupt)?;
    serde_json::from_str(&line).map_err(|error| damaged(&text::clip(&error.to_string(), 200)))
}

/// The entry on this line, if it has one.
pub fn entry(line: &[u8]) -> Result<Option<Entry>> {
    if line.len() > REFORMATTED_BYTES {
        return Ok(entry_as_written(line));
    }
    let line = text::decode(line, Code::Corrupt).and_then(|line| json::parse(&line, Code::Corrupt));
    let line = line.map_err(|error| damaged(&error))?;
    if let Some(event) = line.get("redaction") {
        return Ok(Some(Entry::Redaction(json::canonical(event))));
    }
    let has_two_members = line.as_object().is_some_and(|members| members.len() == 2);
    if !has_two_members {
        return Ok(None);
    }
    let hash = line["hash"].as_str().and_then(|hash| hash.parse().ok());
    Ok(match (hash, line.get("value"), line.get("event")) {
        (Some(hash), Some(value), None) => Some(Entry::Value(hash, json::canonical(value))),
        (Some(hash), None, Some(event)) => Some(Entry::Event(hash, json::canonical(event))),
        _ => None,
    })
}

/// Takes apart a line that is spelt exactly as midrun writes it, without parsing a value.
fn entry_as_written(line: &[u8]) -> Option<Entry> {
    // Unlike a value, an event is always parsed, so it is first held to the limit on JSON.
    let within_limit = |event: &[u8]| {
        json::parse(str::from_utf8(event).ok()?, Code::Corrupt).ok().map(|_| event.to_vec())
    };
    if let Some(rest) = line.strip_prefix(br#"{"redaction":"#) {
        return within_limit(rest.strip_suffix(b"}")?).map(Entry::Redaction);
    }
    let (digits, rest) = line.strip_prefix(br#"{"hash":""#)?.split_at_checked(64)?;
    let hash = str::from_utf8(digits).ok()?.parse().ok()?;
    let body = |member: &[u8]| rest.strip_prefix(member)?.strip_suffix(b"}");
    if let Some(value) = body(br#"","value":"#) {
        return Some(Entry::Value(hash, value.to_vec()));
    }
    Some(Entry::Event(hash, within_limit(body(br#"","event":"#)?)?))
}

fn damaged(why: &impl std::fmt::Display) -> Error {
    Error::corrupt(why.to_string()).with_hint("the file is damaged or cut short")
}
