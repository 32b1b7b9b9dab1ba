//! The headline measures. Each iteration starts from a new store, as the peers' benchmarks do.

mod support;

use std::process::Stdio;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use midrun::{Context, Midrun, Status, Workflow};
use serde_json::{Value, json};
use support::{Bench, change, pure_steps, settings, waiting, workflow};
use tokio::runtime::Runtime;

/// Reports `work`, which times itself, as so many operations a second.
fn rate(criterion: &mut Criterion, name: &str, count: u64, mut work: impl FnMut(u64) -> Duration) {
    let mut group = criterion.benchmark_group("table");
    group.throughput(Throughput::Elements(count)).sampling_mode(SamplingMode::Flat);
    group.bench_function(name, |bencher| {
        bencher.iter_custom(|rounds| (0..rounds).map(|_| work(count)).sum())
    });
}

fn changes(criterion: &mut Criterion) {
    let runtime = Runtime::new().unwrap();
    let workflow = Workflow::parse(&workflow(&settings(47), &waiting()).to_string()).unwrap();
    rate(criterion, "change/api", 1000, |count| {
        let bench = Bench::new();
        let midrun = Midrun::open(bench.path("store.db")).unwrap();
        runtime.block_on(async {
            let (run, bot) =
                (midrun.create(&workflow, json!({})).await.unwrap(), midrun.controller("bench"));
            let began = Instant::now();
            for n in 0..count {
                bot.change_settings(&run, &n.to_string(), change(n)).await.unwrap();
            }
            began.elapsed()
        })
    });
    rate(criterion, "change/lines-awaited", 1000, |count| {
        Bench::with_run(&settings(47), &waiting()).await_each(count).into_iter().sum()
    });
    rate(criterion, "change/lines-piped", 50_000, |count| {
        Bench::with_run(&settings(47), &waiting()).pipe(count, change)
    });
}

fn steps(criterion: &mut Criterion) {
    let runtime = Runtime::new().unwrap();
    let mut through_api = |name, count, nodes: Value| {
        let workflow = Workflow::parse(&workflow(&settings(47), &nodes).to_string()).unwrap();
        rate(criterion, name, count, |_| {
            let bench = Bench::new();
            let add = |context: Context<serde::de::IgnoredAny, u64>| async move {
                std::io::Result::Ok(context.input() + 1)
            };
            let midrun = Midrun::open(bench.path("store.db")).unwrap().action("add", add);
            runtime.block_on(async {
                let began = Instant::now();
                let run = midrun.create(&workflow, json!({})).await.unwrap();
                assert_eq!(midrun.resume(&run).await.unwrap().status, Status::Completed);
                began.elapsed()
            })
        });
    };
    // Only the actions are counted, though each is followed by a route.
    let mut actions = pure_steps(2000);
    actions["a"] =
        json!({"action": {"call": "add", "input": "outputs.a | default(0)"}, "next": "more"});
    through_api("step/action", 1000, actions);
    through_api("step/pure", 20_000, pure_steps(20_000));
    rate(criterion, "step/pure-cli", 20_000, |count| {
        Bench::with_run(&settings(47), &pure_steps(count)).run(&["resume"])
    });
}

fn verify(criterion: &mut Criterion) {
    let mut seeded = None;
    rate(criterion, "verify", 100_000, |count| {
        seeded.get_or_insert_with(|| after_changes(count)).run(&["verify"])
    });
}

fn cold(criterion: &mut Criterion) {
    for count in [0, 1_000_000] {
        let mut seeded = None;
        for arguments in [&["--json", "status"][..], &["--json", "set", "/counter:=1"]] {
            rate(criterion, &format!("cold/{}/{count}", arguments[1]), 1, |_| {
                seeded.get_or_insert_with(|| after_changes(count)).run(arguments)
            });
        }
        seeded.iter().filter(|_| count > 0).for_each(|bench| sizes(bench, count));
    }
}

/// Criterion measures only time, so these are printed. Peak memory comes from GNU `time`.
fn sizes(bench: &Bench, count: u64) {
    println!("bytes per change: {}", bench.path("store.db").metadata().unwrap().len() / count);
    for line in ["status", "verify", "audit", "export > export.jsonl", "verify export.jsonl"] {
        let script = format!("command time -f '{line}: %M KiB, %e s' \"$0\" --db store.db {line}");
        let mut shell = std::process::Command::new("sh");
        shell
            .args(["-c", &script, env!("CARGO_BIN_EXE_midrun")])
            .current_dir(bench.path(""))
            .stdout(Stdio::null());
        assert!(shell.status().unwrap().success());
    }
}

fn after_changes(count: u64) -> Bench {
    let bench = Bench::with_run(&settings(47), &waiting());
    bench.pipe(count, change);
    bench
}

criterion_group! {
    name = table;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(2));
    targets = changes, steps, verify, cold
}
criterion_main!(table);
