//! Carries out the actions of one session.

use midrun_core::decide::command::{Command, Edit, Settle};
use midrun_core::json;

use midrun_core::decide::Call;
use midrun_core::decide::launch::{NewRun, Restart, SessionChoice};
use midrun_core::decide::takeover::{Adoption, Resumption};
use midrun_core::log::fact::Host;
use midrun_core::log::{ActorType, Patch, RunId, SessionId};
use midrun_core::run::Status;
use midrun_core::{Code, Error, Result};
use midrun_projections::{ChangeReceipt, Committed, Detail, FollowUpReceipt};
use serde::Serialize;
use serde_json::{Value, json};

use crate::App;
use crate::tool::{Action, Listing, ToolSurface, Update};

const END_TURN: &str =
    "End your turn now. The workflow sends its next message when you are idle; do not poll.";

pub struct ToolHandler<'a> {
    pub app: &'a mut App,
    pub surface: &'a dyn ToolSurface,
    pub session: &'a SessionId,
    /// The host of the runs that it starts. Without one, they keep that of the session's latest run.
    pub host: Option<Host>,
}

pub struct ToolReply {
    pub text: String,
    pub value: Value,
    /// The model has nothing more to do in this turn.
    pub end_turn: bool,
}

impl ToolReply {
    pub fn new(text: impl Into<String>, value: &impl Serialize) -> Self {
        Self { text: text.into(), value: json!(value), end_turn: false }
    }

    fn done(text: impl Into<String>) -> Self {
        Self::new(text, &json!({"ok": true}))
    }

    /// A model that has set the workflow going is told to end its turn.
    fn ending_turn(self, call: Call<'_>) -> Self {
        if !is_model(call) {
            return self;
        }
        Self { text: format!("{} {END_TURN}", self.text), end_turn: true, ..self }
    }
}

