//! `soak SECONDS` simulates fresh seeds for that long. `soak --seed SEED` traces one.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use midrun_sim::tally::Tally;
use midrun_sim::world::simulate;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let number = arguments.last().and_then(|number| number.parse().ok());
    match (&arguments[..], number) {
        ([_], Some(seconds)) => soak(Instant::now() + Duration::from_secs(seconds)),
        ([flag, _], Some(seed)) if flag == "--seed" => {
            simulate(seed, true);
            ExitCode::SUCCESS
        }
        _ => {
            eprintln!("usage: soak SECONDS | soak --seed SEED");
            ExitCode::from(2)
        }
    }
}

#[derive(Default)]
struct Findings {
    tally: Tally,
    failures: u32,
}

fn soak(deadline: Instant) -> ExitCode {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let workers: Vec<_> =
        (0..cores).map(|_| std::thread::spawn(move || simulate_until(deadline))).collect();
    let mut all = Findings::default();
    for worker in workers {
        let part = worker.join().expect("a worker catches its panics");
        all.tally.merge(part.tally);
        all.failures += part.failures;
    }

    for (label, count) in &all.tally.counts {
        println!("{count:>10}  {label}");
    }
    let unreached = all.tally.unreached();
    for label in &unreached {
        println!("{:>10}  {label}", 0);
    }
    println!("{} transitions, {} failures", all.tally.transitions, all.failures);
    if all.failures == 0 && unreached.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn simulate_until(deadline: Instant) -> Findings {
    let mut findings = Findings::default();
    while Instant::now() < deadline && findings.failures < 10 {
        let seed = fastrand::u64(..);
        match std::panic::catch_unwind(|| simulate(seed, false)) {
            Ok(history) => findings.tally.merge(history.tally),
            Err(_) => {
                findings.failures += 1;
                println!("FAILED. To see it again: scripts/soak --seed {seed}");
            }
        }
    }
    findings
}
