//! Runs in memory, kept in step with the log.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use lru::LruCache;
use midrun_core::log::fact::Fact;
use midrun_core::log::{Event, Record, RunId, Values, chain};
use midrun_core::run::Run;
use midrun_core::secrets::{Secrets, Variables};
use midrun_core::workflow::Definition;
use midrun_core::{Advice, Code, Error, Hash, Result};
use midrun_projections::{Projection, Summary};

use crate::long_evaluation::LongResults;
use crate::{Lease, Reader, Snapshot, Stream};

/// A long-lived connection forgets its finished runs once it holds this many runs. An open run is
/// never forgotten, because its owner would have to verify it again.
const RUNS: usize = 256;
const WORKFLOWS: NonZeroUsize = NonZeroUsize::new(32).unwrap();

/// A run's state, and the end of the chain that it was folded from.
#[derive(Clone, Debug)]
pub struct Loaded {
    pub stream: Stream,
    pub projection: Projection,
    /// The row in the table of runs.
    pub(crate) summary: Summary,
    /// The size of the events since the last snapshot.
    pub(crate) tail_bytes: usize,
    /// The `data_version` at which it was last known to be current.
    pub(crate) current_at: Option<i64>,
    may_predate_redaction: bool,
}

impl Loaded {
    pub fn new(stream: Stream, projection: Projection) -> Self {
        Self {
            stream,
            summary: Summary::of(&projection.run),
            projection,
            tail_bytes: 0,
            current_at: None,
            may_predate_redaction: false,
        }
    }

    pub fn run(&self) -> &Run {
        &self.projection.run
    }

    /// The events that its status shows.
    pub fn recent(&self, reader: &Reader) -> Result<Vec<Record>> {
        self.projection.recent().map(|number| reader.record(&self.stream, number)).collect()
    }
}

/// A recorded workflow, and what this process knows to be secret in its runs.
#[derive(Clone)]
pub struct KnownWorkflow {
    pub definition: Arc<Definition>,
    pub secrets: Arc<Secrets>,
}

/// An event that another connection has added to a run which this one holds.
#[derive(Clone, Copy)]
pub struct News<'a> {
    /// The run as it was before the event.
    pub run: &'a Run,
    pub event: &'a Event,
    pub definition: &'a Definition,
    pub stream: &'a Stream,
    pub reader: &'a Reader,
}

