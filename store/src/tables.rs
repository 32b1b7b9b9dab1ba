//! The projection tables: summaries, snapshots, request IDs and the values that each run uses.

use midrun_core::log::chain::Head;
use midrun_core::log::{Event, RunId, SessionId};
use midrun_core::time::Timestamp;
use midrun_core::{Error, Hash, Result};
use midrun_projections::{Projection, Summary};
use rusqlite::types::{FromSqlError, ToSql};
use rusqlite::{Row, params};

use crate::{Reader, Stream};

const SUMMARY: &str =
    "SELECT name, workflow, session, folder, created, ended, phase, open, abandoned
    FROM runs JOIN streams ON key = stream";
pub const PROJECTIONS: [&str; 4] = ["runs", "snapshots", "requests", "uses"];

/// Which runs to list.
#[derive(Clone, Copy, Debug, Default)]
pub struct Filter<'a> {
    /// How the ID begins, with or without `run-`.
    pub prefix: Option<&'a str>,
    pub session: Option<&'a SessionId>,
    pub folder: Option<&'a str>,
    /// Only runs that are unfinished or have messages to send.
    pub open: bool,
    pub limit: Option<usize>,
}

impl<'a> Filter<'a> {
    /// The session's runs that are unfinished or have messages to send.
    pub fn open_in(session: &'a SessionId) -> Self {
        Self { session: Some(session), open: true, ..Self::default() }
    }

    /// Only the newest `limit` of them.
    pub fn newest(self, limit: usize) -> Self {
        Self { limit: Some(limit), ..self }
    }
}

/// A run's state after one of its events.
pub struct Snapshot {
    pub head: Head,
    pub projection: Projection,
}

impl Reader {
    /// The runs that match, newest first.
    pub fn runs(&self, filter: Filter<'_>) -> Result<Vec<Summary>> {
        let prefix = filter
            .prefix
            .map(|typed| format!("run-{}", typed.strip_prefix("run-").unwrap_or(typed)));
        let session = filter.session.map(SessionId::as_str);
        let conditions = [
            ("name BETWEEN :prefix AND :prefix || 'z'", ":prefix", prefix.as_deref()),
            ("session = :session", ":session", session),
            ("folder = :folder", ":folder", filter.folder),
        ];
        let mut sql = format!("{SUMMARY} WHERE {}", if filter.open { "open = 1" } else { "true" });
        let mut arguments: Vec<(&str, &dyn ToSql)> = Vec::new();
        for (condition, name, value) in conditions.iter().filter(|(.., value)| value.is_some()) {
            sql = format!("{sql} AND {condition}");
            arguments.push((name, value));
        }
        let limit = filter.limit.and_then(|limit| i64::try_from(limit).ok()).unwrap_or(-1);
        arguments.push((":limit", &limit));
        self.all(&(sql + " ORDER BY stream DESC LIMIT :limit"), &*arguments, summary)
            .map_err(Error::in_projection)
    }

    pub fn summary(&self, id: &RunId) -> Result<Summary> {
        let found =
            self.first(&format!("{SUMMARY} WHERE name = ?1"), [id.as_str()], summary).map_err(
                |error| error.at(format_args!("{id}, in the table of runs")).in_projection(),
            )?;
        if let Some(summary) = found {
            return Ok(summary);
        }
        // If it has no stream either, there is simply no such run.
        self.stream(id)?;
        Err(Error::corrupt(format!("{id} is missing from the table of runs")).in_projection())
    }

    /// The stream's snapshot, checked against the log's word on the event that it follows.
    pub fn snapshot(&self, stream: &Stream) -> Result<Option<Snapshot>> {
        let sql = "SELECT s.number, seal, state, hash FROM snapshots s
            LEFT JOIN events USING (stream, number) WHERE s.stream = ?1 AND layout = ?2";
        let found = self.first(sql, params![stream.key, Projection::LAYOUT], |row| {
            let length = row.get(0)?;
            let seal = row.get_ref(1)?.as_bytes()?;
            let state = row.get_ref(2)?.as_bytes()?;
            let hash = row.get::<_, Option<_>>(3)?.map(Hash);
            let snapshot = hash.and_then(|hash| unseal(Head { hash, length }, seal, state));
            Ok(snapshot.ok_or_else(|| Error::corrupt(format!("it does not match event {length}"))))
        });
        let place = format_args!("{}, its snapshot", stream.id);
        found.and_then(Option::transpose).map_err(|error| error.at(place).in_projection())
    }

    pub(crate) fn save_snapshot(&self, stream: &Stream, projection: &Projection) -> Result<()> {
        let state = serde_json::to_string(projection).expect("a projection has string keys");
        let seal = stream.head.hash.link(state.as_bytes());
        let row = params![stream.key, stream.head.length, Projection::LAYOUT, seal.0, state];
        self.execute("REPLACE INTO snapshots VALUES (?1, ?2, ?3, ?4, ?5)", row).map(drop)
    }

    pub(crate) fn save_summary(&self, stream: &Stream, summary: &Summary) -> Result<()> {
        let Summary { workflow, session, folder, created, ended, phase, open, abandoned, .. } =
            summary;
        let session = session.as_str();
        let ended = ended.map(|at| at.0);
        let phase = phase.to_string();
        let row = params![
            stream.key, workflow, session, folder, created.0, ended, phase, open, abandoned
        ];
        self.execute("REPLACE INTO runs VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)", row).map(drop)
    }

    /// Notes the event's request ID and the values that it refers to.
    pub(crate) fn index(&self, stream: &Stream, event: &Event) -> Result<()> {
        if let Some(request) = &event.request {
            let row = params![stream.key, request.id.as_str(), event.number];
            self.execute("INSERT INTO requests VALUES (?1, ?2, ?3)", row)?;
        }
        for hash in event.fact.values() {
            self.execute(
                "INSERT OR IGNORE INTO uses VALUES (?1, ?2)",
                params![stream.key, hash.0],
            )?;
        }
        Ok(())
    }

    pub(crate) fn drop_projections(&self, stream: &Stream) -> Result<()> {
        for table in PROJECTIONS {
            self.execute(&format!("DELETE FROM {table} WHERE stream = ?1"), [stream.key])?;
        }
        Ok(())
    }
}

/// A snapshot's seal links its state to the hash of the event that it follows.
fn unseal(head: Head, seal: &[u8], state: &[u8]) -> Option<Snapshot> {
    if head.hash.link(state).0 != seal {
        return None;
    }
    Some(Snapshot { head, projection: serde_json::from_slice(state).ok()? })
}

fn summary(row: &Row<'_>) -> rusqlite::Result<Summary> {
    let flag = |index| match row.get(index)? {
        bit @ (0 | 1) => Ok(bit == 1),
        other => Err(rusqlite::Error::IntegralValueOutOfRange(index, other)),
    };
    let phase =
        serde_json::from_value(row.get::<_, String>(6)?.into()).map_err(FromSqlError::other)?;
    Ok(Summary {
        id: row.get_ref(0)?.as_str()?.into(),
        workflow: row.get(1)?,
        session: row.get_ref(2)?.as_str()?.into(),
        folder: row.get(3)?,
        created: Timestamp(row.get(4)?),
        ended: row.get::<_, Option<u64>>(5)?.map(Timestamp),
        phase,
        open: flag(7)?,
        abandoned: flag(8)?,
    })
}
