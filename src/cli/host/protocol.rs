//! The frames of the host protocol. `docs/host-protocol.md` describes each.

use std::io::Write;

use midrun::{Code, Error, Message, Result};
use midrun_core::fact::TurnEnd;
use midrun_core::id::{MessageId, RequestKey, SessionId};
use midrun_core::{json, text};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::card::CardLine;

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
        key: Option<RequestKey>,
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

impl Inbound {
    pub fn parse(line: &[u8]) -> Result<Self> {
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

pub fn send(frame: &Outbound) {
    // An agent that has gone closes stdin too, and that parks the run.
    let _ = std::io::stdout().write_all(crate::out::json_line(frame).as_bytes());
}
