//! The text of each message, composed when it is sent.

use std::fmt::{self, Write};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use strum::Display;

use crate::decide::launch;
use crate::log::fact::{Binding, End, Step, Subject, Task};
use crate::log::{ActorType, MessageId, NodePath, Payload, RequestId, RunId, Values};
use crate::run::{Attempt, Message, Run};
use crate::secrets::Secrets;
use crate::text::{clip, count, list};
use crate::workflow::{Body, Definition};
use crate::{Error, Hash, Result, json, limits};

/// What a message is for.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum MessageKind {
    /// It asks for an agent step.
    Step,
    /// It asks again for a step whose turn ended with nothing valid.
    Reminder,
    /// It tells the conversation something, or asks a checkpoint's question. It starts no turn.
    Notice,
    /// It says how the run ended.
    Closing,
    /// It is a prompt that was queued for after the run.
    FollowUp,
}

/// A message as a host carries it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outgoing {
    /// For the host's transcript only. It is never part of the text.
    pub id: MessageId,
    #[serde(rename = "runId")]
    pub run: RunId,
    pub kind: MessageKind,
    /// One line for a compact display.
    pub title: String,
    pub text: String,
    pub starts_turn: bool,
    pub node: Option<NodePath>,
    #[serde(rename = "requestId")]
    pub request: Option<RequestId>,
}

pub fn compose(
    run: &Run,
    message: &Message,
    definition: &Definition,
    values: &dyn Values,
    secrets: &Secrets,
) -> Result<Outgoing> {
    // A process that did not know a secret may have recorded it. Large values are masked before they
    // are cut, and the rest in the finished text.
    let values = &MaskedValues { values, secrets };
    let writer = Writer { run, definition, values };
    let mut attempt = None;
    if let Some(number) = message.subject.attempt() {
        attempt = Some(run.attempt_numbered(number).ok_or_else(|| {
            Error::corrupt(format!("message {} asks for an attempt that has ended", message.number))
        })?);
    }
    let workflow = &run.workflow;
    let (kind, title, text) = match (&message.subject, attempt) {
        (Subject::Reminder { problem, .. }, Some(attempt)) => {
            let node = &attempt.step.node;
            let sent = attempt.reminders;
            let most = limits::REMINDERS;
            let problem = problem
                .as_ref()
                .map_or(String::new(), |why| format!(" Your reply was not accepted: {why}."));
            let opening = format!(
                "Reminder {sent} of {most}: your turn ended, but the step `{node}` has no valid submission.{problem} \
                 Finish it and submit, or it will fail. Here it is again.\n\n"
            );
            (
                MessageKind::Reminder,
                format!("{workflow}: reminder {sent} for {node}"),
                writer.request(attempt, &opening)?,
            )
        }
        (subject, Some(attempt)) => {
            let kind = if subject.is_notice() { MessageKind::Notice } else { MessageKind::Step };
            (kind, format!("{workflow}: {}", attempt.step.node), writer.request(attempt, "")?)
        }
        (Subject::Notice(text), _) => {
            (MessageKind::Notice, workflow.clone(), text.load(values, limits::MESSAGE_BYTES)?)
        }
        (Subject::FollowUp { order }, _) => (
            MessageKind::FollowUp,
            format!("{workflow}: follow-up {order}"),
            writer.follow_up(*order)?,
        ),
        _ => (MessageKind::Closing, format!("{workflow}: {}", run.phase()), writer.closing()?),
    };
    Ok(Outgoing {
        id: MessageId::new(&run.id, message.number),
        run: run.id.clone(),
        kind,
        title,
        text: secrets.mask(&text).into(),
        starts_turn: run.starts_turn(&message.subject),
        node: attempt.map(|attempt| attempt.step.node.clone()),
        request: attempt.map(|attempt| run.request(&attempt.step)),
    })
}

struct MaskedValues<'a> {
    values: &'a dyn Values,
    secrets: &'a Secrets,
}

impl Values for MaskedValues<'_> {
    fn value(&self, hash: Hash) -> Result<Arc<Value>> {
        let value = self.values.value(hash)?;
        if self.secrets.name_in(&value).is_none() {
            return Ok(value);
        }
        Ok(self.secrets.mask_value(Arc::unwrap_or_clone(value)).into())
    }
}

/// `writeln!` to a string, which cannot fail.
macro_rules! line {
    ($out:expr, $($format:tt)*) => {{
        let _ = writeln!($out, $($format)*);
    }};
}

