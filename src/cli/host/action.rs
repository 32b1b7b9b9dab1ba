//! What the model's tool and the `/workflow` commands can do. Both build the same commands as the
//! command line, and go through the same commit path.

use midrun::{
    ActorType, Catalog, ChangeReceipt, Code, Error, FollowUpReceipt, RequestId, Result, RunId,
    Settle, Status, StatusView, Workflow,
};
use midrun_core::actor::{Caller, Evidence};
use midrun_core::command::{Command, Edit};
use midrun_core::fact::Host;
use midrun_core::id::SessionId;
use midrun_core::launch::Restart;
use midrun_core::settings::Patch;
use midrun_core::{json, session, text};
use midrun_projections::Detail;
use midrun_runtime::{Adoption, Client, Resumption};
use midrun_store::{Call, Committed, Filter, NewRun};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::protocol::{Inbound, Outbound};
use super::{Mailbox, slash};
use crate::out::clean;
use crate::render;

const END_TURN: &str =
    "End your turn now. The workflow sends its next message when you are idle; do not poll.";

#[derive(Debug, Deserialize)]
#[serde(
    tag = "action",
    rename_all = "kebab-case",
    rename_all_fields = "camelCase",
    deny_unknown_fields
)]
pub enum Action {
    List {},
    Start {
        workflow: String,
        input: Option<Value>,
    },
    Status {
        run_id: Option<String>,
    },
    Pause {},
    Resume {
        #[serde(skip)]
        settle: Option<Settle>,
        /// A run to move into this session.
        #[serde(skip)]
        adopt: Option<String>,
    },
    Cancel {
        run_id: Option<String>,
    },
    Restart {
        run_id: Option<String>,
        #[serde(default, rename = "continue")]
        keep_work: bool,
        #[serde(skip)]
        requeue: bool,
    },
    Submit {
        request_id: RequestId,
        output: Value,
    },
    Answer {
        request_id: RequestId,
        input: Value,
    },
    Update {
        request_id: RequestId,
        update: Update,
    },
    ChangeSettings {
        patch: Value,
        scope_id: Option<String>,
        expected_change_number: Option<u64>,
    },
    #[serde(skip)]
    Set {
        assignments: Vec<String>,
        scope: Option<String>,
    },
    QueueFollowUp {
        prompt: String,
    },
    RemoveFollowUp {
        follow_up_id: String,
    },
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Update {
    key: String,
    data: Value,
}

impl Action {
    fn parse(arguments: &str) -> Result<Self> {
        let mut arguments = json::parse(arguments, Code::Usage)?;
        // Some providers fill every field of a flat schema, with null for those that they do not mean.
        let meant = match arguments["action"].as_str() {
            Some("submit") => "output",
            Some("answer") => "input",
            _ => "",
        };
        arguments
            .as_object_mut()
            .into_iter()
            .for_each(|fields| fields.retain(|name, it| !it.is_null() || name == meant));
        serde_json::from_value(arguments).map_err(|error| {
            Error::new(Code::Usage, text::clip(&error.to_string(), 400))
                .with_hint("give only the fields of this action")
        })
    }
}

struct Reply {
    text: String,
    value: Value,
    end_turn: bool,
}

impl Reply {
    fn new(text: impl Into<String>, value: &impl Serialize) -> Self {
        Self { text: text.into(), value: json!(value), end_turn: false }
    }

