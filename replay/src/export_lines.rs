//! Reads the lines of an exported file, in bounded memory whatever they hold.

use std::io::{BufRead, Read};

use midrun_core::{Code, Error, Hash, Result, json, limits, text};
use serde::de::DeserializeOwned;

/// A line that is not as midrun wrote it must be parsed to be understood. Up to this size, that is cheap.
const REFORMATTED_BYTES: usize = 2 << 20;

/// A value or an event, in canonical form, and the hash that its line claims for it.
pub enum Entry {
    Value(Hash, Vec<u8>),
    Event(Hash, Vec<u8>),
}

pub struct Lines<R> {
    input: R,
    /// Where the next line begins.
    pub offset: u64,
}

impl<R: BufRead> Lines<R> {
    pub fn new(input: R) -> Self {
        Self { input, offset: 0 }
    }

    /// The next line that is not blank.
    pub fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        while line.trim_ascii().is_empty() {
            line.clear();
            if self.read(&mut line, limits::EXPORT_LINE.max)? == 0 {
                return Ok(None);
            }
        }
        let limit = if line.starts_with(br#"{"streams":"#) {
            limits::STREAM_LIST
        } else {
            limits::EXPORT_LINE
        };
        if !line.ends_with(b"\n") {
            let room = limit.max + 1 - line.len();
            self.read(&mut line, room)?;
        }
        if line.len() > limit.max {
            return Err(damaged(&limit.exceeded(format_args!("more than {}", limit.max))));
        }
        line.truncate(line.trim_ascii_end().len());
        Ok(Some(line))
    }

    fn read(&mut self, line: &mut Vec<u8>, at_most: usize) -> Result<usize> {
        let read = self.input.by_ref().take(at_most as u64).read_until(b'\n', line);
        let length = read.map_err(|error| Error::io("read the export", error))?;
        self.offset += length as u64;
        Ok(length)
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
    let has_two_members = line.as_object().is_some_and(|members| members.len() == 2);
    let hash = line["hash"].as_str().and_then(|hash| hash.parse().ok()).filter(|_| has_two_members);
    Ok(match (hash, line.get("value"), line.get("event")) {
        (Some(hash), Some(value), None) => Some(Entry::Value(hash, json::canonical(value))),
        (Some(hash), None, Some(event)) => Some(Entry::Event(hash, json::canonical(event))),
        _ => None,
    })
}

fn entry_as_written(line: &[u8]) -> Option<Entry> {
    let (digits, rest) = line.strip_prefix(br#"{"hash":""#)?.split_at_checked(64)?;
    let hash = str::from_utf8(digits).ok()?.parse().ok()?;
    let body = |member: &[u8]| rest.strip_prefix(member)?.strip_suffix(b"}");
    if let Some(value) = body(br#"","value":"#) {
        return Some(Entry::Value(hash, value.to_vec()));
    }
    // Unlike a value, an event is always parsed, so it is first held to the limit on JSON.
    let event = body(br#"","event":"#)?;
    json::parse(str::from_utf8(event).ok()?, Code::Corrupt).ok()?;
    Some(Entry::Event(hash, event.to_vec()))
}

fn damaged(why: &impl std::fmt::Display) -> Error {
    Error::corrupt(why.to_string()).with_hint("the file is damaged or cut short")
}