struct Writer<'a> {
    run: &'a Run,
    definition: &'a Definition,
    values: &'a dyn Values,
}

impl Writer<'_> {
    /// A call in the form that this conversation can make: the tool's arguments, or a command line.
    fn call(&self, tool: fmt::Arguments<'_>, command: fmt::Arguments<'_>) -> String {
        if self.run.agent().has_tool {
            format!("  workflow {{\"action\":{tool}}}")
        } else {
            format!("  midrun {command}")
        }
    }

    /// A prompt, shortened so that it fits together with what stands before and after it.
    fn request(&self, attempt: &Attempt, opening: &str) -> Result<String> {
        let (prompt, footer) = match &attempt.task {
            Task::Agent { prompt, .. } => (prompt, self.step_footer(attempt)?),
            Task::Checkpoint { prompt, .. } => (prompt, self.question_footer(attempt)?),
            _ => return Err(Error::corrupt(format!("`{}` has no prompt", attempt.step.node))),
        };
        let room = limits::MESSAGE_BYTES.saturating_sub(opening.len() + footer.len() + 2);
        Ok(format!("{opening}{}\n\n{footer}", prompt.load(self.values, room)?.trim_end()))
    }

    fn step_footer(&self, Attempt { step, task, .. }: &Attempt) -> Result<String> {
        let run = self.run;
        let mut out = format!(
            "---\nStep `{}` of the `{}` workflow. Request ID: {}\n",
            step.node,
            run.workflow,
            run.request(step)
        );
        // A command is started in its folder. A person or a live agent has to be told.
        if !run.agent().is_started_by_owner && !run.agent_cwd.is_empty() {
            let folder = Path::new(&run.folder).join(&run.agent_cwd);
            line!(out, "Do this step's work in the folder {}, and nowhere else.", folder.display());
        }
        out += &self.how_to_submit(step)?;
        if let Task::Agent { shown: Some((binding, summary)), .. } = task {
            out += &self.how_to_change_settings(binding, summary)?;
        }
        let queue = self.call(
            format_args!(r#""queue-follow-up","prompt":"TEXT""#),
            format_args!("queue-follow-up 'TEXT'"),
        );
        line!(out, "\nTo save work for after this workflow has completed:\n{queue}");
        Ok(out)
    }

    fn how_to_submit(&self, step: &Step) -> Result<String> {
        let agent = self.run.agent();
        let request = self.run.request(step);
        let submit = self.call(
            format_args!(r#""submit","requestId":"{request}","output":OUTPUT"#),
            format_args!("submit {request} 'OUTPUT'"),
        );
        let Some(schema) = self.definition.node(&step.node)?.output_schema() else {
            return Ok(if agent.takes_turns {
                "Your final reply in this turn is the step's output. There is nothing to submit.\n"
                    .into()
            } else {
                format!("When it is done, submit any JSON:\n{submit}\n")
            });
        };
        let how = if agent.has_tool {
            "submit, then end your turn"
        } else if agent.takes_turns {
            "give OUTPUT as your final reply. Or submit it, then end your turn"
        } else {
            "submit"
        };
        let schema = json::abbreviate(&schema.source, 4 * limits::SUMMARY_BYTES);
        Ok(format!(
            "When it is done, {how}:\n{submit}\nOUTPUT is JSON that fits this schema: {schema}\n"
        ))
    }

    fn how_to_change_settings(&self, binding: &Binding, summary: &Payload) -> Result<String> {
        let Binding { scope, change, .. } = binding;
        let (frame, _) = self.run.scope(scope.as_str())?;
        let summary = summary.load_text(self.values)?;
        let mut out =
            format!("\nSettings of `{}` ({scope}) at change {change}: {summary}\n", frame.label());

        let reader =
            if self.run.agent().takes_turns { ActorType::Session } else { ActorType::Human };
        let settings = self.definition.mounted(frame.mount())?.settings.as_ref();
        let grants = settings.map(|settings| settings.rules.grants(reader)).unwrap_or_default();
        if grants.is_empty() {
            line!(out, "You may not change them.");
            return Ok(out);
        }
        let patch = r#"[{"op":"replace","path":"/PATH","value":VALUE}]"#;
        let call = self.call(
            format_args!(r#""change-settings","scopeId":"{scope}","patch":{patch}"#),
            format_args!("change-settings --scope {scope} '{patch}'"),
        );
        line!(out, "You may change: {}", clip(&grants.join("; "), limits::SUMMARY_BYTES));
        line!(out, "To change how later steps go:\n{call}");
        Ok(out)
    }

    fn question_footer(&self, Attempt { step, .. }: &Attempt) -> Result<String> {
        let node = self.definition.node(&step.node)?;
        let Body::Checkpoint(checkpoint) = node.body() else { return Ok(String::new()) };
        let request = self.run.request(step);
        let mut out = String::new();
        if !checkpoint.answerers().is_empty() {
            let program = if self.run.agent().has_tool { "/workflow" } else { "midrun" };
            let answer = if node.cases.is_empty() {
                "ANSWER".into()
            } else {
                list(node.cases.keys()).replace(", ", "|")
            };
            let by = list(checkpoint.answerers());
            line!(
                out,
                "To answer ({by}): {program} answer {request} {}",
                clip(&answer, limits::SUMMARY_BYTES)
            );
        }
        if let Some(schema) = &checkpoint.answer {
            line!(
                out,
                "The answer must fit: {}",
                json::abbreviate(&schema.source, limits::SUMMARY_BYTES)
            );
        }
        if let Some(deadline) = self.run.deadline() {
            line!(out, "The wait ends at {deadline}.");
        }
        Ok(out)
    }

    /// How the run ended, in a bounded number of bytes.
    fn account(&self) -> Result<String> {
        let run = self.run;
        let ended = run.ended.as_ref().ok_or_else(|| Error::corrupt("the run has not ended"))?;
        let verb = ended.ending.status.to_string().replace('-', " ");
        let mut out = format!("The `{}` workflow ({}) has {verb}.\n", run.workflow, run.id);
        if let Some(reason) = &ended.ending.reason {
            line!(out, "Error: {reason}");
        }
        if let Some(output) = &ended.ending.output {
            line!(
                out,
                "Output: {}",
                json::abbreviate(&*output.load(self.values)?, limits::SHOWN_OUTPUT_BYTES)
            );
            if let Payload::Stored { bytes, hash } = output
                && *bytes > limits::SHOWN_OUTPUT_BYTES
            {
                line!(
                    out,
                    "That is cut from {bytes} bytes. For all of it, run: midrun value {hash}"
                );
            }
        }
        Ok(out)
    }

    fn closing(&self) -> Result<String> {
        let run = self.run;
        let mut out = self.account()?;
        let Some(ended) = &run.ended else { return Ok(out) };
        line!(out, "Terminal event: {}\n", ended.hash);
        let id = json!(run.id);
        match (ended.ending.status, launch::launch_blocker(run)) {
            (End::Completed, _) => line!(out, "Report the outcome to the user, briefly."),
            (_, Some(why)) => line!(
                out,
                "Find the cause, and report it to the user as a blocker. You may not launch a run: {why}."
            ),
            (_, None) => {
                let restart = self.call(
                    format_args!(r#""restart","runId":{id},"continue":true"#),
                    format_args!("restart --run {} --continue", run.id),
                );
                line!(
                    out,
                    "Find the cause, and report it to the user. If you can mend it within what they have allowed,"
                );
                line!(
                    out,
                    "do so and launch one run in this turn, then end the turn. To go on from the failed step:\n{restart}"
                );
                line!(out, "Otherwise report a blocker.");
            }
        }
        let waiting = run.outbox.unsent().count();
        if waiting > 0 {
            line!(
                out,
                "{} will be sent after this turn. Leave that work until then.",
                count(waiting as u64, "queued follow-up")
            );
        }
        Ok(out)
    }

    /// An agent with no transcript remembers nothing, so its follow-ups say what came before.
    fn follow_up(&self, order: u64) -> Result<String> {
        let follow_up =
            self.run.outbox.follow_up(order).ok_or_else(|| Error::corrupt("no such follow-up"))?;
        let prompt = follow_up.prompt.load_text(self.values)?;
        let agent = self.run.agent();
        if !agent.takes_turns || agent.keeps_transcript {
            return Ok(prompt);
        }
        let account = self.account()?.replacen(&format!(" ({})", self.run.id), "", 1);
        let input =
            json::abbreviate(&*self.run.root().input.load(self.values)?, limits::SUMMARY_BYTES);
        Ok(format!("{prompt}\n\n---\nWhat came before: {account}Its input: {input}\n"))
    }
}
