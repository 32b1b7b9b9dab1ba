//! A run as it was.

use std::collections::BTreeMap;

use midrun_core::chain::Head;
use midrun_core::event::Record;
use midrun_core::id::{NodePath, ScopeId};
use midrun_core::run::Run;
use midrun_core::{Code, Error, Result};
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
            .with_hint("`midrun log` shows their numbers"));
        }
        let spacing = spacing(length);
        let (head, mut state) =
            self.0.range(..=number).next_back().map(|(_, mark)| mark.clone()).unzip();
        let mut head = head.unwrap_or_default();
        reader.follow(stream, &mut head, number, |record, _| {
            let (projection, length) =
                (Projection::fold(&mut state, &record, reader)?, record.event.number);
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
    let (mut found, mut last) = (None, None);
    walk(reader, stream, |run, _| {
        let Some(open) = run.scopes().find(|(_, open)| open.id == *scope) else {
            return Ok(last.is_some());
        };
        last = Some(open.1.change);
        if change.is_none_or(|wanted| wanted == open.1.change) {
            found = Some(SettingsView::of(open));
        }
        Ok(change.is_some() && found.is_some())
    })?;
    found.ok_or_else(|| {
        let known = last.map_or(format!("{scope} has no settings"), |last| {
            format!("{scope} has changes 0 to {last}")
        });
        Error::new(Code::NotFound, known).with_hint("`midrun changes` lists them")
    })
}

/// Shows `visit` the state after each checked event. It may stop once `visit` has said that it has enough.
pub(crate) fn walk(
    reader: &Reader,
    stream: &Stream,
    mut visit: impl FnMut(&Run, &Record) -> Result<bool>,
) -> Result<()> {
    let (mut head, mut state, mut enough) = (Head::default(), None, false);
    while !enough && head.length < stream.head.length {
        let last = stream.head.length.min(head.length + 512);
        reader.follow(stream, &mut head, last, |record, _| {
            enough |= visit(&Projection::fold(&mut state, &record, reader)?.run, &record)?;
            Ok(())
        })?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_longer_run_keeps_no_more_states() {
        assert_eq!(
            [1 << 15, 1 << 20, 1 << 30].map(|length| length / super::spacing(length)),
            [64; 3]
        );
    }
}
