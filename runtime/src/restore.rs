//! Putting a backup in place of a store.

use std::path::{Path, PathBuf};

use midrun_core::actor::Caller;
use midrun_core::command::not_for_models;
use midrun_core::{Code, Error, Result};
use midrun_replay::{Inquiry, verify_store};
use midrun_store::Store;

use crate::{lock, now};

/// Replaces the store at `target`, if `backup` verifies. Returns where the old store has been kept.
pub fn restore(backup: &Path, target: &Path, caller: &Caller) -> Result<Option<PathBuf>> {
    not_for_models(&caller.actor, "restore the store")
        .map_err(|error| error.and(caller.explanation()))?;
    let backup = Store::open_existing(backup)?.ok_or_else(|| {
        Error::new(Code::NotFound, format!("{} holds no store", backup.display()))
            .with_hint("name a file that `midrun backup` wrote")
    })?;
    verify_store(backup.reader(), &Inquiry::default())?.verdict().map_err(|error| {
        error.at("the backup").with_hint("nothing was changed. Choose another backup")
    })?;
    if lock::any_owner(&Store::locks_of(target)) {
        return Err(Error::new(
            Code::SessionBusy,
            "a process is still running a workflow in this store",
        )
        .with_hint("stop it or close its agent first"));
    }
    backup.restore_to(target, now())
}
