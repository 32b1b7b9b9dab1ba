//! What masking adds to a step that prints a gigabyte, in time and in memory.

#[expect(dead_code, reason = "the other benchmarks use the rest")]
mod support;

use std::time::{Duration, Instant};

use serde_json::json;
use support::{Bench, settings, workflow};

const ROUNDS: usize = 5;
const SECRET_COUNTS: [usize; 3] = [0, 5, 20];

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
            (0..ROUNDS).map(|_| SECRET_COUNTS.map(|count| measure(&bench, count))).collect();
        for (index, count) in SECRET_COUNTS.into_iter().enumerate() {
            let mut samples: Vec<_> = rounds.iter().map(|round| round[index]).collect();
            samples.sort();
            let (time, kibibytes) = samples[ROUNDS / 2];
            println!("{megabytes} MB, {count} secrets: {time:.2?}, {} MiB", kibibytes / 1024);
        }
    }
}

/// The time of the whole process, and its peak memory in KiB.
fn measure(bench: &Bench, secrets: usize) -> (Duration, u64) {
    let mut command = bench.command(&["run", "w.json"]);
    command.env_clear().env("MIDRUN_DB", bench.path("store.db"));
    for number in 0..secrets {
        let digits = blake3::hash(&number.to_le_bytes()).to_hex();
        command.env(format!("NUMBER_{number}_TOKEN"), &digits[..40]);
    }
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
