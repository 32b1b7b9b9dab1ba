//! `change-settings --lines`: a patch per line in, a receipt or error per line out.

use std::io::{self, BufReader, StdinLock};
use std::time::{Duration, Instant};

use midrun::{ChangeReceipt, Code, Error, Result, RunId};
use midrun_app::{App, Batch};
use midrun_core::decide::Caller;
use midrun_core::decide::command::{Command, Edit};
use midrun_core::limits::PATCH;
use midrun_core::lines::{Line, Lines};
use midrun_core::log::{IdempotencyKey, Patch};
use midrun_core::text;
use midrun_projections::Committed;
use serde_json::json;

use crate::args::Change;
use crate::exit::Exit;
use crate::hints;
use crate::invocation::{Invocation, caller};
use crate::out::print_raw;
use crate::text::json_line;

/// How long lines that have already arrived go on sharing a transaction. Other writers wait for it.
const LONGEST_BATCH: Duration = Duration::from_millis(8);

pub fn change_settings(cli: &Invocation, options: &Change) -> Result<Exit> {
    let (mut app, run) = cli.open_to_write(&options.write)?;
    let mut stream = PatchStream {
        lines: Lines::new(BufReader::with_capacity(1 << 20, io::stdin().lock())),
        run: run.clone(),
        caller: caller(&app)?,
        options,
        expect: options.expect,
        set_aside: None,
        exit: Exit::Done,
    };
    // The write lock is taken only once a whole line is here, so a slow producer holds nobody up.
    while let Some(first) = stream.next_patch()? {
        let replies = app.batch(&run, |batch| stream.fill(batch, first))?;
        print_raw(&replies)?;
        print_raw(&stream.apply_alone(&mut app)?)?;
    }
    Ok(stream.exit)
}

struct PatchStream<'a> {
    lines: Lines<StdinLock<'static>>,
    run: RunId,
    caller: Caller,
    options: &'a Change,
    /// With `--expect`, each line expects the change that the line before it made.
    expect: Option<u64>,
    /// The change on the latest line, if it cannot be part of a batch. That ends the batch.
    set_aside: Option<Command>,
    exit: Exit,
}

impl PatchStream<'_> {
    /// The patch on the next line that is not blank. The outer error is a failure to read.
    fn next_patch(&mut self) -> Result<Option<Result<Patch>>> {
        let line =
            self.lines.next(PATCH.max_text()).map_err(|error| Error::io("read stdin", error))?;
        Ok(line.map(|line| match line {
            Line::Whole(bytes) => Patch::parse(&text::decode(bytes, Code::InvalidPatch)?),
            Line::LongerThan(bytes) => Err(PATCH.exceeded(format_args!("more than {bytes}"))),
        }))
    }

    /// Adds `first` and the lines that are waiting behind it to a batch, and returns their replies.
    fn fill(&mut self, batch: &mut Batch<'_, '_>, first: Result<Patch>) -> Result<String> {
        let began = Instant::now();
        let mut replies = self.apply(batch, first)?;
        while self.set_aside.is_none() && self.lines.has_line() && began.elapsed() < LONGEST_BATCH {
            let Some(patch) = self.next_patch()? else { break };
            replies += &self.apply(batch, patch)?;
        }
        Ok(replies)
    }

    fn apply(&mut self, batch: &mut Batch<'_, '_>, patch: Result<Patch>) -> Result<String> {
        let patch = match patch {
            Ok(patch) => patch,
            Err(error) => return Ok(self.refusal(error)),
        };
        let change = Command::ChangeSettings {
            edit: Edit::Patch(patch),
            scope: self.options.scope.clone(),
            expect: self.expect,
        };
        match batch.command(self.caller.keyed_call(self.key().as_ref()), &change)? {
            Some(outcome) => Ok(self.reply(outcome)),
            None => {
                self.set_aside = Some(change);
                Ok(String::new())
            }
        }
    }

    fn apply_alone(&mut self, app: &mut App) -> Result<String> {
        let Some(change) = self.set_aside.take() else { return Ok(String::new()) };
        match app.command(&self.run, self.caller.keyed_call(self.key().as_ref()), &change) {
            Err(error) if error.code().is_store_fault() => Err(error),
            outcome => Ok(self.reply(outcome)),
        }
    }

    /// The request ID of the latest line.
    fn key(&self) -> Option<IdempotencyKey> {
        let id = self.options.write.keyed.request_id.as_ref()?;
        Some(format!("{id}/{}", self.lines.number()).as_str().into())
    }

    fn reply(&mut self, outcome: Result<Committed>) -> String {
        match outcome.and_then(|committed| committed.receipt(ChangeReceipt::of)) {
            Ok(receipt) => {
                if self.expect.is_some() {
                    self.expect = Some(receipt.change_number);
                }
                json_line(&receipt)
            }
            Err(error) => self.refusal(error),
        }
    }

    fn refusal(&mut self, error: Error) -> String {
        self.exit = Exit::Refused;
        json_line(&json!({"error": hints::for_command_line(error), "line": self.lines.number()}))
    }
}
