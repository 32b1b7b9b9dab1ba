//! A run as it was.

use std::collections::BTreeMap;

use midrun_core::log::chain::Head;
use midrun_core::log::{NodePath, Record, ScopeId};
use midrun_core::run::Run;
use midrun_core::{Advice, Code, Error, Result};
use midrun_projections::{Projection, SettingsView};
use midrun_store::{Loaded, Reader, Stream};

/// A run's state at any of its events. It keeps some states along the way, so that moving
/// about costs little after the first visit.
#[derive(Default)]
pub struct Timeline(BTreeMap<u64, (Head, Projection)>);

impl Timeline {
    /// The state just after event `number`.
    pub fn at(&mut self, reader: &Reader, stream: &Stream, number: u64) -> Result<Loaded> {
        let length = stream.head.length;
        if !(1..=length).contains(&number) {
            return Err(Error::new(
                Code::NotFound,
                format!("{} has events 1 to {length}", stream.id),
            )
            .with_hint(Advice::SeeLog));
        }
        let spacing = spacing(length);
        let (mut head, mut state) = match self.0.range(..=number).next_back() {
            Some((_, (head, kept))) => (*head, Some(kept.clone())),
            None => (Head::default(), None),
        };
        reader.follow(stream, &mut head, number, |record, _| {
            let projection = Projection::fold(&mut state, &record, reader)?;
            let length = record.event.number;
            if length % spacing == 0 {
                self.0.insert(length, (Head { hash: record.hash, length }, projection.clone()));
            }
            Ok(())
        })?;
        let state = state.ok_or_else(|| Error::corrupt(format!("{} has no events", stream.id)))?;
        Ok(Loaded::new(Stream { head, ..stream.clone() }, state))
    }
}

/// How many events lie between kept states. It is a power of two, so they stay useful as a run grows.
fn spacing(length: u64) -> u64 {
    (length / 64).next_power_of_two().max(512)
}

/// The scope, open or closed, that `name` means. A mount path means its latest entry.
pub fn scope_id(run: &Run, name: &str) -> Result<ScopeId> {
    match run.scope(name) {
        Ok((_, scope)) => Ok(scope.id.clone()),
        Err(error) if error.code() != Code::ScopeClosed => Err(error),
        Err(_) => Ok(match run.invocations.get(&NodePath::from(name)) {
            Some(&latest) => ScopeId::new(&run.id, name, latest),
            None => name.into(),
        }),
    }
}

/// A scope's value at a change number, or else its last.
pub fn settings_at(
    reader: &Reader,
    stream: &Stream,
    scope: &ScopeId,
    change: Option<u64>,
) -> Result<SettingsView> {
    let mut found = None;
    let mut last = None;
    walk(reader, stream, |run, _| {
        let Some((frame, open)) = run.scopes().find(|(_, open)| open.id == *scope) else {
            let has_closed = last.is_some();
            return Ok(has_closed);
        };
        last = Some(open.change);
        if change.is_none_or(|wanted| wanted == open.change) {
            found = Some(SettingsView::of((frame, open)));
        }
        Ok(change.is_some() && found.is_some())
    })?;
    found.ok_or_else(|| {
        let known = match last {
            Some(last) => format!("{scope} has changes 0 to {last}"),
            None => format!("{scope} has no settings"),
        };
        Error::new(Code::NotFound, known).with_hint(Advice::SeeChanges)
    })
}

/// Shows `visit` the state after each checked event, until it returns `true`. Events are read in
/// batches, so `visit` still sees the rest of that batch.
pub(crate) fn walk(
    reader: &Reader,
    stream: &Stream,
    mut visit: impl FnMut(&Run, &Record) -> Result<bool>,
) -> Result<()> {
    let mut head = Head::default();
    let mut state = None;
    let mut enough = false;
    while !enough && head.length < stream.head.length {
        let last = stream.head.length.min(head.length + 512);
        reader.follow(stream, &mut head, last, |record, _| {
            let projection = Projection::fold(&mut state, &record, reader)?;
            enough |= visit(&projection.run, &record)?;
            Ok(())
        })?;
    }
    Ok(())
}
