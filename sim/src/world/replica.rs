//! Every run, folded from the log one event at a time. It counts what each event reaches.

use std::collections::BTreeMap;

use midrun_core::log::fact::Fact;
use midrun_core::log::{Actor, Event, MessageId, Record, RunId};
use midrun_core::run::Run;
use midrun_replay::verify_run;
use midrun_store::{Reader, Store};

use super::ledger::Subject;
use crate::tally::{States, Tally};

#[derive(Default)]
pub struct Replica {
    runs: BTreeMap<RunId, Run>,
}

impl Replica {
    pub fn run(&self, id: &RunId) -> &Run {
        &self.runs[id]
    }

    /// What an event that has not been folded yet allows to be done a second time.
    pub fn retry_in(&self, event: &Event) -> Option<Subject> {
        let run = self.runs.get(&event.stream)?;
        match event.fact {
            Fact::StepRetried { .. } => {
                Some(Subject::Node { run: run.id.clone(), node: run.uncertain()?.node.clone() })
            }
            // Someone has retried a message in doubt, or has moved its run to another agent.
            Fact::MessageReleased { message } if event.actor != Actor::POLICY => {
                Some(Subject::Message(MessageId::new(&run.id, message)))
            }
            _ => None,
        }
    }

    pub fn fold(&mut self, record: &Record, reader: &Reader, tally: &mut Tally) {
        let event = &record.event;
        count(&event.fact, tally);
        if let Fact::Redacted(redaction) = &event.fact {
            for id in redaction.runs.keys() {
                assert!(!self.run(id).is_open(), "an open run was redacted");
                self.runs.insert(id.clone(), verify_run(reader, id).unwrap().run().clone());
            }
        }
        if event.stream == RunId::INDEX {
            return;
        }
        match self.runs.get_mut(&event.stream) {
            Some(run) => {
                let before = States::of(run);
                run.evolve(record, reader).unwrap();
                tally.compare(&before, &States::of(run));
            }
            None => {
                self.runs.insert(event.stream.clone(), Run::begin(record, reader).unwrap());
            }
        }
    }

    /// If an owner holds a run as of the record that was just folded, it must hold the same state.
    pub fn check_owner(&self, owner: &Store, record: &Record) {
        let id = &record.event.stream;
        if let Some(held) = owner.cached(id)
            && held.stream.head.hash == record.hash
        {
            assert_eq!(held.run(), self.run(id), "the owner's state is not the fold of the log");
        }
    }
}

fn count(fact: &Fact, tally: &mut Tally) {
    tally.count("event", fact.kind());
    match fact {
        Fact::Paused(pause) => tally.count("pause", pause.cause),
        Fact::RunCreated(creation) if creation.origin.as_ref().is_some_and(|it| it.restart) => {
            let how = if creation.progress.is_some() { "continued" } else { "from-the-start" };
            tally.count("restart", how);
        }
        _ => {}
    }
}
