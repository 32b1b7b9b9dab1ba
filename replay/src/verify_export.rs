//! Verifies an exported file, a line at a time.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufReader, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use midrun_core::lines::Lines;
use midrun_core::log::chain::{self, Head};
use midrun_core::log::{
    ErasedBy, Event, KnownReplacements, RunId, Values, check_format, check_value, read_value,
};
use midrun_core::{Advice, Code, Error, Hash, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::export::{Header, Trailer};
use crate::export_lines::{self, Entry, next_line};
use crate::index::Index;
use crate::lineage::Lineage;
use crate::replay::{CheckedValues, Replay};
use crate::{VerifyOptions, VerifyReport};

pub fn verify_export(path: &Path, options: &VerifyOptions<'_>) -> Result<VerifyReport> {
    let open = || {
        File::open(path)
            .map_err(|error| Error::new(Code::NotFound, format!("{}: {error}", path.display())))
    };
    let mut lines = Lines::new(BufReader::with_capacity(1 << 16, open()?));
    let Some(header) = read_header(&mut lines) else {
        let message = format!("{} is not a midrun export", path.display());
        return Err(Error::new(Code::UnsupportedStore, message).with_hint(Advice::NameExport));
    };
    check_format("the file", header.format)?;
    let mut verifier = ExportVerifier {
        options,
        values: ExportedValues {
            file: RefCell::new(open()?),
            offsets: BTreeMap::new(),
            erased: BTreeMap::new(),
            replacements: KnownReplacements::default(),
        },
        redactions: Vec::new(),
        report: VerifyReport::default(),
        lineage: Lineage::default(),
        index: None,
        ends: BTreeMap::new(),
        current: None,
        value_count: 0,
    };
    let read = verifier.read(&mut lines);
    verifier.close_stream()?;
    if let Some(trailer) = verifier.report.note(None, read)? {
        verifier.check_complete(&header, &trailer)?;
    }
    Ok(verifier.report)
}

fn read_header(lines: &mut Lines<File>) -> Option<Header> {
    let line = next_line(lines).ok()??;
    let header: Header = export_lines::parse(&line).ok()?;
    (header.export == "midrun").then_some(header)
}

struct ExportVerifier<'a> {
    options: &'a VerifyOptions<'a>,
    values: ExportedValues,
    /// The redactions that the file has given ahead of what they replaced.
    redactions: Vec<Arc<Event>>,
    report: VerifyReport,
    lineage: Lineage,
    /// Present once a sound index stream has been read.
    index: Option<Index>,
    /// Where each stream that has been read ends, unless it is damaged.
    ends: BTreeMap<RunId, Option<Head>>,
    /// A stream's events stand together, so only one is ever in memory.
    current: Option<OpenStream>,
    value_count: u64,
}

/// The stream whose events are being read.
struct OpenStream {
    replay: Replay,
    head: Head,
    /// The first fault. The events after one are passed over.
    read: Result<()>,
}

