//! The operating-system lock that makes a process a session's owner. It dies with the process, and
//! does not lapse when the machine sleeps. The file's text lists the owner's live children.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use midrun_core::Hash;
use midrun_core::log::SessionId;

/// A session's file is named by this many digits of the hash of its name.
const NAME_DIGITS: usize = 32;

pub struct SessionLock {
    file: File,
    path: PathBuf,
}

impl SessionLock {
    /// Takes the lock unless the session has an owner. Call it inside a write transaction, which keeps
    /// it from racing with [`Self::release`].
    pub fn acquire(locks: &Path, session: &SessionId) -> io::Result<Option<Self>> {
        let path = path(locks, session);
        let file = OpenOptions::new()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .open(&path)?;
        for _ in 0..2000 {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Self { file, path })),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if is_held(&file) => return Ok(None),
                // Someone is only looking, which takes a moment.
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_micros(500)),
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }

    /// What the last owner wrote, if it died.
    pub fn children(&self) -> io::Result<String> {
        fs::read_to_string(&self.path)
    }

    /// This needs no sync: a power cut ends the children too.
    pub fn set_children(&self, children: &str) -> io::Result<()> {
        self.file.write_all_at(children.as_bytes(), 0)?;
        self.file.set_len(children.len() as u64)
    }

    pub fn release(&self) {
        // A file that stays is only an unlocked file.
        let _ = fs::remove_file(&self.path);
        let _ = self.file.unlock();
    }
}

/// Whether the session has a live owner.
pub fn is_owned(locks: &Path, session: &SessionId) -> bool {
    File::open(path(locks, session)).is_ok_and(|file| is_held(&file))
}

/// The children of the session's owner, if it has a live owner.
pub(crate) fn children_of_owner(locks: &Path, session: &SessionId) -> Option<String> {
    let file = File::open(path(locks, session)).ok().filter(is_held)?;
    Some(io::read_to_string(file).unwrap_or_default())
}

/// Whether any session of the store with these locks has a live owner. This needs no readable store.
pub fn any_owner(locks: &Path) -> bool {
    let files = fs::read_dir(locks).into_iter().flatten().flatten();
    files
        .filter(|entry| entry.file_name().len() == NAME_DIGITS)
        .any(|entry| File::open(entry.path()).is_ok_and(|file| is_held(&file)))
}

/// Looking takes the lock shared, so it fails against an owner and is never mistaken for one.
fn is_held(file: &File) -> bool {
    let held = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    let _ = file.unlock();
    held
}

fn path(locks: &Path, session: &SessionId) -> PathBuf {
    locks.join(Hash::of(session.as_str().as_bytes()).prefix(NAME_DIGITS))
}
