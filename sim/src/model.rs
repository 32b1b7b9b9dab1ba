//! What one session should do with a person for its host, written from the manual and as plainly as
//! possible. It has no events, hashes or frames, and uses nothing from `core`.

use std::collections::{BTreeMap, BTreeSet};

use crate::plan::{Edit, Kind, MAX_STEPS, Plan, Request, Scope, Who};

/// `Ok` says whether the request was a repeat, and `Err` is the error's code.
pub type Reply = Result<bool, &'static str>;

/// The session's latest run.
#[derive(Clone, Debug)]
pub struct Model {
    plan: Plan,
    at: At,
    steps: u64,
    locked: bool,
    change: u64,
    /// The open include, and whether it is locked and at which change number.
    inner: Option<(usize, bool, u64)>,
    entered: BTreeSet<usize>,
    /// The routes taken since the last agent step or job finished, and what each saw.
    routes: Vec<(usize, bool)>,
    /// Where `--continue` goes, with the routes that led there.
    setback: Option<(usize, Vec<(usize, bool)>)>,
    crashes: u32,
    /// The pause is for crashing, so resuming clears the count.
    crash_looped: bool,
    /// Whether the run is paused, and if so whether the model may resume it.
    paused: Option<bool>,
    ended: Option<(&'static str, Who)>,
    pub follow_ups: Vec<(Who, &'static str)>,
    keys: BTreeMap<u8, (Who, Request)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum At {
    /// About to start a node. A start that is `again` does not count as a step.
    Before {
        node: usize,
        again: bool,
    },
    /// `told` is whether an agent step's prompt has been shown since the step last stopped.
    In {
        node: usize,
        told: bool,
    },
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

impl Model {
    pub fn new(plan: Plan) -> Self {
        Self {
            plan,
            at: At::Before { node: 0, again: false },
            steps: 0,
            locked: false,
            change: 0,
            inner: None,
            entered: BTreeSet::new(),
            routes: Vec::new(),
            setback: None,
            crashes: 0,
            crash_looped: false,
            paused: None,
            ended: None,
            follow_ups: Vec::new(),
            keys: BTreeMap::new(),
        }
    }

    /// The status, with `running` for `parked` too.
    pub fn status(&self) -> &'static str {
        match (self.ended, self.at) {
            (Some((status, _)), _) => status,
            (_, At::Uncertain(_)) => "paused",
            _ if self.paused.is_some() => "paused",
            _ if matches!(self.busy_with(), Some((_, Kind::Checkpoint | Kind::Include { .. }))) => {
                "waiting"
            }
            _ => "running",
        }
    }

    /// Whether each open scope is locked, and its change number.
    pub fn scopes(&self) -> Vec<(bool, u64)> {
        let inner = self.inner.filter(|(node, ..)| self.plan.is_scoped(*node));
        let inner = inner.map(|(_, locked, change)| (locked, change));
        [(self.locked, self.change)].into_iter().chain(inner).collect()
    }

    /// The node whose attempt is under way.
    pub fn busy_with(&self) -> Option<(usize, Kind)> {
        if let At::In { node, .. } = self.at { Some((node, self.plan.0[node].kind)) } else { None }
    }

    /// Only changes and follow-ups are given keys.
    pub fn request(&mut self, who: Who, key: Option<u8>, request: Request) -> Reply {
        if let Some(earlier) = key.and_then(|key| self.keys.get(&key)) {
            return if *earlier == (who, request) { Ok(true) } else { Err("request-conflict") };
        }
        let outlives_the_run = matches!(
            request,
            Request::Remove { .. }
                | Request::Resume { .. }
                | Request::Restart { .. }
                | Request::Start { .. }
                | Request::Move
                | Request::ChangeFolder
        );
        ensure(who != Who::Stranger, "not-permitted")?;
        ensure(self.ended.is_none() || outlives_the_run, "run-finished")?;
        self.carry_out(who, request)?;
        self.keys.extend(key.map(|key| (key, (who, request))));
        Ok(false)
    }

    fn carry_out(&mut self, who: Who, request: Request) -> Result<(), &'static str> {
        let not_the_model = || ensure(who != Who::Model, "not-permitted");
        let open = |stale: bool| self.busy_with().filter(|_| !stale);
        match request {
            Request::Change { edit, scope, expect } => {
                self.change_settings(who, edit, scope, expect)?
            }
            Request::Queue { blank } => {
                ensure(!blank, "limit-exceeded")?;
                self.follow_ups.push((who, "queued"));
            }
            Request::Remove { order } => {
                let (author, state) =
                    self.follow_ups.get_mut(order as usize - 1).ok_or("not-found")?;
                ensure(who == Who::Human || who == *author, "not-permitted")?;
                ensure(*state != "sent", "run-finished")?;
                *state = if *state == "cancelled" { "cancelled" } else { "removed" };
            }
            Request::Submit { valid, stale } => {
                let (node, _) =
                    open(stale).filter(|(_, kind)| *kind == Kind::Agent).ok_or("not-found")?;
                ensure(valid, "invalid-output")?;
                self.finish(node, true);
            }
            Request::Answer { yes, stale } => match open(stale) {
                Some((_, Kind::Include { .. })) => (self.at, self.crashes) = (At::Leaving, 0),
                Some((node, Kind::Checkpoint)) => {
                    not_the_model()?;
                    self.branch(node, !yes);
                }
                _ => return Err("not-found"),
            },
            Request::Update => ensure(
                matches!(open(false), Some((_, Kind::Agent | Kind::Job { .. }))),
                "not-found",
            )?,
            Request::Pause => self.paused = Some(self.paused != Some(false) && who == Who::Model),
            Request::Resume { retry } => {
                if self.paused == Some(false) || retry.is_some() {
                    not_the_model()?;
                }
                self.paused = None;
                if std::mem::take(&mut self.crash_looped) {
                    self.crashes = 0;
                }
                match (self.at, retry.filter(|_| self.ended.is_none())) {
                    (At::Uncertain(node), Some(true)) => self.at = At::Before { node, again: true },
                    (At::Uncertain(node), Some(false)) => self.finish(node, true),
                    _ => {}
                }
            }
            Request::Cancel => {
                self.interrupt();
                self.end("cancelled", who);
            }
            Request::Start { valid } => {
                ensure(self.ended.is_some(), "session-busy")?;
                ensure(valid, "invalid-input")?;
                *self = Self::new(self.plan.clone());
            }
            Request::Restart { keep_work, requeue } => {
                let (status, by) = self.ended.ok_or("run-unfinished")?;
                if requeue || (status == "cancelled" && by != Who::Model) {
                    not_the_model()?;
                }
                ensure(!keep_work || status != "completed", "run-finished")?;
                *self = self.restarted(who, keep_work, requeue);
            }
            Request::Move => {}
            Request::ChangeFolder => ensure(who != Who::Model, "not-permitted")?,
        }
        Ok(())
    }

    fn change_settings(
        &mut self,
        who: Who,
        edit: Edit,
        scope: Option<Scope>,
        expect: Option<u64>,
    ) -> Result<(), &'static str> {
        let open = self.inner.map(|(node, ..)| Scope::Mount(node));
        let inner = self.inner.as_mut().filter(|(node, ..)| self.plan.is_scoped(*node));
        let (locked, change) = match (scope, inner) {
            (Some(Scope::Root), _) | (None, None) => (&mut self.locked, &mut self.change),
            (None, Some(_)) if who != Who::Model => return Err("ambiguous-scope"),
            (named, Some((node, locked, change)))
                if named.is_none_or(|it| it == Scope::Mount(*node)) =>
            {
                (locked, change)
            }
            _ if scope == open => return Err("no-settings"),
            (Some(Scope::Mount(node)), _) if self.entered.contains(&node) => {
                return Err("scope-closed");
            }
            _ => return Err("not-found"),
        };
        ensure(expect.is_none_or(|expected| expected == *change), "stale-change-number")?;
        match edit {
            Edit::Malformed => return Err("invalid-patch"),
            Edit::Unruled => return Err("not-permitted"),
            Edit::Missing => return Err("patch-failed"),
            Edit::WrongType => return Err("invalid-settings"),
            Edit::Lock(false) if *locked && who != Who::Human => return Err("not-permitted"),
            Edit::Lock(to) => *locked = to,
            Edit::Note => {}
        }
        *change += 1;
        Ok(())
    }

    fn restarted(&self, who: Who, keep_work: bool, requeue: bool) -> Self {
        let mut child = Self { locked: self.locked, ..Self::new(self.plan.clone()) };
        child.follow_ups.extend(
            self.follow_ups
                .iter()
                .filter(|(_, state)| requeue && *state == "cancelled")
                .map(|_| (who, "queued")),
        );
        if keep_work {
            (child.at, child.routes, child.entered) =
                (self.at, self.routes.clone(), self.entered.clone());
            child.inner = self.inner.map(|(node, locked, _)| (node, locked, 0));
            if let (At::Failed(_), Some(("failed", _)), Some((node, routes))) =
                (self.at, self.ended, self.setback.clone())
            {
                (child.at, child.routes) = (At::Before { node, again: true }, routes);
            }
        }
        child
    }

    /// The owner dies, and another takes its place.
    pub fn crash(&mut self, had_owner: bool) {
        match (self.at, self.busy_with()) {
            (_, Some((_, Kind::Job { .. }))) => self.interrupt(),
            (At::In { node, told: true }, Some((_, Kind::Agent))) => {
                self.at = At::In { node, told: false }
            }
            (_, None) if had_owner && self.status() == "running" => {}
            _ => return,
        }
        self.crashes += 1;
        if self.crashes >= 3 {
            self.crash_looped |= self.paused != Some(false);
            self.paused = Some(false);
        }
    }

    pub fn finish(&mut self, node: usize, succeeded: bool) {
        if succeeded {
            self.branch(node, false)
        } else {
            self.fail(node)
        }
        self.routes.clear();
    }

    /// The owner does all that it can.
    pub fn drive(&mut self) {
        if let (At::In { node, .. }, Some(_)) = (self.at, self.paused) {
            self.at = At::In { node, told: false };
        }
        while self.ended.is_none() && self.paused.is_none() && self.step() {}
        self.follow_ups
            .iter_mut()
            .filter(|(_, state)| *state == "ready")
            .for_each(|(_, state)| *state = "sent");
    }

    fn step(&mut self) -> bool {
        let working = matches!(
            (self.at, self.busy_with()),
            (At::Uncertain(_), _)
                | (_, Some((_, Kind::Job { .. })))
                | (At::In { told: true, .. }, Some((_, Kind::Agent)))
        );
        if working {
            return false;
        }
        if let Some(index) = self.routes.iter().position(|(_, saw)| *saw != self.locked) {
            let (node, _) = self.routes[index];
            self.routes.truncate(index);
            self.inner = None;
            self.route(node);
            return true;
        }
        match (self.at, self.inner) {
            (At::In { node, .. }, _) => {
                self.at = At::In { node, told: true };
                return false;
            }
            (At::Done, _) => self.end("completed", Who::Controller),
            (At::Failed(None), _) => self.end("failed", Who::Controller),
            (At::Leaving, Some((node, ..))) => {
                self.inner = None;
                self.branch(node, false);
            }
            (
                At::Before { again: false, .. } | At::Entering { again: false } | At::Failed(_),
                _,
            ) if self.steps == MAX_STEPS => {
                self.end("failed", Who::Controller);
            }
            (At::Entering { again }, Some((node, ..))) => {
                self.steps += u64::from(!again);
                self.at = At::In { node, told: false };
            }
            (At::Before { node, again }, _) => self.start(node, again),
            (At::Failed(Some(node)), _) => self.start(node, false),
            impossible => unreachable!("{impossible:?}"),
        }
        true
    }

    fn start(&mut self, node: usize, again: bool) {
        self.steps += u64::from(!again);
        match self.plan.0.get(node).map(|node| node.kind) {
            None => self.at = At::Done,
            Some(Kind::Compute | Kind::Notify) => self.branch(node, false),
            Some(Kind::Route) => self.route(node),
            Some(Kind::Broken) => self.fail(node),
            Some(Kind::Include { .. }) => {
                self.entered.insert(node);
                (self.inner, self.at) = (Some((node, false, 0)), At::Entering { again: false });
            }
            Some(_) => self.at = At::In { node, told: false },
        }
    }

    fn route(&mut self, node: usize) {
        self.routes.retain(|(earlier, _)| *earlier != node);
        self.routes.push((node, self.locked));
        self.branch(node, self.locked);
    }

    fn branch(&mut self, node: usize, other: bool) {
        self.crashes = 0;
        self.setback.take_if(|(failed, _)| *failed == node);
        let next = if other { self.plan.other(node).unwrap_or(self.plan.end()) } else { node + 1 };
        self.at = At::Before { node: next, again: false };
    }

    fn fail(&mut self, node: usize) {
        self.crashes = 0;
        let is_job = |node: usize| self.plan.0[node].kind != Kind::Broken;
        if is_job(node) || !self.setback.as_ref().is_some_and(|(earlier, _)| is_job(*earlier)) {
            self.setback = Some((node, self.routes.clone()));
        }
        self.at = At::Failed(self.plan.other(node));
    }

    fn interrupt(&mut self) {
        self.at = match self.busy_with() {
            Some((node, Kind::Job { repeatable: false })) => At::Uncertain(node),
            Some((_, Kind::Include { .. })) => At::Entering { again: true },
            Some((node, _)) => At::Before { node, again: true },
            None => self.at,
        };
    }

    fn end(&mut self, status: &'static str, by: Who) {
        (self.ended, self.paused) = (Some((status, by)), None);
        let fate = if status == "completed" { "ready" } else { "cancelled" };
        self.follow_ups
            .iter_mut()
            .filter(|(_, state)| *state == "queued")
            .for_each(|(_, state)| *state = fate);
    }
}

fn ensure(holds: bool, code: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(code) }
}
