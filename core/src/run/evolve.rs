//! The reducer. It applies recorded facts and consults no rule, schema or template; it only refuses
//! a fact that cannot follow from those before it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Cursor, Ended, Frame, Held, Outbox, Run};
use crate::actor::ActorType;
use crate::event::{Event, Record};
use crate::fact::{Change, Creation, Fact, Hold, HoldCause, Host, Place, Progress, TurnEnd};
use crate::payload::Values;
use crate::{Error, Result, chain};

impl Run {
    /// The state after a stream's first event.
    pub fn begin(record: &Record, values: &dyn Values) -> Result<Self> {
        let Event { stream, number, fact, .. } = &record.event;
        match fact {
            Fact::RunCreated(creation) => Self::create(&record.event, creation, values),
            other => Err(Error::mismatch("its type", "run-created", other.kind())),
        }
        .map_err(|error| chain::at(error, stream, *number))
    }

    /// Moves the state past one more event. After an error the state is of no use.
    pub fn evolve(&mut self, record: &Record, values: &dyn Values) -> Result<()> {
        self.apply(record, values).map_err(|error| chain::at(error, &self.id, record.event.number))
    }

    fn create(event: &Event, creation: &Creation, values: &dyn Values) -> Result<Self> {
        let id = &event.stream;
        let root = Frame::new(None, 1, creation.input.clone());
        let mut run = Self {
            id: id.clone(),
            workflow: creation.workflow.clone(),
            definition: creation.definition,
            folder: creation.folder.clone(),
            agent_cwd: String::new(),
            conversation: creation.conversation.clone(),
            origin: creation.origin.clone(),
            created: event.at,
            rules: creation.rules.unwrap_or(1),
            frames: vec![root.with_settings(id, creation.settings, values)?],
            cursor: Cursor::At(Place::Start),
            choices: vec![],
            invocations: BTreeMap::new(),
            attempts: 0,
            steps: 0,
            effects: id.clone(),
            crashes: 0,
            setback: None,
            in_doubt: false,
            hold: None,
            ended: None,
            outbox: Outbox::default(),
            refusals: 0,
            steered: false,
            launched: false,
            restarted_as: None,
        };
        if let Some(progress) = &creation.progress {
            run.inherit(progress.clone(), values)?;
        }
        Ok(run)
    }

    fn inherit(&mut self, progress: Progress, values: &dyn Values) -> Result<()> {
        self.frames[0].nodes = progress.nodes;
        for include in progress.includes {
            let frame = Frame::new(Some(include.step), include.invocation, include.input);
            let frame = frame.with_settings(&self.id, include.settings, values)?;
            self.frames.push(Frame { cwd: include.cwd, nodes: include.nodes, ..frame });
        }
        self.in_doubt = matches!(progress.place, Place::Uncertain(_));
        self.cursor = Cursor::At(progress.place);
        self.choices = progress.choices;
        self.invocations = progress.invocations;
        self.attempts = progress.attempts;
        self.effects = progress.effects;
        self.agent_cwd = progress.cwd;
        Ok(())
    }

