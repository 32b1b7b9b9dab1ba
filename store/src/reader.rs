//! The connection to SQLite, and the few ways in which statements are run on it.

use std::cell::{Cell, RefCell};

use midrun_core::log::check_format;
use midrun_core::{Code, Error, Result};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, Params, Row};

use crate::busy_handler;
use crate::redact::Redactions;
use crate::sqlite_error::explain;
use crate::value_cache::ValueCache;

/// Read access to a store.
pub struct Reader {
    pub(crate) connection: Connection,
    pub(crate) values: RefCell<ValueCache>,
    /// The version of the schema when `values` was last emptied.
    schema_version: Cell<i64>,
    pub(crate) redactions: Redactions,
    /// The latest write transaction let go of the lock, for a [long evaluation](crate::long_evaluation).
    pub(crate) has_left_write_lock: Cell<bool>,
}

impl Reader {
    pub(crate) fn new(connection: Connection) -> Result<Self> {
        connection.set_prepared_statement_cache_capacity(64);
        // Otherwise a statement with a bound range or limit is planned again at every use.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true).map_err(explain)?;
        Ok(Self {
            connection,
            values: RefCell::new(ValueCache::new()),
            schema_version: Cell::new(0),
            redactions: Redactions::default(),
            has_left_write_lock: Cell::new(false),
        })
    }

    /// Runs `work` on one consistent state of the store. Keep it short: the write-ahead log cannot be
    /// recycled meanwhile.
    pub fn consistently<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if !self.connection.is_autocommit() {
            return work();
        }
        self.execute("BEGIN", [])?;
        let result = work();
        self.roll_back();
        result
    }

    pub(crate) fn begin_immediate(&self) -> Result<()> {
        self.has_left_write_lock.set(false);
        self.execute("BEGIN IMMEDIATE", []).map(drop)
    }

    pub(crate) fn roll_back(&self) {
        // After some errors, such as a full disk, SQLite has rolled back already.
        let _ = self.execute("ROLLBACK", []);
    }

    pub(crate) fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.connection
            .prepare_cached(sql)
            .and_then(|mut statement| statement.execute(params))
            .map_err(explain)
    }

    /// Calls `visit` for each row. Its outer error is a column that cannot be read, and its inner
    /// error is any other reason to stop.
    pub(crate) fn each(
        &self,
        sql: &str,
        params: impl Params,
        mut visit: impl FnMut(&Row<'_>) -> rusqlite::Result<Result<()>>,
    ) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql).map_err(explain)?;
        let mut rows = statement.query(params).map_err(explain)?;
        while let Some(row) = rows.next().map_err(explain)? {
            visit(row).map_err(explain)??;
        }
        Ok(())
    }

    pub(crate) fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut statement = self.connection.prepare_cached(sql).map_err(explain)?;
        statement.query_map(params, read).and_then(Iterator::collect).map_err(explain)
    }

    pub(crate) fn first<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        let mut statement = self.connection.prepare_cached(sql).map_err(explain)?;
        rusqlite::OptionalExtension::optional(statement.query_row(params, read)).map_err(explain)
    }

    /// The one number that a query gives, or 0.
    pub(crate) fn number(&self, sql: &str, params: impl Params) -> Result<i64> {
        Ok(self.first(sql, params, |row| row.get::<_, Option<i64>>(0))?.flatten().unwrap_or(0))
    }

    /// A number that changes whenever another connection commits.
    pub(crate) fn data_version(&self) -> Result<i64> {
        self.number("PRAGMA data_version", [])
    }

    /// A redaction changes the version of the schema, and what was read before it may hold the erased
    /// text. This returns that version.
    pub(crate) fn forget_values_if_rewritten(&self) -> Result<i64> {
        let version = self.number("PRAGMA schema_version", [])?;
        if self.schema_version.replace(version) != version {
            self.values.replace(ValueCache::new());
        }
        Ok(version)
    }

    /// The store's format, which must be one that this release reads.
    pub fn format(&self) -> Result<i64> {
        let format = self.number("PRAGMA user_version", [])?;
        check_format("the store", format).map(|()| format)
    }

    /// Turns on the write-ahead log, and makes each commit durable.
    pub(crate) fn prepare_for_writing(&self) -> Result<()> {
        if self.connection.is_readonly(rusqlite::MAIN_DB).map_err(explain)? {
            return Err(Error::io("write to the store", "it is read-only, or its disk is full"));
        }
        let pragmas = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
            PRAGMA journal_size_limit = 8388608;";
        // The first switch to WAL does not consult the busy handler.
        let mut tries = 0;
        loop {
            match self.connection.execute_batch(pragmas).map_err(explain) {
                Err(error) if error.code() == Code::Busy && busy_handler::wait(tries) => tries += 1,
                result => return result,
            }
        }
    }
}
