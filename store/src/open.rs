//! Opening and creating the file. What is not a store that this release reads is left exactly as it was.

use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use midrun_core::log::FORMAT;
use midrun_core::{Advice, Code, Error, Result};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::hooks::Wal;
use rusqlite::wal::CheckpointMode;
use rusqlite::{Connection, OpenFlags};

use crate::file::{self, beside, size};
use crate::sqlite_error::{explain, not_a_store};
use crate::{Reader, Store, busy_handler};

/// "mdrn" in ASCII.
const APPLICATION_ID: i64 = 0x6d64_726e;
const PAGE_BYTES: u64 = 4096;
/// A short log is soon overwritten in place, and syncing that is cheaper than syncing growth.
const LOG_PAGES: i32 = 250;

impl Store {
    /// Opens the store at `path`, creating it if there is none.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let (mut store, blank) = Self::connect(&file::create(path)?)?;
            if blank {
                store.initialise()?;
            }
            Ok(store)
        };
        open().map_err(|error: Error| error.at(path.display()))
    }

    /// Opens the store at `path`, if there is one.
    pub fn open_existing(path: &Path) -> Result<Option<Self>> {
        let open = || {
            let Some(resolved) = file::resolve(path)? else { return Ok(None) };
            let (store, blank) = Self::connect(&resolved)?;
            Ok((!blank).then_some(store))
        };
        open().map_err(|error: Error| error.at(path.display()))
    }

    /// A store in memory, shared by this process's connections of the same name until the last closes.
    pub fn in_memory(name: &str) -> Result<Self> {
        let connection = Connection::open(format!("file:/{name}?vfs=memdb")).map_err(explain)?;
        let mut store = Self::new(Reader::new(connection)?, None);
        store.initialise()?;
        Ok(store)
    }

    /// The connection, and whether the file is still blank.
    fn connect(path: &Path) -> Result<(Self, bool)> {
        let is_writable = rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok();
        // SQLite would leave read-only files beside it, which would later keep writers out.
        if !is_writable && !beside(path, "-shm").exists() {
            return Self::connect_read_only(path);
        }
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        match Self::check_identity(Connection::open_with_flags(path, flags).map_err(explain)?, path)
        {
            // Even a reader needs a file beside the store, for which there may be no room or no right.
            Err(error) if error.code() == Code::Io => {
                Self::connect_read_only(path).map_err(|_| error)
            }
            connected => connected,
        }
    }

    /// A connection that only reads, and creates nothing. It takes no locks, which is sound because
    /// nobody can write while the file that SQLite shares between connections cannot be made.
    fn connect_read_only(path: &Path) -> Result<(Self, bool)> {
        let has_log = size(&beside(path, "-wal")) > 0;
        let options = if has_log { "vfs=unix-none" } else { "immutable=1" };
        let uri = format!(
            "file:{}?{options}",
            percent_encode(path.as_os_str().as_bytes(), NON_ALPHANUMERIC)
        );
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
            | OpenFlags::SQLITE_OPEN_URI
            | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(uri, flags).map_err(explain)?;
        // In this mode SQLite keeps the index of the write-ahead log in memory.
        connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE").map_err(explain)?;
        Self::check_identity(connection, path)
    }

    /// Checks that the connection is to a store, or to a blank file, and says which.
    fn check_identity(mut connection: Connection, path: &Path) -> Result<(Self, bool)> {
        let bytes = size(path);
        let has_log = size(&beside(path, "-wal")) > 0;
        connection.busy_handler(Some(busy_handler::wait)).map_err(explain)?;
        connection.wal_hook(Some(checkpoint)).map_err(explain)?;
        // Closing would fold a write-ahead log into the file, which may not be ours to change.
        connection
            .set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log)
            .map_err(explain)?;
        let store = Self::new(Reader::new(connection)?, Some(path.into()));
        let reader = &store.reader;
        let blank =
            reader.consistently(|| match reader.number("PRAGMA application_id", [])? {
                APPLICATION_ID => reader.format().map(|_| false),
                // SQLite takes a file of one byte for an empty one.
                0 if bytes != 1
                    && reader.number("SELECT count(*) FROM sqlite_schema", [])? == 0 =>
                {
                    Ok(true)
                }
                _ => Err(not_a_store()),
            })?;
        if !blank && !has_log && !bytes.is_multiple_of(PAGE_BYTES) {
            return Err(Error::corrupt("the store is cut short: it ends in the middle of a page")
                .with_hint(Advice::RestoreOrChooseStore));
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
}

/// Follows each commit. SQLite's own checkpoint lets the next writer in before it is done, so under a
/// steady crowd the log would never start over. This one takes the write lock if it is free.
fn checkpoint(log: &mut Wal, pages: i32) -> rusqlite::Result<()> {
    if pages >= LOG_PAGES {
        // The commit stands either way, and the next one tries again.
        let _ = busy_handler::without_waiting(|| log.checkpoint_v2(CheckpointMode::FULL));
    }
    Ok(())
}
