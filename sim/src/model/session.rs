//! What a session's runs share: an owner, an agent that takes one turn at a time, and launches.

use std::collections::BTreeMap;

use super::requests::{Verdict, deny_to_model, ensure};
use super::run::{Closing, FollowUpState, Pause, Run};
use crate::plan::{Kind, Plan};
use crate::request::{Request, Who};

const AUTOMATIC_LAUNCHES: u32 = 2;

/// `Ok` says whether the request was a repeat, and `Err` is the code of its refusal.
pub type Reply = Result<bool, &'static str>;

#[derive(Clone, Debug)]
pub struct Model {
    /// Oldest first.
    pub runs: Vec<Run>,
    /// Every message that has started a turn, in order.
    pub sent: Vec<Message>,
    agent: Agent,
    owner: Owner,
    turn: Option<Turn>,
    /// The decisions in runs before this index no longer stand.
    released_before: usize,
    /// The latest run's idempotency keys.
    keys: BTreeMap<u8, KeyedRequest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    /// Messages are printed, and start no turn.
    Person,
    Command,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Message {
    /// The index of its run.
    pub run: usize,
    pub kind: TurnKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TurnKind {
    Step,
    Reminder,
    Closing,
    FollowUp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TurnEnd {
    /// The agent exits well, with a reply that fits an agent step's schema.
    ValidReply,
    InvalidReply,
    /// The agent exits with an error.
    Failure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Owner {
    /// There has been none, or the last one left in good order.
    Absent,
    Alive,
    Dead,
}

#[derive(Clone, Copy, Debug)]
struct Turn {
    message: Message,
    /// Who has submitted its step while it went on.
    submitted_by: Option<Who>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct KeyedRequest {
    who: Who,
    request: Request,
}

impl TurnKind {
    fn follows_the_run(self) -> bool {
        matches!(self, Self::Closing | Self::FollowUp)
    }
}

impl Model {
    pub fn new(plan: Plan, agent: Agent) -> Self {
        Self {
            runs: vec![Run::new(plan)],
            sent: Vec::new(),
            agent,
            owner: Owner::Absent,
            turn: None,
            released_before: 0,
            keys: BTreeMap::new(),
        }
    }

    pub fn has_owner(&self) -> bool {
        self.owner == Owner::Alive
    }

    /// Makes a request of the latest run. Only changes and follow-ups may be given keys.
    pub fn request(&mut self, who: Who, key: Option<u8>, request: Request) -> Reply {
        let keyed = KeyedRequest { who, request };
        if let Some(earlier) = key.and_then(|key| self.keys.get(&key)) {
            ensure(*earlier == keyed, "request-conflict")?;
            return Ok(true);
        }
        ensure(who != Who::Stranger, "not-permitted")?;
        let has_ended = self.runs[self.latest()].ended.is_some();
        ensure(!has_ended || self.applies_after_the_end(request), "run-finished")?;
        self.carry_out(who, request)?;
        if let Some(key) = key {
            self.keys.insert(key, keyed);
        }
        Ok(false)
    }

    /// The owner does all that it can, after taking over if there is none.
    pub fn drive(&mut self) {
        self.take_over();
        if self.owner != Owner::Alive {
            return;
        }
        // A turn is stopped if anyone but the model has submitted its step.
        self.turn.take_if(|turn| turn.submitted_by.is_some_and(|who| who != Who::Model));
        // The next step waits until the turn that submitted the last one has ended.
        let latest = self.latest();
        if self.turn_of(latest).is_none() {
            self.runs[latest].advance(self.agent == Agent::Command);
        }
        while self.turn.is_none()
            && let Some(message) = self.next_message()
        {
            self.send(message);
        }
        if !self.owner_has_reason_to_stay() {
            self.owner = Owner::Absent;
        }
    }

    /// Any owner dies, and another takes over.
    pub fn crash(&mut self) {
        if self.owner == Owner::Alive {
            self.owner = Owner::Dead;
        }
        self.take_over();
    }

    /// The job ends, if one is running.
    pub fn end_job(&mut self, succeeded: bool) {
        let latest = self.latest();
        if self.runs[latest].is_in_job() {
            self.runs[latest].finish(succeeded);
        }
    }

    /// The agent's turn ends, if one is going on.
    pub fn end_turn(&mut self, end: TurnEnd) {
        let Some(turn) = self.turn.take() else { return };
        let run = &mut self.runs[turn.message.run];
        if turn.message.kind.follows_the_run() {
            run.closing = Closing::NotDue;
            if end == TurnEnd::Failure {
                self.pause_messages(Pause::AnyoneMayLift);
            }
        } else if turn.submitted_by.is_none() {
            match end {
                TurnEnd::ValidReply => run.finish(true),
                TurnEnd::InvalidReply => run.remind_or_fail(),
                // This spends no reminder, and the step is sent again after the pause.
                TurnEnd::Failure => {
                    run.prompt.is_sent = false;
                    run.begin_pause(Pause::AnyoneMayLift);
                }
            }
        }
    }

    fn latest(&self) -> usize {
        self.runs.len() - 1
    }

    fn turn_of(&self, run: usize) -> Option<Turn> {
        self.turn.filter(|turn| turn.message.run == run)
    }

    /// Whether the run is unfinished, or has messages to send or a turn going on.
    fn is_open(&self, index: usize) -> bool {
        let run = &self.runs[index];
        run.ended.is_none() || has_messages_to_send(run) || self.turn_of(index).is_some()
    }

    fn applies_after_the_end(&self, request: Request) -> bool {
        match request {
            Request::Remove { .. }
            | Request::Resume { .. }
            | Request::Restart { .. }
            | Request::Start { .. }
            | Request::Move
            | Request::ChangeFolder => true,
            Request::Cancel => self.turn_of(self.latest()).is_some(),
            _ => false,
        }
    }

    fn carry_out(&mut self, who: Who, request: Request) -> Verdict {
        let latest = self.latest();
        let run = &mut self.runs[latest];
        match request {
            Request::Change { edit, scope, expect } => {
                run.change_settings(who, edit, scope, expect)?
            }
            Request::Queue { blank } => run.queue_follow_up(who, blank)?,
            Request::Remove { order } => run.remove_follow_up(who, order)?,
            Request::Submit { valid, stale } => {
                run.submit(valid, stale)?;
                if let Some(turn) = &mut self.turn
                    && turn.message.run == latest
                {
                    turn.submitted_by = Some(who);
                }
            }
            Request::Answer { yes, stale } => run.answer(who, yes, stale)?,
            Request::Update => run.update()?,
            Request::Pause => run.request_pause(who),
            Request::Resume { retry } => {
                let releases = run.pause == Some(Pause::ForEarlierDecision);
                run.resume(who, retry)?;
                if releases {
                    self.released_before = latest;
                }
                self.resume_earlier_runs(who)?;
            }
            Request::Cancel => self.cancel(who),
            Request::Start { valid } => self.start(who, valid)?,
            Request::Restart { keep_work, requeue } => {
                let child = run.restarted(who, keep_work, requeue)?;
                let launcher = self.launcher(who)?;
                self.launch(child, launcher);
            }
            // A person has no command to change.
            Request::Move if self.agent == Agent::Person => {}
            Request::Move => {
                deny_to_model(who)?;
                ensure(!self.has_owner(), "session-busy")?;
            }
            Request::ChangeFolder => deny_to_model(who)?,
            Request::Adopt | Request::Prune | Request::Redact => {
                panic!("the model does not cover {request:?}")
            }
        }
        Ok(())
    }

    fn resume_earlier_runs(&mut self, who: Who) -> Verdict {
        for index in 0..self.latest() {
            let is_permitted = who != Who::Model || self.runs[index].model_may_resume();
            if self.is_open(index) && is_permitted {
                self.runs[index].resume(who, None)?;
            }
        }
        Ok(())
    }

    /// After the run's end, this stops its turn and holds its remaining follow-ups.
    fn cancel(&mut self, who: Who) {
        let latest = self.latest();
        self.turn.take_if(|turn| turn.message.run == latest);
        let run = &mut self.runs[latest];
        if run.ended.is_none() {
            run.cancel(who);
            return;
        }
        run.closing = Closing::NotDue;
        if run.has_unsent_follow_ups() {
            run.begin_pause(Pause::ByPerson);
        }
    }

    fn start(&mut self, who: Who, valid: bool) -> Verdict {
        let latest = &self.runs[self.latest()];
        ensure(latest.ended.is_some(), "session-busy")?;
        let launcher = self.launcher(who)?;
        // With no open run to take its agent command from, the request has to name one.
        let has_open_run = (0..self.runs.len()).any(|index| self.is_open(index));
        if self.agent == Agent::Command && !has_open_run {
            deny_to_model(who)?;
        }
        ensure(valid, "invalid-input")?;
        let mut run = Run::new(latest.plan.clone());
        if who == Who::Model && self.runs[self.released_before..].iter().any(Run::left_a_decision) {
            run.begin_pause(Pause::ForEarlierDecision);
        }
        self.launch(run, launcher);
        Ok(())
    }

    /// The run in whose closing turn a model is launching. It is refused if that may launch no more.
    fn launcher(&self, who: Who) -> Verdict<Option<usize>> {
        let mut launcher = None;
        for (index, run) in self.runs.iter().enumerate() {
            if who == Who::Model && run.closing != Closing::NotDue {
                ensure(!run.has_launched, "not-permitted")?;
                ensure(run.automatic_launches < AUTOMATIC_LAUNCHES, "not-permitted")?;
                launcher = Some(index);
            }
        }
        Ok(launcher)
    }

    fn launch(&mut self, mut run: Run, launcher: Option<usize>) {
        if let Some(launcher) = launcher {
            self.runs[launcher].has_launched = true;
            run.automatic_launches = self.runs[launcher].automatic_launches + 1;
        }
        self.runs.push(run);
        self.keys.clear();
    }

    /// Only a session with an open run is taken over. A turn dies with its owner.
    fn take_over(&mut self) {
        let has_open_run = (0..self.runs.len()).any(|index| self.is_open(index));
        if self.has_owner() || !has_open_run {
            return;
        }
        if let Some(turn) = self.turn.take()
            && turn.message.kind.follows_the_run()
        {
            self.runs[turn.message.run].closing = Closing::NotDue;
            self.pause_messages(Pause::AfterCrash);
        }
        let latest = self.latest();
        self.runs[latest].recover(self.owner == Owner::Dead);
        self.owner = Owner::Alive;
    }

    /// Holds whatever the finished runs have still to send.
    fn pause_messages(&mut self, pause: Pause) {
        for run in &mut self.runs {
            if run.ended.is_some() && has_messages_to_send(run) {
                run.begin_pause(pause);
            }
        }
    }

    /// Follow-ups go last, and everything else goes in the order of its runs.
    fn next_message(&self) -> Option<Message> {
        for (index, run) in self.runs.iter().enumerate() {
            if let Some(kind) = due_before_follow_ups(run) {
                return Some(Message { run: index, kind });
            }
        }
        // A follow-up waits for any later run, and for that run's own follow-ups.
        let index = (0..self.runs.len()).rfind(|&index| self.is_open(index))?;
        let run = &self.runs[index];
        let is_ready = run.follow_up_states().contains(&FollowUpState::Ready);
        if !is_ready || run.pause.is_some() {
            return None;
        }
        Some(Message { run: index, kind: TurnKind::FollowUp })
    }

    fn send(&mut self, message: Message) {
        let run = &mut self.runs[message.run];
        match message.kind {
            TurnKind::Step | TurnKind::Reminder => {
                run.prompt.is_sent = true;
                run.prompt.reminder_is_due = false;
            }
            TurnKind::Closing => run.closing = Closing::InTurn,
            TurnKind::FollowUp => {
                let first = run.follow_ups.iter_mut().find(|it| it.state == FollowUpState::Queued);
                first.expect("one is ready").state = FollowUpState::Sent;
            }
        }
        if self.agent == Agent::Command {
            self.sent.push(message);
            self.turn = Some(Turn { message, submitted_by: None });
        }
    }

    /// This owner also stays while the run waits for a person.
    fn owner_has_reason_to_stay(&self) -> bool {
        let run = &self.runs[self.latest()];
        let waits_for_a_step = run.current_node().is_some() && run.pause.is_none();
        self.turn.is_some() || run.is_in_job() || waits_for_a_step
    }
}

fn has_messages_to_send(run: &Run) -> bool {
    run.closing == Closing::Unsent || run.has_unsent_follow_ups()
}

fn due_before_follow_ups(run: &Run) -> Option<TurnKind> {
    let is_in_agent_step = run.current_kind() == Some(Kind::Agent);
    if run.pause.is_some() {
        None
    } else if run.closing == Closing::Unsent {
        Some(TurnKind::Closing)
    } else if is_in_agent_step && run.prompt.reminder_is_due {
        Some(TurnKind::Reminder)
    } else if is_in_agent_step && !run.prompt.is_sent {
        Some(TurnKind::Step)
    } else {
        None
    }
}
