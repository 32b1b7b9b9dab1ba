//! An anchor: stream heads, kept somewhere that the store's writers cannot reach.

use std::collections::{BTreeMap, BTreeSet};

use midrun_core::chain::Head;
use midrun_core::id::RunId;
use midrun_core::{Code, Error, Result};
use midrun_store::{Reader, check_format};
use serde::{Deserialize, Serialize};

use crate::Report;
use crate::index::Index;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Anchor {
    pub format: i64,
    pub streams: BTreeMap<RunId, Head>,
}

impl Anchor {
    /// The heads of one run or of the whole store, at one moment.
    pub fn take(reader: &Reader, run: Option<&RunId>) -> Result<Self> {
        let streams = reader.streams(run)?.into_iter().map(|stream| (stream.id, stream.head));
        Ok(Self { format: reader.format()?, streams: streams.collect() })
    }

    pub fn parse(text: &str) -> Result<Self> {
        let anchor: Self = serde_json::from_str(text).map_err(|error| {
            Error::new(Code::Usage, format!("this is not an anchor: {error}"))
                .with_hint("`midrun anchor` writes one")
        })?;
        check_format("the anchor", anchor.format).map(|()| anchor)
    }

    /// Accounts for each anchored stream that was not `seen`. Only a tombstone can.
    pub(crate) fn miss(
        &self,
        seen: &BTreeSet<RunId>,
        index: &Index,
        report: &mut Report,
    ) -> Result<()> {
        for (id, anchored) in self.streams.iter().filter(|(id, _)| !seen.contains(*id)) {
            match index.tombstone(id) {
                Some(last) if last.length > anchored.length || last == *anchored => {
                    report.pruned.push(id.clone())
                }
                last => {
                    let found = last
                        .map_or("no such stream".into(), |last| format!("a tombstone at {last}"));
                    report.note::<()>(
                        Some(id),
                        Err(Error::mismatch("the anchor", anchored, found).at(id)),
                    )?;
                }
            }
        }
        Ok(())
    }
}
