//! What the tool can be asked to do. Its description and its schema are made from these types, so
//! the model reads their doc comments.

use midrun_core::decide::command::Settle;
use midrun_core::json;
use midrun_core::{Code, Error, Result, text};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(
    tag = "action",
    rename_all = "kebab-case",
    rename_all_fields = "camelCase",
    deny_unknown_fields
)]
pub enum Action {
    List {},
    /// then end your turn, as each step arrives as a message
    Start {
        /// A name from list, or a path.
        workflow: String,
        /// For start, the input, usually {"task": "…"}.
        input: Option<Value>,
    },
    Status {
        run_id: Option<String>,
    },
    Pause {},
    Resume {
        // Only a person's slash command can give the fields and the actions that serde skips.
        #[serde(skip)]
        settle: Option<Settle>,
        // A run to move into this session.
        #[serde(skip)]
        adopt: Option<String>,
    },
    Cancel {
        run_id: Option<String>,
    },
    Restart {
        run_id: Option<String>,
        /// Keep finished work, and begin at the step that failed.
        #[serde(default, rename = "continue")]
        keep_work: bool,
        #[serde(skip)]
        requeue: bool,
    },
    /// finish the step that you were sent
    Submit {
        request_id: String,
        /// The step's output as a JSON value, not as a string of JSON.
        output: Value,
    },
    Answer {
        request_id: String,
        /// For answer, the answer.
        input: Value,
    },
    Update {
        request_id: String,
        update: Update,
    },
    /// when the user changes how later steps should go
    ChangeSettings {
        /// RFC 6902 operations: op, path, and value or from.
        #[schemars(extend("type" = "array", "items" = {"type": "object"}))]
        patch: Value,
        scope_id: Option<String>,
        expected_change_number: Option<u64>,
    },
    #[serde(skip)]
    Set {
        assignments: Vec<String>,
        scope: Option<String>,
    },
    /// work that the user wants after the run
    QueueFollowUp {
        prompt: String,
    },
    RemoveFollowUp {
        follow_up_id: String,
    },
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Update {
    pub(super) key: String,
    pub(super) data: Value,
}

impl Action {
    /// Reads the arguments of a tool call.
    pub fn parse(arguments: &str) -> Result<Self> {
        let mut arguments = json::parse(arguments, Code::Usage)?;
        // Some providers fill every field of a flat schema, with null for those that they do not mean.
        let may_be_null = match arguments["action"].as_str() {
            Some("submit") => "output",
            Some("answer") => "input",
            _ => "",
        };
        if let Some(fields) = arguments.as_object_mut() {
            fields.retain(|name, value| !value.is_null() || name == may_be_null);
        }
        serde_json::from_value(arguments).map_err(|error| {
            Error::new(Code::Usage, text::clip(&error.to_string(), 400))
                .with_hint("give only the fields of this action")
        })
    }
}
