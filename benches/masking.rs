//! What masking adds to a step that prints a gigabyte, in time and in memory.

#[expect(dead_code, reason = "the other benchmarks use the rest")]
mod support;

use std::time::{Duration, Instant};

use serde_json::json;
use support::{Bench, settings, workflow};

const ROUNDS: usize = 5;
/// Each looks like a token of a common service.
const SECRETS: [(&str, &str); 5] = [
    ("GH_TOKEN", "ghp_made0up1for2this3benchmark4only5Xq7Z"),
    ("NPM_TOKEN", "npm_made0up1for2this3benchmark4only5Lw9K"),
    ("MODEL_API_KEY", "sk-made-up-for-this-benchmark-only-0123456789-abcdefghijklmnopqrstuvwxyz"),
    ("CLOUD_SECRET", "made/up+for/this+benchmark/only+0123Abcd"),
    ("DB_PASSWORD", "made up & only for this!"),
];

fn main() {
    // The project's own source stands for what builds and tests print.
    let sample = [include_str!("wide.rs"), include_str!("../docs/log-format.md")].concat();
    for megabytes in [100, 1000] {
        let bench = Bench::new();
        std::fs::write(bench.path("sample"), sample.repeat(10_000_000 / sample.len())).unwrap();
        let script = format!("for n in $(seq {}); do cat sample; done", megabytes / 10);
        let nodes = json!({"a": {"shell": {"script": script}}});
        std::fs::write(bench.path("w.json"), workflow(&settings(0), &nodes).to_string()).unwrap();

        let rounds: Vec<_> =
            (0..ROUNDS).map(|_| [measure(&bench, &[]), measure(&bench, &SECRETS)]).collect();
        for (index, name) in ["no secrets", "five secrets"].into_iter().enumerate() {
            let mut samples: Vec<_> = rounds.iter().map(|round| round[index]).collect();
            samples.sort();
            let (time, kibibytes) = samples[ROUNDS / 2];
            println!("{megabytes} MB, {name}: {time:.2?}, {} MiB", kibibytes / 1024);
        }
    }
}

/// The time of the whole process, and its peak memory in KiB.
fn measure(bench: &Bench, secrets: &[(&str, &str)]) -> (Duration, u64) {
    let mut command = bench.command(&["run", "w.json"]);
    command.env_clear().env("MIDRUN_DB", bench.path("store.db")).envs(secrets.iter().copied());
    let began = Instant::now();
    let mut owner = command.spawn().unwrap();
    let mut peak = 0;
    while owner.try_wait().unwrap().is_none() {
        peak = peak_memory(owner.id()).unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(5));
    }
    assert!(owner.wait().unwrap().success());
    (began.elapsed(), peak)
}

fn peak_memory(pid: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
}
