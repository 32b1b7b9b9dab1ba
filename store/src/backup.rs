//! Copying a store, and putting a copy in a store's place. Neither can leave half a file under its name.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use midrun_core::time::Timestamp;
use midrun_core::{Code, Error, Result};
use tempfile::TempPath;

use crate::Store;
use crate::file::{self, beside};

impl Store {
    /// Copies one consistent state of the store to a new private file, without blocking writers.
    pub fn backup(&self, destination: &Path) -> Result<()> {
        let failed = |error| {
            Error::io(format_args!("write {}", destination.display()), error)
                .with_hint("name a file that does not exist yet, in a folder that does")
        };
        if destination.symlink_metadata().is_ok() {
            return Err(failed(io::Error::from(ErrorKind::AlreadyExists)));
        }
        let destination = std::path::absolute(destination).map_err(failed)?;
        let copy = self.copy_beside(&destination)?;
        copy.persist_noclobber(&destination).map_err(|error| failed(error.error))?;
        sync_folder_of(&destination).map_err(failed)
    }

    /// Puts a copy of this store in place of the one at `target`, which may be damaged or missing.
    /// What was there is kept under another name, which is returned.
    pub fn restore_to(&self, target: &Path, now: Timestamp) -> Result<Option<PathBuf>> {
        let failed = |error| Error::io(format_args!("replace {}", target.display()), error);
        let existing = file::resolve(target)?;
        let target =
            existing.clone().map_or_else(|| std::path::absolute(target), Ok).map_err(failed)?;
        if self.path() == Some(&target) {
            return Err(
                Error::new(Code::Usage, "that is the store itself").with_hint("name a backup")
            );
        }
        DirBuilder::new().recursive(true).mode(0o700).create(folder_of(&target)).map_err(failed)?;
        let copy = self.copy_beside(&target)?;
        let kept = beside(&target, &format!(".before-restore-{}", now.0));
        let replace = || {
            for suffix in ["", "-wal"] {
                unless_missing(fs::hard_link(beside(&target, suffix), beside(&kept, suffix)))?;
            }
            sync_folder_of(&target)?;
            // SQLite would lay the old write-ahead log over the new file, so it must be gone first.
            for suffix in ["-wal", "-shm", "-journal"] {
                unless_missing(fs::remove_file(beside(&target, suffix)))?;
            }
            sync_folder_of(&target)?;
            copy.persist(&target)?;
            sync_folder_of(&target)
        };
        replace().map_err(failed)?;
        Ok(existing.map(|_| kept))
    }

    /// A durable copy under a temporary name, on the same file system as `path`.
    fn copy_beside(&self, path: &Path) -> Result<TempPath> {
        let failed =
            |error| Error::io(format_args!("write in {}", folder_of(path).display()), error);
        let mut builder = tempfile::Builder::new();
        let copy = builder.prefix(".midrun-").suffix(".partial").tempfile_in(folder_of(path));
        let copy = copy.map_err(failed)?.into_temp_path();
        let name = copy
            .to_str()
            .ok_or_else(|| Error::new(Code::Usage, "the destination is not valid UTF-8"))?;
        self.reader.execute("VACUUM INTO ?1", [name])?;
        File::open(&copy).and_then(|file| file.sync_all()).map_err(failed)?;
        Ok(copy)
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn sync_folder_of(path: &Path) -> io::Result<()> {
    File::open(folder_of(path))?.sync_all()
}

fn unless_missing(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other,
    }
}
