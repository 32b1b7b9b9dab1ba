//! What a person is shown before they confirm or sign.

use std::error::Error as _;
use std::fmt;

use json_patch::PatchOperation;

use crate::decide::command::{Command, find_follow_up};
use crate::json::abbreviate;
use crate::log::fact::Host;
use crate::log::{Act, Statement, Values, patch};
use crate::run::Run;
use crate::text::clip;
use crate::{Code, Error, Result};

/// How much of each value or text is shown.
const SHOWN_BYTES: usize = 4000;

/// An act that waits for a person's consent. It travels as the source of the error that says so.
#[derive(Clone, Debug, PartialEq)]
pub struct Proposal {
    pub description: String,
    pub statement: Statement,
    /// The run's keys. If it has any, the consent must be signed by one of them.
    pub signers: Vec<String>,
}

impl Proposal {
    pub fn carried_by(error: &Error) -> Option<&Self> {
        error.source()?.downcast_ref()
    }

    /// Says in words what `command` will do, given that it amounts to `act`.
    pub fn describe(
        run: &Run,
        command: &Command,
        act: &Act,
        values: &dyn Values,
    ) -> Result<String> {
        let what = match act {
            Act::Change { patch, scope, .. } => {
                let (frame, _) = run.scope(scope.as_str())?;
                let lines: Vec<_> = patch.operations().iter().map(describe_operation).collect();
                format!("Change the {} settings:\n  {}", frame.label(), lines.join("\n  "))
            }
            Act::Answer { question, .. } => {
                let question = question.load(values, SHOWN_BYTES)?;
                let answer = match command {
                    Command::Answer { answer, .. } => abbreviate(answer, SHOWN_BYTES),
                    _ => String::new(),
                };
                format!("Answer {answer} to:\n  {}", question.trim().replace('\n', "\n  "))
            }
            Act::RemoveFollowUp { id } => {
                let prompt = find_follow_up(run, id.as_str())?.prompt.load_text(values)?;
                format!("Remove this follow-up:\n  {}", clip(&prompt, SHOWN_BYTES))
            }
            Act::Accept { host, .. } => describe_acceptance(run, host),
            Act::Redact { .. } => return Err(Error::corrupt("no command to a run is a redaction")),
        };
        Ok(format!("In the `{}` run {}, in {}:\n{what}", run.workflow, run.id, run.folder))
    }
}

fn describe_operation(operation: &PatchOperation) -> String {
    let value = match operation {
        PatchOperation::Add(add) => &add.value,
        PatchOperation::Replace(replace) => &replace.value,
        other => return patch::describe(other),
    };
    format!("{} = {}", patch::describe(operation), abbreviate(value, SHOWN_BYTES))
}

fn describe_acceptance(run: &Run, host: &Host) -> String {
    let mut text = String::from("Run, with your rights, what a model chose:");
    if run.unvetted.workflow {
        text += &format!("\n  the workflow that `midrun value {}` shows", run.definition);
    }
    if let Host::Command(command) = host
        && run.unvetted.agent
    {
        text += &format!("\n  the agent command: {command}");
    }
    text
}

impl From<Proposal> for Error {
    fn from(proposal: Proposal) -> Self {
        Self::new(
            Code::NotPermitted,
            "a person must confirm or sign this, which cannot be done here",
        )
        .with_hint("do it at a terminal")
        .for_person()
        .caused_by(proposal)
    }
}

impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)
    }
}

impl std::error::Error for Proposal {}
