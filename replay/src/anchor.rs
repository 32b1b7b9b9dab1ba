//! An anchor: stream heads, kept somewhere that the store's writers cannot reach.

use std::collections::{BTreeMap, BTreeSet};

use midrun_core::log::chain::Head;
use midrun_core::log::{RunId, check_format};
use midrun_core::{Advice, Code, Error, Result};
use midrun_store::Reader;
use serde::{Deserialize, Serialize};

use crate::VerifyReport;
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
                .with_hint(Advice::NameAnchor)
        })?;
        check_format("the anchor", anchor.format)?;
        Ok(anchor)
    }

    /// Reports each anchored stream that is not `present`: as pruned if its tombstone agrees with
    /// the anchor, and otherwise as damage.
    pub(crate) fn check_absent_streams(
        &self,
        present: &BTreeSet<RunId>,
        index: &Index,
        report: &mut VerifyReport,
    ) -> Result<()> {
        for (id, anchored) in self.streams.iter().filter(|(id, _)| !present.contains(*id)) {
            let found = match index.tombstone(id) {
                Some(last) if last.length > anchored.length || last == *anchored => {
                    report.pruned.push(id.clone());
                    continue;
                }
                Some(last) => format!("a tombstone at {last}"),
                None => "no such stream".into(),
            };
            report.note_fault(Some(id), Error::mismatch("the anchor", anchored, found).at(id))?;
        }
        Ok(())
    }
}
