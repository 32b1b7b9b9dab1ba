//! Reads each event as it is committed, and checks the promises with its own bookkeeping.

use std::collections::{BTreeMap, BTreeSet};

use midrun_core::event::Event;
use midrun_core::fact::{End, Fact, Outcome, Step, Subject};
use midrun_core::id::{RunId, ScopeId};
use midrun_core::workflow::NodeKind;
use serde_json::json;

#[derive(Default)]
pub struct Witness {
    runs: BTreeMap<RunId, Seen>,
    /// The runs that have not ended.
    unfinished: BTreeSet<RunId>,
}

#[derive(Default)]
struct Seen {
    changes: BTreeMap<ScopeId, u64>,
    root: Option<ScopeId>,
    locked: bool,
    /// The root's routes since the last effectful step, and whether each saw the lock.
    routes: Vec<(String, bool)>,
    open: BTreeMap<u64, Step>,
    reminders: BTreeMap<u64, u32>,
    ended: Option<End>,
    /// The closing message, until its turn is over.
    closing: Option<u64>,
    /// The follow-ups that may still be claimed, by message number.
    unsent: Vec<(u64, String)>,
    follow_ups: BTreeSet<u64>,
    launches: u32,
}

impl Witness {
    pub fn see(&mut self, event: &Event) {
        let id = &event.stream;
        if let Fact::RunCreated(creation) = &event.fact {
            assert!(self.unfinished.is_empty(), "a session has two unfinished runs");
            assert!(
                creation.origin.iter().all(|origin| origin.automatic <= 2),
                "too many launches in a row"
            );
            let parent = creation
                .origin
                .as_ref()
                .filter(|origin| origin.restart)
                .map(|origin| &self.runs[&origin.run]);
            let (locked, root) =
                (parent.is_some_and(|it| it.locked), Some(ScopeId::new(id, "", 1)));
            // A continued run stands on the routes that its parent took.
            let choices = creation.progress.iter().flat_map(|progress| &progress.choices);
            let routes =
                choices.map(|it| (it.step.node.to_string(), it.case == Some("true".into())));
            self.runs.insert(
                id.clone(),
                Seen { locked, root, routes: routes.collect(), ..Seen::default() },
            );
            self.unfinished.insert(id.clone());
        }
        let Some(run) = self.runs.get_mut(id) else { return };
        let alters_the_run = event.fact.kind().starts_with("step-")
            || matches!(
                event.fact,
                Fact::SettingsChanged(_) | Fact::FollowUpQueued { .. } | Fact::RunEnded(_)
            );
        assert!(run.ended.is_none() || !alters_the_run, "a terminal run went on");
        match &event.fact {
            Fact::RunEnded(ending) => {
                run.ended = Some(ending.status);
                self.unfinished.remove(id);
            }
            Fact::RunLaunched { .. }
                if run.closing.is_some() && event.actor.session().is_some() =>
            {
                run.launches += 1;
                assert_eq!(run.launches, 1, "a closing turn launched twice");
            }
            Fact::MessageClaimed { message } if run.follow_ups.contains(message) => {
                assert!(
                    run.ended == Some(End::Completed) && run.closing.is_none(),
                    "a follow-up went too early"
                );
                assert!(self.unfinished.is_empty(), "a follow-up did not wait for a run");
                assert_eq!(
                    run.unsent.first().map(|(first, _)| first),
                    Some(message),
                    "a follow-up went out of turn"
                );
            }
            fact => run.see(fact),
        }
    }
}

impl Seen {
    fn see(&mut self, fact: &Fact) {
        match fact {
            Fact::SettingsChanged(change) => {
                let number = self.changes.entry(change.scope.clone()).or_default();
                *number += 1;
                assert_eq!(*number, change.change, "change numbers have a gap");
                let operation = &json!(change.patch)[0];
                if self.root.as_ref() == Some(&change.scope) && operation["path"] == "/locked" {
                    self.locked = operation["value"] == true;
                }
            }
            Fact::StepStarted { step, .. } => {
                self.arrive(step);
                assert!(
                    self.routes.iter().all(|(_, saw)| *saw == self.locked),
                    "an overturned route was followed"
                );
                self.open.insert(step.attempt, step.clone());
            }
            Fact::StepStopped { step, .. } => self.leave(step),
            Fact::StepFinished(finish) => {
                let step = &finish.step;
                if step.kind.is_pure() {
                    self.arrive(step)
                } else {
                    self.leave(step)
                }
                if step.kind == NodeKind::Route {
                    assert_eq!(
                        (finish.result.outcome, finish.case.clone()),
                        (Outcome::Ok, Some(self.locked.to_string()))
                    );
                    let overturned = self
                        .routes
                        .iter()
                        .position(|(node, saw)| node == step.node.as_str() && *saw != self.locked);
                    self.routes.truncate(overturned.unwrap_or(usize::MAX));
                    self.routes.retain(|(node, _)| node != step.node.as_str());
                    self.routes.push((step.node.to_string(), self.locked));
                } else if step.kind.is_effectful() {
                    self.routes.clear();
                }
            }
            Fact::MessageQueued { subject: Subject::Reminder { attempt, .. }, .. } => {
                let reminders = self.reminders.entry(*attempt).or_default();
                *reminders += 1;
                assert!(*reminders <= 2, "a third reminder");
            }
            Fact::MessageQueued { message, subject: Subject::Closing } => {
                self.closing = Some(*message)
            }
            Fact::FollowUpQueued { id, message, .. } => {
                self.unsent.push((*message, id.to_string()));
                self.follow_ups.insert(*message);
            }
            Fact::FollowUpRemoved { id } => self.unsent.retain(|(_, unsent)| unsent != id.as_str()),
            Fact::MessageSent { message, .. } => {
                self.unsent.retain(|(unsent, _)| unsent != message)
            }
            Fact::MessageSkipped { message } | Fact::TurnEnded { message, .. } => {
                self.unsent.retain(|(unsent, _)| unsent != message);
                self.closing.take_if(|closing| closing == message);
            }
            _ => {}
        }
    }

    fn arrive(&self, step: &Step) {
        let Some(binding) = &step.settings else {
            return assert_eq!(step.node.name(), "ask", "a step began with no settings");
        };
        assert_eq!(
            binding.change,
            self.changes.get(&binding.scope).copied().unwrap_or(0),
            "a step began on old settings"
        );
    }

    /// An attempt that a continued run inherited began in another stream.
    fn leave(&self, step: &Step) {
        assert!(
            self.open.get(&step.attempt).is_none_or(|started| started == step),
            "a binding moved"
        );
    }
}