    /// A model that has set the workflow going has nothing more to do in this turn.
    fn handing_over(self, call: Call<'_>) -> Self {
        match call.caller.actor.kind {
            ActorType::Session => {
                Self { text: format!("{} {END_TURN}", self.text), end_turn: true, ..self }
            }
            _ => self,
        }
    }
}

/// Carries out the calls of one session.
pub struct Desk {
    pub client: Client,
    pub session: SessionId,
    /// A model or a step started this host, so its session has another owner.
    pub guest: bool,
    /// Where the agent's reports go, while this process is the owner.
    pub mailbox: Mailbox,
}

impl Desk {
    pub fn answer(&mut self, frame: Inbound, evidence: &Evidence) -> Outbound {
        let (call, reply) = match frame {
            Inbound::Tool { call, key, arguments } => {
                let model = Evidence { session: Some(self.session.clone()), ..evidence.clone() };
                let caller = Caller {
                    because: "it is the model's tool call",
                    ..Caller::classify(&model, "tool")
                };
                let action = Action::parse(&arguments);
                (
                    call,
                    action.and_then(|action| {
                        self.perform(action, Call { caller: &caller, key: key.as_ref() })
                    }),
                )
            }
            Inbound::Command { call, text, human } => {
                // Ancestry and the environment still come first, so a model's host cannot vouch.
                let controller =
                    (!human).then(|| evidence.controller.clone().unwrap_or("host".into()));
                let caller = Caller::classify(
                    &Evidence { attended: human, controller, ..evidence.clone() },
                    "slash-command",
                );
                let action = slash::parse(&text, &mut || self.current());
                (
                    call,
                    action.and_then(|action| {
                        self.perform(action, Call { caller: &caller, key: None })
                    }),
                )
            }
            Inbound::Complete { call, text } => {
                (call, Ok(Reply::new("", &slash::complete(&text, self))))
            }
            Inbound::Busy { call } => (call, self.is_busy().map(|busy| Reply::new("", &busy))),
            _ => return Outbound::Error { error: Error::new(Code::Usage, "`hello` is sent once") },
        };
        match reply {
            Ok(Reply { text, value, end_turn }) => {
                Outbound::Result { call, text: clean(&text).into(), value, end_turn }
            }
            Err(error) => Outbound::Refusal { call, error },
        }
    }

    /// The status of the session's current run.
    pub fn current(&mut self) -> Result<StatusView> {
        let run = self.run(None)?;
        self.client.status(&run, Detail::Private)
    }

    fn is_busy(&mut self) -> Result<bool> {
        let open = Filter { session: Some(&self.session), open: true, ..Filter::default() };
        let mut runs = Vec::new();
        for summary in self.client.store.reader().runs(open)?.iter().rev() {
            runs.push(self.client.store.load(&summary.id)?.run().clone());
        }
        Ok(self.mailbox.can_work() && session::is_moving(&runs.iter().collect::<Vec<_>>()))
    }

