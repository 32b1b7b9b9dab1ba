//! Everything about one run at one of its events, for a viewer.

use midrun_core::Result;
use midrun_core::log::{Record, RunId};
use midrun_core::run::Run;
use midrun_core::workflow::Definition;
use midrun_projections::{ChangeView, Detail, Line, RefusalView, StatusView, StepView};

use crate::{App, Timeline};

/// More than a screen of each kind of history.
const ROWS: usize = 200;
/// How far back a moment looks for them, so that its cost does not grow with the run.
const LOOK_BACK: u64 = 1000;

pub struct Moment {
    pub status: StatusView,
    pub run: Run,
    pub definition: Definition,
    /// The event that it is just after.
    pub event: Line,
    /// These three are each oldest first.
    pub steps: Vec<StepView>,
    pub changes: Vec<ChangeView>,
    pub refusals: Vec<RefusalView>,
}

impl App {
    /// The run just after event `at`, or else as it is now. `timeline` belongs to this run, and makes
    /// later calls quicker.
    pub fn moment(
        &mut self,
        id: &RunId,
        at: Option<u64>,
        timeline: &mut Timeline,
        detail: Detail,
    ) -> Result<Moment> {
        let loaded;
        let status;
        if let Some(number) = at {
            let reader = self.store.reader();
            loaded = timeline.at(reader, &reader.stream(id)?, number)?;
            status = self.past_status(&loaded, detail)?;
        } else {
            loaded = self.store.load(id)?.clone();
            status = self.present_status(&loaded, detail)?;
        }

        let reader = self.store.reader();
        let number = loaded.stream.head.length;
        let mut steps = Vec::new();
        let mut changes = Vec::new();
        let mut refusals = Vec::new();
        reader.latest(&loaded.stream, &[], |Record { event, .. }| {
            steps.extend(StepView::of(&event, detail));
            changes.extend(ChangeView::of(&event, detail));
            refusals.extend(RefusalView::of(&event, detail));
            number - event.number < LOOK_BACK && steps.len().max(changes.len()) < ROWS
        })?;
        // The status has the very latest of each kind, however far back they lie.
        Ok(Moment {
            steps: merge(steps, &status.recent_steps, |step| step.attempt),
            changes: merge(changes, &status.recent_changes, |change| change.event),
            refusals: merge(refusals, &status.recent_refusals, |refusal| refusal.event),
            event: Line::of(&reader.record(&loaded.stream, number)?, Detail::Private),
            definition: reader.definition(loaded.run().definition)?,
            run: loaded.projection.run,
            status,
        })
    }
}

fn merge<T: Clone>(mut rows: Vec<T>, recent: &[T], key: impl Fn(&T) -> u64) -> Vec<T> {
    rows.extend_from_slice(recent);
    rows.sort_by_key(&key);
    rows.dedup_by_key(|row| key(row));
    rows
}
