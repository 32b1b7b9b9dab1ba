//! Turns a generated request into the operation of the application that carries it out.

use midrun_core::decide::Caller;
use midrun_core::decide::command::{self, Command, Settle};
use midrun_core::decide::launch::Restart;
use midrun_core::decide::takeover::{Adoption, Resumption};
use midrun_core::log::fact::Host;
use midrun_core::log::{Actor, ActorType, Patch, Proof, RequestId, SessionId};
use midrun_core::run::Run;
use serde_json::{Value, json};

use crate::request::{Edit, Request, Scope, Who};
use crate::workflow::node_name;

/// Runs start in the first session, and each adoption moves one to the other.
pub const SESSIONS: [&str; 2] = ["chat", "second"];

/// A text that gets into settings, and from there into prompts, outputs and restarts.
pub const LEAKED: &str = "leaked-token";

pub enum Operation {
    Create { input: Value },
    Restart(Restart),
    Command(Command),
    Cancel,
    Resume(Resumption),
    Prune,
    Redact,
}

pub fn caller(who: Who, session: &SessionId) -> Caller {
    let actor = match who {
        Who::Model => Actor::new(ActorType::Session, session.as_str()),
        Who::Stranger => Actor::new(ActorType::Session, "stranger"),
        Who::Human => Actor { proof: Some(Proof::Terminal), ..Actor::new(ActorType::Human, "") },
        Who::Controller => Actor::new(ActorType::Controller, "bot"),
        Who::Agent => {
            Actor { agent: Some("AI_AGENT".into()), ..Actor::new(ActorType::Controller, "script") }
        }
    };
    Caller { actor, source: "sim".into(), because: "it was told to".into() }
}

/// A resumption that leaves the run as it is, and so only takes its session over.
pub fn takeover() -> Resumption {
    Resumption { keep_pause: true, ..Resumption::default() }
}

impl Operation {
    pub fn of(request: Request, run: &Run) -> Self {
        match request {
            Request::Start { valid: true } => Self::Create { input: json!({}) },
            Request::Start { valid: false } => Self::Create { input: json!(1) },
            Request::Restart { keep_work, requeue } => {
                Self::Restart(Restart { keep_work, requeue })
            }
            Request::Change { edit, scope, expect } => Self::Command(Command::ChangeSettings {
                edit: settings_edit(edit),
                scope: scope.map(scope_name),
                expect,
            }),
            Request::Queue { blank } => {
                let prompt = if blank { " " } else { "Next." };
                Self::Command(Command::QueueFollowUp { prompt: prompt.into() })
            }
            Request::Remove { order } => {
                Self::Command(Command::RemoveFollowUp { id: order.to_string() })
            }
            Request::Submit { valid, stale } => Self::Command(Command::Submit {
                request: request_id(run, stale),
                output: if valid { json!(1) } else { json!("one") },
            }),
            Request::Answer { yes, stale } => Self::Command(Command::Answer {
                request: request_id(run, stale),
                answer: if yes { json!("yes") } else { json!("no") },
                note: None,
            }),
            Request::Update => Self::Command(Command::Update {
                request: request_id(run, false),
                key: "done".into(),
                data: json!(1),
            }),
            Request::Pause => Self::Command(Command::Pause),
            Request::Cancel => Self::Cancel,
            Request::Resume { retry } => Self::Resume(Resumption {
                settle: retry.map(|retry| if retry { Settle::Retry } else { Settle::Skip }),
                ..Resumption::default()
            }),
            Request::ChangeFolder => {
                let folder = format!("{}moved/", run.folder);
                Self::Resume(Resumption { folder: Some(folder), ..takeover() })
            }
            Request::Move => {
                let host = match &run.conversation.host {
                    Host::Command(agent) => Host::Command(format!("{agent}.")),
                    same => same.clone(),
                };
                Self::Resume(Resumption { host: Some(host), ..takeover() })
            }
            Request::Adopt => Self::Resume(Resumption {
                adopt: Some(Adoption::Into(other_session(&run.conversation.session))),
                host: Some(run.conversation.host.clone()),
                ..Resumption::default()
            }),
            Request::Prune => Self::Prune,
            Request::Redact => Self::Redact,
        }
    }
}

fn other_session(session: &SessionId) -> SessionId {
    let [first, second] = SESSIONS;
    if session.as_str() == first { second.into() } else { first.into() }
}

/// Names the run's latest attempt or, if `stale`, the one before.
fn request_id(run: &Run, stale: bool) -> RequestId {
    let attempt = if stale { run.attempts.saturating_sub(1) } else { run.attempts };
    RequestId::new(&run.id, attempt)
}

fn scope_name(scope: Scope) -> String {
    match scope {
        Scope::Root => "root".into(),
        Scope::Mount(index) => node_name(index),
    }
}

fn settings_edit(edit: Edit) -> command::Edit {
    match edit {
        Edit::Lock(locked) => replace("/locked", &json!(locked)),
        Edit::Note => command::Edit::Assign(vec![format!("/note={LEAKED}")]),
        Edit::Unruled => replace("/unruled", &json!(1)),
        Edit::Missing => replace("/note/missing", &json!(1)),
        Edit::WrongType => replace("/locked", &json!("maybe")),
        Edit::Malformed => command::Edit::Assign(vec!["note".into()]),
    }
}

fn replace(path: &str, value: &Value) -> command::Edit {
    let patch = json!([{"op": "replace", "path": path, "value": value}]);
    command::Edit::Patch(Patch::from_value(patch).unwrap())
}
