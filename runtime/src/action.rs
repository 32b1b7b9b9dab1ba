//! Steps that are Rust functions.

use std::collections::{BTreeSet, HashMap};
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use midrun_core::duty::JobEnd;
use midrun_core::fact::Step;
use midrun_core::id::{RunId, check_name};
use midrun_core::{Code, Result, json, limits};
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
    pub cancelled: CancellationToken,
    pub progress: Progress,
}

/// Where an action's updates go.
#[derive(Clone)]
pub struct Progress {
    reports: UnboundedSender<Report>,
    /// The keys used so far. It is unset once the step has ended, so a task that the action left
    /// behind cannot report on the next step.
    keys: Arc<Mutex<Option<BTreeSet<String>>>>,
}

impl Progress {
    pub(crate) fn new(reports: UnboundedSender<Report>) -> Self {
        Self { reports, keys: Arc::new(Mutex::new(Some(BTreeSet::new()))) }
    }

    pub fn update(&self, key: &str, data: Value) -> Result<()> {
        check_name("progress key", key)?;
        limits::DEPTH.check(json::depth(&data))?;
        limits::PROGRESS.check(json::canonical_len(&data))?;
        let data = json::normalise(data, Code::InvalidOutput)?;
        if let Some(keys) = &mut *self.keys.lock().unwrap_or_else(PoisonError::into_inner) {
            limits::PROGRESS_KEYS.check(keys.len() + usize::from(!keys.contains(key)))?;
            keys.insert(key.into());
            // An owner that has gone has no use for it.
            let _ = self.reports.send(Report::Progress { key: key.into(), data });
        }
        Ok(())
    }
}

impl Actions {
    pub(crate) async fn call(self, name: &str, call: ActionCall) -> JobEnd {
        let Some(function) = self.functions.get(name).cloned() else {
            return JobEnd::Failed(format!("there is no action `{name}`"));
        };
        let (stop, keys) = (call.cancelled.clone(), call.progress.keys.clone());
        let mut task = self.runtime.spawn(async move { function(call).await });
        let joined = match stop.run_until_cancelled(&mut task).await {
            Some(joined) => Ok(joined),
            None => tokio::time::timeout(GRACE, &mut task).await.inspect_err(|_| task.abort()),
        };
        *keys.lock().unwrap_or_else(PoisonError::into_inner) = None;
        match joined {
            Ok(Ok(Ok(value))) => JobEnd::Returned(value),
            Ok(Ok(Err(reason))) => JobEnd::Failed(reason),
            Ok(Err(error)) if error.is_panic() => {
                let panic = error.into_panic();
                let message = panic
                    .downcast_ref::<String>()
                    .map(String::as_str)
                    .or(panic.downcast_ref().copied());
                JobEnd::Failed(format!("the action panicked: {}", message.unwrap_or("no message")))
            }
            // Its runtime is shutting down, or it would not stop. Whether it took effect is unknown,
            // so it stays unfinished until the owner stops it.
            _ => {
                stop.cancelled().await;
                JobEnd::Failed("it was stopped".into())
            }
        }
    }
}
