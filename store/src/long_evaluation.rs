//! Keeps long evaluations out of the write lock, so that one run's templates hold nobody else up.
//!
//! A transaction that comes to one undoes its writes and lets go of the lock. It finishes the
//! evaluation, remembers the result and fails. [`Store::write`](crate::Store::write) then starts it
//! again, and if the run has not changed meanwhile, the result is there.

use std::any::Any;
use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::Arc;

use midrun_core::log::{NewValues, Values};
use midrun_core::time::Timestamp;
use midrun_core::{Code, Error, Hash, Result, effort};
use rusqlite::TransactionState;
use serde_json::Value;

use crate::{Reader, Transaction};

/// The results of the long evaluations for one write, by a digest of all that they depend on.
#[derive(Default)]
pub struct LongResults {
    /// The time of the write, which is the same for each of its tries.
    now: Option<Timestamp>,
    results: RefCell<HashMap<Hash, Box<dyn Any + Send>>>,
}

impl LongResults {
    /// Forgets the results, unless they are from an earlier try of the write at `now`.
    pub fn keep_for(&mut self, now: Timestamp) {
        if self.now.replace(now) != Some(now) {
            self.results.get_mut().clear();
        }
    }

    fn get<T: Clone + 'static>(&self, inputs: &dyn Debug) -> Option<T> {
        let results = self.results.borrow();
        // Nearly every write has none, and is spared the digest.
        if results.is_empty() {
            return None;
        }
        results.get(&digest(inputs))?.downcast_ref().cloned()
    }

    fn insert(&self, inputs: &dyn Debug, result: impl Any + Send) {
        self.results.borrow_mut().insert(digest(inputs), Box::new(result));
    }
}

fn digest(inputs: &dyn Debug) -> Hash {
    Hash::of(format!("{inputs:?}").as_bytes())
}

impl Transaction<'_> {
    /// Calls `decide`, whose result must depend only on `inputs`, stored values and the time.
    pub(crate) fn evaluate<T: Clone + Send + 'static>(
        &self,
        inputs: &dyn Debug,
        decide: impl Fn(&dyn Values) -> T,
    ) -> Result<T> {
        if let Some(result) = self.cache.long_results.get(inputs) {
            return Ok(result);
        }
        if let Some(result) = effort::if_brief(|| decide(self.reader)) {
            return Ok(result);
        }
        self.reader.leave_write_lock()?;
        let values = ValuesBeforeUndoing { saved: &self.saved_values, stored: self.reader };
        self.cache.long_results.insert(inputs, decide(&values));
        Err(left_write_lock())
    }
}

impl Reader {
    /// Calls `check`. If that is long and this connection has the write lock, it lets go first.
    pub(crate) fn check_outside_lock_if_long(&self, check: impl Fn() -> Result<()>) -> Result<()> {
        if matches!(self.connection.transaction_state(None::<&str>), Ok(TransactionState::Write)) {
            if let Some(result) = effort::if_brief(&check) {
                return result;
            }
            self.leave_write_lock()?;
        }
        check()
    }

    /// Fails if the transaction has let go of the lock, and so must start again.
    pub(crate) fn check_has_write_lock(&self) -> Result<()> {
        if self.has_left_write_lock.get() { Err(left_write_lock()) } else { Ok(()) }
    }

    /// The transaction that this begins is never committed, so nothing can be written by mistake.
    fn leave_write_lock(&self) -> Result<()> {
        self.has_left_write_lock.set(true);
        self.roll_back();
        self.execute("BEGIN", []).map(drop)
    }
}

/// The caller sees this only if every try ends so.
fn left_write_lock() -> Error {
    Error::new(Code::Busy, "the run kept changing while this was being checked against it")
        .with_hint("try again")
}

/// The value store as a transaction saw it, with what it had added.
struct ValuesBeforeUndoing<'a> {
    saved: &'a NewValues,
    stored: &'a Reader,
}

impl Values for ValuesBeforeUndoing<'_> {
    fn value(&self, hash: Hash) -> Result<Arc<Value>> {
        if self.saved.0.contains_key(&hash) {
            self.saved.value(hash)
        } else {
            self.stored.value(hash)
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use midrun_core::workflow::schema::Schema;
    use serde_json::json;

    use super::*;
    use crate::Store;

    #[test]
    fn another_connection_can_write_during_a_long_evaluation_which_is_made_once() {
        let folder = tempfile::tempdir().unwrap();
        let open = || Store::open(&folder.path().join("midrun.db")).unwrap();
        let mut store = open();
        let other = RefCell::new(open());
        let schema = Schema::new(json!({"items": {"type": "integer"}}));
        let mut new_values = NewValues::default();
        let numbers = new_values.store(&json!(vec![1; 300_000]));
        let evaluations = Cell::new(0);

        let verdict = store.write(Timestamp(1), |transaction| {
            transaction.save_values(new_values.clone())?;
            transaction.evaluate(&"the same", |values| {
                let verdict = schema.validate(&values.value(numbers).unwrap());
                other.borrow_mut().write(Timestamp(1), |_| Ok(())).unwrap();
                evaluations.set(evaluations.get() + 1);
                verdict
            })
        });
        assert_eq!((verdict.unwrap(), evaluations.get()), (Ok(()), 1));
        assert!(other.borrow().reader().value(numbers).is_ok());
    }

    #[test]
    fn a_write_whose_inputs_keep_changing_gives_up_and_leaves_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let mut store = Store::open(&folder.path().join("midrun.db")).unwrap();
        let schema = json!({"description": "long ".repeat(10_000)});
        let mut new_values = NewValues::default();
        let saved = new_values.store(&json!("saved"));
        let mut tries = 0;

        let result = store.write(Timestamp(1), |transaction| {
            tries += 1;
            let check = |_: &dyn Values| Schema::new(schema.clone()).validate(&json!(1));
            // Even a caller that overlooks the error cannot write without the lock.
            let _ = transaction.evaluate(&tries, check);
            transaction.save_values(new_values.clone()).map(drop)
        });
        assert_eq!(result.unwrap_err().code(), Code::Busy);
        assert!(store.reader().value(saved).is_err());
    }
}