/// Says whether news may be believed.
pub type Judge = Box<dyn Fn(News<'_>) -> Result<()> + Send>;

pub struct Cache {
    pub runs: HashMap<RunId, Loaded>,
    /// SQLite's number for the state of the store, when this was last brought up to date.
    pub data_version: Option<i64>,
    /// The version of the schema, as of `data_version`.
    schema_version: Option<i64>,
    /// Another connection has committed since this one last did.
    pub overtaken: bool,
    /// The format of the store, as of `data_version`.
    pub format: i64,
    /// The events that were written or caught up on, if they are being collected.
    pub journal: Option<Vec<Record>>,
    pub judge: Option<Judge>,
    /// A lease that was current at this `data_version`.
    pub lease: Option<Lease>,
    pub long_results: LongResults,
    /// The environment of the process, in which its secrets are.
    pub variables: Arc<Variables>,
    /// That of the owner whose run it is writing to.
    pub owners_variables: Variables,
    pub workflows: LruCache<Hash, KnownWorkflow>,
}

impl Default for Cache {
    fn default() -> Self {
        Self {
            runs: HashMap::new(),
            data_version: None,
            schema_version: None,
            overtaken: false,
            format: 0,
            journal: None,
            judge: None,
            lease: None,
            long_results: LongResults::default(),
            variables: Arc::default(),
            owners_variables: Variables::new(),
            workflows: LruCache::new(WORKFLOWS),
        }
    }
}

impl Cache {
    /// Notes whether another connection has committed. If none has, everything that was
    /// checked before still holds.
    pub fn observe(&mut self, reader: &Reader) -> Result<()> {
        if self.runs.len() > RUNS {
            self.runs.retain(|_, loaded| loaded.summary.open);
        }
        let version = Some(reader.data_version()?);
        if version == self.data_version {
            return Ok(());
        }
        // An owner can outlive an upgrade.
        self.format = reader.format()?;
        let schema_version = reader.forget_values_if_rewritten()?;
        if self.schema_version.replace(schema_version).is_some_and(|seen| seen != schema_version) {
            self.forget_finished();
        }
        self.overtaken = true;
        self.data_version = version;
        self.lease = None;
        Ok(())
    }

    /// Forgets whatever a redaction may have changed. An owner would have to verify its open runs
    /// again, so those are kept unless they turn out to have finished.
    pub fn forget_finished(&mut self) {
        self.runs.retain(|_, loaded| loaded.summary.open);
        for loaded in self.runs.values_mut() {
            loaded.may_predate_redaction = true;
        }
        self.workflows.clear();
    }

    pub fn workflow(&mut self, reader: &Reader, hash: Hash) -> Result<KnownWorkflow> {
        if let Some(known) = self.workflows.get(&hash) {
            return Ok(known.clone());
        }
        let definition = Arc::new(reader.definition(hash)?);
        let known = KnownWorkflow { secrets: Arc::new(self.secrets_of(&definition)), definition };
        self.workflows.put(hash, known.clone());
        Ok(known)
    }

    pub fn secrets_of(&self, definition: &Definition) -> Secrets {
        definition.secrets_among(&[&self.variables, &self.owners_variables])
    }

    fn is_current(&self, id: &RunId) -> bool {
        self.runs.get(id).is_some_and(|loaded| loaded.current_at == self.data_version)
    }

    /// Brings a run up to date, from where this connection left it or else from its snapshot.
    pub fn refresh(&mut self, reader: &Reader, id: &RunId) -> Result<&mut Loaded> {
        if !self.is_current(id) {
            let known = self.runs.remove(id);
            let loaded = self.catch_up(reader, id, known)?;
            self.runs.insert(id.clone(), loaded);
        }
        Ok(self.runs.get_mut(id).expect("it was there, or has just been put there"))
    }

    fn catch_up(&mut self, reader: &Reader, id: &RunId, known: Option<Loaded>) -> Result<Loaded> {
        let stream = reader.stream(id)?;
        let stored_summary = reader.summary(id)?;
        if stored_summary.abandoned {
            let message = format!("{id} failed verification and was cancelled");
            return Err(Error::new(Code::RunFinished, message).with_hint(Advice::SeeDamage));
        }
        let known = known.filter(|known| stored_summary.open || !known.may_predate_redaction);
        // Events are news only in a run that this connection had seen before.
        let definition = match &known {
            Some(known) if self.judge.is_some() => {
                Some(self.workflow(reader, known.run().definition)?.definition)
            }
            _ => None,
        };
        let mut journal = if known.is_some() { self.journal.as_mut() } else { None };
        let mut tail_bytes = known.as_ref().map_or(0, |known| known.tail_bytes);
        let start = match known {
            Some(known) => Some(Snapshot { head: known.stream.head, projection: known.projection }),
            None => reader.snapshot(&stream)?,
        };
        let mut head = start.as_ref().map(|start| start.head).unwrap_or_default();
        let mut state = start.map(|start| start.projection);

        let mut settings_changed = false;
        reader.follow(&stream, &mut head, stream.head.length, |record, bytes| {
            if let (Some(judge), Some(definition), Some(state)) = (&self.judge, &definition, &state)
            {
                let event = &record.event;
                let news = News { run: &state.run, event, definition, stream: &stream, reader };
                reader
                    .check_outside_lock_if_long(|| judge(news))
                    .map_err(|error| chain::at(error, id, event.number))?;
            }
            Projection::fold(&mut state, &record, reader)?;
            settings_changed |= matches!(record.event.fact, Fact::SettingsChanged(_));
            tail_bytes += bytes;
            if let Some(journal) = &mut journal {
                journal.push(record);
            }
            Ok(())
        })?;
        let projection = state.ok_or_else(|| Error::corrupt(format!("{id} has no events")))?;
        if settings_changed {
            projection.check_settings().map_err(|error| chain::at(error, id, head.length))?;
        }
        let loaded =
            Loaded { tail_bytes, current_at: self.data_version, ..Loaded::new(stream, projection) };
        loaded.summary.check(&stored_summary).map_err(|error| error.at(id))?;
        Ok(loaded)
    }
}

impl Reader {
    pub fn definition(&self, hash: Hash) -> Result<Definition> {
        Definition::from_recorded(Arc::unwrap_or_clone(self.value(hash)?))
    }
}
