//! Reads the agent's frames. Its reports go to the owner, and its calls are answered here.

use midrun::{Code, Error, Result, StatusView};
use midrun_app::App;
use midrun_app::tool::{Action, ToolHandler, ToolReply};
use midrun_core::decide::{Call, Caller, Evidence, Proposal};
use midrun_core::log::fact::Host;
use midrun_core::log::{ActorType, IdempotencyKey, Proof, SessionId};
use midrun_projections::Detail;
use midrun_runtime::driver::Report;

use super::ownership::OwnerHandle;
use super::protocol::{Frames, Inbound, Outbound, send, send_error};
use super::{completion, slash};
use crate::hints;
use crate::surface::CurrentFolder;
use crate::text::clean;

pub struct Calls {
    pub app: App,
    pub session: SessionId,
    pub evidence: Evidence,
    /// A model or a step started this host, so its session has another owner.
    pub is_guest: bool,
    pub owner: OwnerHandle,
}

impl Calls {
    pub fn listen(mut self, frames: Frames) {
        for frame in frames {
            match frame {
                Ok(frame) => self.handle_frame(frame),
                Err(error) => send_error(error),
            }
        }
    }

    fn handle_frame(&mut self, frame: Inbound) {
        match frame {
            Inbound::Hello { .. } => send_error(Error::new(Code::Usage, "`hello` is sent once")),
            Inbound::Idle { idle } => self.owner.report(Report::Idle(idle)),
            Inbound::Sent { message } => self.owner.report(Report::Sent(message)),
            Inbound::Unsent { message, problem } => {
                self.owner.report(Report::Unsent { id: message, problem })
            }
            Inbound::Turn { message, end, text } => {
                self.owner.report(Report::TurnEnded {
                    id: message,
                    end,
                    text,
                    stderr: String::new(),
                });
            }
            Inbound::Tool { call, key, arguments } => {
                answer(call, self.tool(key.as_ref(), &arguments))
            }
            Inbound::Command { call, text, human } => {
                answer(call, self.slash_command(&text, human).map_err(hints::for_command_line));
            }
            Inbound::Complete { call, text } => {
                let completions = completion::complete(&text, &mut self.app, &self.session);
                answer(call, Ok(ToolReply::new("", &completions)));
            }
            Inbound::Busy { call } => {
                let is_busy =
                    self.app.is_moving(&self.session).map(|moves| moves && self.owner.can_work());
                answer(call, is_busy.map(|is_busy| ToolReply::new("", &is_busy)));
            }
        }
    }

    fn tool(&mut self, key: Option<&IdempotencyKey>, arguments: &str) -> Result<ToolReply> {
        let model = Evidence { session: Some(self.session.clone()), ..self.evidence.clone() };
        let because = "it is the model's tool call".into();
        let caller = Caller { because, ..Caller::classify(&model, "tool") };
        self.perform_for_chat(Action::parse(arguments)?, caller.keyed_call(key))
    }

    fn slash_command(&mut self, text: &str, was_typed: bool) -> Result<ToolReply> {
        // Signs of a model still come first, so a model's host cannot vouch for a person.
        let controller = self.evidence.controller.clone().unwrap_or("host".into());
        let evidence = Evidence {
            person: was_typed.then_some(Proof::Confirmed),
            controller: if was_typed { None } else { Some(controller) },
            ..self.evidence.clone()
        };
        let mut caller = Caller::classify(&evidence, "slash-command");
        if caller.actor.kind == ActorType::Controller && !caller.actor.is_model() {
            caller.because = "nothing shows that a person typed the command".into();
        }
        let action = slash::parse(text, || self.current_status())?;
        self.perform_for_chat(action, caller.call())
    }

    /// If only a person may do it, the refusal says what they would type, in the chat or at a terminal.
    fn perform_for_chat(&mut self, action: Action, call: Call<'_>) -> Result<ToolReply> {
        let words = slash::words(&action);
        let refusal = match self.handler().perform(action, call) {
            Err(refusal) if refusal.is_for_person() && !words.is_empty() => refusal,
            result => return result,
        };
        if let Some(proposal) = Proposal::carried_by(&refusal) {
            let run = ["--run".into(), proposal.statement.run.short().into()];
            let refusal = refusal.with_hint("this chat cannot ask for a passphrase");
            return Err(hints::at_terminal(refusal, &[&words[..], &run].concat()));
        }
        let hint = format!("{}. A person can type: /workflow {}", refusal.hint(), words.join(" "));
        Err(refusal.with_hint(hint))
    }

    fn current_status(&mut self) -> Result<StatusView> {
        let run = self.handler().run(None)?;
        self.app.status(&run, Detail::Private)
    }

    fn handler(&mut self) -> ToolHandler<'_> {
        ToolHandler {
            app: &mut self.app,
            surface: &CurrentFolder,
            session: &self.session,
            // A guest's run keeps the agent command of the run that it was started from.
            host: if self.is_guest { None } else { Some(Host::Connected) },
        }
    }
}

fn answer(call: u64, reply: Result<ToolReply>) {
    send(&match reply {
        Ok(ToolReply { text, value, end_turn }) => {
            Outbound::Result { call, text: clean(&text).into(), value, end_turn }
        }
        Err(error) => Outbound::Refusal { call, error },
    });
}
