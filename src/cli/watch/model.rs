//! What the viewer shows: the list of runs, and one moment of one run.

use midrun::{Code, Error, Result, RunId};
use midrun_app::{App, Moment, Revision, Timeline};
use midrun_projections::{Detail, RunRow};

const RUNS: usize = 200;

pub struct Viewer {
    app: App,
    detail: Detail,
    pub runs: Vec<RunRow>,
    pub selected: RunId,
    /// The event on show. Without one, the viewer follows the run.
    pub at: Option<u64>,
    pub length: u64,
    pub moment: Result<Moment>,
    timeline: Timeline,
    /// Everything that the screen depends on, when it was last loaded.
    loaded_for: Option<(Revision, RunId, Option<u64>)>,
}

impl Viewer {
    pub fn new(app: App, run: Option<RunId>, at: Option<u64>, detail: Detail) -> Result<Self> {
        let no_runs = Error::new(Code::NotFound, "there are no runs yet")
            .with_hint("start one with `midrun run`");
        let newest = app.runs(1, detail)?.rows.pop().map(|row| row.run_id);
        let Some(selected) = run.or(newest) else { return Err(no_runs) };
        let mut viewer = Self {
            app,
            detail,
            runs: Vec::new(),
            selected,
            at,
            length: 0,
            moment: Err(no_runs),
            timeline: Timeline::default(),
            loaded_for: None,
        };
        viewer.refresh()?;
        Ok(viewer)
    }

    pub fn scrub(&mut self, by: i64) {
        let to = self.at.unwrap_or(self.length).saturating_add_signed(by).max(1);
        self.at = (to < self.length).then_some(to);
    }

    pub fn select(&mut self, by: isize) {
        let index = self.runs.iter().position(|row| row.run_id == self.selected);
        if let Some(row) = self.runs.get(index.map_or(0, |index| index.saturating_add_signed(by))) {
            self.selected = row.run_id.clone();
            self.at = None;
            self.timeline = Timeline::default();
        }
    }

    /// Loads what has changed, and says whether anything has.
    pub fn refresh(&mut self) -> Result<bool> {
        let wanted =
            Some((self.app.revision_for_run(&self.selected)?, self.selected.clone(), self.at));
        if wanted == self.loaded_for {
            return Ok(false);
        }
        self.loaded_for = wanted;
        self.runs = self.app.runs(RUNS, self.detail)?.rows;
        // One damaged run must not close the viewer.
        self.moment = self.load();
        Ok(true)
    }

    fn load(&mut self) -> Result<Moment> {
        let moment = self.app.moment(&self.selected, self.at, &mut self.timeline, self.detail)?;
        self.length = match self.at {
            Some(_) => self.app.event_count(Some(&self.selected))?,
            None => moment.event.number,
        };
        Ok(moment)
    }
}
