//! The frames of the host protocol. `docs/host-protocol.md` describes each.

use std::io::{self, BufReader, Stdin, Write};

use midrun::{Code, Error, Message, Result};
use midrun_core::limits::HOST_FRAME;
use midrun_core::lines::{Line, Lines};
use midrun_core::log::fact::TurnEnd;
use midrun_core::log::{IdempotencyKey, MessageId, SessionId};
use midrun_core::{json, text};
use midrun_projections::Tone;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::hints;
use crate::text::json_line;

pub const PROTOCOL: u32 = 1;

/// From the agent.
#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Inbound {
    Hello {
        protocol: u32,
        version: Option<String>,
        session: SessionId,
        pid: Option<u32>,
    },
    Idle {
        idle: bool,
    },
    Sent {
        message: MessageId,
    },
    Unsent {
        message: MessageId,
        problem: Option<String>,
    },
    Turn {
        message: MessageId,
        end: TurnEnd,
        #[serde(default)]
        text: String,
    },
    /// The model's call of the `workflow` tool. Its arguments come as JSON text, so that a fault in
    /// them is an answer to this call and not a broken frame.
    Tool {
        call: u64,
        key: Option<IdempotencyKey>,
        arguments: String,
    },
    /// What follows `/workflow`.
    Command {
        call: u64,
        text: String,
        human: bool,
    },
    Complete {
        call: u64,
        text: String,
    },
    /// Asks whether the session will move on without anyone's help.
    Busy {
        call: u64,
    },
}

/// To the agent.
#[derive(Debug, Serialize)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Outbound {
    Ready {
        protocol: u32,
        version: &'static str,
        owner: bool,
    },
    /// This process has become the owner, and knows nothing yet of whether the agent is idle.
    Owning,
    Send {
        message: Message,
    },
    Look {
        message: MessageId,
    },
    Abort {
        message: MessageId,
    },
    Card {
        lines: Vec<CardLine>,
    },
    Result {
        call: u64,
        text: String,
        value: Value,
        end_turn: bool,
    },
    Refusal {
        call: u64,
        error: Error,
    },
    Error {
        error: Error,
    },
}

/// A line of the card. The agent cuts its end to its own width.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CardLine {
    pub tone: Tone,
    pub text: String,
}

impl Inbound {
    fn parse(line: &[u8]) -> Result<Self> {
        let frame = json::parse(&text::decode(line, Code::Usage)?, Code::Usage)?;
        serde_json::from_value(frame).map_err(|error| {
            Error::new(
                Code::Usage,
                format!(
                    "not a frame of protocol {PROTOCOL}: {}",
                    text::clip(&error.to_string(), 200)
                ),
            )
        })
    }
}

/// The frames that arrive on stdin.
pub struct Frames(Lines<Stdin>);

impl Frames {
    pub fn from_stdin() -> Self {
        Self(Lines::new(BufReader::new(io::stdin())))
    }
}

impl Iterator for Frames {
    type Item = Result<Inbound>;

    fn next(&mut self) -> Option<Self::Item> {
        // An agent whose pipe cannot be read has gone.
        Some(match self.0.next(HOST_FRAME.max).ok()?? {
            Line::Whole(line) => Inbound::parse(line),
            Line::LongerThan(bytes) => Err(HOST_FRAME.exceeded(format_args!("more than {bytes}"))),
        })
    }
}

pub fn send(frame: &Outbound) {
    // An agent that has gone closes stdin too, and that parks the run.
    let _ = io::stdout().write_all(json_line(frame).as_bytes());
}

/// Tells the person at the agent of a failure that answers no call.
pub fn send_error(error: Error) {
    send(&Outbound::Error { error: hints::for_command_line(error) });
}
