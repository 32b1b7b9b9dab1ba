//! Opening and creating the file. What is not a store of this format is left exactly as it was.

use std::fs::{self, DirBuilder, OpenOptions, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use midrun_core::{Code, Error, Result, VERSION};
use rusqlite::config::DbConfig;
use rusqlite::hooks::Wal;
use rusqlite::wal::CheckpointMode;
use rusqlite::{Connection, OpenFlags};

use crate::db::{Reader, explain};
use crate::{Store, patience};

/// The version of the log format, kept in SQLite's `user_version`.
pub const FORMAT: i64 = 1;
/// "mdrn" in ASCII.
const APPLICATION_ID: i64 = 0x6d64_726e;
const PAGE_BYTES: u64 = 4096;
/// A short log is soon overwritten in place, and syncing that is cheaper than syncing growth.
const LOG_PAGES: i32 = 250;

impl Store {
    /// Opens the store at `path`, creating it if there is none.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let (mut store, blank) = Self::connect(&create_file(path)?)?;
            if blank {
                store.initialise()?;
            }
            Ok(store)
        };
        open().map_err(|error: Error| error.at(path.display()))
    }

    /// Opens the store at `path`, if there is one.
    pub fn open_existing(path: &Path) -> Result<Option<Self>> {
        let path = match fs::canonicalize(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            resolved => resolved
                .map_err(|error| Error::io(format_args!("open {}", path.display()), error))?,
        };
        let (store, blank) = Self::connect(&path).map_err(|error| error.at(path.display()))?;
        Ok((!blank).then_some(store))
    }

    /// A store in memory, shared by this process's connections of the same name until the last closes.
    pub fn in_memory(name: &str) -> Result<Self> {
        let mut store =
            Self::new(Connection::open(format!("file:/{name}?vfs=memdb")).map_err(explain)?, None)?;
        store.initialise()?;
        Ok(store)
    }

    fn new(connection: Connection, path: Option<PathBuf>) -> Result<Self> {
        Ok(Self {
            reader: Reader::new(connection)?,
            cache: crate::Cache::default(),
            path,
            turnstile: None,
        })
    }

    /// The connection, and whether the file is still blank.
    fn connect(path: &Path) -> Result<(Self, bool)> {
        let size = |path: &Path| fs::metadata(path).map_or(0, |metadata| metadata.len());
        let (bytes, logged) = (size(path), size(&beside(path, "-wal")) > 0);
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut connection = Connection::open_with_flags(path, flags).map_err(explain)?;
        connection.busy_handler(Some(patience::wait)).map_err(explain)?;
        connection.wal_hook(Some(checkpoint)).map_err(explain)?;
        // Closing would fold a write-ahead log into the file, which may not be ours to change.
        connection
            .set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, logged)
            .map_err(explain)?;
        let store = Self::new(connection, Some(path.into()))?;
        let reader = &store.reader;
        let blank =
            reader.consistently(|| match reader.number("PRAGMA application_id", [])? {
                APPLICATION_ID => reader.check_format().map(|()| false),
                // SQLite takes a file of one byte for an empty one.
                0 if bytes != 1
                    && reader.number("SELECT count(*) FROM sqlite_schema", [])? == 0 =>
                {
                    Ok(true)
                }
                _ => Err(foreign()),
            })?;
        if !blank && !logged && bytes % PAGE_BYTES != 0 {
            return Err(Error::corrupt("the store is cut short: it ends in the middle of a page")
                .with_hint("restore it from a backup, or choose another with --db"));
        }
        reader
            .connection
            .set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)
            .map_err(explain)?;
        Ok((store, blank))
    }

    fn initialise(&mut self) -> Result<()> {
        if let Some(path) = self.path() {
            fs::set_permissions(path, Permissions::from_mode(0o600))
                .map_err(|error| Error::io("protect it", error))?;
        }
        self.begin_write()?;
        let reader = &self.reader;
        let created = reader.number("PRAGMA application_id", []).and_then(|id| {
            let mark = format!(
                "PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT};"
            );
            // Another process may have got here first.
            let script =
                if id == 0 { [include_str!("schema.sql"), &mark].concat() } else { String::new() };
            reader.connection.execute_batch(&(script + "COMMIT")).map_err(explain)
        });
        created.inspect_err(|_| reader.roll_back())
    }

    pub(crate) fn prepare_for_writing(&self) -> Result<()> {
        let pragmas = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
            PRAGMA journal_size_limit = 8388608;";
        // The first switch to WAL does not consult the busy handler.
        let mut tries = 0;
        loop {
            match self.reader.connection.execute_batch(pragmas).map_err(explain) {
                Err(error) if error.code() == Code::Busy && patience::wait(tries) => tries += 1,
                result => return result,
            }
        }
    }
}

impl Reader {
    pub(crate) fn check_format(&self) -> Result<()> {
        match self.number("PRAGMA user_version", [])? {
            FORMAT => Ok(()),
            found => Err(Error::new(
                Code::UnsupportedStore,
                format!("the store has format {found}, and midrun {VERSION} reads format {FORMAT}"),
            )
            .with_hint("it was left untouched. Upgrade midrun, or choose another store with --db")),
        }
    }
}

/// Follows each commit. SQLite's own checkpoint lets the next writer in before it is done, so under a
/// steady crowd the log would never start over. This one takes the write lock if it is free.
fn checkpoint(log: &mut Wal, pages: i32) -> rusqlite::Result<()> {
    if pages >= LOG_PAGES {
        // The commit stands either way, and the next one tries again.
        let _ = patience::without_waiting(|| log.checkpoint_v2(CheckpointMode::FULL));
    }
    Ok(())
}

pub fn foreign() -> Error {
    Error::new(Code::UnsupportedStore, "this file is not a midrun store")
        .with_hint("it was left untouched. Choose another with --db")
}

pub fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Makes sure that a file is at `path`, private if it is new, and resolves the path.
fn create_file(path: &Path) -> Result<PathBuf> {
    // Closing any descriptor of a file drops all of this process's SQLite locks on it, so no other
    // thread may open the store while the new file's descriptor is alive.
    static CREATING: Mutex<()> = Mutex::new(());
    let _alone = CREATING.lock().unwrap_or_else(PoisonError::into_inner);
    let create = || {
        if !path.exists() {
            DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
            OpenOptions::new().append(true).create(true).mode(0o600).open(path)?;
        }
        fs::canonicalize(path)
    };
    create().map_err(|error| {
        Error::io("create the store", error).with_hint("choose another place with --db")
    })
}
