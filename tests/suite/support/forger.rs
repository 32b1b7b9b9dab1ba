//! Rewrites history with its hashes in order.

use serde_json::{Value, json};

use super::{Sandbox, string};

/// Rewrites the latest run's events and recomputes every hash, as a careful forger would.
pub fn forge(sandbox: &Sandbox, edit: impl FnMut(&mut Value)) {
    forge_stream(sandbox, latest_key(sandbox), edit);
}

fn latest_key(sandbox: &Sandbox) -> u64 {
    sandbox.tamper().query_row("SELECT max(key) FROM streams", [], |row| row.get(0)).unwrap()
}

/// The same for the run that was created as the `key`th.
pub fn forge_stream(sandbox: &Sandbox, key: u64, edit: impl FnMut(&mut Value)) {
    let first = rechain(sandbox, key, edit).to_string();
    rechain(sandbox, 0, |event| {
        if event["number"] == key {
            event["with"]["hash"] = json!(first);
        }
    });
}

/// Edits one stream's events, and returns the new hash of its first.
pub fn rechain(sandbox: &Sandbox, stream: u64, mut edit: impl FnMut(&mut Value)) -> blake3::Hash {
    let mut connection = sandbox.tamper();
    let rows: Vec<(i64, String)> = connection
        .prepare("SELECT position, body FROM events WHERE stream = ? ORDER BY number")
        .and_then(|mut rows| rows.query_map([stream], |row| row.try_into())?.collect())
        .unwrap();
    let (transaction, mut hashes) = (connection.transaction().unwrap(), vec![[0; 32]]);
    for (position, body) in rows {
        let mut event: Value = serde_json::from_str(&body).unwrap();
        edit(&mut event);
        let body = event.to_string();
        hashes.push(blake3::hash(&[hashes.last().unwrap(), body.as_bytes()].concat()).into());
        let sql = "UPDATE events SET body = ?, hash = ?, type = ? WHERE position = ?";
        transaction.execute(sql, (body, hashes.last(), string(&event["type"]), position)).unwrap();
    }
    let sql = "UPDATE streams SET head = ? WHERE key = ?";
    transaction.execute(sql, (hashes.last(), stream)).unwrap();
    transaction.commit().unwrap();
    hashes[1].into()
}

/// Adds an event to the latest run, with its hash in order.
pub fn append(sandbox: &Sandbox, event: Value) {
    append_to(sandbox, latest_key(sandbox), event);
}

/// The same for any stream. The index has the key 0.
pub fn append_to(sandbox: &Sandbox, key: u64, mut event: Value) {
    let mut connection = sandbox.tamper();
    let transaction =
        connection.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate).unwrap();
    let stream = "SELECT name, length, head FROM streams WHERE key = ?";
    let (name, length, head): (String, u64, Vec<u8>) =
        transaction.query_row(stream, [key], |row| row.try_into()).unwrap();
    event["stream"] = json!(name);
    event["number"] = json!(length + 1);
    let body = event.to_string();
    let hash = blake3::hash(&[&head, body.as_bytes()].concat());
    let insert = "INSERT INTO events (stream, number, type, hash, body) VALUES (?, ?, ?, ?, ?)";
    transaction
        .execute(insert, (key, length + 1, string(&event["type"]), hash.as_bytes(), body))
        .unwrap();
    let update = "UPDATE streams SET length = ?, head = ? WHERE key = ?";
    transaction.execute(update, (length + 1, hash.as_bytes(), key)).unwrap();
    transaction.commit().unwrap();
}

pub fn put(event: &mut Value, pointer: &str, value: impl Into<Value>) {
    if let Some(place) = event.pointer_mut(pointer) {
        *place = value.into();
    }
}
