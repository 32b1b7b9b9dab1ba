//! A session's owner, with a simulated job and agent that carry out its effects and report to it.

use std::collections::VecDeque;

use fastrand::Rng;
use midrun_core::decide::{JobEnd, JobId};
use midrun_core::log::fact::TurnEnd;
use midrun_core::log::{MessageId, SessionId};
use midrun_core::message::{MessageKind, Outgoing};
use midrun_runtime::driver::{Activity, Effect, Report};

use super::ledger::Ledger;
use crate::plan::{Kind, Plan};
use crate::rig::Owner;

pub struct Session {
    pub id: SessionId,
    /// Its agent outlives an owner, and keeps a transcript.
    pub is_connected: bool,
    pub owner: Option<Owner>,
    /// An owner that was replaced without dying.
    pub stale_owner: Option<Owner>,
    /// What the owner has asked for, and has not been done yet.
    pub effects: VecDeque<Effect>,
    /// What has happened, and the owner has not heard of yet.
    pub reports: VecDeque<Report>,
    pub job: Option<JobId>,
    /// The jobs that have ended, or were cut off.
    pub past_jobs: Vec<JobId>,
    /// The conversation's active branch.
    pub transcript: Vec<Received>,
}

/// A message that has reached the agent.
pub struct Received {
    pub id: MessageId,
    pub turn: Turn,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Turn {
    /// The message starts none.
    None,
    Going,
    Ended(TurnEnd),
}

impl Session {
    pub fn new(id: SessionId, is_connected: bool) -> Self {
        Self {
            id,
            is_connected,
            owner: None,
            stale_owner: None,
            effects: VecDeque::new(),
            reports: VecDeque::new(),
            job: None,
            past_jobs: Vec::new(),
            transcript: Vec::new(),
        }
    }

    /// The message whose turn is going on.
    pub fn turn(&self) -> Option<&MessageId> {
        let last = self.transcript.last()?;
        if last.turn == Turn::Going { Some(&last.id) } else { None }
    }

    pub fn carry_out(&mut self, effect: Effect, plan: &Plan, ledger: &mut Ledger, rng: &mut Rng) {
        match effect {
            Effect::Start(job) => {
                assert_eq!(self.job, None, "two jobs ran at once");
                self.job = Some(job.id());
                let index = job.step.node.as_str().trim_start_matches('n').parse().unwrap();
                if plan.kind(index) == (Kind::Job { repeatable: false }) {
                    ledger.note_start(&job);
                }
            }
            Effect::Stop(Activity::Job(job)) => {
                if self.job == Some(job) {
                    self.end_job(JobEnd::Failed("stopped".into()));
                }
            }
            Effect::Stop(Activity::Turn(id)) => {
                if self.turn() == Some(&id) {
                    self.end_turn(TurnEnd::Aborted, rng);
                }
            }
            Effect::Look(id) => self.look(id),
            Effect::Send(message) => self.send(message, ledger, rng),
        }
    }

    /// A connected agent with nothing to do says that it can take a message.
    pub fn offer_to_listen(&mut self) {
        if self.is_connected && self.turn().is_none() && self.reports.is_empty() {
            self.reports.push_back(Report::Idle(true));
        }
    }

    pub fn end_job(&mut self, end: JobEnd) {
        let Some(job) = self.job.take() else { return };
        self.past_jobs.push(job.clone());
        self.reports.push_back(Report::Progress {
            job: job.clone(),
            key: "done".into(),
            data: 1.into(),
        });
        self.reports.push_back(Report::JobEnded { job, end });
    }

    pub fn end_turn(&mut self, end: TurnEnd, rng: &mut Rng) {
        if let Some(last) = self.transcript.last_mut()
            && last.turn == Turn::Going
        {
            last.turn = Turn::Ended(end);
            let reply = if rng.bool() { "1" } else { "Not yet." };
            self.reports.push_back(turn_ended(last.id.clone(), end, reply));
        }
    }

    /// A job and an agent command die with their owner. A connected agent may go on.
    pub fn lose_owner(&mut self, rng: &mut Rng) -> Option<Owner> {
        if !self.is_connected || rng.bool() {
            self.end_turn(TurnEnd::Lost, rng);
        }
        self.past_jobs.extend(self.job.take());
        self.effects.clear();
        self.reports.clear();
        self.owner.take()
    }

    /// The agent does not look for the message first, so any second copy is the owner's fault.
    fn send(&mut self, message: Outgoing, ledger: &mut Ledger, rng: &mut Rng) {
        // A connected agent's user may have begun a turn since it said that it was idle.
        if self.is_connected && (self.turn().is_some() || rng.u8(..8) == 0) {
            self.reports.push_back(Report::Unsent { id: message.id, problem: None });
            return;
        }
        assert_eq!(self.turn(), None, "a message was sent during a turn");
        // Without a transcript, a step may be asked for again and a notice shown again.
        let follows_the_run = matches!(message.kind, MessageKind::Closing | MessageKind::FollowUp);
        if self.is_connected || follows_the_run {
            ledger.note_send(&message.id);
        }
        self.reports.push_back(Report::Sent(message.id.clone()));
        let turn = if message.starts_turn { Turn::Going } else { Turn::None };
        self.transcript.push(Received { id: message.id, turn });
    }

    fn look(&mut self, id: MessageId) {
        let Some(received) = self.transcript.iter().rfind(|received| received.id == id) else {
            self.reports.push_back(Report::Unsent { id, problem: None });
            return;
        };
        self.reports.push_back(Report::Sent(id.clone()));
        if let Turn::Ended(end) = received.turn {
            self.reports.push_back(turn_ended(id, end, ""));
        }
    }
}

pub fn turn_ended(id: MessageId, end: TurnEnd, reply: &str) -> Report {
    Report::TurnEnded { id, end, text: reply.into(), stderr: String::new() }
}
