//! Checks that what must not be repeated is done again only when someone has asked for that.

use std::collections::{BTreeMap, BTreeSet};

use midrun_core::decide::Job;
use midrun_core::log::{MessageId, NodePath, RunId};

#[derive(Default)]
pub struct Ledger {
    done: BTreeSet<Act>,
    /// How many repeats have been asked for and not yet made.
    retries: BTreeMap<Subject, u32>,
}

/// What a retry can be asked for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Node { run: RunId, node: NodePath },
    Message(MessageId),
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Act {
    Start { run: RunId, effect_key: String },
    Send(MessageId),
}

impl Ledger {
    pub fn allow_retry(&mut self, subject: Subject) {
        *self.retries.entry(subject).or_default() += 1;
    }

    pub fn note_start(&mut self, job: &Job) {
        let act = Act::Start { run: job.run.clone(), effect_key: job.effect_key.clone() };
        self.note(act, &Subject::Node { run: job.run.clone(), node: job.step.node.clone() });
    }

    pub fn note_send(&mut self, id: &MessageId) {
        self.note(Act::Send(id.clone()), &Subject::Message(id.clone()));
    }

    /// A message that is no longer in the conversation may be sent again.
    pub fn forget_send(&mut self, id: &MessageId) {
        self.done.remove(&Act::Send(id.clone()));
    }

    fn note(&mut self, act: Act, subject: &Subject) {
        let is_first_time = self.done.insert(act);
        if is_first_time {
            return;
        }
        match self.retries.get_mut(subject) {
            Some(retries) if *retries > 0 => *retries -= 1,
            _ => panic!("{subject:?} was acted on twice"),
        }
    }
}
