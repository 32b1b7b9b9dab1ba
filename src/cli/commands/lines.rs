//! `change-settings --lines`: a patch per line in, a receipt or error per line out.

use std::io::{self, BufRead, BufReader, Read};
use std::time::{Duration, Instant};

use midrun::{ChangeReceipt, Code, Error, Result};
use midrun_core::command::{Command, Edit};
use midrun_core::id::RequestKey;
use midrun_core::limits::PATCH;
use midrun_core::settings::Patch;
use midrun_core::text;
use midrun_store::Call;
use rustix::io::ioctl_fionread;
use serde_json::json;

use crate::Exit;
use crate::app::{App, caller};
use crate::args::Change;
use crate::out::{json_line, print_raw};

/// How long lines that have already arrived go on sharing a transaction. Other writers wait for it.
const BATCH: Duration = Duration::from_millis(8);
/// How long to stay awake for the next line. A quick producer sends it sooner than a process is woken.
const LINGER: Duration = Duration::from_micros(100);

pub fn change_settings(app: &App, Change { scope, expect, write }: &Change) -> Result<Exit> {
    let (mut client, run) = super::steer::open(app, write)?;
    let caller = caller(&client)?;
    let mut input = Lines {
        reader: BufReader::with_capacity(1 << 20, io::stdin().lock()),
        line: vec![],
        number: 0,
    };
    let (mut expect, mut exit) = (*expect, Exit::Done);
    // The write lock is taken only once a whole line is here, so a slow producer holds nobody up.
    while let Some(first) = input.next()? {
        let replies = client.store.write(midrun_runtime::now(), |transaction| {
            let (began, mut replies, mut next) = (Instant::now(), String::new(), Some(first));
            while let Some(patch) = next {
                let key = write
                    .keyed
                    .request_id
                    .as_ref()
                    .map(|id| RequestKey::from(&*format!("{id}/{}", input.number)));
                let outcome = match patch {
                    Ok(patch) => {
                        let change = Command::ChangeSettings {
                            edit: Edit::Patch(patch),
                            scope: scope.clone(),
                            expect,
                        };
                        transaction.command(
                            &run,
                            Call { caller: &caller, key: key.as_ref() },
                            &change,
                        )?
                    }
                    Err(error) => Err(error),
                };
                replies += &match outcome.and_then(|committed| committed.receipt(ChangeReceipt::of))
                {
                    Ok(receipt) => {
                        expect = expect.and(Some(receipt.change_number));
                        json_line(&receipt)
                    }
                    Err(error) => {
                        exit = Exit::Refused;
                        json_line(&json!({"error": error, "line": input.number}))
                    }
                };
                next =
                    if input.has_line() && began.elapsed() < BATCH { input.next()? } else { None };
            }
            Ok(replies)
        })?;
        print_raw(&replies)?;
        let began = Instant::now();
        while !input.has_line() && ioctl_fionread(io::stdin()) == Ok(0) && began.elapsed() < LINGER
        {
            std::thread::yield_now();
        }
    }
    Ok(exit)
}

struct Lines<R> {
    reader: BufReader<R>,
    line: Vec<u8>,
    number: u64,
}

impl<R: Read> Lines<R> {
    /// The patch on the next line that is not blank. The outer error is a failure to read.
    fn next(&mut self) -> Result<Option<Result<Patch>>> {
        let failed = |error| Error::io("read stdin", error);
        loop {
            self.line.clear();
            self.number += 1;
            let length = self
                .reader
                .by_ref()
                .take(PATCH.max_text() as u64)
                .read_until(b'\n', &mut self.line);
            return Ok(match length.map_err(failed)? {
                0 => None,
                length if length == PATCH.max_text() && !self.line.ends_with(b"\n") => Some(Err(
                    PATCH.exceeded(length + self.reader.skip_until(b'\n').map_err(failed)?),
                )),
                _ if self.line.trim_ascii().is_empty() => continue,
                _ => Some(
                    text::decode(&self.line, Code::InvalidPatch)
                        .and_then(|line| Patch::parse(&line)),
                ),
            });
        }
    }

    /// Whether [`Self::next`] would return without waiting.
    fn has_line(&self) -> bool {
        self.reader.buffer().trim_ascii_start().contains(&b'\n')
    }
}
