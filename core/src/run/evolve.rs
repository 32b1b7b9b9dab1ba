//! The reducer. It applies recorded facts and consults no rule, schema or template; it only refuses
//! a fact that cannot follow from those before it.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::log::fact::{
    Change, Conversation, Creation, Fact, Pause, PauseCause, TurnEnd, Unvetted,
};
use crate::log::{Actor, ActorType, Event, Record, Values, chain};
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
        let restart = creation.origin.as_ref().filter(|origin| origin.restart);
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
            starter: restart
                .and_then(|origin| origin.starter.as_ref())
                .unwrap_or(&event.actor)
                .clone(),
            starting_session: event
                .actor
                .session()
                .filter(|own| *own != creation.conversation.session),
            unvetted: creation.unvetted,
            signers: creation.signers.clone(),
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
            steered: restart.is_some_and(|origin| origin.steered.contains(&creation.workflow)),
            steered_include: restart.is_some_and(|origin| origin.steered_include),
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
            Fact::RunMoved(conversation) => self.move_to(conversation, &event.actor),
            Fact::FolderChanged { folder } => self.folder.clone_from(folder),
            Fact::RunLaunched { restart, run } => {
                self.launched |= by == ActorType::Session;
                if *restart {
                    self.restarted_as = Some(run.clone());
                }
            }
            Fact::Paused(pause) => self.begin_pause(pause, event),
            Fact::Resumed {} => {
                if self.pause.take().is_some_and(|pause| pause.cause == PauseCause::Untrusted) {
                    self.unvetted = Unvetted::default();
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
                self.ended = Some(Ended {
                    ending: ending.clone(),
                    by: event.actor.clone(),
                    pause: self.pause.take(),
                    hash: *hash,
                    at: event.at,
                });
            }
            Fact::SettingsChanged(change) => {
                self.apply_change(change)?;
                if !event.actor.is_model() {
                    let root = self.root().scope.as_ref();
                    self.steered_include |= root.is_none_or(|root| root.id != change.scope);
                    self.steered = true;
                }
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
            | Fact::RunPruned { .. }
            | Fact::Redacted(_)
            | Fact::DecisionStands { .. }
            | Fact::DecisionsReleased { .. }) => {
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

    fn move_to(&mut self, to: &Conversation, by: &Actor) {
        if to.host != self.conversation.host {
            self.unvetted.agent = by.is_model() && to.host.abilities().is_started_by_owner;
        }
        if to.session != self.conversation.session {
            self.starting_session = None;
        }
        self.conversation = to.clone();
        self.mark_prompt_unsent();
    }

    fn begin_pause(&mut self, pause: &Pause, event: &Event) {
        if pause.cause == PauseCause::CrashLoop {
            self.crashes = 0;
        }
        let pause = ActivePause::new(pause, event);
        self.pause = Some(match self.pause.take() {
            Some(earlier) => earlier.with_later(pause),
            None => pause,
        });
    }
}
