//! Audits one stream, and keeps what that must remember from one event to the next.

use std::collections::VecDeque;
use std::sync::Arc;

use midrun_core::decide::consent;
use midrun_core::keys::Keyring;
use midrun_core::log::fact::{Creation, Fact};
use midrun_core::log::{Event, Record, Values, chain};
use midrun_core::run::Run;
use midrun_core::secrets::has_been_erased;
use midrun_core::workflow::Definition;
use midrun_core::{Error, Hash, Result, limits};

use crate::erasures::Erasures;
use crate::lineage::{Inherited, Lineage};
use crate::signatures::{self, Vouching};
use crate::{SignedAct, after_redaction, audit, earlier_rules};

#[derive(Default)]
pub struct Auditor {
    keyring: Arc<Keyring>,
    definition: Option<Definition>,
    /// The hashes of the latest events, one of which a statement must name.
    recent: VecDeque<Hash>,
    /// How many events were decided by earlier rules, under which they may have been right.
    pub unjudged: u64,
    /// What a restart inherited, if that could not be followed to its source.
    pub unchecked: Option<String>,
    /// The first thing so far that keys should vouch for, and do not. Whether it is a fault depends on
    /// whether it came before the keys, which only the rest of the stream can show.
    pub unvouched: Option<Error>,
    pub signed: Vec<SignedAct>,
}

impl Auditor {
    pub fn new(keyring: Arc<Keyring>) -> Self {
        Self { keyring, ..Self::default() }
    }

    /// `run` is the state before the event, if there is one yet.
    pub fn judge(
        &mut self,
        run: Option<&Run>,
        record: &Record,
        values: &dyn Values,
        lineage: &Lineage,
        erasures: &mut Erasures,
    ) -> Result<()> {
        let Record { hash, event } = record;
        let judged = consent::check_proof_fits(event).and_then(|()| match (run, &event.fact) {
            (Some(run), _) => self.judge_in_run(run, record, values, erasures),
            (None, Fact::Redacted(_)) => {
                if let Vouching::By(key) = signatures::judge_redaction(event, &self.keyring)? {
                    self.signed.push(SignedAct::new(record, key)?);
                }
                Ok(())
            }
            _ if event.signature.is_some() => Err(Error::corrupt("nothing of its kind is signed")),
            (None, Fact::RunCreated(creation)) => {
                let creation = after_redaction::with_present_hashes(creation, values)?;
                self.judge_creation(event, &creation, values, lineage)
            }
            (None, _) => audit::judge_in_index(event),
        });
        judged.map_err(|objection| audit::forgery(event, &objection))?;

        if self.recent.len() as u64 == limits::STATEMENT_AGE {
            self.recent.pop_front();
        }
        self.recent.push_back(*hash);
        if self.keyring.accepted.get(&event.stream).is_some_and(|head| head.hash == *hash) {
            self.unvouched = None;
        }
        Ok(())
    }

    /// Judges the redaction that replaced `event`, or a value that it names.
    pub fn judge_redaction(&mut self, event: &Event, redaction: &Event) -> Result<()> {
        if let Vouching::Missing(fault) = signatures::judge_redaction(redaction, &self.keyring)? {
            self.note_unvouched(event, fault);
        }
        Ok(())
    }

    /// Fails if keys do not vouch for the run, unless it had ended before there were any.
    pub fn check_vouched(&self, run: &Run) -> Result<()> {
        let ended_before_keys = match (&run.ended, self.keyring.since) {
            (Some(ended), Some(since)) => ended.at < since,
            _ => false,
        };
        match &self.unvouched {
            Some(fault) if !ended_before_keys => Err(fault.clone()),
            _ => Ok(()),
        }
    }

    fn judge_in_run(
        &mut self,
        run: &Run,
        record: &Record,
        values: &dyn Values,
        erasures: &mut Erasures,
    ) -> Result<()> {
        let event = &record.event;
        let definition = self.definition.as_ref().expect("a run's first event has been judged");
        let context = audit::context_of(event, definition, values);
        let mut judged = audit::judge_in_run(run, &event.fact, context);
        // A value stays erased, so even a later run can be given one that is not what it recorded.
        if erasures.cover(event) || (erasures.touch(event) && after_redaction::is_reply(run, event))
        {
            judged = judged.or_else(|objection| {
                after_redaction::judge(run, event, objection, context)
                    .inspect(|_| erasures.leave_unjudged(event))
            });
        }
        let reserved = match judged {
            Err(objection) if earlier_rules::may_explain(run, &event.fact, &objection, context) => {
                self.unjudged += 1;
                if self.keyring.applies_to(run) {
                    self.note_unvouched(event, audit::forgery(event, &objection));
                }
                return Ok(());
            }
            judged => judged?,
        };

        // What was signed is gone, so the redaction vouches for the event in its place.
        if erasures.was_replaced(event) && has_been_erased(&event.signature) {
            return Ok(());
        }
        let hash_of = |number: u64| {
            let events_back = event.number.checked_sub(number)?.checked_sub(1)?;
            self.recent.iter().nth_back(events_back.try_into().ok()?).copied()
        };
        match signatures::judge(run, event, reserved.as_ref(), &self.keyring, hash_of)? {
            Vouching::NotNeeded => {}
            Vouching::By(key) => self.signed.push(SignedAct::new(record, key)?),
            Vouching::Missing(fault) => self.note_unvouched(event, fault),
        }
        Ok(())
    }

    fn judge_creation(
        &mut self,
        event: &Event,
        creation: &Creation,
        values: &dyn Values,
        lineage: &Lineage,
    ) -> Result<()> {
        let recorded = Arc::unwrap_or_clone(values.value(creation.definition)?);
        let definition = self.definition.insert(Definition::from_recorded(recorded)?);
        audit::judge_creation(&event.actor, creation, definition)?;
        let Some(origin) = creation.origin.as_ref().filter(|origin| origin.restart) else {
            return Ok(());
        };

        let could_inherit_grant =
            creation.progress.is_some() || creation.settings != audit::initial_settings(definition);
        let has_keys = !self.keyring.is_empty() || !creation.signers.is_empty();
        match lineage.check(&event.stream, &origin.run, creation, &event.actor)? {
            Inherited::Checked { unvouched } if could_inherit_grant => {
                self.unvouched = self.unvouched.take().or(unvouched);
            }
            Inherited::Checked { .. } => {}
            Inherited::Unchecked(what) => {
                if has_keys && could_inherit_grant {
                    self.note_unvouched(event, signatures::unsigned(&what));
                }
                self.unchecked = Some(what);
            }
        }
        Ok(())
    }

    fn note_unvouched(&mut self, event: &Event, fault: Error) {
        self.unvouched.get_or_insert_with(|| chain::at(fault, &event.stream, event.number));
    }
}
