//! An agent that is a shell command. It is run once for each turn, with the message on its stdin.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use midrun_core::decide::Exit;
use midrun_core::limits;
use midrun_core::log::MessageId;
use midrun_core::log::fact::TurnEnd;
use midrun_core::message::Outgoing;
use midrun_core::run::Run;

use crate::OwnerEvent;
use crate::agent::Agent;
use crate::driver::Report;
use crate::process::Program;
use crate::resources::{Resources, Stopper};
use crate::step_secrets::StepSecrets;

pub struct CommandAgent {
    pub resources: Arc<Resources>,
    pub command: String,
}

impl Agent for CommandAgent {
    fn send(&self, run: &Run, message: Outgoing, secrets: StepSecrets) -> Stopper {
        let id = message.id.clone();
        let program = self.program(run, &message, secrets);
        self.resources.console.queue(None, move |observer| {
            let _ = observer(OwnerEvent::Turn(&message));
        });
        let (stop, stopper) = self.resources.stop_token();
        let resources = self.resources.clone();
        self.resources.tasks.spawn(async move {
            let started = || resources.report(Report::Sent(id.clone()));
            let report = match resources.supervisor.run(program, &stop, started).await {
                Ok(exit) => turn_ended(id, exit, stop.is_cancelled()),
                Err(error) => Report::Unsent { id, problem: Some(error.message().into()) },
            };
            resources.report(report);
        });
        stopper
    }
}

impl CommandAgent {
    fn program(&self, run: &Run, message: &Outgoing, secrets: StepSecrets) -> Program {
        let mut own = BTreeMap::from([("MIDRUN_MESSAGE_KIND".into(), message.kind.to_string())]);
        if let Some(node) = &message.node {
            own.insert("MIDRUN_NODE".into(), node.to_string());
        }
        if let Some(request) = &message.request {
            own.insert("MIDRUN_REQUEST".into(), request.to_string());
        }
        Program {
            argv: vec!["sh".into(), "-c".into(), self.command.clone()],
            script_file: None,
            variables: self.resources.child_variables(run, own, secrets.withheld),
            masked: secrets.masked,
            cwd: folder(run),
            stdin: message.text.clone(),
            // A reply that is cut is still over the limit, and so is refused, not taken for whole.
            stdout_bytes: 2 * limits::OUTPUT.max,
        }
    }
}

fn turn_ended(id: MessageId, exit: Exit, was_stopped: bool) -> Report {
    let (end, text) = if was_stopped {
        (TurnEnd::Aborted, String::new())
    } else if exit.code == 0 {
        (TurnEnd::Settled, exit.stdout)
    } else {
        (TurnEnd::Error, exit.describe())
    };
    Report::TurnEnded { id, end, text, stderr: exit.stderr }
}

/// Where an agent command starts. Messages after the run go where its last step went, unless the
/// workflow has since removed that folder.
fn folder(run: &Run) -> PathBuf {
    let folder = Path::new(&run.folder).join(&run.agent_cwd);
    if run.ended.is_some() && !folder.is_dir() { run.folder.clone().into() } else { folder }
}