    fn apply(&mut self, Record { hash, event }: &Record, values: &dyn Values) -> Result<()> {
        let by = event.actor.kind;
        match &event.fact {
            Fact::RunMoved(conversation) => {
                self.conversation = conversation.clone();
                self.unbrief();
            }
            Fact::FolderChanged { folder } => self.folder.clone_from(folder),
            Fact::RunLaunched { restart, run } => {
                self.launched |= by == ActorType::Session;
                if *restart {
                    self.restarted_as = Some(run.clone());
                }
            }
            Fact::Paused(hold) => self.pause(hold, by),
            Fact::Resumed {} => {
                if self.hold.take().is_some_and(|held| held.hold.cause == HoldCause::CrashLoop) {
                    self.crashes = 0;
                }
            }
            Fact::FollowUpRemoved { id } => self.outbox.remove_follow_up(id)?,
            Fact::MessageQueued { message, subject } => {
                self.outbox.queue(*message, subject.clone())?;
                self.ask(subject)?;
            }
            Fact::MessageClaimed { message } => self.outbox.claim(*message)?,
            Fact::MessageSent { message, turn } => {
                let subject = self.outbox.sent(*message, *turn)?;
                self.brief(&subject);
            }
            Fact::MessageReleased { message } => self.outbox.release(*message)?,
            Fact::MessageDoubted { message } => self.outbox.doubt(*message)?,
            Fact::MessageSkipped { message } => self.outbox.skip(*message)?,
            Fact::TurnEnded { end, message } => {
                self.outbox.end_turn(*message, *end)?;
                if *end != TurnEnd::Settled {
                    self.unbrief();
                }
            }

            // Nothing below can happen to a run that has ended.
            fact if self.ended.is_some() => {
                return Err(Error::corrupt(format!("{} follows the end of the run", fact.kind())));
            }
            Fact::RunEnded(ending) => {
                if let Some(attempt) = self.attempt() {
                    return Err(Error::corrupt(format!(
                        "the run ends during `{}`",
                        attempt.step.node
                    )));
                }
                self.outbox.end_run(ending, self.conversation.host == Host::Connected);
                self.hold = None;
                self.ended = Some(Ended { ending: ending.clone(), by, hash: *hash, at: event.at });
            }
            Fact::SettingsChanged(change) => {
                self.change(change)?;
                self.steered |= by != ActorType::Session;
            }
            Fact::OwnerDied {} => self.crashes += 1,
            Fact::ChangeRefused { .. } => self.refusals += 1,
            Fact::StepStarted { step, task } => self.start(step, task, values)?,
            Fact::StepFinished(finish) => self.finish(finish, by)?,
            Fact::StepStopped { cause, step, uncertain } => {
                self.stop(step, *cause, *uncertain, by)?
            }
            Fact::StepSuspended { active, attempt, crashed } => {
                self.suspend(*attempt, *active, *crashed)?
            }
            Fact::StepRetried { attempt } => self.retry(*attempt)?,
            Fact::ProgressReported { attempt, data, key } => {
                self.active(*attempt)?.progress.insert(key.clone(), data.clone());
            }
            Fact::FollowUpQueued { id, message, order, prompt } => {
                self.outbox.queue_follow_up(id, *message, *order, prompt, &event.actor)?;
            }
            fact @ (Fact::RunCreated(_)
            | Fact::RunIndexed { .. }
            | Fact::RunAbandoned { .. }
            | Fact::RunPruned { .. }) => {
                return Err(Error::corrupt(format!("{} has no place here", fact.kind())));
            }
        }
        Ok(())
    }

    fn change(&mut self, change: &Change) -> Result<()> {
        let mut scopes = self.frames.iter_mut().filter_map(|frame| frame.scope.as_mut());
        let scope = scopes
            .find(|scope| scope.id == change.scope)
            .ok_or_else(|| Error::corrupt(format!("{} is not open", change.scope)))?;
        if change.change != scope.change + 1 {
            return Err(Error::mismatch("its change number", scope.change + 1, change.change));
        }
        if change.before != scope.hash {
            return Err(Error::mismatch("the settings hash before it", scope.hash, change.before));
        }
        change.patch.replay(Arc::make_mut(&mut scope.value))?;
        (scope.change, scope.hash) = (change.change, change.after);
        Ok(())
    }

    /// A hold that the model may lift never replaces one that it may not.
    fn pause(&mut self, hold: &Hold, by: ActorType) {
        if self.hold.as_ref().is_none_or(Held::yields_to_session) {
            self.hold = Some(Held { hold: hold.clone(), by });
        }
    }
}

impl Held {
    /// Whether the model may resume: it paused the run itself, or nobody chose to stop it.
    pub fn yields_to_session(&self) -> bool {
        match self.hold.cause {
            HoldCause::Requested => self.by == ActorType::Session,
            HoldCause::ProviderError | HoldCause::MissingFolder => true,
            HoldCause::Aborted | HoldCause::TurnLost | HoldCause::CrashLoop => false,
        }
    }
}
