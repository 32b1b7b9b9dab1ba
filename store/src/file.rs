//! The store's file, and those that SQLite keeps beside it.

use std::fs::{self, DirBuilder, OpenOptions};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use midrun_core::{Advice, Code, Error, Result};

/// Tells a file from another that later takes its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        Some(Self { device: metadata.dev(), inode: metadata.ino() })
    }
}

pub fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// The size of a file, or 0 if there is none.
pub fn size(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |metadata| metadata.len())
}

/// The path with its links resolved, if something is there. That must be an ordinary file: opening a
/// pipe would hang, and a device is not ours to change.
pub fn resolve(path: &Path) -> Result<Option<PathBuf>> {
    match fs::canonicalize(path) {
        Ok(resolved) if resolved.is_file() => Ok(Some(resolved)),
        Ok(_) => Err(Error::new(
            Code::UnsupportedStore,
            "this is not an ordinary file, so it is not a midrun store",
        )
        .with_hint(Advice::ChooseStore)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Error::io("open the store", error)),
    }
}

/// Makes sure that a file is at `path`, private if it is new, and resolves the path.
pub fn create(path: &Path) -> Result<PathBuf> {
    // Closing any descriptor of a file drops all of this process's SQLite locks on it, so no other
    // thread may open the store while the new file's descriptor is alive.
    static CREATING: Mutex<()> = Mutex::new(());
    let _alone = CREATING.lock().unwrap_or_else(PoisonError::into_inner);
    if path.exists()
        && let Some(resolved) = resolve(path)?
    {
        return Ok(resolved);
    }
    let create = || {
        DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
        OpenOptions::new().append(true).create(true).mode(0o600).open(path)?;
        fs::canonicalize(path)
    };
    create().map_err(|error| Error::io("create the store", error).with_hint(Advice::CheckStorePath))
}
