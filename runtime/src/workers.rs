//! Carries out a driver's effects with real processes and hosts, and reports what happens.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use midrun_core::decision::{Job, ShellWork, Work};
use midrun_core::duty::JobEnd;
use midrun_core::fact::{Host, TurnEnd};
use midrun_core::id::MessageId;
use midrun_core::limits;
use midrun_core::message::Outgoing;
use midrun_core::run::Run;
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::JoinSet;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::action::{ActionCall, Progress};
use crate::console::Console;
use crate::driver::{Effect, Report};
use crate::owner::{Setup, Sight};
use crate::process::{Echo, Nursery, Program};

/// Set for some children only, so a value from an enclosing run must not show through.
const PER_CHILD: [&str; 4] =
    ["MIDRUN_EFFECT_KEY", "MIDRUN_MESSAGE_KIND", "MIDRUN_NODE", "MIDRUN_REQUEST"];

pub struct Workers {
    setup: Setup,
    db: PathBuf,
    nursery: Arc<Nursery>,
    console: Console,
    reports: UnboundedSender<Report>,
    tasks: JoinSet<()>,
    /// Cancelled when the owner leaves.
    leaving: CancellationToken,
    job: CancellationToken,
    turn: CancellationToken,
    /// Dropping it calls the alarm off.
    alarm: Option<DropGuard>,
}

impl Workers {
    pub fn new(
        setup: Setup,
        db: PathBuf,
        nursery: Nursery,
        console: Console,
        reports: UnboundedSender<Report>,
        park: &CancellationToken,
    ) -> Self {
        Self {
            setup,
            db,
            nursery: Arc::new(nursery),
            console,
            reports,
            tasks: JoinSet::new(),
            leaving: park.child_token(),
            job: CancellationToken::new(),
            turn: CancellationToken::new(),
            alarm: None,
        }
    }

    /// Stops the job and the `turn` that are running now at this moment, unless the alarm is set again.
    pub fn set_alarm(&mut self, at: Option<Instant>, turn: Option<MessageId>) {
        self.alarm = at.map(|at| {
            let called_off = self.leaving.child_token();
            let guard = called_off.clone().drop_guard();
            let (running, report) = ([self.job.clone(), self.turn.clone()], self.reporter());
            let (link, console) = (self.setup.link.clone(), self.console.clone());
            self.tasks.spawn(async move {
                if called_off
                    .run_until_cancelled(tokio::time::sleep_until(at.into()))
                    .await
                    .is_some()
                {
                    report(Report::TimeUp);
                    running.iter().for_each(CancellationToken::cancel);
                    if let Some((link, turn)) = link.zip(turn) {
                        console.queue(None, move || (link.effects)(Effect::Abort(turn)));
                    }
                }
            });
            guard
        });
    }

