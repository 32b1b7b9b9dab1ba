//! Damage to the store is found and named, and a file that is not a store is left alone.

use std::fs;

use rusqlite::types::Value as Sql;
use serde_json::json;

use crate::support::As::Controller;
use crate::support::*;

const NODES: &str = "
    spin: { compute: \"visits.spin ~ 'x' * 200\", next: again }
    again: { route: visits.spin < 30, cases: { true: spin, false: ask } }
    ask: { checkpoint: { prompt: Go on, by: [controller] }, next: act }
    act: { shell: { run: [touch, acted] } }";

/// Three runs that wait, each with a snapshot, keyed requests and stored values.
fn populated() -> (Sandbox, Vec<String>) {
    let sandbox = Sandbox::with(GATED, NODES);
    let run = |n| {
        let run = string(
            &sandbox.exits(3, Controller, &format!("run w.yaml --request-id start{n}"))["runId"],
        );
        sandbox.ok(&format!("set /open/n:={n} --run {run} --request-id change"));
        sandbox.ok(&format!("queue-follow-up Later --run {run} --request-id later"));
        run
    };
    let runs = (0..3).map(run).collect();
    (sandbox, runs)
}

/// Everything that a reader can see, and what a repeated request is told.
fn readings(sandbox: &Sandbox, runs: &[String]) -> Vec<Vec<u8>> {
    let views = runs.iter().enumerate().flat_map(|(n, run)| {
        [
            "status --full".into(),
            "log --all --full".into(),
            format!("set /open/n:={n} --request-id change"),
        ]
        .map(|view| format!("--json {view} --run {run}"))
    });
    let all = views.chain(["--json runs --full".into(), "export".into()]);
    all.map(|line| sandbox.output(Controller, &line, b"").stdout).collect()
}

/// Applies each damage to a fresh copy of the store.
fn assert_each_is_caught(damages: impl Fn(&rusqlite::Connection) -> Vec<(String, Vec<Sql>)>) {
    let (sandbox, runs) = populated();
    let damages = damages(&sandbox.tamper());
    let (sound, expected) = (fs::read(sandbox.db()).unwrap(), readings(&sandbox, &runs));
    let mut caught = 0;
    for (sql, parameters) in &damages {
        fs::write(sandbox.db(), &sound).unwrap();
        let connection = sandbox.tamper();
        let changed = match parameters.is_empty() {
            true => connection.execute_batch(sql).map(|()| 1),
            false => connection.execute(sql, rusqlite::params_from_iter(parameters)),
        };
        assert!(changed.unwrap_or_else(|error| panic!("{sql}: {error}")) > 0, "{sql}");
        drop(connection);
        let output = sandbox.output(Controller, "--json verify", b"");
        if output.status.success() {
            assert!(readings(&sandbox, &runs) == expected, "verify missed: {sql} {parameters:?}");
            continue;
        }
        let message = string(&document(&output, 4)["error"]["message"]);
        assert!(
            ["run-", "index", "stream "].iter().any(|place| message.contains(place)),
            "{sql}: {message}"
        );
        caught += 1;
    }
    assert!(caught * 4 > damages.len() * 3, "only {caught} of {} mattered", damages.len());
}

#[test]
fn damage_to_any_column_is_named_or_harmless() {
    assert_each_is_caught(|connection| {
        let texts = |sql: &str| -> Vec<String> {
            connection
                .prepare(sql)
                .unwrap()
                .query_map([], |row| row.get(0))
                .unwrap()
                .map(Result::unwrap)
                .collect()
        };
        let mut damages = Vec::new();
        for table in texts("SELECT name FROM sqlite_schema WHERE type = 'table'") {
            let columns = texts(&format!("SELECT name FROM pragma_table_info('{table}')"));
            let read =
                |row: &rusqlite::Row| (0..columns.len()).map(|index| row.get(index)).collect();
            let rows: Vec<Vec<Sql>> = connection
                .prepare(&format!("SELECT * FROM {table}"))
                .unwrap()
                .query_map([], read)
                .unwrap()
                .map(Result::unwrap)
                .collect();
            let this_row = columns
                .iter()
                .map(|column| format!("{column} IS ?"))
                .collect::<Vec<_>>()
                .join(" AND ");
            for row in [&rows[0], &rows[rows.len() / 2], &rows[rows.len() - 1]] {
                damages.push((format!("DELETE FROM {table} WHERE {this_row}"), row.clone()));
                for (column, value) in columns.iter().zip(row) {
                    let damaged = match value.clone() {
                        Sql::Integer(number) => Sql::Integer(number + 1000),
                        Sql::Text(text) => {
                            Sql::Text(text.replacen(|c: char| c.is_alphanumeric(), "Z", 1))
                        }
                        Sql::Blob(bytes) => Sql::Blob(bytes.iter().map(|byte| byte ^ 1).collect()),
                        _ => Sql::Integer(1),
                    };
                    damages.push((
                        format!("UPDATE {table} SET {column} = ? WHERE {this_row}"),
                        [vec![damaged], row.clone()].concat(),
                    ));
                }
            }
        }
        damages
    });
}

#[test]
fn deleted_swapped_and_duplicated_rows_are_named_or_harmless() {
    let swap = |table: &str, column: &str, rows: &str, a: i64, b: i64| {
        [(a, -9), (b, a), (-9, b)]
            .map(|(from, to)| {
                format!("UPDATE {table} SET {column} = {to} WHERE {column} = {from} AND {rows};")
            })
            .concat()
    };
    let drop_run = ["events", "runs", "snapshots", "requests", "uses"]
        .map(|table| format!("DELETE FROM {table} WHERE stream = 2;"))
        .concat();
    let damages = [
        swap("events", "number", "stream = 2", 5, 6),
        swap("events", "position", "true", 5, 6),
        swap("events", "stream", "true", 1, 2),
        swap("runs", "stream", "true", 1, 2),
        swap("snapshots", "stream", "true", 1, 2),
        swap("streams", "key", "true", 1, 2),
        drop_run + "DELETE FROM streams WHERE key = 2",
        "DELETE FROM events WHERE stream = 2 AND number > 66".into(),
        "INSERT INTO events SELECT NULL, stream, number + 1, type, hash, body FROM events WHERE stream = 2 ORDER BY number DESC LIMIT 1".into(),
        "INSERT INTO events SELECT NULL, stream, 0, type, hash, body FROM events WHERE stream = 2 AND number = 1".into(),
        "INSERT INTO events SELECT NULL, 9, number, type, hash, body FROM events WHERE stream = 2".into(),
        "INSERT INTO streams SELECT 9, 'run-copy', length, head FROM streams WHERE key = 2;
         INSERT INTO events SELECT NULL, 9, number, type, hash, body FROM events WHERE stream = 2".into(),
        "UPDATE blobs SET body = (SELECT body FROM blobs WHERE rowid = 4) WHERE rowid = 5".into(),
        "INSERT INTO blobs SELECT zeroblob(32), body FROM blobs WHERE rowid = 4".into(),
        "INSERT INTO requests VALUES (2, 'unused', 3)".into(),
        "UPDATE runs SET abandoned = 1, ended = 1, phase = 'cancelled', open = 0 WHERE stream = 2".into(),
    ];
    assert_each_is_caught(|_| damages.iter().map(|sql| (sql.clone(), vec![])).collect());
}

#[test]
fn one_altered_byte_stops_that_run_and_no_other() {
    let sandbox = Sandbox::with(GATED, "act: { shell: { run: [touch, acted] } }");
    let (damaged, sound) = (
        sandbox.create("--set /open/word=original"),
        string(&sandbox.ok("create w.yaml")["runId"]),
    );
    let mut bytes = fs::read(sandbox.db()).unwrap();
    let place = bytes.windows(8).position(|window| window == b"original").unwrap();
    bytes[place] = b'O';
    fs::write(sandbox.db(), &bytes).unwrap();

    let error = sandbox.refused(Controller, &format!("resume --run {damaged}"), "corrupt");
    assert_contains(&error, &format!("{damaged}, event 2: its hash: expected "));
    assert!(!sandbox.has("acted") && fs::read(sandbox.db()).unwrap() == bytes);
    sandbox.refused(Controller, "rebuild", "corrupt");
    sandbox.ok(&format!("resume --run {sound}"));
    sandbox.ok(&format!("verify --run {sound}"));

    sandbox.ok(&format!("cancel --run {damaged}"));
    assert_eq!(sandbox.ok(&format!("status --run {damaged}"))["status"], "cancelled");
    sandbox.ok(&format!("prune --run {damaged}"));
    sandbox.ok("audit");
}

#[test]
fn every_damaged_run_is_reported() {
    let (sandbox, runs) = populated();
    sandbox
        .tamper()
        .execute("UPDATE events SET body = body || ' ' WHERE number = 7 AND stream != 2", [])
        .unwrap();
    assert_eq!(
        each(&sandbox.exits(4, Controller, "verify")["damaged"], "runId"),
        json!([runs[0], runs[2]])
    );
}

#[test]
fn an_event_after_the_end_of_its_stream_is_named() {
    let sandbox = Sandbox::with(GATED, NODES);
    sandbox.create("--set /open/n=1");
    let sql = "INSERT INTO events SELECT NULL, 1, 3, type, hash, body FROM events WHERE number = 2";
    sandbox.tamper().execute(sql, []).unwrap();
    assert_contains(
        sandbox.refused(Controller, "verify", "corrupt"),
        "event 3: the number of its last",
    );
}

#[test]
fn a_bad_projection_never_gets_into_the_chain_and_can_be_rebuilt() {
    let (sandbox, runs) = populated();
    let expected = readings(&sandbox, &runs);
    let sql = "UPDATE snapshots SET state = replace(state, '\"ask\"', '\"allow\"'); DELETE FROM requests; DELETE FROM uses; DELETE FROM runs WHERE stream = 3";
    sandbox.tamper().execute_batch(sql).unwrap();
    for run in &runs {
        assert_contains(
            sandbox.refused(Controller, &format!("set /open/a=1 --run {run}"), "stale-projection"),
            "midrun rebuild",
        );
    }
    sandbox.ok("rebuild");
    sandbox.ok("verify");
    assert!(readings(&sandbox, &runs) == expected);
}

#[test]
fn events_refuse_to_be_updated_or_deleted() {
    let (sandbox, _) = populated();
    let connection = rusqlite::Connection::open(sandbox.db()).unwrap();
    assert_contains(
        connection.execute("UPDATE events SET body = ''", []).unwrap_err(),
        "never change",
    );
    assert_contains(connection.execute("DELETE FROM events", []).unwrap_err(), "only by pruning");
}

#[test]
fn a_file_that_is_not_a_sound_store_is_left_exactly_as_it_was() {
    let (sandbox, _) = populated();
    let sound = fs::read(sandbox.db()).unwrap();
    let altered = |start: &[u8], sql: &str| {
        fs::write(sandbox.db(), start).unwrap();
        sandbox.tamper().execute_batch(sql).unwrap();
        fs::read(sandbox.db()).unwrap()
    };
    for (bytes, code, cause) in [
        (
            b"my shopping list, which is no database at all".to_vec(),
            "unsupported-store",
            "not a midrun store",
        ),
        (
            altered(b"", "PRAGMA journal_mode = WAL; CREATE TABLE theirs (x)"),
            "unsupported-store",
            "not a midrun store",
        ),
        (
            altered(&sound, "PRAGMA user_version = 3"),
            "unsupported-store",
            "has format 3, and midrun 0.2.0 reads formats 1 to 2",
        ),
        (sound[..sound.len() / 8192 * 4096].to_vec(), "corrupt", "cut short"),
        (sound[..sound.len() - 100].to_vec(), "corrupt", "cut short"),
        (sound[..50].to_vec(), "corrupt", "cut short"),
    ] {
        fs::write(sandbox.db(), &bytes).unwrap();
        for line in ["verify", "status", "create w.yaml", "prune --older-than 1s"] {
            assert_contains(sandbox.refused(Controller, line, code), cause);
            assert!(fs::read(sandbox.db()).unwrap() == bytes, "{line} changed the file");
        }
    }
}