    fn perform(&mut self, action: Action, call: Call<'_>) -> Result<Reply> {
        let done = |text: &str| Reply::new(text, &json!({"ok": true}));
        Ok(match action {
            Action::List {} => {
                let all = Catalog::here()?.list();
                let line = |it: &midrun::Listing| {
                    let about =
                        it.error.as_ref().or(it.description.as_ref()).map_or("", String::as_str);
                    let input =
                        it.input.as_ref().filter(|_| call.caller.actor.kind == ActorType::Session);
                    let input = input.map_or(String::new(), |schema| {
                        format!(" Input: {}", json::sketch(schema, 1000))
                    });
                    format!("{}: {about}{input}", it.name)
                };
                Reply::new(all.iter().map(line).collect::<Vec<_>>().join("\n"), &all)
            }
            Action::Start { workflow, input } => {
                let workflow = Workflow::load(&workflow)?;
                let new = NewRun {
                    definition: workflow.definition(),
                    input: input.unwrap_or(json!({})),
                    overrides: None,
                    session: Some(self.session.clone()),
                    // A guest's run keeps the agent command of the run that it was started from.
                    host: (!self.guest).then_some(Host::Connected),
                    folder: midrun::current_folder()?,
                };
                let run = self.client.create(call, new)?.run;
                self.launched(&run, call)?
            }
            Action::Restart { run_id, keep_work, requeue } => {
                let parent = match (run_id, self.client.session_run(&self.session, true)?) {
                    (None, Some(finished)) => finished,
                    (named, _) => self.run(named)?,
                };
                let run = self.client.restart(&parent, call, Restart { keep_work, requeue })?.run;
                self.launched(&run, call)?
            }
            Action::Status { run_id } => self.status(run_id, call)?,
            Action::Pause {} => self
                .command(call, &Command::Pause)
                .map(|_| done("Paused. A step that is under way finishes first."))?,
            Action::Resume { settle, adopt } => {
                let run = self.run(adopt.clone())?;
                let adopt = adopt.map(|_| Adoption::Into(self.session.clone()));
                let host = adopt.as_ref().map(|_| Host::Connected);
                self.client.relocate(
                    &run,
                    call,
                    &Resumption { adopt, host, ..Resumption::default() },
                )?;
                self.client.lift(&run, call, settle)?;
                let status = self.client.status(&run, Detail::Private)?;
                match (status.status, &status.reason) {
                    (Status::Paused, Some(reason)) => {
                        Reply::new(format!("Still paused: {reason}."), &status)
                    }
                    _ => Reply::new("Resumed.", &status).handing_over(call),
                }
            }
            Action::Cancel { run_id } => {
                let run = self.run(run_id)?;
                self.client.cancel(&run, call).map(|_| done(&format!("Cancelled {run}.")))?
            }
            Action::Submit { request_id: request, output } => self
                .command(call, &Command::Submit { request, output })
                .map(|_| done("Accepted.").handing_over(call))?,
            Action::Answer { request_id: request, input: answer } => {
                let answer = Command::Answer { request, answer, note: None };
                self.command(call, &answer).map(|_| done("Answered.").handing_over(call))?
            }
            Action::Update { request_id: request, update: Update { key, data } } => self
                .command(call, &Command::Update { request, key, data })
                .map(|_| done("Updated."))?,
            Action::ChangeSettings { patch, scope_id, expected_change_number } => self.change(
                call,
                Edit::Patch(Patch::from_value(patch)?),
                scope_id,
                expected_change_number,
            )?,
            Action::Set { assignments, scope } => {
                self.change(call, Edit::Assign(assignments), scope, None)?
            }
            Action::QueueFollowUp { prompt } => {
                let receipt = self
                    .command(call, &Command::QueueFollowUp { prompt })?
                    .receipt(FollowUpReceipt::of)?;
                Reply::new(receipt.to_string(), &receipt)
            }
            Action::RemoveFollowUp { follow_up_id: id } => {
                let run = self
                    .client
                    .run_with_follow_up(&self.session, &id)?
                    .map_or_else(|| self.run(None), Ok)?;
                self.client
                    .command(&run, call, &Command::RemoveFollowUp { id })
                    .map(|_| done("It will not be sent."))?
            }
        })
    }

    fn launched(&mut self, run: &RunId, call: Call<'_>) -> Result<Reply> {
        let status = self.client.status(run, Detail::Private)?;
        Ok(Reply::new(format!("Started `{}` as {run}.", status.workflow), &status)
            .handing_over(call))
    }

    fn status(&mut self, named: Option<String>, call: Call<'_>) -> Result<Reply> {
        let run = self.run(named)?;
        let status = self.client.status(&run, Detail::Private)?;
        let text = anstream::adapter::strip_str(&render::status(&status)).to_string();
        // Unless it is working on a step, a model that looks at a live run is only in its way.
        let state = self.client.store.load(&run).map(|loaded| loaded.run());
        let at_work = state.is_ok_and(|run| run.attempt().is_some_and(|attempt| attempt.briefed));
        let polling = call.caller.actor.kind == ActorType::Session
            && status.status == Status::Running
            && !at_work;
        Ok(Reply::new(if polling { format!("{text}\n{END_TURN}") } else { text }, &status))
    }

    fn change(
        &mut self,
        call: Call<'_>,
        edit: Edit,
        scope: Option<String>,
        expect: Option<u64>,
    ) -> Result<Reply> {
        let receipt = self
            .command(call, &Command::ChangeSettings { edit, scope, expect })?
            .receipt(ChangeReceipt::of)?;
        Ok(Reply::new(receipt.to_string(), &receipt))
    }

    fn command(&mut self, call: Call<'_>, command: &Command) -> Result<Committed> {
        let run = self.run(None)?;
        self.client.command(&run, call, command)
    }

    fn run(&self, named: Option<String>) -> Result<RunId> {
        let none = || {
            Error::new(Code::NotFound, "this session has no run")
                .with_hint("list the workflows, and start one")
        };
        named.map_or_else(
            || self.client.session_run(&self.session, false)?.ok_or_else(none),
            |prefix| self.client.find(&prefix),
        )
    }
}
