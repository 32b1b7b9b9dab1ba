//! A verifier for exports, written from docs/log-format.md alone. It shares no code with midrun.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// Returns how many events it checked.
pub fn verify(export: &str) -> Result<usize, String> {
    let lines: Vec<&str> = export.lines().collect();
    let [header, entries @ .., trailer] = &lines[..] else { return Err("too short".into()) };
    let parse = |text: &str| serde_json::from_str::<Value>(text).map_err(|error| error.to_string());
    let demand = |holds: bool, what: &str| if holds { Ok(()) } else { Err(what.to_owned()) };
    demand(matches!(parse(header)?["format"].as_u64(), Some(1 | 2)), "format")?;
    let (mut values, mut streams) = (BTreeSet::new(), BTreeMap::<String, (u64, [u8; 32])>::new());
    let (redactions, entries): (Vec<&str>, Vec<&str>) =
        entries.iter().partition(|line| line.starts_with(r#"{"redaction":"#));
    let redactions: Vec<Value> = redactions.into_iter().map(parse).collect::<Result<_, _>>()?;
    let accounts_for = |hash: &str, found: blake3::Hash| {
        let is_listed =
            |line: &Value| line["redaction"]["with"]["replaced"][hash] == found.to_string();
        found.to_string() == hash || redactions.iter().any(is_listed)
    };
    for line in &entries {
        let (hash, member, bytes) = (&line[9..73], &line[76..81], &line[83..line.len() - 1]);
        if member == "value" {
            demand(accounts_for(hash, blake3::hash(bytes.as_bytes())), "a value's hash")?;
            values.insert(hash);
            continue;
        }
        let event = parse(bytes)?;
        let (length, head) =
            streams.entry(event["stream"].as_str().ok_or("stream")?.into()).or_default();
        let link = blake3::hash(&[head, bytes.as_bytes()].concat());
        (*length, *head) =
            (*length + 1, blake3::Hash::from_hex(hash).map_err(|_| "a hash")?.into());
        demand(accounts_for(hash, link) && event["number"] == *length, "a link")?;
        demand(
            event["with"]["definition"].as_str().is_none_or(|hash| values.contains(hash)),
            "a definition",
        )?;
    }
    let end = |(stream, (length, head)): (&String, &(u64, [u8; 32]))| serde_json::json!({"stream": stream, "length": length, "head": blake3::Hash::from(*head).to_hex().as_str()});
    let trailer = parse(trailer)?;
    let listed = trailer["streams"].as_array().ok_or("no trailer")?;
    demand(
        listed.len() == streams.len() && streams.iter().all(|it| listed.contains(&end(it))),
        "the ends",
    )?;
    demand(trailer["values"] == values.len(), "the number of values")?;
    Ok(entries.len() - values.len())
}
