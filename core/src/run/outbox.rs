//! A run's messages and follow-ups, and the part of the reducer that follows them.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use std::fmt;

use crate::actor::{Actor, ActorType};
use crate::fact::{End, Ending, Presentation, Subject, TurnEnd, words};
use crate::id::FollowUpId;
use crate::payload::Payload;
use crate::time::Millis;
use crate::{Error, Result};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outbox {
    /// The number of the latest message.
    pub issued: u64,
    /// Unclaimed messages other than follow-ups, oldest first.
    pub pending: VecDeque<Message>,
    /// The one message that is claimed, or whose turn has not ended.
    pub flight: Option<Flight>,
    /// In acceptance order.
    pub follow_ups: Vec<FollowUp>,
    /// Unset until the run ends.
    pub presentation: Option<Presentation>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub number: u64,
    pub subject: Subject,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flight {
    pub message: Message,
    pub stage: Stage,
    /// Set once the step that it asks for has ended.
    pub outlived: Option<Outlived>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outlived {
    /// The model ended the step itself, so it may finish its turn.
    pub by_model: bool,
    /// What was left of the step's timeout, which still bounds the turn.
    pub time_left: Option<Millis>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FollowUp {
    pub id: FollowUpId,
    pub order: u64,
    pub message: u64,
    pub prompt: Payload,
    pub actor: Actor,
    pub fate: Fate,
}

words! {
    Stage { Claimed, Doubted, InTurn, }

    Fate { Unsent, Sent, Removed, Cancelled, }

    /// Where a follow-up stands.
    FollowUpState {
        /// The run is unfinished.
        Queued,
        /// The run completed, and its closing turn has not ended.
        PendingPresentation,
        /// It is sent when its turn comes.
        Ready,
        /// The host's evidence shows it.
        Sent,
        /// It was removed, or skipped, before it was sent.
        Removed,
        /// The run failed, timed out or was cancelled.
        Cancelled,
    }
}

impl Outbox {
    pub fn unsent(&self) -> impl Iterator<Item = &FollowUp> {
        self.follow_ups.iter().filter(|follow_up| follow_up.fate == Fate::Unsent)
    }

    pub fn follow_up(&self, order: u64) -> Option<&FollowUp> {
        self.follow_ups.get(usize::try_from(order).ok()?.checked_sub(1)?)
    }

    pub fn state(&self, follow_up: &FollowUp) -> FollowUpState {
        match (follow_up.fate, self.presentation) {
            (Fate::Sent, _) => FollowUpState::Sent,
            (Fate::Removed, _) => FollowUpState::Removed,
            (Fate::Cancelled, _) => FollowUpState::Cancelled,
            (Fate::Unsent, None) => FollowUpState::Queued,
            (Fate::Unsent, Some(Presentation::Pending)) => FollowUpState::PendingPresentation,
            (Fate::Unsent, Some(_)) => FollowUpState::Ready,
        }
    }

    /// The flight, if it is this message's and at this stage.
    pub fn flying(&self, number: u64, stage: Stage) -> Option<&Flight> {
        self.flight
            .as_ref()
            .filter(|flight| flight.message.number == number && flight.stage == stage)
    }

    /// A message that is not in flight and has not been sent. A follow-up counts even when removed,
    /// because evidence of it may still turn up.
    pub fn waiting(&self, number: u64) -> Option<Message> {
        let follow_up = || {
            let found =
                self.follow_ups.iter().find(|it| it.message == number && it.fate != Fate::Sent)?;
            Some(found.as_message())
        };
        self.pending.iter().find(|message| message.number == number).cloned().or_else(follow_up)
    }

    pub(super) fn queue(&mut self, number: u64, subject: Subject) -> Result<()> {
        self.issue(number)?;
        self.pending.push_back(Message { number, subject });
        Ok(())
    }

    pub(super) fn queue_follow_up(
        &mut self,
        id: &FollowUpId,
        message: u64,
        order: u64,
        prompt: &Payload,
        actor: &Actor,
    ) -> Result<()> {
        self.issue(message)?;
        let (id, prompt, actor) = (id.clone(), prompt.clone(), actor.clone());
        self.follow_ups.push(FollowUp { id, order, message, prompt, actor, fate: Fate::Unsent });
        match self.follow_ups.len() as u64 {
            expected if expected == order => Ok(()),
            expected => Err(Error::mismatch("its order number", expected, order)),
        }
    }

    pub(super) fn remove_follow_up(&mut self, id: &FollowUpId) -> Result<()> {
        let follow_up =
            self.follow_ups.iter_mut().find(|it| it.id == *id && it.fate == Fate::Unsent);
        follow_up.ok_or_else(|| Error::corrupt(format!("{id} is not unsent")))?.fate =
            Fate::Removed;
        Ok(())
    }

    pub(super) fn claim(&mut self, number: u64) -> Result<()> {
        let message = self.waiting(number).filter(|_| self.flight.is_none());
        let message = message.ok_or_else(|| misplaced(number, "claimed"))?;
        self.pending.retain(|other| other.number != number);
        self.flight = Some(Flight { message, stage: Stage::Claimed, outlived: None });
        Ok(())
    }

    /// Evidence can also arrive late, for a message whose claim was released.
    pub(super) fn sent(&mut self, number: u64, turn: bool) -> Result<Subject> {
        if self.flight.is_none() {
            self.claim(number)?;
        }
        let flight = self.land(number, &[Stage::Claimed], "sent")?;
        let subject = flight.message.subject.clone();
        self.settle(
            &subject,
            Fate::Sent,
            if turn { Presentation::Pending } else { Presentation::NotNeeded },
        );
        self.flight = turn.then_some(Flight { stage: Stage::InTurn, ..flight });
        Ok(subject)
    }

    pub(super) fn release(&mut self, number: u64) -> Result<()> {
        let flight = self.land(number, &[Stage::Claimed, Stage::Doubted], "released")?;
        if flight.outlived.is_none() && !matches!(flight.message.subject, Subject::FollowUp { .. })
        {
            self.pending.push_front(flight.message);
        }
        Ok(())
    }

    pub(super) fn doubt(&mut self, number: u64) -> Result<()> {
        let flight = self.land(number, &[Stage::Claimed], "doubted")?;
        self.flight = Some(Flight { stage: Stage::Doubted, ..flight });
        Ok(())
    }

    pub(super) fn skip(&mut self, number: u64) -> Result<()> {
        let flight = self.land(number, &[Stage::Doubted], "skipped")?;
        self.settle(&flight.message.subject, Fate::Removed, Presentation::Unavailable);
        Ok(())
    }

    pub(super) fn end_turn(&mut self, number: u64, end: TurnEnd) -> Result<()> {
        let flight = self.land(number, &[Stage::InTurn], "ended")?;
        let presentation =
            if end == TurnEnd::Settled { Presentation::Settled } else { Presentation::Unavailable };
        self.settle(&flight.message.subject, Fate::Sent, presentation);
        Ok(())
    }

    /// Cancels the messages that ask for an attempt which has ended.
    pub(super) fn end_attempt(&mut self, attempt: u64, by: ActorType, time_left: Option<Millis>) {
        let asks = |message: &Message| message.subject.attempt() == Some(attempt);
        self.pending.retain(|message| !asks(message));
        if let Some(flight) = self.flight.as_mut().filter(|flight| asks(&flight.message)) {
            flight.outlived = Some(Outlived { by_model: by == ActorType::Session, time_left });
        }
    }

    /// A cancelled run sends nothing more, but a host with a transcript still owes its evidence.
    pub(super) fn end_run(&mut self, ending: &Ending, transcript: bool) {
        self.presentation = Some(ending.presentation);
        if ending.status != End::Completed {
            let unsent = self.follow_ups.iter_mut().filter(|it| it.fate == Fate::Unsent);
            unsent.for_each(|follow_up| follow_up.fate = Fate::Cancelled);
        }
        if ending.status == End::Cancelled {
            self.pending.clear();
            self.flight.take_if(|_| !transcript);
        }
    }

    fn issue(&mut self, number: u64) -> Result<()> {
        self.issued += 1;
        if number == self.issued {
            Ok(())
        } else {
            Err(Error::mismatch("its message number", self.issued, number))
        }
    }

    fn land(&mut self, number: u64, stages: &[Stage], verb: &str) -> Result<Flight> {
        let flight =
            self.flight.take_if(|it| it.message.number == number && stages.contains(&it.stage));
        flight.ok_or_else(|| misplaced(number, verb))
    }

    /// Passes what became of a message on to its source.
    fn settle(&mut self, subject: &Subject, fate: Fate, presentation: Presentation) {
        match subject {
            Subject::FollowUp { order } => {
                self.follow_ups
                    .iter_mut()
                    .filter(|it| it.order == *order)
                    .for_each(|it| it.fate = fate);
            }
            Subject::Closing => self.presentation = Some(presentation),
            _ => {}
        }
    }
}

impl FollowUp {
    pub fn as_message(&self) -> Message {
        Message { number: self.message, subject: Subject::FollowUp { order: self.order } }
    }
}

fn misplaced(number: u64, verb: &str) -> Error {
    Error::corrupt(format!("message {number} cannot be {verb} here"))
}