    /// `run` finds the state of the run that an effect is for.
    pub fn carry_out<'a>(
        &mut self,
        effect: Effect,
        run: impl Fn(&midrun_core::id::RunId) -> &'a Run,
    ) {
        while self.tasks.try_join_next().is_some() {}
        match (effect, &self.setup.link) {
            (Effect::Start(job), _) => self.start(run(&job.run), *job),
            (Effect::StopJob, _) => self.job.cancel(),
            (effect, Some(link)) => {
                let relay = link.effects.clone();
                self.console.queue(None, move || relay(effect));
            }
            (Effect::Send(message), None) => self.send(run(&message.run), message),
            (Effect::Abort(_), None) => self.turn.cancel(),
            (Effect::Look(_), None) => unreachable!("only a connected agent has a transcript"),
        }
    }

    /// Stops every child. What they would have reported is dropped, as in a crash.
    pub async fn stop(&mut self) {
        self.leaving.cancel();
        while self.tasks.join_next().await.is_some() {}
    }

    fn start(&mut self, run: &Run, Job { run: id, step, effect_key, work }: Job) {
        self.job = self.leaving.child_token();
        let (stop, report) = (self.job.clone(), self.reporter());
        match work {
            Work::Shell(ShellWork { argv, script_file, env, stdin, cwd, stdout_bytes }) => {
                let request = run.request(&step).to_string();
                let own = [
                    ("MIDRUN_EFFECT_KEY", effect_key),
                    ("MIDRUN_NODE", step.node.to_string()),
                    ("MIDRUN_REQUEST", request),
                ];
                let env = self.environment(
                    run,
                    env.into_iter().chain(own.map(|(name, value)| (name.into(), value))),
                );
                let program = Program {
                    argv,
                    script_file,
                    env,
                    cwd: Path::new(&run.folder).join(cwd),
                    stdin,
                    stdout_bytes,
                };
                let (nursery, echo) = (self.nursery.clone(), self.echo());
                self.tasks.spawn(async move {
                    let ended = nursery.run(program, &stop, || {}, &echo).await;
                    report(Report::JobEnded(ended.map_or_else(
                        |error| JobEnd::Failed(error.message().into()),
                        JobEnd::Exited,
                    )));
                });
            }
            Work::Action { call, input, settings } => {
                let actions = self
                    .setup
                    .actions
                    .clone()
                    .expect("the driver starts only the actions that it has");
                let progress = Progress::new(self.reports.clone());
                let context = ActionCall {
                    run: id,
                    step,
                    effect_key,
                    input,
                    settings,
                    cancelled: stop,
                    progress,
                };
                self.tasks.spawn(async move {
                    report(Report::JobEnded(actions.call(&call, context).await))
                });
            }
        }
    }

    fn send(&mut self, run: &Run, message: Outgoing) {
        let (id, report) = (message.id.clone(), self.reporter());
        let observer = self.setup.observer.clone();
        let unsent = |id: MessageId, problem: String| Report::Unsent { id, problem: Some(problem) };
        let (Host::Command(agent), true) = (&run.conversation.host, message.starts_turn) else {
            return self.console.queue(None, move || {
                report(match observer(Sight::Message(&message)) {
                    Ok(()) => Report::Sent(id),
                    Err(error) => unsent(id, format!("the message could not be printed: {error}")),
                });
            });
        };
        let shown = message.clone();
        self.console.queue(None, move || drop(observer(Sight::Turn(&shown))));
        let variables = [
            ("MIDRUN_MESSAGE_KIND", Some(message.kind.to_string())),
            ("MIDRUN_NODE", message.node.map(|node| node.to_string())),
            ("MIDRUN_REQUEST", message.request.map(|request| request.to_string())),
        ];
        let program = Program {
            argv: ["sh", "-c", agent].map(str::to_owned).into(),
            script_file: None,
            env: self.environment(
                run,
                variables.into_iter().filter_map(|(name, value)| Some((name.into(), value?))),
            ),
            cwd: agent_folder(run),
            stdin: message.text,
            // A reply that is cut is still over the limit, and so is refused, not taken for whole.
            stdout_bytes: 2 * limits::OUTPUT.max,
        };
        self.turn = self.leaving.child_token();
        let (stop, nursery, echo) = (self.turn.clone(), self.nursery.clone(), self.echo());
        self.tasks.spawn(async move {
            let exit =
                match nursery.run(program, &stop, || report(Report::Sent(id.clone())), &echo).await
                {
                    Ok(exit) => exit,
                    Err(error) => return report(unsent(id, error.message().into())),
                };
            let (end, text) = match exit.code {
                _ if stop.is_cancelled() => (TurnEnd::Aborted, String::new()),
                0 => (TurnEnd::Settled, exit.stdout),
                _ => (TurnEnd::Error, exit.describe()),
            };
            report(Report::TurnEnded { id, end, text, stderr: exit.stderr });
        });
    }

    fn environment(
        &self,
        run: &Run,
        own: impl Iterator<Item = (String, String)>,
    ) -> Vec<(String, Option<OsString>)> {
        let mut variables: Vec<_> = PER_CHILD.map(|name| (name.to_owned(), None)).into();
        variables.extend(self.setup.path.clone().map(|path| ("PATH".into(), Some(path))));
        variables.extend(own.map(|(name, value)| (name, Some(value.into()))));
        let session = run.conversation.session.as_str();
        let fixed = [
            ("MIDRUN_DB", self.db.as_os_str()),
            ("MIDRUN_RUN", run.id.as_str().as_ref()),
            ("MIDRUN_SESSION", session.as_ref()),
        ];
        variables.extend(fixed.map(|(name, value)| (name.into(), Some(value.into()))));
        variables
    }

    fn reporter(&self) -> impl Fn(Report) + use<> {
        let (reports, leaving) = (self.reports.clone(), self.leaving.clone());
        // That a message went out stays true however its turn ends.
        move |report| {
            drop(
                (!leaving.is_cancelled() || matches!(report, Report::Sent(_)))
                    .then(|| reports.send(report)),
            )
        }
    }

    fn echo(&self) -> Echo {
        Echo { console: self.console.clone(), observer: self.setup.observer.clone() }
    }
}

/// Where an agent command starts. Messages after the run go where its last step went, unless the
/// workflow has since removed that folder.
fn agent_folder(run: &Run) -> PathBuf {
    let folder = Path::new(&run.folder).join(&run.agent_cwd);
    if run.ended.is_some() && !folder.is_dir() { run.folder.clone().into() } else { folder }
}
