//! Verifies an exported file, a line at a time.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use midrun_core::chain::Head;
use midrun_core::id::RunId;
use midrun_core::payload::{Values, check_value, read_value};
use midrun_core::{Code, Error, Hash, Result, VERSION, json, text};
use midrun_store::FORMAT;
use serde_json::Value;

use crate::audit::Lineage;
use crate::export::{Header, Trailer};
use crate::index::Index;
use crate::replay::{Replay, Vault};
use crate::{Inquiry, Report};

/// Longer than any line that midrun writes.
const LINE_BYTES: u64 = 64 << 20;

pub fn verify_export(path: &Path, inquiry: &Inquiry<'_>) -> Result<Report> {
    let open = || {
        File::open(path)
            .map_err(|error| Error::new(Code::NotFound, format!("{}: {error}", path.display())))
    };
    let mut lines =
        Lines { input: BufReader::with_capacity(1 << 16, open()?), offset: 0, buffer: vec![] };
    let header =
        lines.next().ok().flatten().and_then(|line| serde_json::from_value::<Header>(line).ok());
    let header = header.filter(|header| header.export == "midrun").ok_or_else(|| {
        Error::new(Code::UnsupportedStore, format!("{} is not a midrun export", path.display()))
            .with_hint("`midrun export` writes one. To verify a store, name it with --db")
    })?;
    check_format(header.format)?;
    let shelf = Shelf { file: RefCell::new(open()?), offsets: BTreeMap::new() };
    let (report, lineage, index, ends) = Default::default();
    let mut import =
        Import { inquiry, shelf, report, lineage, index, ends, current: None, values: 0 };
    let read = import.read(&mut lines);
    import.close_stream()?;
    if let Some(trailer) = import.report.note(None, read)? {
        import.conclude(&header, &trailer)?;
    }
    Ok(import.report)
}

pub fn check_format(format: i64) -> Result<()> {
    if format == FORMAT {
        return Ok(());
    }
    Err(Error::new(
        Code::UnsupportedStore,
        format!("the file has format {format}, and midrun {VERSION} reads format {FORMAT}"),
    )
    .with_hint("upgrade midrun"))
}

struct Import<'a> {
    inquiry: &'a Inquiry<'a>,
    shelf: Shelf,
    report: Report,
    lineage: Lineage,
    /// Present once a sound index stream has been read.
    index: Option<Index>,
    /// Where each stream that has been read ends, unless it is damaged.
    ends: BTreeMap<RunId, Option<Head>>,
    /// A stream's events stand together, so only one is ever in memory.
    current: Option<(Replay, Head, Result<()>)>,
    values: u64,
}

