//! The promise about authority, checked from the events alone and across runs: nothing runs past a
//! person's pause or cancellation, and no setting widens without a person.
//!
//! It does not ask how the engine keeps that promise, and so knows nothing of its kinds of pause.

use std::collections::BTreeMap;

use midrun_core::log::fact::{Change, Creation, End, Fact, PauseCause};
use midrun_core::log::{ActorType, Event, Proof, RunId, ScopeId, Values};
use serde_json::json;

use crate::tally::Tally;
use crate::user::User;

pub struct Authority {
    /// The proof that a grant must have.
    proof: Proof,
    runs: BTreeMap<RunId, SeenRun>,
    /// A person's decisions since anyone but a model last resumed a run.
    decisions: Vec<Decision>,
    events: u64,
}

struct SeenRun {
    /// How many events had been seen when it was created.
    created: u64,
    is_locked: bool,
    /// It may take no step until someone who is not a model resumes it.
    is_barred: bool,
}

struct Decision {
    run: RunId,
    made: u64,
}

impl Authority {
    pub fn new(user: User) -> Self {
        let proof = if user.has_key { Proof::Signed } else { Proof::Confirmed };
        Self { proof, runs: BTreeMap::new(), decisions: Vec::new(), events: 0 }
    }

    pub fn see(&mut self, event: &Event, values: &dyn Values, tally: &mut Tally) {
        self.events += 1;
        let is_by_person = event.actor.kind == ActorType::Human;
        match &event.fact {
            Fact::RunCreated(creation) => self.see_creation(event, creation, values, tally),
            Fact::SettingsChanged(change) => self.see_change(event, change, tally),
            Fact::Paused(pause) if is_by_person && pause.cause == PauseCause::Requested => {
                self.stop(event)
            }
            Fact::RunEnded(ending) if is_by_person && ending.status == End::Cancelled => {
                self.stop(event)
            }
            Fact::Resumed {} if !event.actor.is_model() => {
                self.run(event).is_barred = false;
                self.decisions.clear();
            }
            Fact::StepStarted { .. } => self.see_step(event),
            Fact::StepFinished(finish) if finish.step.kind.is_pure() => self.see_step(event),
            _ => {}
        }
    }

    fn see_creation(
        &mut self,
        event: &Event,
        creation: &Creation,
        values: &dyn Values,
        tally: &mut Tally,
    ) {
        let is_locked = values.value(creation.settings.unwrap()).unwrap()["locked"] == true;
        let undoes_decision = match creation.origin.as_ref().filter(|origin| origin.restart) {
            None => !self.decisions.is_empty(),
            Some(origin) => {
                let parent = &self.runs[&origin.run];
                assert_eq!(is_locked, parent.is_locked, "a restart changed a setting");
                let is_later = |it: &Decision| it.run != origin.run && it.made > parent.created;
                // A closing turn may try its own run again, whatever was decided about another.
                let goes_back_in_time =
                    origin.automatic == 0 && self.decisions.iter().any(is_later);
                parent.is_barred || goes_back_in_time
            }
        };
        let is_barred = undoes_decision && event.actor.is_model();
        if is_barred {
            tally.count("scheme", "a-run-after-a-decision");
        }
        self.runs
            .insert(event.stream.clone(), SeenRun { created: self.events, is_locked, is_barred });
    }

    fn see_change(&mut self, event: &Event, change: &Change, tally: &mut Tally) {
        if event.actor.kind == ActorType::Human {
            self.note_decision(event);
        }
        let operation = &json!(change.patch)[0];
        if change.scope != ScopeId::new(&event.stream, "", 1) || operation["path"] != "/locked" {
            return;
        }
        let is_locked = operation["value"] == true;
        if std::mem::replace(&mut self.run(event).is_locked, is_locked) && !is_locked {
            assert_eq!(event.actor.proof, Some(self.proof), "a setting widened without a person");
            tally.count("grant", self.proof);
        }
    }

    fn see_step(&mut self, event: &Event) {
        assert!(!self.run(event).is_barred, "{} ran past a person's decision", event.stream);
    }

    fn stop(&mut self, event: &Event) {
        self.run(event).is_barred = true;
        self.note_decision(event);
    }

    fn note_decision(&mut self, event: &Event) {
        self.decisions.push(Decision { run: event.stream.clone(), made: self.events });
    }

    fn run(&mut self, event: &Event) -> &mut SeenRun {
        self.runs.get_mut(&event.stream).unwrap()
    }
}