impl ToolHandler<'_> {
    pub fn perform(&mut self, action: Action, call: Call<'_>) -> Result<ToolReply> {
        match action {
            Action::List {} => self.list(call),
            Action::Start { workflow, input } => self.start(call, &workflow, input),
            Action::Status { run_id } => self.status(call, run_id.as_deref()),
            Action::Resume { settle, adopt } => self.resume(call, settle, adopt.as_deref()),
            Action::Restart { run_id, keep_work, requeue } => {
                self.restart(call, run_id.as_deref(), Restart { keep_work, requeue })
            }
            Action::Pause {} => {
                self.command(call, &Command::Pause)?;
                Ok(ToolReply::done("Paused. A step that is under way finishes first."))
            }
            Action::Cancel { run_id } => {
                let run = self.run(run_id.as_deref())?;
                self.app.cancel(&run, call)?;
                Ok(ToolReply::done(format!("Cancelled {run}.")))
            }
            Action::Submit { request_id, output } => {
                self.command(
                    call,
                    &Command::Submit { request: request_id.as_str().into(), output },
                )?;
                Ok(ToolReply::done("Accepted.").ending_turn(call))
            }
            Action::Answer { request_id, input } => {
                let request = request_id.as_str().into();
                self.command(call, &Command::Answer { request, answer: input, note: None })?;
                Ok(ToolReply::done("Answered.").ending_turn(call))
            }
            Action::Update { request_id, update: Update { key, data } } => {
                self.command(
                    call,
                    &Command::Update { request: request_id.as_str().into(), key, data },
                )?;
                Ok(ToolReply::done("Updated."))
            }
            Action::ChangeSettings { patch, scope_id, expected_change_number } => self.change(
                call,
                Edit::Patch(Patch::from_value(patch)?),
                scope_id,
                expected_change_number,
            ),
            Action::Set { assignments, scope } => {
                self.change(call, Edit::Assign(assignments), scope, None)
            }
            Action::QueueFollowUp { prompt } => {
                let committed = self.command(call, &Command::QueueFollowUp { prompt })?;
                let receipt = committed.receipt(FollowUpReceipt::of)?;
                Ok(ToolReply::new(receipt.to_string(), &receipt))
            }
            Action::RemoveFollowUp { follow_up_id } => self.remove_follow_up(call, follow_up_id),
        }
    }

    /// The run with this prefix, or else the session's current one.
    pub fn run(&self, prefix: Option<&str>) -> Result<RunId> {
        if let Some(prefix) = prefix {
            return self.app.find(prefix);
        }
        self.app.current_run(self.session)?.ok_or_else(|| {
            Error::new(Code::NotFound, "this session has no run")
                .with_hint("list the workflows, and start one")
        })
    }

    fn list(&self, call: Call<'_>) -> Result<ToolReply> {
        let workflows = self.surface.list_workflows()?;
        let mut lines = Vec::new();
        for Listing { name, description, input, error, .. } in &workflows {
            let about = error.as_deref().or(description.as_deref()).unwrap_or_default();
            lines.push(match input {
                Some(schema) if is_model(call) => {
                    format!("{name}: {about} Input: {}", json::abbreviate(schema, 1000))
                }
                _ => format!("{name}: {about}"),
            });
        }
        Ok(ToolReply::new(lines.join("\n"), &workflows))
    }

    fn start(&mut self, call: Call<'_>, workflow: &str, input: Option<Value>) -> Result<ToolReply> {
        let definition = self.surface.load_workflow(workflow, &call.caller.actor)?;
        let new = NewRun {
            definition: &definition,
            input: input.unwrap_or(json!({})),
            overrides: None,
            session: SessionChoice::Current(self.session.clone()),
            host: self.host.clone(),
            folder: self.surface.folder()?,
        };
        let launched = self.app.create(call, &new)?;
        self.announce(call, &launched.run)
    }

    fn restart(&mut self, call: Call<'_>, prefix: Option<&str>, how: Restart) -> Result<ToolReply> {
        let parent = match (prefix, self.app.finished_run(self.session)?) {
            (None, Some(finished)) => finished,
            _ => self.run(prefix)?,
        };
        let launched = self.app.restart(&parent, call, how)?;
        self.announce(call, &launched.run)
    }

    fn announce(&mut self, call: Call<'_>, run: &RunId) -> Result<ToolReply> {
        let status = self.app.status(run, Detail::Private)?;
        let started = format!("Started `{}` as {run}", status.workflow);
        Ok(match (status.status, &status.reason) {
            (Status::Paused, Some(reason)) => {
                let text = format!("{started}, but {reason}. The user can type: /workflow resume");
                ToolReply::new(text, &status)
            }
            _ => ToolReply::new(format!("{started}."), &status).ending_turn(call),
        })
    }

    fn resume(
        &mut self,
        call: Call<'_>,
        settle: Option<Settle>,
        adopt: Option<&str>,
    ) -> Result<ToolReply> {
        let run = self.run(adopt)?;
        if adopt.is_some() {
            let adopt = Some(Adoption::Into(self.session.clone()));
            let how = Resumption { adopt, host: Some(Host::Connected), ..Resumption::default() };
            self.app.move_run(&run, call.caller, &how)?;
        }
        self.app.lift_pause(&run, call, settle)?;
        let status = self.app.status(&run, Detail::Private)?;
        Ok(match (status.status, &status.reason) {
            (Status::Paused, Some(reason)) => {
                ToolReply::new(format!("Still paused: {reason}."), &status)
            }
            _ => ToolReply::new("Resumed.", &status).ending_turn(call),
        })
    }

    fn status(&mut self, call: Call<'_>, prefix: Option<&str>) -> Result<ToolReply> {
        let run = self.run(prefix)?;
        let status = self.app.status(&run, Detail::Private)?;
        let mut text = self.surface.describe(&status);
        if is_model(call) && status.status == Status::Running {
            // Unless it is working on a step, a model that looks at a live run is only in its way.
            let is_at_work =
                self.app.run(&run)?.attempt().is_some_and(|attempt| attempt.prompt_sent);
            if !is_at_work {
                text = format!("{text}\n{END_TURN}");
            }
        }
        Ok(ToolReply::new(text, &status))
    }

    fn change(
        &mut self,
        call: Call<'_>,
        edit: Edit,
        scope: Option<String>,
        expect: Option<u64>,
    ) -> Result<ToolReply> {
        let committed = self.command(call, &Command::ChangeSettings { edit, scope, expect })?;
        let receipt = committed.receipt(ChangeReceipt::of)?;
        Ok(ToolReply::new(receipt.to_string(), &receipt))
    }

    fn remove_follow_up(&mut self, call: Call<'_>, id: String) -> Result<ToolReply> {
        let run = match self.app.run_with_follow_up(self.session, &id)? {
            Some(run) => run,
            None => self.run(None)?,
        };
        self.app.command(&run, call, &Command::RemoveFollowUp { id })?;
        Ok(ToolReply::done("It will not be sent."))
    }

    fn command(&mut self, call: Call<'_>, command: &Command) -> Result<Committed> {
        let run = self.run(None)?;
        self.app.command(&run, call, command)
    }
}

fn is_model(call: Call<'_>) -> bool {
    call.caller.actor.kind == ActorType::Session
}
