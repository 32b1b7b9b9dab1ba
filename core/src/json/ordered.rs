//! The canonical form of midrun's own types, without first building a `Value` of them.
//!
//! The types that are hashed declare their fields in canonical order, so serde's own output is right
//! unless a user's data inside them needs sorting.

use std::io::{self, ErrorKind, Write};

use serde::Serialize;
use serde_json::ser::{CharEscape, CompactFormatter, Formatter, Serializer};
use smol_str::SmolStr;

use super::canonical::{canonical_string, utf16, write_float};

pub fn to_canonical(data: &impl Serialize) -> String {
    let mut out = Vec::with_capacity(512);
    match data.serialize(&mut Serializer::with_formatter(&mut out, InOrder::default())) {
        Ok(()) => String::from_utf8(out).expect("JSON is UTF-8"),
        Err(_) => {
            canonical_string(&serde_json::to_value(data).expect("midrun's types have string keys"))
        }
    }
}

/// Writes compact JSON, and fails at the first key that it cannot see to be in order.
#[derive(Default)]
struct InOrder {
    /// The latest key of each open object, or nothing before its first.
    latest: Vec<SmolStr>,
    /// The key that is being written.
    key: Option<SmolStr>,
}

impl Formatter for InOrder {
    fn write_f64<W: ?Sized + Write>(&mut self, out: &mut W, float: f64) -> io::Result<()> {
        write_float(float, out)
    }

    fn begin_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.latest.push(SmolStr::default());
        CompactFormatter.begin_object(out)
    }

    fn end_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.latest.pop();
        CompactFormatter.end_object(out)
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.key = Some(SmolStr::default());
        CompactFormatter.begin_object_key(out, first)
    }

    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        self.key.iter_mut().for_each(|key| *key = text.into());
        CompactFormatter.write_string_fragment(out, text)
    }

    fn write_char_escape<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        escape: CharEscape,
    ) -> io::Result<()> {
        match self.key {
            Some(_) => Err(ErrorKind::InvalidData.into()),
            None => CompactFormatter.write_char_escape(out, escape),
        }
    }

    fn end_object_key<W: ?Sized + Write>(&mut self, _: &mut W) -> io::Result<()> {
        let next = self.key.take().zip(self.latest.last_mut());
        let next = next.filter(|(key, latest)| utf16(latest, key).is_lt());
        next.map(|(key, latest)| *latest = key).ok_or(ErrorKind::InvalidData.into())
    }
}
