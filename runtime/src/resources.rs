//! What an owner's jobs and agents share.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use midrun_core::run::Run;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::console::Console;
use crate::driver::Report;
use crate::process::{Supervisor, Variables};
use crate::system::SteadyClock;

/// Set for some children only, so a value from an enclosing run must not show through.
const PER_CHILD_VARIABLES: [&str; 4] =
    ["MIDRUN_EFFECT_KEY", "MIDRUN_MESSAGE_KIND", "MIDRUN_NODE", "MIDRUN_REQUEST"];

/// Stops one job or turn. It never waits, and may be called from any thread, more than once.
pub type Stopper = Arc<dyn Fn() + Send + Sync>;

pub struct Resources {
    pub supervisor: Supervisor,
    pub console: Console,
    pub clock: SteadyClock,
    pub reports: UnboundedSender<Report>,
    /// The owner waits for these before it leaves.
    pub tasks: TaskTracker,
    /// Cancelled when the owner leaves.
    pub leaving: CancellationToken,
    /// The store's file.
    pub db: PathBuf,
    /// The children's `PATH`, if it differs from this process's.
    pub path: Option<OsString>,
}

impl Resources {
    /// Passes a report to the driver. Once the owner is leaving, the ends of the children that it has
    /// stopped are dropped, as in a crash. That a message went out stays true.
    pub fn report(&self, report: Report) {
        if !self.leaving.is_cancelled() || matches!(report, Report::Sent(_)) {
            // An owner that has gone has no use for it.
            let _ = self.reports.send(report);
        }
    }

    /// A token for one job or turn, which its stopper cancels. The owner's leaving cancels it too.
    pub fn stop_token(&self) -> (CancellationToken, Stopper) {
        let token = self.leaving.child_token();
        let cancelled = token.clone();
        (token, Arc::new(move || cancelled.cancel()))
    }

    /// How the variables of a child of `run` differ from this process's, given the child's `own` and
    /// those that are `withheld` from it.
    pub fn child_variables(
        &self,
        run: &Run,
        own: BTreeMap<String, String>,
        withheld: BTreeSet<String>,
    ) -> Variables {
        let mut variables: Variables = withheld.into_iter().map(|name| (name, None)).collect();
        for name in PER_CHILD_VARIABLES {
            variables.insert(name.into(), None);
        }
        if let Some(path) = &self.path {
            variables.insert("PATH".into(), Some(path.clone()));
        }
        for (name, value) in own {
            variables.insert(name, Some(value.into()));
        }
        variables.insert("MIDRUN_DB".into(), Some(self.db.clone().into()));
        variables.insert("MIDRUN_RUN".into(), Some(run.id.as_str().into()));
        variables.insert("MIDRUN_SESSION".into(), Some(run.conversation.session.as_str().into()));
        variables
    }
}
