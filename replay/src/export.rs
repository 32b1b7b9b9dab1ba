//! Writes a run or a store as JSON Lines that can be checked with BLAKE3 alone.

use std::collections::BTreeSet;
use std::io::Write;

use midrun_core::json::to_canonical;
use midrun_core::log::chain::Head;
use midrun_core::log::{ErasedBy, RunId, check_value};
use midrun_core::{Error, Hash, Result, VERSION};
use midrun_store::{Reader, StoredRecord, Stream};
use serde::{Deserialize, Serialize};

/// The first line.
#[derive(Serialize, Deserialize)]
pub struct Header {
    pub export: String,
    pub format: i64,
    pub release: String,
    /// The run that the file holds, with those that it was restarted from. Without it,
    /// the file holds a whole store.
    pub run: Option<RunId>,
}

/// The last line.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trailer {
    pub streams: Vec<StreamEnd>,
    pub values: u64,
}

#[derive(Serialize, Deserialize)]
pub struct StreamEnd {
    pub head: Hash,
    pub length: u64,
    pub stream: RunId,
}

/// Links and values are checked on the way, so a damaged store yields an error and no trailer.
pub fn export(
    reader: &Reader,
    run: Option<&RunId>,
    out: &mut dyn Write,
    progress: &dyn Fn(u64),
) -> Result<()> {
    let streams = match run {
        Some(run) => reader.restart_line(run)?,
        None => reader.streams(None)?,
    };
    let header = Header {
        export: "midrun".into(),
        format: reader.format()?,
        release: VERSION.into(),
        run: run.cloned(),
    };
    write(out, &[to_canonical(&header).as_bytes(), b"\n"])?;
    let mut redactions = BTreeSet::new();
    // A reader goes through the file once, so a redaction comes before the first thing that it replaced.
    let mut write_entry = |hash: Hash, member: &str, body: &[u8], erased_by: &ErasedBy| {
        if let Some(event) = erased_by
            && redactions.insert(event.number)
        {
            write(out, &[br#"{"redaction":"#, to_canonical(&**event).as_bytes(), b"}\n"])?;
        }
        write(out, &[format!(r#"{{"hash":"{hash}","{member}":"#).as_bytes(), body, b"}\n"])
    };
    let mut values = 0;
    let mut write_value = |hash| {
        values += 1;
        let (body, erased_by) = reader.blob(hash, |stored| {
            check_value(hash, stored, reader).map(|(body, erased_by)| (body.to_vec(), erased_by))
        })?;
        write_entry(hash, "value", &body, &erased_by)
    };
    if run.is_some() {
        for hash in values_of(reader, &streams)? {
            write_value(hash)?;
        }
    } else {
        reader.each_value(&mut write_value)?;
    }
    for stream in &streams {
        let mut head = Head::default();
        while head != stream.head {
            let batch = reader.next_batch(stream, &mut head)?;
            progress(batch.len() as u64);
            for StoredRecord { record, body, erased_by } in &batch {
                write_entry(record.hash, "event", body, erased_by)?;
            }
        }
    }
    let streams = streams
        .into_iter()
        .map(|stream| StreamEnd {
            head: stream.head.hash,
            length: stream.head.length,
            stream: stream.id,
        })
        .collect();
    write(out, &[to_canonical(&Trailer { streams, values }).as_bytes(), b"\n"])?;
    out.flush().map_err(write_error)
}

/// The values that these streams refer to, by their events and not by the table of uses.
fn values_of(reader: &Reader, streams: &[Stream]) -> Result<BTreeSet<Hash>> {
    let mut hashes = BTreeSet::new();
    for stream in streams {
        reader.follow(stream, &mut Head::default(), stream.head.length, |record, _| {
            hashes.extend(record.event.fact.values());
            Ok(())
        })?;
    }
    Ok(hashes)
}

fn write(out: &mut dyn Write, parts: &[&[u8]]) -> Result<()> {
    for part in parts {
        out.write_all(part).map_err(write_error)?;
    }
    Ok(())
}

fn write_error(error: std::io::Error) -> Error {
    Error::io("write the export", error)
}