impl Import<'_> {
    fn read(&mut self, lines: &mut Lines<impl BufRead>) -> Result<Trailer> {
        for number in 2u64.. {
            let (offset, at) =
                (lines.offset, |error: Error| error.at(format_args!("line {number}")));
            let Some(line) = lines.next().map_err(at)? else { break };
            self.inquiry.advance(lines.offset - offset);
            let hash = line["hash"].as_str().and_then(|hash| hash.parse::<Hash>().ok());
            match (hash, line.get("value"), line.get("event"), line.as_object().map(|it| it.len()))
            {
                (Some(hash), Some(value), None, Some(2)) => {
                    self.values += 1;
                    let checked = check_value(hash, Some(&json::canonical(value))).map(drop);
                    if self.report.note(None, checked.map_err(at))?.is_some() {
                        self.shelf.offsets.insert(Shelf::key(hash), offset);
                    }
                }
                (Some(hash), None, Some(event), Some(2)) => self.event(hash, event).map_err(at)?,
                _ => {
                    let trailer = serde_json::from_value(line);
                    let trailer = trailer.map_err(|_| {
                        at(Error::corrupt("it is not a value, an event or the trailer"))
                    })?;
                    return match lines.next() {
                        Ok(None) => Ok(trailer),
                        _ => Err(at(Error::corrupt("more follows the trailer"))),
                    };
                }
            }
        }
        Err(Error::corrupt("the file is cut short: it has no trailer").with_hint("export it again"))
    }

    fn event(&mut self, hash: Hash, event: &Value) -> Result<()> {
        let id: RunId = event["stream"]
            .as_str()
            .ok_or_else(|| Error::corrupt("its event names no stream"))?
            .into();
        if self.current.as_ref().is_none_or(|(replay, ..)| replay.id != id) {
            self.close_stream()?;
            if self.ends.contains_key(&id) {
                return Err(Error::corrupt(format!("the events of {id} do not stand together")));
            }
        }
        let (replay, head, read) = self
            .current
            .get_or_insert_with(|| (Replay::new(&id, self.inquiry), Head::default(), Ok(())));
        if read.is_ok() {
            let body = json::canonical(event);
            let record = head.follow(&id, hash, &body);
            *read = record
                .and_then(|record| replay.accept(record, body.len(), &self.shelf, &self.lineage));
        }
        Ok(())
    }

    fn close_stream(&mut self) -> Result<()> {
        let Some((mut replay, head, read)) = self.current.take() else { return Ok(()) };
        let finished = replay.finish(read, &mut self.lineage);
        let checked = finished
            .and_then(|()| self.index.iter().try_for_each(|index| replay.check_indexed(index)));
        let sound = self.report.note(Some(&replay.id), checked)?.is_some();
        self.ends.insert(replay.id.clone(), sound.then_some(head));
        if sound {
            self.report.events += head.length;
            self.report.anchored += u64::from(replay.is_anchored());
            match replay.id == RunId::INDEX {
                true => self.index = Some(replay.index),
                false => self.report.runs += 1,
            }
        }
        Ok(())
    }

    /// Checks that nothing which the trailer, the header, the index or the anchor names is missing.
    fn conclude(&mut self, header: &Header, trailer: &Trailer) -> Result<()> {
        let listed: BTreeMap<&RunId, Head> =
            trailer.streams.iter().map(|end| (&end.stream, end.head)).collect();
        let index = self.index.take().unwrap_or_default();
        let principal = header.run.clone().unwrap_or(RunId::INDEX);
        let named = listed
            .keys()
            .copied()
            .chain(self.ends.keys())
            .chain(index.live_runs())
            .chain([&principal]);
        for id in named.collect::<BTreeSet<_>>() {
            let checked = match (self.ends.get(id), listed.get(id)) {
                (Some(None), _) => Ok(()),
                (read, Some(end)) => read.copied().flatten().unwrap_or_default().ends_at(id, *end),
                (Some(_), None) => Err(Error::corrupt(format!("{id} is not in the trailer"))),
                (None, None) => Err(Error::corrupt(format!("{id} is missing"))),
            };
            self.report.note(Some(id), checked)?;
        }
        if self.values != trailer.values {
            self.report.note::<()>(
                None,
                Err(Error::mismatch("the number of values", trailer.values, self.values)),
            )?;
        }
        let anchor = self.inquiry.anchor.filter(|_| header.run.is_none());
        anchor.iter().try_for_each(|anchor| {
            anchor.miss(&self.ends.keys().cloned().collect(), &index, &mut self.report)
        })
    }
}

struct Lines<R> {
    input: R,
    offset: u64,
    buffer: Vec<u8>,
}

impl<R: BufRead> Lines<R> {
    /// The next line that is not blank.
    fn next(&mut self) -> Result<Option<Value>> {
        self.buffer.clear();
        while self.buffer.trim_ascii().is_empty() {
            self.buffer.clear();
            let read = self.input.by_ref().take(LINE_BYTES).read_until(b'\n', &mut self.buffer);
            match read.map_err(|error| Error::io("read the export", error))? {
                0 => return Ok(None),
                bytes => self.offset += bytes as u64,
            }
        }
        let line = text::decode(&self.buffer, Code::Corrupt)
            .and_then(|line| json::parse(&line, Code::Corrupt));
        line.map(Some).map_err(|error| {
            Error::corrupt(error.message()).with_hint("the file is damaged or cut short")
        })
    }
}

/// The file's values, which are read again when needed and not kept.
struct Shelf {
    file: RefCell<File>,
    offsets: BTreeMap<u128, u64>,
}

impl Shelf {
    /// Half a hash is as good as the whole for finding a line, and halves the memory.
    fn key(hash: Hash) -> u128 {
        u128::from_be_bytes(std::array::from_fn(|index| hash.0[index]))
    }
}

impl Values for Shelf {
    fn value(&self, hash: Hash) -> Result<Arc<Value>> {
        let Some(&offset) = self.offsets.get(&Self::key(hash)) else {
            return read_value(hash, None);
        };
        let mut file = self.file.borrow_mut();
        file.seek(SeekFrom::Start(offset)).map_err(|error| Error::io("read the export", error))?;
        let line = Lines { input: BufReader::new(&mut *file), offset, buffer: vec![] }.next()?;
        read_value(hash, line.map(|line| json::canonical(&line["value"])).as_deref())
    }
}

impl Vault for Shelf {
    fn check(&self, hash: Hash) -> Result<()> {
        if self.offsets.contains_key(&Self::key(hash)) {
            Ok(())
        } else {
            check_value(hash, None).map(drop)
        }
    }
}
