//! A run's messages and follow-ups, and the part of the reducer that follows them.
//!
//! A message waits, is claimed by the owner, and is then sent. If it starts a turn, it stays in flight
//! until that turn has ended.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::log::fact::{End, Ending, Presentation, Subject, TurnEnd};
use crate::log::{Actor, ActorType, FollowUpId, Payload};
use crate::time::Millis;
use crate::{Error, Result};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outbox {
    /// The number of the latest message.
    pub issued: u64,
    /// Unclaimed messages other than follow-ups, oldest first.
    pub pending: VecDeque<Message>,
    /// The one message that is claimed, or whose turn has not ended.
    pub in_flight: Option<InFlight>,
    /// In the order in which they were queued.
    pub follow_ups: Vec<FollowUp>,
    /// The state of the closing turn. It is unset until the run ends.
    pub presentation: Option<Presentation>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub number: u64,
    pub subject: Subject,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InFlight {
    pub message: Message,
    pub stage: Stage,
    /// Set once the step that the message asks for has ended.
    pub step_ended: Option<StepEnded>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// The owner is sending it.
    Claimed,
    /// A crash left nobody able to say whether it was sent. It waits to be retried or skipped.
    Doubted,
    /// It was sent, and its turn is going on.
    InTurn,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepEnded {
    /// The model ended the step itself, so it may finish its turn.
    pub by_model: bool,
    /// What was left of the step's timeout, which still bounds the turn.
    pub time_left: Option<Millis>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FollowUp {
    pub id: FollowUpId,
    /// Its place in the queue, from 1.
    pub order: u64,
    /// The number of its message.
    pub message: u64,
    pub prompt: Payload,
    pub actor: Actor,
    pub delivery: DeliveryState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DeliveryState {
    Unsent,
    Sent,
    Removed,
    Cancelled,
}

/// Where a follow-up stands.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum FollowUpState {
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

impl Outbox {
    pub fn unsent(&self) -> impl Iterator<Item = &FollowUp> {
        self.follow_ups.iter().filter(|follow_up| follow_up.delivery == DeliveryState::Unsent)
    }

    pub fn has_unsent(&self) -> bool {
        self.unsent().next().is_some()
    }

    pub fn follow_up(&self, order: u64) -> Option<&FollowUp> {
        self.follow_ups.get(usize::try_from(order).ok()?.checked_sub(1)?)
    }

    pub fn state(&self, follow_up: &FollowUp) -> FollowUpState {
        match (follow_up.delivery, self.presentation) {
            (DeliveryState::Sent, _) => FollowUpState::Sent,
            (DeliveryState::Removed, _) => FollowUpState::Removed,
            (DeliveryState::Cancelled, _) => FollowUpState::Cancelled,
            (DeliveryState::Unsent, None) => FollowUpState::Queued,
            (DeliveryState::Unsent, Some(Presentation::Pending)) => {
                FollowUpState::PendingPresentation
            }
            (DeliveryState::Unsent, Some(_)) => FollowUpState::Ready,
        }
    }

    /// The message in flight, unless it is in doubt.
    pub fn being_delivered(&self) -> Option<&InFlight> {
        self.in_flight.as_ref().filter(|in_flight| in_flight.stage != Stage::Doubted)
    }

    /// The message whose turn is going on.
    pub fn turn(&self) -> Option<&InFlight> {
        self.in_flight.as_ref().filter(|in_flight| in_flight.stage == Stage::InTurn)
    }

    /// The number of the message that is in doubt.
    pub fn doubted(&self) -> Option<u64> {
        let in_flight = self.in_flight.as_ref()?;
        (in_flight.stage == Stage::Doubted).then_some(in_flight.message.number)
    }

    /// The message with this number, if it is in flight at this stage.
    pub fn in_flight_at(&self, number: u64, stage: Stage) -> Option<&InFlight> {
        let in_flight = self.in_flight.as_ref()?;
        (in_flight.message.number == number && in_flight.stage == stage).then_some(in_flight)
    }

    /// A message that is not in flight and has not been sent. A follow-up counts even when removed,
    /// because evidence that it was sent may still turn up.
    pub fn waiting(&self, number: u64) -> Option<Message> {
        if let Some(message) = self.pending.iter().find(|message| message.number == number) {
            return Some(message.clone());
        }
        let follow_up = self.follow_ups.iter().find(|follow_up| follow_up.message == number)?;
        (follow_up.delivery != DeliveryState::Sent).then(|| follow_up.as_message())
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
        let expected = self.follow_ups.len() as u64 + 1;
        if order != expected {
            return Err(Error::mismatch("its order number", expected, order));
        }
        self.follow_ups.push(FollowUp {
            id: id.clone(),
            order,
            message,
            prompt: prompt.clone(),
            actor: actor.clone(),
            delivery: DeliveryState::Unsent,
        });
        Ok(())
    }

    pub(super) fn remove_follow_up(&mut self, id: &FollowUpId) -> Result<()> {
        for follow_up in &mut self.follow_ups {
            if follow_up.id == *id && follow_up.delivery == DeliveryState::Unsent {
                follow_up.delivery = DeliveryState::Removed;
                return Ok(());
            }
        }
        Err(Error::corrupt(format!("{id} is not unsent")))
    }

    pub(super) fn claim(&mut self, number: u64) -> Result<()> {
        let (None, Some(message)) = (&self.in_flight, self.waiting(number)) else {
            return Err(misplaced(number, "claimed"));
        };
        self.pending.retain(|other| other.number != number);
        self.in_flight = Some(InFlight { message, stage: Stage::Claimed, step_ended: None });
        Ok(())
    }

    /// Evidence can also arrive late, for a message whose claim was released.
    pub(super) fn sent(&mut self, number: u64, starts_turn: bool) -> Result<Subject> {
        if self.in_flight.is_none() {
            self.claim(number)?;
        }
        let in_flight = self.take_in_flight(number, &[Stage::Claimed], "sent")?;
        let subject = in_flight.message.subject.clone();
        if starts_turn {
            self.record_outcome(&subject, DeliveryState::Sent, Presentation::Pending);
            self.in_flight = Some(InFlight { stage: Stage::InTurn, ..in_flight });
        } else {
            self.record_outcome(&subject, DeliveryState::Sent, Presentation::NotNeeded);
        }
        Ok(subject)
    }

    pub(super) fn release(&mut self, number: u64) -> Result<()> {
        let InFlight { message, step_ended, .. } =
            self.take_in_flight(number, &[Stage::Claimed, Stage::Doubted], "released")?;
        // A follow-up waits in its own list, and nothing asks for a step that has ended.
        let is_follow_up = matches!(message.subject, Subject::FollowUp { .. });
        if !is_follow_up && step_ended.is_none() {
            self.pending.push_front(message);
        }
        Ok(())
    }

    pub(super) fn doubt(&mut self, number: u64) -> Result<()> {
        let in_flight = self.take_in_flight(number, &[Stage::Claimed], "doubted")?;
        self.in_flight = Some(InFlight { stage: Stage::Doubted, ..in_flight });
        Ok(())
    }

    pub(super) fn skip(&mut self, number: u64) -> Result<()> {
        let subject = self.take_in_flight(number, &[Stage::Doubted], "skipped")?.message.subject;
        self.record_outcome(&subject, DeliveryState::Removed, Presentation::Unavailable);
        Ok(())
    }

    pub(super) fn end_turn(&mut self, number: u64, end: TurnEnd) -> Result<()> {
        let subject = self.take_in_flight(number, &[Stage::InTurn], "ended")?.message.subject;
        let presentation =
            if end == TurnEnd::Settled { Presentation::Settled } else { Presentation::Unavailable };
        self.record_outcome(&subject, DeliveryState::Sent, presentation);
        Ok(())
    }

    /// Cancels the messages that ask for an attempt which has ended.
    pub(super) fn end_attempt(&mut self, attempt: u64, by: ActorType, time_left: Option<Millis>) {
        self.pending.retain(|message| message.subject.attempt() != Some(attempt));
        if let Some(in_flight) = &mut self.in_flight
            && in_flight.message.subject.attempt() == Some(attempt)
        {
            in_flight.step_ended =
                Some(StepEnded { by_model: by == ActorType::Session, time_left });
        }
    }

    /// Only a run that completed sends its follow-ups, and a cancelled run sends nothing more at all.
    /// An agent that keeps a transcript still reports what became of the message in flight.
    pub(super) fn end_run(&mut self, ending: &Ending, keeps_transcript: bool) {
        self.presentation = Some(ending.presentation);
        if ending.status != End::Completed {
            for follow_up in &mut self.follow_ups {
                if follow_up.delivery == DeliveryState::Unsent {
                    follow_up.delivery = DeliveryState::Cancelled;
                }
            }
        }
        if ending.status == End::Cancelled {
            self.pending.clear();
            if !keeps_transcript {
                self.in_flight = None;
            }
        }
    }

    fn issue(&mut self, number: u64) -> Result<()> {
        self.issued += 1;
        if number != self.issued {
            return Err(Error::mismatch("its message number", self.issued, number));
        }
        Ok(())
    }

    /// The message must be in flight at one of these `stages`, or it cannot be what `verb` says.
    fn take_in_flight(&mut self, number: u64, stages: &[Stage], verb: &str) -> Result<InFlight> {
        self.in_flight
            .take_if(|in_flight| {
                in_flight.message.number == number && stages.contains(&in_flight.stage)
            })
            .ok_or_else(|| misplaced(number, verb))
    }

    /// Notes what became of a message: its `delivery` if it is a follow-up, and its `presentation` if
    /// it is the closing message.
    fn record_outcome(
        &mut self,
        subject: &Subject,
        delivery: DeliveryState,
        presentation: Presentation,
    ) {
        match subject {
            Subject::FollowUp { order } => {
                if let Some(follow_up) =
                    self.follow_ups.iter_mut().find(|follow_up| follow_up.order == *order)
                {
                    follow_up.delivery = delivery;
                }
            }
            Subject::Closing => self.presentation = Some(presentation),
            _ => {}
        }
    }
}

impl InFlight {
    /// A turn is no longer wanted once someone other than the model has ended its step.
    pub fn is_wanted(&self) -> bool {
        self.step_ended.as_ref().is_none_or(|ended| ended.by_model)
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
