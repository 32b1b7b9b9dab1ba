//! Runs in memory, kept in step with the log.

use std::collections::HashMap;
use std::sync::Arc;

use midrun_core::chain::{self, Head};
use midrun_core::event::Record;
use midrun_core::fact::Fact;
use midrun_core::id::RunId;
use midrun_core::payload::Values;
use midrun_core::run::Run;
use midrun_core::workflow::Definition;
use midrun_core::{Code, Error, Hash, Result};
use midrun_projections::{Projection, Summary};

use crate::{Lease, Reader, Stream};

/// A long-lived connection forgets its finished runs, or its definitions, once it holds this many.
const CAPACITY: usize = 256;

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
}

impl Loaded {
    pub fn new(stream: Stream, projection: Projection) -> Self {
        Self {
            stream,
            summary: Summary::of(&projection.run),
            projection,
            tail_bytes: 0,
            current_at: None,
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

#[derive(Default)]
pub struct Cache {
    pub runs: HashMap<RunId, Loaded>,
    pub data_version: Option<i64>,
    /// Another connection has committed since this one last did.
    pub overtaken: bool,
    /// The format of the store, as of `data_version`.
    pub format: i64,
    pub journal: Option<Vec<Record>>,
    /// A lease that was current at this `data_version`.
    pub lease: Option<Lease>,
    definitions: HashMap<Hash, Arc<Definition>>,
}

impl Cache {
    /// Notes whether another connection has committed. If none has, everything that was
    /// checked before still holds.
    pub fn observe(&mut self, reader: &Reader) -> Result<()> {
        if self.runs.len() > CAPACITY {
            self.runs.retain(|_, loaded| loaded.summary.open);
        }
        let version = Some(reader.data_version()?);
        if version == self.data_version {
            return Ok(());
        }
        // An owner can outlive an upgrade.
        self.format = reader.format()?;
        self.overtaken = true;
        (self.data_version, self.lease) = (version, None);
        Ok(())
    }

    pub fn definition(&mut self, reader: &Reader, hash: Hash) -> Result<Arc<Definition>> {
        if let Some(definition) = self.definitions.get(&hash) {
            return Ok(definition.clone());
        }
        if self.definitions.len() > CAPACITY {
            self.definitions.clear();
        }
        let definition = Arc::new(reader.definition(hash)?);
        self.definitions.insert(hash, definition.clone());
        Ok(definition)
    }

    pub fn is_current(&self, id: &RunId) -> bool {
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
        let (stream, stored) = (reader.stream(id)?, reader.summary(id)?);
        if stored.abandoned {
            return Err(Error::new(
                Code::RunFinished,
                format!("{id} failed verification and was cancelled"),
            )
            .with_hint("`midrun verify` names the damage"));
        }
        let mut journal = self.journal.as_mut().filter(|_| known.is_some());
        let (mut head, mut state, mut tail_bytes) = match known {
            Some(known) => (known.stream.head, Some(known.projection), known.tail_bytes),
            None => reader
                .snapshot(&stream)?
                .map_or((Head::default(), None, 0), |it| (it.head, Some(it.projection), 0)),
        };
        let mut changed = false;
        reader.follow(&stream, &mut head, stream.head.length, |record, bytes| {
            Projection::fold(&mut state, &record, reader)?;
            changed |= matches!(record.event.fact, Fact::SettingsChanged(_));
            tail_bytes += bytes;
            journal.iter_mut().for_each(|journal| journal.push(record.clone()));
            Ok(())
        })?;
        let projection = state.ok_or_else(|| Error::corrupt(format!("{id} has no events")))?;
        if changed {
            projection.check_settings().map_err(|error| chain::at(error, id, head.length))?;
        }
        let loaded =
            Loaded { tail_bytes, current_at: self.data_version, ..Loaded::new(stream, projection) };
        loaded.summary.check(&stored).map_err(|error| error.at(id))?;
        Ok(loaded)
    }
}

impl Reader {
    pub fn definition(&self, hash: Hash) -> Result<Definition> {
        Definition::from_recorded(Arc::unwrap_or_clone(self.value(hash)?))
    }
}
