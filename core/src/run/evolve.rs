//! The reducer. It applies recorded facts and consults no rule, schema or template; it only refuses
//! a fact that cannot follow from those before it.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::log::fact::{Change, Creation, Fact, Pause, PauseCause, TurnEnd};
use crate::log::{ActorType, Event, Record, Values, chain};
use crate::run::{ActivePause, Ended, Frame, Outbox, Position, Run};
use crate::{Error, Result};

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
            position: Position::Start,
            standing_routes: Vec::new(),
            invocations: BTreeMap::new(),
            attempts: 0,
            steps: 0,
            effects: id.clone(),
            crashes: 0,
            restart_point: None,
            job_in_doubt: false,
            pause: None,
            ended: None,
            outbox: Outbox::default(),
            refusals: 0,
            steered: false,
            launched: false,
            restarted_as: None,
        };
        if let Some(work) = &creation.progress {
            run.inherit(work.clone(), values)?;
        }
        Ok(run)
    }

    fn apply(&mut self, Record { hash, event }: &Record, values: &dyn Values) -> Result<()> {
        let by = event.actor.kind;
        match &event.fact {
            Fact::RunMoved(conversation) => {
                self.conversation = conversation.clone();
                self.mark_prompt_unsent();
            }
            Fact::FolderChanged { folder } => self.folder.clone_from(folder),
            Fact::RunLaunched { restart, run } => {
                self.launched |= by == ActorType::Session;
                if *restart {
                    self.restarted_as = Some(run.clone());
                }
            }
            Fact::Paused(pause) => self.begin_pause(pause, by),
            Fact::Resumed {} => {
                if self.pause.take().is_some_and(|pause| pause.cause == PauseCause::CrashLoop) {
                    self.crashes = 0;
                }
            }
            Fact::FollowUpRemoved { id } => self.outbox.remove_follow_up(id)?,
            Fact::MessageQueued { message, subject } => {
                self.outbox.queue(*message, subject.clone())?;
                self.count_message(subject)?;
            }
            Fact::MessageClaimed { message } => self.outbox.claim(*message)?,
            Fact::MessageSent { message, turn } => {
                let subject = self.outbox.sent(*message, *turn)?;
                self.mark_prompt_sent(&subject);
            }
            Fact::MessageReleased { message } => self.outbox.release(*message)?,
            Fact::MessageDoubted { message } => self.outbox.doubt(*message)?,
            Fact::MessageSkipped { message } => self.outbox.skip(*message)?,
            Fact::TurnEnded { end, message } => {
                self.outbox.end_turn(*message, *end)?;
                if *end != TurnEnd::Settled {
                    self.mark_prompt_unsent();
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
                self.outbox.end_run(ending, self.agent().keeps_transcript);
                self.pause = None;
                self.ended = Some(Ended { ending: ending.clone(), by, hash: *hash, at: event.at });
            }
            Fact::SettingsChanged(change) => {
                self.apply_change(change)?;
                self.steered |= by != ActorType::Session;
            }
            Fact::OwnerDied {} => self.crashes += 1,
            Fact::ChangeRefused { .. } => self.refusals += 1,
            Fact::StepStarted { step, task } => self.start_step(step, task, values)?,
            Fact::StepFinished(finish) => self.finish_step(finish, by)?,
            Fact::StepStopped { cause, step, uncertain } => {
                self.stop_step(step, *cause, *uncertain, by)?
            }
            Fact::StepSuspended { active, attempt, crashed } => {
                self.suspend_step(*attempt, *active, *crashed)?
            }
            Fact::StepRetried { attempt } => self.retry_step(*attempt)?,
            Fact::ProgressReported { attempt, data, key } => {
                self.attempt_mut(*attempt)?.progress.insert(key.clone(), data.clone());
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

    fn apply_change(&mut self, change: &Change) -> Result<()> {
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
        scope.change = change.change;
        scope.hash = change.after;
        Ok(())
    }

    /// A pause that the model may lift never replaces one that it may not.
    fn begin_pause(&mut self, Pause { cause, detail }: &Pause, by: ActorType) {
        if self.pause.as_ref().is_none_or(ActivePause::model_may_lift) {
            self.pause = Some(ActivePause { cause: *cause, detail: detail.clone(), by });
        }
    }
}
