//! What an owner at the command line shows while it works.

use std::io;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anstream::adapter::StripBytes;
use midrun::{Message, MessageKind, Record};
use midrun_projections::{Detail, Line, Tone};
use midrun_runtime::{Channel, OwnerEvent};

use crate::out::{Out, note, try_note, try_print};
use crate::prompt::Prompter;
use crate::text::{bold, clean, one_line, paint};

/// A line that never ends is shown in parts of this size.
const LINE_BYTES: usize = 4096;

pub struct Commentary {
    out: Out,
    prompter: Option<Arc<Prompter>>,
    stdout: Mutex<LineBuffer>,
    stderr: Mutex<LineBuffer>,
    missing_action: OnceLock<String>,
}

impl Commentary {
    pub fn new(out: Out, prompter: Option<Arc<Prompter>>) -> Self {
        Self {
            out,
            prompter,
            stdout: Mutex::default(),
            stderr: Mutex::default(),
            missing_action: OnceLock::new(),
        }
    }

    /// The action that the run stopped at, because only a Rust program has it.
    pub fn missing_action(&self) -> Option<&String> {
        self.missing_action.get()
    }

    pub fn observe(&self, event: OwnerEvent<'_>) -> io::Result<()> {
        match event {
            OwnerEvent::Recorded(records) => show_records(records),
            OwnerEvent::Output(channel, bytes) => self.show_output(channel, bytes),
            OwnerEvent::Turn(message) => show_turn(message),
            OwnerEvent::Message(message) => self.deliver(message)?,
            OwnerEvent::Awaits(request) => {
                if let Some(prompter) = &self.prompter {
                    prompter.ask(request);
                }
            }
            OwnerEvent::MissingAction(action) => {
                self.missing_action.get_or_init(|| action.into());
            }
        }
        Ok(())
    }

    fn deliver(&self, message: &Message) -> io::Result<()> {
        let label = match message.kind {
            MessageKind::FollowUp => "Follow-up",
            MessageKind::Notice if message.request.is_some() => "Question",
            MessageKind::Notice => "Notice",
            _ => "For you",
        };
        let text = labelled(
            Tone::Warning,
            label,
            &clean(message.text.trim_end()).replace('\n', "\n            "),
        );
        if self.out.json { try_note(&text) } else { try_print(&text) }
    }

    fn show_output(&self, channel: Channel, bytes: &[u8]) {
        let buffer = match channel {
            Channel::Stdout => &self.stdout,
            Channel::Stderr => &self.stderr,
        };
        let text = buffer.lock().unwrap_or_else(PoisonError::into_inner).push(bytes);
        let bar = paint(Tone::Quiet, "          │");
        note(&clean(&text).lines().map(|line| format!("{bar} {line}\n")).collect::<String>());
    }
}

/// The unfinished line of a child's output, without its escape sequences.
#[derive(Default)]
struct LineBuffer {
    stripper: StripBytes,
    pending: Vec<u8>,
}

impl LineBuffer {
    /// Returns the lines that are now whole. No bytes mean that the output has ended.
    fn push(&mut self, bytes: &[u8]) -> String {
        for plain in self.stripper.strip_next(bytes) {
            self.pending.extend(plain);
        }
        let is_overlong = self.pending.len() > LINE_BYTES && !self.pending.contains(&b'\n');
        let length = if bytes.is_empty() || is_overlong {
            self.pending.len()
        } else {
            let last_break = self.pending.iter().rposition(|&byte| byte == b'\n' || byte == b'\r');
            last_break.map_or(0, |index| index + 1)
        };
        let whole: Vec<u8> = self.pending.drain(..length).collect();
        String::from_utf8_lossy(&whole).replace("\r\n", "\n").replace('\r', "\n")
    }
}

fn show_records(records: &[Record]) {
    let mut text = String::new();
    for record in records {
        let line = Line::of(record, Detail::Private);
        if line.tone != Tone::Quiet {
            text += &labelled(line.tone, line.label, &one_line(&line.summary));
        }
    }
    note(&text);
}

fn show_turn(message: &Message) {
    let what = match message.kind {
        // The start of the step has been shown.
        MessageKind::Step => return,
        MessageKind::Closing => "the closing message",
        _ => message.title.rsplit(": ").next().unwrap_or_default(),
    };
    note(&labelled(Tone::Plain, "Sending", &format!("{} to the agent", one_line(what))));
}

pub fn labelled(tone: Tone, label: &str, text: &str) -> String {
    format!("{} {text}\n", bold(tone, &format!("{label:>11}")))
}
