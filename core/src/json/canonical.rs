//! RFC 8785, except that integers are written exactly up to 64 bits.

use std::cmp::Ordering;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::Value;

/// Appends the canonical form of `value` to `out`.
pub fn write_canonical(value: &Value, out: &mut Vec<u8>) {
    write(value, out).expect("writing to memory cannot fail");
}

pub fn canonical(value: &Value) -> Vec<u8> {
    let mut out = Vec::with_capacity(512);
    write_canonical(value, &mut out);
    out
}

pub fn canonical_string(value: &Value) -> String {
    String::from_utf8(canonical(value)).expect("JSON is UTF-8")
}

/// The canonical form of one of midrun's own types.
pub fn to_canonical(data: &impl Serialize) -> String {
    canonical_string(&serde_json::to_value(data).expect("midrun's types have string keys"))
}

/// The size of the canonical form, without building it.
pub fn canonical_len(value: &Value) -> usize {
    struct Counter(usize);

    impl Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let mut counter = Counter(0);
    write(value, &mut counter).expect("counting cannot fail");
    counter.0
}

fn write(value: &Value, out: &mut impl Write) -> io::Result<()> {
    match value {
        Value::String(text) => write_string(text, out),
        Value::Number(number) => match number.as_f64() {
            Some(float) if number.is_f64() => {
                out.write_all(ryu_js::Buffer::new().format_finite(float).as_bytes())
            }
            _ => Ok(serde_json::to_writer(out, number)?),
        },
        Value::Null | Value::Bool(_) => Ok(serde_json::to_writer(out, value)?),
        Value::Array(items) => {
            out.write_all(b"[")?;
            for (index, item) in items.iter().enumerate() {
                if index > 0 {
                    out.write_all(b",")?;
                }
                write(item, out)?;
            }
            out.write_all(b"]")
        }
        // The map's own order is nearly always right, but it compares UTF-8, and any crate in the
        // build can turn it into insertion order.
        Value::Object(members) if members.keys().is_sorted_by(|a, b| utf16(a, b).is_lt()) => {
            write_members(members, out)
        }
        Value::Object(members) => {
            let mut sorted: Vec<_> = members.iter().collect();
            sorted.sort_unstable_by(|a, b| utf16(a.0, b.0));
            write_members(sorted, out)
        }
    }
}

fn write_members<'a>(
    members: impl IntoIterator<Item = (&'a String, &'a Value)>,
    out: &mut impl Write,
) -> io::Result<()> {
    out.write_all(b"{")?;
    for (index, (name, value)) in members.into_iter().enumerate() {
        if index > 0 {
            out.write_all(b",")?;
        }
        write_string(name, out)?;
        out.write_all(b":")?;
        write(value, out)?;
    }
    out.write_all(b"}")
}

fn write_string(text: &str, out: &mut impl Write) -> io::Result<()> {
    // No early exit, so that the scan vectorises.
    if text.bytes().fold(false, |any, byte| any | (byte < 0x20) | (byte == b'"') | (byte == b'\\'))
    {
        return Ok(serde_json::to_writer(out, text)?);
    }
    out.write_all(b"\"")?;
    out.write_all(text.as_bytes())?;
    out.write_all(b"\"")
}

/// Orders by UTF-16 code units. That differs from byte order only in putting U+E000 to U+FFFF, whose
/// first bytes are EE and EF, after the characters that need a surrogate pair.
fn utf16(a: &str, b: &str) -> Ordering {
    let rank = |byte: u8| if matches!(byte, 0xEE | 0xEF) { byte + 0x10 } else { byte };
    a.bytes().map(rank).cmp(b.bytes().map(rank))
}
