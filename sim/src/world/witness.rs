//! Reads each event as it is committed, and checks the promises with its own bookkeeping.

use std::collections::{BTreeMap, BTreeSet};

use midrun_core::log::fact::{
    Change, Creation, End, Fact, Finish, NodeKind, Outcome, Step, Subject,
};
use midrun_core::log::{Event, FollowUpId, NodePath, RunId, ScopeId, SessionId};
use serde_json::json;

/// The text of a report that names an old attempt, which must never be recorded.
pub const OLD_REPORT: &str = "from-an-old-attempt";

#[derive(Default)]
pub struct Witness {
    runs: BTreeMap<RunId, SeenRun>,
}

struct SeenRun {
    session: SessionId,
    root: ScopeId,
    /// Each scope's latest change number.
    changes: BTreeMap<ScopeId, u64>,
    locked: bool,
    /// The root's routes since the last effectful step.
    routes: Vec<SeenRoute>,
    /// The steps that have started, by attempt.
    started: BTreeMap<u64, Step>,
    /// How many reminders each attempt has had.
    reminders: BTreeMap<u64, u32>,
    ended: Option<End>,
    /// The closing message, until its turn is over.
    closing: Option<u64>,
    has_launched: bool,
    /// Every follow-up, by its message number.
    follow_ups: BTreeMap<u64, FollowUpId>,
    /// The message numbers of the follow-ups that may still be claimed.
    unsent: BTreeSet<u64>,
}

struct SeenRoute {
    node: NodePath,
    saw_locked: bool,
}

impl Witness {
    pub fn see(&mut self, event: &Event) {
        let id = &event.stream;
        if *id == RunId::INDEX {
            return;
        }
        match &event.fact {
            Fact::RunCreated(creation) => self.see_creation(id, creation),
            Fact::MessageClaimed { message } => self.check_claim(&self.runs[id], *message),
            _ => self.runs.get_mut(id).unwrap().see(event),
        }
        let unfinished = self.unfinished_runs(&self.runs[id].session);
        assert!(unfinished <= 1, "a session has two unfinished runs");
    }

    fn unfinished_runs(&self, session: &SessionId) -> usize {
        self.runs.values().filter(|run| run.session == *session && run.ended.is_none()).count()
    }

    fn see_creation(&mut self, id: &RunId, creation: &Creation) {
        let mut run = SeenRun::new(id, creation.conversation.session.clone());
        if let Some(origin) = &creation.origin {
            assert!(origin.automatic <= 2, "too many launches in a row");
            run.locked = origin.restart && self.runs[&origin.run].locked;
        }
        // A continued run stands on the routes that its parent took.
        if let Some(progress) = &creation.progress {
            for route in &progress.routes {
                let saw_locked = route.case.as_deref() == Some("true");
                run.routes.push(SeenRoute { node: route.step.node.clone(), saw_locked });
            }
        }
        self.runs.insert(id.clone(), run);
    }

    fn check_claim(&self, run: &SeenRun, message: u64) {
        if !run.follow_ups.contains_key(&message) {
            return;
        }
        assert_eq!(run.ended, Some(End::Completed), "a follow-up went before its run completed");
        assert_eq!(run.closing, None, "a follow-up did not wait for the closing turn");
        assert_eq!(self.unfinished_runs(&run.session), 0, "a follow-up did not wait for a run");
        assert_eq!(run.unsent.first(), Some(&message), "a follow-up went out of turn");
    }
}

impl SeenRun {
    fn new(id: &RunId, session: SessionId) -> Self {
        Self {
            session,
            root: ScopeId::new(id, "", 1),
            changes: BTreeMap::new(),
            locked: false,
            routes: Vec::new(),
            started: BTreeMap::new(),
            reminders: BTreeMap::new(),
            ended: None,
            closing: None,
            has_launched: false,
            follow_ups: BTreeMap::new(),
            unsent: BTreeSet::new(),
        }
    }

