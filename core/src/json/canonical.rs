//! RFC 8785, except that integers are written exactly up to 64 bits.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::io::{self, Write};

use json_patch::jsonptr::Pointer;
use serde::Serialize;
use serde_json::{Map, Value};

/// Appends the canonical form of `value` to `out`.
fn write_canonical(value: &Value, out: &mut Vec<u8>) {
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

/// Writes one value again and again, reusing the bytes of the lists and maps in its root that have
/// not been written to since.
#[derive(Default)]
pub struct Memo(BTreeMap<String, Vec<u8>>);

impl Memo {
    /// Call this for every path at which the value is changed.
    pub fn forget(&mut self, path: &Pointer) {
        match path.front() {
            Some(name) => {
                self.0.remove(&*name.decoded());
            }
            None => self.0.clear(),
        }
    }

    pub fn write(&mut self, value: &Value, out: &mut Vec<u8>) {
        let Value::Object(members) = value else { return write_canonical(value, out) };
        let write_member = |name: &str, member: &Value, out: &mut Vec<u8>| {
            if let Some(bytes) = self.0.get(name) {
                out.write_all(bytes)
            } else if member.is_array() || member.is_object() {
                out.write_all(self.0.entry(name.into()).or_insert(canonical(member)))
            } else {
                write(member, out)
            }
        };
        write_object(members, out, write_member).expect("writing to memory cannot fail");
    }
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
        Value::Object(members) => write_object(members, out, |_, member, out| write(member, out)),
    }
}

fn write_object<W: Write>(
    members: &Map<String, Value>,
    out: &mut W,
    mut write_member: impl FnMut(&str, &Value, &mut W) -> io::Result<()>,
) -> io::Result<()> {
    out.write_all(b"{")?;
    let write_entry = |(index, (name, value)): (usize, (&String, &Value))| {
        if index > 0 {
            out.write_all(b",")?;
        }
        write_string(name, out)?;
        out.write_all(b":")?;
        write_member(name, value, out)
    };
    // The map's own order is nearly always right, but it compares UTF-8, and any crate in the build
    // can turn it into insertion order.
    if members.keys().is_sorted_by(|a, b| utf16_order(a, b).is_lt()) {
        members.iter().enumerate().try_for_each(write_entry)?;
    } else {
        let mut sorted: Vec<_> = members.iter().collect();
        sorted.sort_unstable_by(|a, b| utf16_order(a.0, b.0));
        sorted.into_iter().enumerate().try_for_each(write_entry)?;
    }
    out.write_all(b"}")
}

fn write_string(text: &str, out: &mut impl Write) -> io::Result<()> {
    // Unlike `any`, a fold has no early exit, which lets the compiler vectorise the scan.
    let needs_escapes =
        text.bytes().fold(false, |found, byte| found | matches!(byte, ..0x20 | b'"' | b'\\'));
    if needs_escapes {
        return Ok(serde_json::to_writer(out, text)?);
    }
    out.write_all(b"\"")?;
    out.write_all(text.as_bytes())?;
    out.write_all(b"\"")
}

/// Orders by UTF-16 code units. That differs from byte order only in putting U+E000 to U+FFFF, whose
/// first bytes are EE and EF, after the characters that need a surrogate pair.
fn utf16_order(a: &str, b: &str) -> Ordering {
    let rank = |byte: u8| if matches!(byte, 0xEE | 0xEF) { byte + 0x10 } else { byte };
    a.bytes().map(rank).cmp(b.bytes().map(rank))
}
