//! Turns SQLite's errors into midrun's.

use midrun_core::{Advice, Code, Error};
use rusqlite::ErrorCode;

pub fn explain(error: rusqlite::Error) -> Error {
    let explained = match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Error::new(
            Code::Busy,
            "the store is busy: another process is holding its write lock",
        )
        .with_hint(
            "nothing was saved. Try again; if it persists, look for a stopped midrun process",
        ),
        Some(ErrorCode::NotADatabase) => not_a_store(),
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
            Error::io("write to the store", error.to_string()).with_hint(
                "nothing acknowledged is lost. Check that the disk has room, then try again",
            )
        }
        Some(
            ErrorCode::CannotOpen
            | ErrorCode::ReadOnly
            | ErrorCode::PermissionDenied
            | ErrorCode::OutOfMemory,
        ) => Error::io("use the store", error.to_string()).with_hint(Advice::CheckStorePath),
        // Without a code, it is a column that does not hold what was stored in it.
        Some(ErrorCode::DatabaseCorrupt) | None
            if !matches!(error, rusqlite::Error::SqlInputError { .. }) =>
        {
            Error::corrupt(format!("the store is damaged or cut short: {error}"))
                .with_hint(Advice::RestoreOrChooseStore)
        }
        _ => Error::new(Code::Database, format!("SQLite failed: {error}"))
            .with_hint(Advice::RetryOrVerify),
    };
    explained.caused_by(error)
}

pub fn not_a_store() -> Error {
    Error::new(Code::UnsupportedStore, "this file is not a midrun store")
        .with_hint(Advice::ChooseStore)
}