impl ExportVerifier<'_> {
    fn read(&mut self, lines: &mut Lines<File>) -> Result<Trailer> {
        for number in 2u64.. {
            let offset = lines.offset();
            let at = |error: Error| error.at(format_args!("line {number}"));
            let Some(line) = next_line(lines).map_err(at)? else { break };
            self.options.report_progress(lines.offset() - offset);
            match export_lines::entry(&line).map_err(at)? {
                Some(Entry::Value(hash, body)) => {
                    self.value_count += 1;
                    // A file of nothing but faults must not fill memory with them, so this ends it.
                    let (_, erased_by) =
                        check_value(hash, Some(&body), &self.values.replacements).map_err(at)?;
                    self.values.erased.extend(erased_by.map(|redaction| (hash, redaction)));
                    self.values.offsets.insert(ExportedValues::key(hash), offset);
                }
                Some(Entry::Redaction(body)) => {
                    let event = Arc::new(chain::read(&body).map_err(at)?);
                    self.values.replacements.learn(&event);
                    self.redactions.push(event);
                }
                Some(Entry::Event(hash, body)) => self.read_event(hash, &body).map_err(at)?,
                None => {
                    let trailer = export_lines::parse(&line).map_err(|_| {
                        at(Error::corrupt("it is not a value, an event or the trailer"))
                    })?;
                    return match next_line(lines) {
                        Ok(None) => Ok(trailer),
                        _ => Err(at(Error::corrupt("more follows the trailer"))),
                    };
                }
            }
        }
        Err(Error::corrupt("the file is cut short: it has no trailer").with_hint("export it again"))
    }

    fn read_event(&mut self, hash: Hash, body: &[u8]) -> Result<()> {
        #[derive(Deserialize)]
        struct Addressed {
            stream: RunId,
        }

        let Addressed { stream: id } = serde_json::from_slice(body)
            .map_err(|_| Error::corrupt("its event names no stream"))?;
        if self.current.as_ref().is_none_or(|open| open.replay.id != id) {
            self.close_stream()?;
            if self.ends.contains_key(&id) {
                return Err(Error::corrupt(format!("the events of {id} do not stand together")));
            }
        }
        let OpenStream { replay, head, read } = self.current.get_or_insert_with(|| OpenStream {
            replay: Replay::new(&id, self.options),
            head: Head::default(),
            read: Ok(()),
        });
        if read.is_ok() {
            let record = head.follow(&id, hash, body, &self.values.replacements);
            *read = record
                .and_then(|record| replay.accept(record, body.len(), &self.values, &self.lineage));
        }
        Ok(())
    }

    fn close_stream(&mut self) -> Result<()> {
        let Some(OpenStream { mut replay, head, read }) = self.current.take() else {
            return Ok(());
        };
        let mut checked = replay.finish(read, &mut self.lineage);
        if checked.is_ok()
            && let Some(index) = &self.index
        {
            checked = replay.check_indexed(index);
        }
        if let Err(fault) = checked {
            self.report.note_fault(Some(&replay.id), fault)?;
            self.ends.insert(replay.id, None);
            return Ok(());
        }
        self.ends.insert(replay.id.clone(), Some(head));
        replay.count_as_sound(head, &mut self.report);
        if replay.id == RunId::INDEX {
            self.lineage.learn(&replay.index);
            self.index = Some(replay.index);
        }
        Ok(())
    }

    /// Checks that nothing which the trailer, the header, the index or the anchor names is missing.
    fn check_complete(&mut self, header: &Header, trailer: &Trailer) -> Result<()> {
        let listed: BTreeMap<&RunId, Head> = trailer
            .streams
            .iter()
            .map(|end| (&end.stream, Head { hash: end.head, length: end.length }))
            .collect();
        let index = self.index.take().unwrap_or_default();
        let run_or_index = header.run.clone().unwrap_or(RunId::INDEX);
        let mut named = BTreeSet::from([&run_or_index]);
        named.extend(listed.keys().copied());
        named.extend(self.ends.keys());
        named.extend(index.live_runs());
        for id in named {
            let checked = match (self.ends.get(id), listed.get(id)) {
                // Its damage has been reported already.
                (Some(None), _) => Ok(()),
                (Some(Some(read)), Some(end)) => read.ends_at(id, *end),
                (None, Some(end)) => Head::default().ends_at(id, *end),
                (Some(_), None) => Err(Error::corrupt(format!("{id} is not in the trailer"))),
                (None, None) => Err(Error::corrupt(format!("{id} is missing"))),
            };
            self.report.note(Some(id), checked)?;
        }
        if self.value_count != trailer.values {
            let fault = Error::mismatch("the number of values", trailer.values, self.value_count);
            self.report.note_fault(None, fault)?;
        }
        let is_whole_store = header.run.is_none();
        if is_whole_store && !self.redactions.iter().all(|event| index.redactions.contains(event)) {
            self.report
                .note_fault(None, Error::corrupt("a redaction is not in the index stream"))?;
        }
        if is_whole_store && let Some(anchor) = self.options.anchor {
            let present = self.ends.keys().cloned().collect();
            anchor.check_absent_streams(&present, &index, &mut self.report)?;
        }
        Ok(())
    }
}

/// The file's values, which are read again when needed and not kept.
struct ExportedValues {
    file: RefCell<File>,
    offsets: BTreeMap<u128, u64>,
    /// The values that have been replaced, each with its redaction.
    erased: BTreeMap<Hash, Arc<Event>>,
    replacements: KnownReplacements,
}

impl ExportedValues {
    /// Half a hash is as good as the whole for finding a line, and halves the memory.
    fn key(hash: Hash) -> u128 {
        u128::from_be_bytes(std::array::from_fn(|index| hash.0[index]))
    }

    fn read(&self, hash: Hash) -> Result<Option<Vec<u8>>> {
        let Some(&offset) = self.offsets.get(&Self::key(hash)) else { return Ok(None) };
        let mut file = self.file.borrow_mut();
        file.seek(SeekFrom::Start(offset)).map_err(|error| Error::io("read the export", error))?;
        let line = next_line(&mut Lines::new(BufReader::new(&mut *file)))?.unwrap_or_default();
        Ok(match export_lines::entry(&line)? {
            Some(Entry::Value(_, body)) => Some(body),
            _ => None,
        })
    }
}

impl Values for ExportedValues {
    fn value(&self, hash: Hash) -> Result<Arc<Value>> {
        let body = self.read(hash)?;
        read_value(hash, check_value(hash, body.as_deref(), &self.replacements)?.0)
    }
}

impl CheckedValues for ExportedValues {
    fn check(&self, hash: Hash) -> Result<ErasedBy> {
        if !self.offsets.contains_key(&Self::key(hash)) {
            // This gives the same error as a store that lacks the value.
            check_value(hash, None, &self.replacements)?;
        }
        Ok(self.erased.get(&hash).cloned())
    }
}
