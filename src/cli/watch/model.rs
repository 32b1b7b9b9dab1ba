//! What the viewer shows: the list of runs, and one moment of one run.

use midrun::{Code, Error, Result, RunId, StatusView};
use midrun_core::run::Run;
use midrun_core::workflow::Definition;
use midrun_projections::{ChangeView, Detail, Line, RefusalView, RunRow, StepView};
use midrun_replay::Timeline;
use midrun_runtime::Client;
use midrun_store::Filter;

const RUNS: usize = 200;
/// More than a screen of each kind of history.
const ROWS: usize = 100;
/// How far back a moment looks for them, so that its cost does not grow with the run.
const LOOK_BACK: u64 = 1000;

pub struct Viewer {
    client: Client,
    detail: Detail,
    pub runs: Vec<RunRow>,
    pub selected: RunId,
    /// The event on show. Without one, the viewer follows the run.
    pub at: Option<u64>,
    pub length: u64,
    pub moment: Result<Moment>,
    timeline: Timeline,
    /// Everything that the screen depends on, when it was last loaded.
    loaded_for: Option<(i64, bool, RunId, Option<u64>)>,
}

pub struct Moment {
    pub status: StatusView,
    pub run: Run,
    pub definition: Definition,
    pub event: Line,
    /// Each oldest first.
    pub steps: Vec<StepView>,
    pub changes: Vec<ChangeView>,
    pub refusals: Vec<RefusalView>,
}

impl Viewer {
    pub fn new(
        client: Client,
        run: Option<RunId>,
        at: Option<u64>,
        detail: Detail,
    ) -> Result<Self> {
        let none = || {
            Error::new(Code::NotFound, "there are no runs yet")
                .with_hint("start one with `midrun run`")
        };
        let newest = client.runs(Filter { limit: Some(1), ..Filter::default() }, detail)?.pop();
        let selected = run.or(newest.map(|row| row.run_id)).ok_or_else(none)?;
        let (runs, timeline, loaded_for) = Default::default();
        let mut viewer = Self {
            client,
            detail,
            runs,
            selected,
            at,
            length: 0,
            moment: Err(none()),
            timeline,
            loaded_for,
        };
        viewer.refresh().map(|_| viewer)
    }

    pub fn scrub(&mut self, by: i64) {
        let to = self.at.unwrap_or(self.length).saturating_add_signed(by).max(1);
        self.at = (to < self.length).then_some(to);
    }

    pub fn select(&mut self, by: isize) {
        let index = self.runs.iter().position(|row| row.run_id == self.selected);
        if let Some(row) = self.runs.get(index.map_or(0, |index| index.saturating_add_signed(by))) {
            (self.selected, self.at, self.timeline) =
                (row.run_id.clone(), None, Timeline::default());
        }
    }

    /// Loads what has changed, and says whether anything has.
    pub fn refresh(&mut self) -> Result<bool> {
        let reader = self.client.store.reader();
        let owned = reader
            .summary(&self.selected)
            .is_ok_and(|summary| self.client.is_owned(&summary.session));
        let wanted = Some((reader.position()?, owned, self.selected.clone(), self.at));
        if wanted == self.loaded_for {
            return Ok(false);
        }
        self.loaded_for = wanted;
        self.runs =
            self.client.runs(Filter { limit: Some(RUNS), ..Filter::default() }, self.detail)?;
        // One damaged run must not close the viewer.
        self.moment = self.load(owned);
        Ok(true)
    }

    fn load(&mut self, owned: bool) -> Result<Moment> {
        let (detail, stream) = (self.detail, self.client.store.reader().stream(&self.selected)?);
        self.length = stream.head.length;
        let loaded = match self.at {
            Some(number) => self.timeline.at(self.client.store.reader(), &stream, number)?,
            None => self.client.store.load(&self.selected)?.clone(),
        };
        let status = match self.at {
            Some(_) => self.client.view_then(&loaded, detail)?,
            None => self.client.view(&loaded, owned, detail)?,
        };
        let (reader, now) = (self.client.store.reader(), loaded.stream.head.length);
        self.length = self.length.max(now);
        let (mut steps, mut changes, mut refusals) = (Vec::new(), Vec::new(), Vec::new());
        reader.latest(&loaded.stream, &[], |record| {
            steps.extend(StepView::of(&record.event, detail));
            changes.extend(ChangeView::of(&record.event, detail));
            refusals.extend(RefusalView::of(&record.event, detail));
            now - record.event.number < LOOK_BACK && steps.len().max(changes.len()) < 2 * ROWS
        })?;
        // The status has the very latest of each kind, however far back they lie.
        Ok(Moment {
            steps: merge(steps, &status.recent_steps, |step| step.attempt),
            changes: merge(changes, &status.recent_changes, |change| change.event),
            refusals: merge(refusals, &status.recent_refusals, |refusal| refusal.event),
            event: Line::of(&reader.record(&loaded.stream, now)?, Detail::Private),
            definition: reader.definition(loaded.run().definition)?,
            run: loaded.projection.run,
            status,
        })
    }
}

fn merge<T: Clone>(mut found: Vec<T>, recent: &[T], key: impl Fn(&T) -> u64) -> Vec<T> {
    found.extend_from_slice(recent);
    found.sort_by_key(&key);
    found.dedup_by_key(|it| key(it));
    found
}
