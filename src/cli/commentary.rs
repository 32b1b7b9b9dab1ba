//! What an owner at the command line shows while it works.

use std::io;
use std::sync::{Mutex, PoisonError};

use anstream::adapter::StripBytes;
use midrun::{Message, MessageKind};
use midrun_projections::{Detail, Line, Tone};
use midrun_runtime::{Channel, Sight};

use crate::out::{Out, bold, clean, note, one_line, paint, try_note, try_print};
use crate::prompt::Prompter;

/// A line that never ends is shown in parts of this size.
const LINE_BYTES: usize = 4096;

pub struct Commentary {
    out: Out,
    prompter: Option<Prompter>,
    /// The unfinished line of stdout and of stderr, without its escape sequences.
    partial: Mutex<[(StripBytes, Vec<u8>); 2]>,
    lacks: Mutex<Option<String>>,
}

impl Commentary {
    pub fn new(out: Out, prompter: Option<Prompter>) -> Self {
        Self { out, prompter, partial: Mutex::default(), lacks: Mutex::default() }
    }

    pub fn lacks(&self) -> Option<String> {
        self.lacks.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    pub fn observe(&self, sight: Sight<'_>) -> io::Result<()> {
        match sight {
            Sight::Events(records) => {
                let lines = records.iter().map(|record| Line::of(record, Detail::Private));
                let shown = lines.filter(|line| line.tone != Tone::Quiet);
                note(
                    &shown
                        .map(|line| labelled(line.tone, line.label, &one_line(&line.summary)))
                        .collect::<String>(),
                );
            }
            Sight::Output(channel, bytes) => self.output(channel, bytes),
            Sight::Turn(Message { kind: MessageKind::Step, .. }) => {}
            Sight::Turn(message) => {
                let what = match message.kind {
                    MessageKind::Closing => "the closing message",
                    _ => message.title.rsplit(": ").next().unwrap_or_default(),
                };
                note(&labelled(
                    Tone::Plain,
                    "Sending",
                    &format!("{} to the agent", one_line(what)),
                ));
            }
            Sight::Message(message) => return self.deliver(message),
            Sight::Awaits(request) => {
                self.prompter.iter().for_each(|prompter| prompter.ask(request))
            }
            Sight::Lacks(action) => {
                *self.lacks.lock().unwrap_or_else(PoisonError::into_inner) = Some(action.into())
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

    /// No bytes mean that the output has ended.
    fn output(&self, channel: Channel, bytes: &[u8]) {
        let (stripper, pending) =
            &mut self.partial.lock().unwrap_or_else(PoisonError::into_inner)[channel as usize];
        stripper.strip_next(bytes).for_each(|plain| pending.extend(plain));
        let ready = match pending.iter().rposition(|&byte| byte == b'\n' || byte == b'\r') {
            _ if bytes.is_empty() || pending.len() > LINE_BYTES && !pending.contains(&b'\n') => {
                pending.len()
            }
            end => end.map_or(0, |end| end + 1),
        };
        let text =
            String::from_utf8_lossy(&pending[..ready]).replace("\r\n", "\n").replace('\r', "\n");
        let bar = paint(Tone::Quiet, "          │");
        note(&clean(&text).lines().map(|line| format!("{bar} {line}\n")).collect::<String>());
        pending.drain(..ready);
    }
}

pub fn labelled(tone: Tone, label: &str, text: &str) -> String {
    format!("{} {text}\n", bold(tone, &format!("{label:>11}")))
}
