//! Verifies an exported file, a line at a time.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use midrun_core::chain::Head;
use midrun_core::id::RunId;
use midrun_core::payload::{Values, check_value, read_value};
use midrun_core::{Code, Error, Hash, Result};
use midrun_store::check_format;
use serde::Deserialize;
use serde_json::Value;

use crate::export::{Header, Trailer};
use crate::export_lines::{self, Entry, Lines};
use crate::index::Index;
use crate::lineage::Lineage;
use crate::replay::{Replay, Vault};
use crate::{Inquiry, Report};

pub fn verify_export(path: &Path, inquiry: &Inquiry<'_>) -> Result<Report> {
    let open = || {
        File::open(path)
            .map_err(|error| Error::new(Code::NotFound, format!("{}: {error}", path.display())))
    };
    let mut lines = Lines::new(BufReader::with_capacity(1 << 16, open()?));
    let header =
        lines.next().ok().flatten().and_then(|line| export_lines::parse::<Header>(&line).ok());
    let header = header.filter(|header| header.export == "midrun").ok_or_else(|| {
        Error::new(Code::UnsupportedStore, format!("{} is not a midrun export", path.display()))
            .with_hint("`midrun export` writes one. To verify a store, name it with --db")
    })?;
    check_format("the file", header.format)?;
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
            match export_lines::entry(&line).map_err(at)? {
                Some(Entry::Value(hash, body)) => {
                    self.values += 1;
                    // A file of nothing but faults must not fill memory with them, so this ends it.
                    check_value(hash, Some(&body)).map_err(at)?;
                    self.shelf.offsets.insert(Shelf::key(hash), offset);
                }
                Some(Entry::Event(hash, body)) => self.event(hash, &body).map_err(at)?,
                None => {
                    let trailer = export_lines::parse(&line).map_err(|_| {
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

    fn event(&mut self, hash: Hash, body: &[u8]) -> Result<()> {
        #[derive(Deserialize)]
        struct Addressed {
            stream: RunId,
        }

        let Addressed { stream: id } = serde_json::from_slice(body)
            .map_err(|_| Error::corrupt("its event names no stream"))?;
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
            let record = head.follow(&id, hash, body);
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
            self.report.add_doubts(&replay);
            self.report.events += head.length;
            self.report.anchored += u64::from(replay.is_anchored());
            match replay.id == RunId::INDEX {
                true => {
                    self.lineage.learn(&replay.index);
                    self.index = Some(replay.index);
                }
                false => self.report.runs += 1,
            }
        }
        Ok(())
    }

    /// Checks that nothing which the trailer, the header, the index or the anchor names is missing.
    fn conclude(&mut self, header: &Header, trailer: &Trailer) -> Result<()> {
        let listed: BTreeMap<&RunId, Head> = trailer
            .streams
            .iter()
            .map(|end| (&end.stream, Head { hash: end.head, length: end.length }))
            .collect();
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
        let line = Lines::new(BufReader::new(&mut *file)).next()?.unwrap_or_default();
        match export_lines::entry(&line)? {
            Some(Entry::Value(_, body)) => read_value(hash, Some(&body)),
            _ => read_value(hash, None),
        }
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
