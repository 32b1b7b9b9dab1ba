//! The connection, with SQLite's errors turned into midrun's.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use midrun_core::{Code, Error, Hash, Result};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, Params, Row};
use serde_json::Value;

pub const RESTORE: &str =
    "put a backup in its place with `midrun restore`, or choose another with --db";

/// Read access to a store.
pub struct Reader {
    pub(crate) connection: Connection,
    /// Parsed values, and the total size of their text.
    pub(crate) values: RefCell<(HashMap<Hash, Arc<Value>>, usize)>,
}

impl Reader {
    pub(crate) fn new(connection: Connection) -> Result<Self> {
        connection.set_prepared_statement_cache_capacity(64);
        // Otherwise a statement with a bound range or limit is planned again at every use.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true).map_err(explain)?;
        Ok(Self { connection, values: RefCell::default() })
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
        self.execute("BEGIN IMMEDIATE", []).map(drop)
    }

    pub(crate) fn roll_back(&self) {
        // After some errors, such as a full disk, SQLite has rolled back already.
        let _ = self.execute("ROLLBACK", []);
    }

    pub(crate) fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.connection.prepare_cached(sql).and_then(|mut it| it.execute(params)).map_err(explain)
    }

    /// Calls `visit` for each row. It fails outwardly if a column cannot be read, and inwardly for
    /// reasons of its own.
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
}

pub fn busy() -> Error {
    Error::new(Code::Busy, "the store is busy: another process is holding its write lock")
        .with_hint(
            "nothing was saved. Try again; if it persists, look for a stopped midrun process",
        )
}

#[expect(clippy::needless_pass_by_value, reason = "it is an argument to `map_err`")]
pub fn explain(error: rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => busy(),
        Some(ErrorCode::NotADatabase) => crate::open::foreign(),
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
            Error::io("write to the store", &error).with_hint(
                "nothing acknowledged is lost. Check that the disk has room, then try again",
            )
        }
        Some(
            ErrorCode::CannotOpen
            | ErrorCode::ReadOnly
            | ErrorCode::PermissionDenied
            | ErrorCode::OutOfMemory,
        ) => Error::io("use the store", &error)
            .with_hint("check the path and its permissions, or choose another with --db"),
        // Without a code, it is a column that does not hold what was stored in it.
        Some(ErrorCode::DatabaseCorrupt) | None
            if !matches!(error, rusqlite::Error::SqlInputError { .. }) =>
        {
            Error::corrupt(format!("the store is damaged or cut short: {error}")).with_hint(RESTORE)
        }
        _ => Error::new(Code::Database, format!("SQLite failed: {error}")).with_hint(
            "nothing was saved. Try again; `midrun verify` shows whether the store is damaged",
        ),
    }
}
