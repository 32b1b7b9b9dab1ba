//! Makes a store's projections again from its log.

use midrun_core::Result;
use midrun_core::time::Timestamp;
use midrun_store::Store;

use crate::verify_store::{Coverage, Findings, examine_store};
use crate::{VerifyOptions, VerifyReport};

/// Makes the projections again, if the log verifies.
pub fn rebuild(
    store: &mut Store,
    now: Timestamp,
    options: &VerifyOptions<'_>,
) -> Result<VerifyReport> {
    let Findings { report, index, streams } =
        examine_store(store.reader(), options, Coverage::LogOnly)?;
    report
        .verdict()
        .map_err(|error| error.with_hint("the log itself is damaged, so nothing was rebuilt"))?;
    store.write(now, |transaction| transaction.drop_stray_projections())?;
    for id in &streams {
        let abandoned = index.live(id).ok().and_then(|entry| entry.abandoned);
        store.write(now, |transaction| transaction.reproject(id, abandoned))?;
    }
    Ok(report)
}
