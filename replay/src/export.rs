//! Writes a run or a store as JSON Lines that can be checked with BLAKE3 alone.

use std::io::Write;

use midrun_core::chain::Head;
use midrun_core::id::RunId;
use midrun_core::json::to_canonical;
use midrun_core::payload::check_value;
use midrun_core::{Error, Hash, Result, VERSION};
use midrun_store::{FORMAT, Reader};
use serde::{Deserialize, Serialize};

/// The first line.
#[derive(Serialize, Deserialize)]
pub struct Header {
    pub export: String,
    pub format: i64,
    pub release: String,
    /// The one run that the file holds. Without it, the file holds a whole store.
    pub run: Option<RunId>,
}

/// The last line.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trailer {
    pub streams: Vec<End>,
    pub values: u64,
}

#[derive(Serialize, Deserialize)]
pub struct End {
    pub stream: RunId,
    #[serde(flatten)]
    pub head: Head,
}

/// Links and values are checked on the way, so a damaged store yields an error and no trailer.
pub fn export(
    reader: &Reader,
    run: Option<&RunId>,
    out: &mut dyn Write,
    progress: &dyn Fn(u64),
) -> Result<()> {
    let streams = reader.streams(run)?;
    let header = Header {
        export: "midrun".into(),
        format: FORMAT,
        release: VERSION.into(),
        run: run.cloned(),
    };
    write(out, &[to_canonical(&header).as_bytes(), b"\n"])?;
    let mut values = 0;
    reader.each_value(run.and(streams.first()), |hash| {
        values += 1;
        let body = reader.blob(hash, |stored| check_value(hash, stored).map(<[u8]>::to_vec))?;
        write_entry(out, hash, "value", &body)
    })?;
    for stream in &streams {
        let mut head = Head::default();
        reader.scan(stream, 1..=stream.head.length, |row| {
            progress(1);
            write_entry(out, row.follow(&stream.id, &mut head)?.hash, "event", row.body)
        })?;
        head.ends_at(&stream.id, stream.head)?;
    }
    let streams =
        streams.into_iter().map(|stream| End { stream: stream.id, head: stream.head }).collect();
    write(out, &[to_canonical(&Trailer { streams, values }).as_bytes(), b"\n"])?;
    out.flush().map_err(unwritten)
}

fn write_entry(out: &mut dyn Write, hash: Hash, member: &str, body: &[u8]) -> Result<()> {
    write(out, &[format!(r#"{{"hash":"{hash}","{member}":"#).as_bytes(), body, b"}\n"])
}

fn write(out: &mut dyn Write, parts: &[&[u8]]) -> Result<()> {
    parts.iter().try_for_each(|part| out.write_all(part)).map_err(unwritten)
}

fn unwritten(error: std::io::Error) -> Error {
    Error::io("write the export", error)
}
