//! Where runs stand.

use midrun_core::decide::message_order;
use midrun_core::log::fact::Subject;
use midrun_core::log::{RequestId, RunId, SessionId};
use midrun_core::message::compose;
use midrun_core::run::{Message, Phase};
use midrun_core::{Advice, Code, Error, Result};
use midrun_projections::{Detail, RunRow, StatusView, Summary};
use midrun_store::{Filter, KnownWorkflow, Loaded};

use crate::next_command::next_command;
use crate::{App, Page, Timeline};

impl App {
    pub fn status(&mut self, id: &RunId, detail: Detail) -> Result<StatusView> {
        match self.store.load(id) {
            Ok(_) => {
                self.present_status(self.store.cached(id).expect("it has just been loaded"), detail)
            }
            // Only a run that was abandoned refuses to load in this way.
            Err(error) if error.code() == Code::RunFinished => {
                let mut view = StatusView::abandoned(self.store.reader().summary(id)?, detail);
                word_next_step(&mut view);
                Ok(view)
            }
            Err(error) => Err(error),
        }
    }

    /// The status of a run that another connection has worked on at length. Its latest snapshot is
    /// nearer than the state which this connection last saw.
    pub fn fresh_status(&mut self, id: &RunId, detail: Detail) -> Result<StatusView> {
        self.store.forget(id);
        self.status(id, detail)
    }

    /// The status as it was just after this event.
    pub fn status_at(&self, id: &RunId, event: u64, detail: Detail) -> Result<StatusView> {
        let reader = self.store.reader();
        self.past_status(&Timeline::default().at(reader, &reader.stream(id)?, event)?, detail)
    }

    /// The newest runs, newest first.
    pub fn runs(&self, limit: usize, detail: Detail) -> Result<Page<RunRow>> {
        let summaries =
            self.store.reader().runs(Filter::default().newest(limit.saturating_add(1)))?;
        let row = |summary: Summary| {
            // An owner makes no difference to any other phase, and asking takes a system call.
            let is_owned = summary.phase == Phase::Active && self.is_owned(&summary.session);
            RunRow::of(summary, is_owned, detail)
        };
        Ok(Page::first(summaries.into_iter().map(row).collect(), limit))
    }

    /// Whether the run is unfinished and nobody is running it.
    pub fn needs_owner(&mut self, id: &RunId) -> Result<bool> {
        let run = self.store.load(id)?.run();
        Ok(run.ended.is_none() && !self.machine.is_owned(&run.conversation.session))
    }

    /// Whether an owner would move the session on without anyone's help.
    pub fn is_moving(&mut self, session: &SessionId) -> Result<bool> {
        let mut runs = Vec::new();
        for summary in self.store.reader().runs(Filter::open_in(session))?.iter().rev() {
            runs.push(self.run(&summary.id)?.clone());
        }
        Ok(message_order::is_moving(&Vec::from_iter(&runs)))
    }

    /// The request and the text of the question that the run waits at.
    pub fn question(&mut self, id: &RunId) -> Result<(RequestId, String)> {
        let KnownWorkflow { definition, secrets } = self.store.workflow(id)?;
        let run = self.run(id)?.clone();
        let Some(step) = run.checkpoint() else {
            let advice = if run.phase() == Phase::Active {
                "it has not reached one".into()
            } else {
                Advice::SeeStatus
            };
            return Err(Error::new(Code::NotFound, format!("{id} is not waiting at a checkpoint"))
                .with_hint(advice));
        };
        let message = Message { number: 0, subject: Subject::Question { attempt: step.attempt } };
        Ok((
            run.request(step),
            compose(&run, &message, &definition, self.store.reader(), &secrets)?.text,
        ))
    }

    pub(crate) fn present_status(&self, loaded: &Loaded, detail: Detail) -> Result<StatusView> {
        let mut view =
            self.view(loaded, self.is_owned(&loaded.run().conversation.session), detail)?;
        word_next_step(&mut view);
        Ok(view)
    }

    /// The log does not say when there was an owner, so one is assumed once a step has started. No
    /// next step is offered.
    pub(crate) fn past_status(&self, loaded: &Loaded, detail: Detail) -> Result<StatusView> {
        let mut view = self.view(loaded, loaded.run().attempts > 0, detail)?;
        view.next_step = None;
        Ok(view)
    }

    fn view(&self, loaded: &Loaded, is_owned: bool, detail: Detail) -> Result<StatusView> {
        let reader = self.store.reader();
        StatusView::of(loaded.run(), &loaded.recent(reader)?, is_owned, reader, detail)
    }
}

/// Says in a status that the process which tried to run it does not have the next step's action.
pub fn note_missing_action(view: &mut StatusView, action: &str) {
    view.note_missing_action(action);
    word_next_step(view);
}

fn word_next_step(view: &mut StatusView) {
    view.next = view.next_step.as_ref().map(|step| next_command(&view.run_id, step));
}