    fn see(&mut self, event: &Event) {
        let fact = &event.fact;
        let alters_the_run = fact.kind().starts_with("step-")
            || matches!(
                fact,
                Fact::SettingsChanged(_) | Fact::FollowUpQueued { .. } | Fact::RunEnded(_)
            );
        assert!(self.ended.is_none() || !alters_the_run, "a run went on after its end");
        match fact {
            Fact::RunEnded(ending) => self.ended = Some(ending.status),
            Fact::RunMoved(conversation) => self.session = conversation.session.clone(),
            Fact::RunLaunched { .. }
                if self.closing.is_some() && event.actor.session().is_some() =>
            {
                assert!(!self.has_launched, "a closing turn launched twice");
                self.has_launched = true;
            }
            Fact::SettingsChanged(change) => self.see_change(change),
            Fact::StepStarted { step, .. } => {
                self.check_settings_are_current(step);
                let routes_stand = self.routes.iter().all(|route| route.saw_locked == self.locked);
                assert!(routes_stand, "an overturned route was followed");
                self.started.insert(step.attempt, step.clone());
            }
            Fact::StepStopped { step, .. } => self.check_ends_as_it_began(step),
            Fact::StepFinished(finish) => self.see_finish(finish),
            Fact::ProgressReported { key, .. } => {
                assert_ne!(key, OLD_REPORT, "an old attempt's progress was recorded");
            }
            Fact::MessageQueued { subject: Subject::Reminder { attempt, .. }, .. } => {
                let reminders = self.reminders.entry(*attempt).or_default();
                *reminders += 1;
                assert!(*reminders <= 2, "a step had a third reminder");
            }
            Fact::MessageQueued { message, subject: Subject::Closing } => {
                self.closing = Some(*message);
            }
            Fact::FollowUpQueued { id, message, .. } => {
                self.follow_ups.insert(*message, id.clone());
                self.unsent.insert(*message);
            }
            Fact::FollowUpRemoved { id } => {
                self.unsent.retain(|message| self.follow_ups[message] != *id);
            }
            Fact::MessageSent { message, .. } => {
                self.unsent.remove(message);
            }
            Fact::MessageSkipped { message } | Fact::TurnEnded { message, .. } => {
                self.unsent.remove(message);
                self.closing.take_if(|closing| closing == message);
            }
            _ => {}
        }
    }

    fn see_change(&mut self, change: &Change) {
        let number = self.changes.entry(change.scope.clone()).or_default();
        *number += 1;
        assert_eq!(*number, change.change, "change numbers have a gap");
        let operation = &json!(change.patch)[0];
        if change.scope == self.root && operation["path"] == "/locked" {
            self.locked = operation["value"] == true;
        }
    }

    fn see_finish(&mut self, finish: &Finish) {
        let step = &finish.step;
        assert_ne!(finish.result.error.as_deref(), Some(OLD_REPORT), "an old attempt ended a step");
        if step.kind.is_pure() {
            self.check_settings_are_current(step);
        } else {
            self.check_ends_as_it_began(step);
        }
        if step.kind == NodeKind::Route {
            assert_eq!(finish.result.outcome, Outcome::Ok);
            assert_eq!(finish.case, Some(self.locked.to_string()));
            self.see_route(&step.node);
        } else if step.kind.is_effectful() {
            self.routes.clear();
        }
    }

    /// A route that has been overturned takes with it all those that came after.
    fn see_route(&mut self, node: &NodePath) {
        let is_overturned =
            |route: &SeenRoute| route.node == *node && route.saw_locked != self.locked;
        if let Some(index) = self.routes.iter().position(is_overturned) {
            self.routes.truncate(index);
        }
        self.routes.retain(|route| route.node != *node);
        self.routes.push(SeenRoute { node: node.clone(), saw_locked: self.locked });
    }

    fn check_settings_are_current(&self, step: &Step) {
        match &step.settings {
            Some(binding) => {
                let latest = self.changes.get(&binding.scope).copied().unwrap_or(0);
                assert_eq!(binding.change, latest, "a step began on old settings");
            }
            // Only the checkpoint of an included workflow can be without settings.
            None => assert_eq!(step.node.name(), "ask", "a step began with no settings"),
        }
    }

    fn check_ends_as_it_began(&self, step: &Step) {
        // An attempt that a continued run inherited began in another stream.
        if let Some(started) = self.started.get(&step.attempt) {
            assert_eq!(started, step, "a step's settings changed under it");
        }
    }
}
