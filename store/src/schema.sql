-- The log.

CREATE TABLE streams (
    key    INTEGER PRIMARY KEY,  -- the number of the run's `run-indexed` event; 0 for the index
    name   TEXT NOT NULL UNIQUE,
    length INTEGER NOT NULL,
    head   BLOB NOT NULL
) STRICT;

CREATE TABLE events (
    position INTEGER PRIMARY KEY,
    stream   INTEGER NOT NULL,
    number   INTEGER NOT NULL,
    type     TEXT NOT NULL,
    hash     BLOB NOT NULL,
    body     TEXT NOT NULL,
    UNIQUE (stream, number)
) STRICT;

CREATE TRIGGER events_never_change BEFORE UPDATE ON events
BEGIN SELECT RAISE(ABORT, 'events never change'); END;

CREATE TRIGGER events_go_only_by_pruning BEFORE DELETE ON events
WHEN EXISTS (SELECT 1 FROM streams WHERE key = OLD.stream)
BEGIN SELECT RAISE(ABORT, 'events go only by pruning'); END;

CREATE TABLE blobs (
    hash BLOB NOT NULL UNIQUE,
    body TEXT NOT NULL
) STRICT;

INSERT INTO streams VALUES (0, 'index', 0, zeroblob(32));

-- Projections of the log.

CREATE TABLE runs (
    stream    INTEGER PRIMARY KEY,
    workflow  TEXT NOT NULL,
    session   TEXT NOT NULL,
    folder    TEXT NOT NULL,
    created   INTEGER NOT NULL,
    ended     INTEGER,
    phase     TEXT NOT NULL,
    open      INTEGER NOT NULL,
    abandoned INTEGER NOT NULL
) STRICT;

CREATE INDEX runs_by_session ON runs (session, open);
CREATE INDEX runs_by_folder ON runs (folder, open);

CREATE TABLE snapshots (
    stream INTEGER PRIMARY KEY,
    number INTEGER NOT NULL,
    layout INTEGER NOT NULL,
    seal   BLOB NOT NULL,  -- BLAKE3(the hash of event `number` ‖ state)
    state  TEXT NOT NULL
) STRICT;

CREATE TABLE requests (
    stream INTEGER NOT NULL,
    id     TEXT NOT NULL,
    number INTEGER NOT NULL,
    PRIMARY KEY (stream, id)
) STRICT, WITHOUT ROWID;

CREATE TABLE uses (
    stream INTEGER NOT NULL,
    hash   BLOB NOT NULL,
    PRIMARY KEY (stream, hash)
) STRICT, WITHOUT ROWID;

-- Not history: who owns each session now.

CREATE TABLE sessions (
    name  TEXT PRIMARY KEY,
    epoch INTEGER NOT NULL,
    owner TEXT
) STRICT, WITHOUT ROWID;

CREATE INDEX sessions_with_owners ON sessions (owner) WHERE owner IS NOT NULL;
