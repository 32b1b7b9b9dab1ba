//! One run's state, and its way through its plan.

use std::collections::BTreeSet;

use crate::plan::{Kind, MAX_STEPS, Plan};
use crate::request::Who;

const REMINDERS: u32 = 2;
const CRASHES: u32 = 3;

#[derive(Clone, Debug)]
pub struct Run {
    pub(super) plan: Plan,
    pub(super) at: At,
    steps: u64,
    pub(super) settings: Settings,
    pub(super) include: Option<Include>,
    /// The includes that it has ever entered.
    pub(super) entered: BTreeSet<usize>,
    /// The routes taken since the last agent step or job finished.
    routes: Vec<Route>,
    restart_point: Option<RestartPoint>,
    pub(super) crashes: u32,
    pub(super) pause: Option<Pause>,
    pub(super) ended: Option<End>,
    pub(super) follow_ups: Vec<FollowUp>,

    /// What the agent has been sent of the agent step under way.
    pub(super) prompt: Prompt,
    pub(super) closing: Closing,
    /// Someone other than the model has changed its settings, or those that it inherited.
    pub(super) steered: bool,
    /// The same for the settings of an include.
    pub(super) steered_include: bool,
    pub(super) pause_at_end: Option<Pause>,
    /// A model has launched a run from it.
    pub(super) has_launched: bool,
    /// How many closing turns in a row have launched a run, up to the one that launched this.
    pub(super) automatic_launches: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum At {
    /// About to start a node. A start that is `again` does not count as a step.
    Before {
        node: usize,
        again: bool,
    },
    In(usize),
    Uncertain(usize),
    /// About to start the open include's checkpoint.
    Entering {
        again: bool,
    },
    /// The include's checkpoint has been answered.
    Leaving,
    /// A failure has an edge to this node, or none.
    Failed(Option<usize>),
    Done,
}

/// One scope's settings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub locked: bool,
    pub change: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Include {
    pub node: usize,
    pub settings: Option<Settings>,
}

#[derive(Clone, Copy, Debug)]
struct Route {
    node: usize,
    saw_locked: bool,
}

/// Where `--continue` goes, with the routes that led there.
#[derive(Clone, Debug)]
struct RestartPoint {
    node: usize,
    routes: Vec<Route>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pause {
    /// The model asked for it, or a provider failed.
    AnyoneMayLift,
    /// An owner died too often, or in a turn after the run.
    AfterCrash,
    ByController,
    ByPerson,
    /// The run began in it.
    ForEarlierDecision,
}

impl Pause {
    fn firmness(self) -> u8 {
        match self {
            Self::AnyoneMayLift => 0,
            Self::AfterCrash | Self::ByController => 1,
            Self::ByPerson | Self::ForEarlierDecision => 2,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum End {
    Completed,
    Failed,
    Cancelled { by: Who },
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Prompt {
    /// It has been sent, and the step has not been interrupted since.
    pub is_sent: bool,
    pub reminders: u32,
    pub reminder_is_due: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Closing {
    /// The run has not ended, needs no closing turn, or has had it.
    NotDue,
    Unsent,
    InTurn,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct FollowUp {
    pub author: Who,
    /// Only [`Run::follow_up_states`] tells the three unsent states apart. Here they are all `Queued`.
    pub state: FollowUpState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FollowUpState {
    Queued,
    PendingPresentation,
    Ready,
    Sent,
    Removed,
    Cancelled,
}

impl Run {
    pub(super) fn new(plan: Plan) -> Self {
        Self {
            plan,
            at: At::Before { node: 0, again: false },
            steps: 0,
            settings: Settings::default(),
            include: None,
            entered: BTreeSet::new(),
            routes: Vec::new(),
            restart_point: None,
            crashes: 0,
            pause: None,
            ended: None,
            follow_ups: Vec::new(),
            prompt: Prompt::default(),
            closing: Closing::NotDue,
            steered: false,
            steered_include: false,
            pause_at_end: None,
            has_launched: false,
            automatic_launches: 0,
        }
    }

    /// The status, with `running` for `parked` too.
    pub fn status(&self) -> &'static str {
        match self.ended {
            Some(End::Completed) => "completed",
            Some(End::Failed) => "failed",
            Some(End::Cancelled { .. }) => "cancelled",
            None if self.pause.is_some() || matches!(self.at, At::Uncertain(_)) => "paused",
            None => match self.current_kind() {
                Some(Kind::Checkpoint | Kind::Include { .. }) => "waiting",
                _ => "running",
            },
        }
    }

    /// The settings of each open scope, outermost first.
    pub fn scopes(&self) -> Vec<Settings> {
        let mut scopes = vec![self.settings];
        if let Some(Include { settings: Some(inner), .. }) = self.include {
            scopes.push(inner);
        }
        scopes
    }

    pub fn follow_up_states(&self) -> Vec<FollowUpState> {
        let state = |follow_up: &FollowUp| match follow_up.state {
            FollowUpState::Queued if self.closing != Closing::NotDue => {
                FollowUpState::PendingPresentation
            }
            FollowUpState::Queued if self.ended.is_some() => FollowUpState::Ready,
            state => state,
        };
        self.follow_ups.iter().map(state).collect()
    }

    /// The node whose attempt is under way.
    pub fn current_node(&self) -> Option<usize> {
        if let At::In(node) = self.at { Some(node) } else { None }
    }

    pub(super) fn current_kind(&self) -> Option<Kind> {
        self.current_node().map(|node| self.plan.kind(node))
    }

    pub(super) fn is_in_job(&self) -> bool {
        matches!(self.current_kind(), Some(Kind::Job { .. }))
    }

    pub(super) fn has_unsent_follow_ups(&self) -> bool {
        self.follow_ups.iter().any(|follow_up| follow_up.state == FollowUpState::Queued)
    }

    pub(super) fn begin_pause(&mut self, pause: Pause) {
        if self.pause.is_none_or(|earlier| pause.firmness() > earlier.firmness()) {
            self.pause = Some(pause);
        }
    }

    /// Whether a model that started this ended run's workflow afresh would be undoing something.
    pub(super) fn left_a_decision(&self) -> bool {
        let was_paused =
            !matches!(self.pause_at_end, None | Some(Pause::AnyoneMayLift | Pause::AfterCrash));
        let was_cancelled = matches!(self.ended, Some(End::Cancelled { by }) if by != Who::Model);
        self.steered || was_paused || was_cancelled || matches!(self.at, At::Uncertain(_))
    }

    pub(super) fn model_may_resume(&self) -> bool {
        matches!(self.pause, None | Some(Pause::AnyoneMayLift))
    }

    /// Takes steps until the run must wait. `has_model` is whether it gets a closing turn.
    pub(super) fn advance(&mut self, has_model: bool) {
        if self.pause.is_some() {
            // A step is sent afresh after a pause.
            self.prompt.is_sent = false;
        }
        while self.ended.is_none() && self.pause.is_none() && !self.is_working() {
            if self.overturn_route() {
                continue;
            }
            if self.current_node().is_some() {
                return;
            }
            self.step();
            if self.ended.is_some() && has_model {
                self.closing = Closing::Unsent;
            }
        }
    }

    /// Ends the agent step or job under way, or the one that is uncertain.
    pub(super) fn finish(&mut self, succeeded: bool) {
        let (At::In(node) | At::Uncertain(node)) = self.at else { unreachable!("{:?}", self.at) };
        if succeeded {
            self.leave(node, false);
        } else {
            self.fail(node);
        }
        self.routes.clear();
    }

    /// The agent's turn has ended with nothing valid.
    pub(super) fn remind_or_fail(&mut self) {
        if self.prompt.reminders == REMINDERS {
            self.finish(false);
        } else {
            self.prompt.reminders += 1;
            self.prompt.reminder_is_due = true;
        }
    }

    /// A new owner finds the run as the last one left it.
    pub(super) fn recover(&mut self, after_crash: bool) {
        match self.current_kind() {
            Some(Kind::Job { .. }) => self.interrupt(),
            Some(Kind::Agent) if self.prompt.is_sent => self.prompt.is_sent = false,
            None if after_crash && self.status() == "running" => {}
            _ => return,
        }
        self.crashes += 1;
        if self.crashes >= CRASHES {
            self.crashes = 0;
            self.begin_pause(Pause::AfterCrash);
        }
    }

    pub(super) fn cancel(&mut self, by: Who) {
        self.interrupt();
        self.end(End::Cancelled { by });
    }

    /// Takes up where `parent` went wrong, or else where it stood.
    pub(super) fn continue_from(&mut self, parent: &Self) {
        self.at = parent.at;
        self.routes.clone_from(&parent.routes);
        self.entered.clone_from(&parent.entered);
        self.include = parent.include;
        if let Some(Include { settings: Some(settings), .. }) = &mut self.include {
            settings.change = 0;
        }
        if parent.ended == Some(End::Failed)
            && let At::Failed(_) = parent.at
            && let Some(point) = &parent.restart_point
        {
            self.at = At::Before { node: point.node, again: true };
            self.routes.clone_from(&point.routes);
        }
    }

    /// A node has succeeded, and the run takes its first way out or its `other`.
    pub(super) fn leave(&mut self, node: usize, other: bool) {
        self.crashes = 0;
        self.restart_point.take_if(|point| point.node == node);
        let next = if other { self.plan.other(node).unwrap_or(self.plan.end()) } else { node + 1 };
        self.at = At::Before { node: next, again: false };
    }

    /// Work that has begun is never disturbed by a change of settings.
    fn is_working(&self) -> bool {
        let agent_has_begun = self.current_kind() == Some(Kind::Agent) && self.prompt.is_sent;
        agent_has_begun || self.is_in_job() || matches!(self.at, At::Uncertain(_))
    }

    /// Takes the first route again that would now go the other way, and says whether there was one.
    fn overturn_route(&mut self) -> bool {
        let is_overturned = |route: &Route| route.saw_locked != self.settings.locked;
        let Some(index) = self.routes.iter().position(is_overturned) else { return false };
        let node = self.routes[index].node;
        self.routes.truncate(index);
        self.include = None;
        self.route(node);
        true
    }

    fn step(&mut self) {
        match self.at {
            At::Done => self.end(End::Completed),
            At::Failed(None) => self.end(End::Failed),
            At::Leaving => {
                let include = self.include.take().expect("an include is open");
                self.leave(include.node, false);
            }
            At::Before { again: false, .. } | At::Entering { again: false } | At::Failed(_)
                if self.steps == MAX_STEPS =>
            {
                self.end(End::Failed);
            }
            At::Entering { again } => {
                self.count_step(again);
                self.at = At::In(self.include.expect("an include is open").node);
            }
            At::Before { node, again } => self.start(node, again),
            At::Failed(Some(node)) => self.start(node, false),
            At::In(_) | At::Uncertain(_) => unreachable!("the run must wait at {:?}", self.at),
        }
    }

    fn count_step(&mut self, again: bool) {
        if !again {
            self.steps += 1;
        }
    }

    fn start(&mut self, node: usize, again: bool) {
        self.count_step(again);
        self.prompt = Prompt::default();
        if node == self.plan.end() {
            self.at = At::Done;
            return;
        }
        match self.plan.kind(node) {
            Kind::Compute | Kind::Notify => self.leave(node, false),
            Kind::Route => self.route(node),
            Kind::Broken => self.fail(node),
            Kind::Include { scoped } => {
                self.entered.insert(node);
                self.include = Some(Include { node, settings: scoped.then(Settings::default) });
                self.at = At::Entering { again: false };
            }
            Kind::Agent | Kind::Job { .. } | Kind::Checkpoint => self.at = At::In(node),
        }
    }

    fn route(&mut self, node: usize) {
        self.routes.retain(|route| route.node != node);
        self.routes.push(Route { node, saw_locked: self.settings.locked });
        self.leave(node, self.settings.locked);
    }

    fn fail(&mut self, node: usize) {
        self.crashes = 0;
        // The failure of an agent step or a job matters more than that of an expression after it.
        let is_work = |node: usize| self.plan.kind(node) != Kind::Broken;
        let work_has_failed = self.restart_point.as_ref().is_some_and(|point| is_work(point.node));
        if is_work(node) || !work_has_failed {
            self.restart_point = Some(RestartPoint { node, routes: self.routes.clone() });
        }
        self.at = At::Failed(self.plan.other(node));
    }

    fn interrupt(&mut self) {
        let Some(node) = self.current_node() else { return };
        self.at = match self.plan.kind(node) {
            Kind::Job { repeatable: false } => At::Uncertain(node),
            Kind::Include { .. } => At::Entering { again: true },
            _ => At::Before { node, again: true },
        };
    }

    fn end(&mut self, end: End) {
        self.ended = Some(end);
        self.pause_at_end = self.pause.take();
        for follow_up in &mut self.follow_ups {
            if end != End::Completed && follow_up.state == FollowUpState::Queued {
                follow_up.state = FollowUpState::Cancelled;
            }
        }
    }
}
