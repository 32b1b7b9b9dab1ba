//! Steps that are Rust functions.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use midrun_core::Result;
use midrun_core::decide::command::check_progress;
use midrun_core::decide::{JobEnd, JobId};
use midrun_core::log::RunId;
use midrun_core::log::fact::Step;
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

use crate::driver::Report;

/// How long a cancelled action has to return before it is dropped.
const GRACE: Duration = Duration::from_secs(2);

pub type ActionFn = Arc<
    dyn Fn(ActionCall) -> Pin<Box<dyn Future<Output = Result<Value, String>> + Send>> + Send + Sync,
>;

/// A program's actions, and the runtime that they run on. That is never the owner's, so an action
/// which blocks cannot keep the owner from cancelling it.
#[derive(Clone)]
pub struct Actions {
    pub functions: Arc<HashMap<String, ActionFn>>,
    pub runtime: Handle,
}

pub struct ActionCall {
    pub run: RunId,
    pub step: Step,
    pub effect_key: String,
    pub input: Value,
    pub settings: Arc<Value>,
    /// The values of the secrets that its step declares.
    pub secrets: BTreeMap<String, String>,
    pub cancelled: CancellationToken,
    pub progress: ProgressReporter,
}

/// Where an action's updates go.
#[derive(Clone)]
pub struct ProgressReporter {
    job: JobId,
    reports: UnboundedSender<Report>,
    /// The keys used so far. Updates are recorded later, so the action is told of a limit here.
    keys: Arc<Mutex<BTreeSet<String>>>,
}

impl ProgressReporter {
    pub(crate) fn new(job: JobId, reports: UnboundedSender<Report>) -> Self {
        Self { job, reports, keys: Arc::default() }
    }

    pub fn update(&self, key: &str, data: Value) -> Result<()> {
        let mut keys = self.keys.lock().unwrap_or_else(PoisonError::into_inner);
        check_progress(key, &data, keys.iter().filter(|other| *other != key).count())?;
        keys.insert(key.into());
        // An owner that has gone has no use for it.
        let _ =
            self.reports.send(Report::Progress { job: self.job.clone(), key: key.into(), data });
        Ok(())
    }
}

impl Actions {
    pub(crate) async fn call(self, name: &str, call: ActionCall) -> JobEnd {
        let Some(function) = self.functions.get(name).cloned() else {
            return JobEnd::Failed(format!("there is no action `{name}`"));
        };
        let stop = call.cancelled.clone();
        let mut task = self.runtime.spawn(async move { function(call).await });
        let mut joined = stop.run_until_cancelled(&mut task).await;
        if joined.is_none() {
            joined = tokio::time::timeout(GRACE, &mut task).await.ok();
            task.abort();
        }
        match joined {
            Some(Ok(Ok(value))) => JobEnd::Returned(value),
            Some(Ok(Err(reason))) => JobEnd::Failed(reason),
            Some(Err(error)) if error.is_panic() => JobEnd::Failed(format!(
                "the action panicked: {}",
                panic_message(&*error.into_panic())
            )),
            // Its runtime is shutting down, or it would not stop. Whether it took effect is unknown,
            // so it stays unfinished until the owner stops it.
            _ => {
                stop.cancelled().await;
                JobEnd::Failed("it was stopped".into())
            }
        }
    }
}

fn panic_message(panic: &(dyn Any + Send)) -> &str {
    if let Some(formatted) = panic.downcast_ref::<String>() {
        return formatted;
    }
    panic.downcast_ref::<&str>().unwrap_or(&"no message")
}
