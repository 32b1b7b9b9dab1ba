//! `soak SECONDS` simulates fresh seeds for that long. `soak --seed SEED` traces one.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use midrun_sim::tally::Tally;
use midrun_sim::world::simulate;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match (&arguments[..], arguments.last().and_then(|number| number.parse().ok())) {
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

fn soak(deadline: Instant) -> ExitCode {
    let work = move || {
        let (mut tally, mut failures) = (Tally::default(), 0);
        while Instant::now() < deadline && failures < 10 {
            let seed = fastrand::u64(..);
            match std::panic::catch_unwind(|| simulate(seed, false)) {
                Ok(one) => tally.merge(one),
                Err(_) => {
                    failures += 1;
                    println!("FAILED. To see it again: scripts/soak --seed {seed}");
                }
            }
        }
        (tally, failures)
    };
    let workers: Vec<_> = (0..std::thread::available_parallelism().map_or(1, usize::from))
        .map(|_| std::thread::spawn(work))
        .collect();
    let (mut tally, mut failures) = (Tally::default(), 0);
    for worker in workers {
        let (part, failed) = worker.join().expect("a worker catches its panics");
        tally.merge(part);
        failures += failed;
    }
    tally.counts.iter().for_each(|((group, name), count)| println!("{count:>10}  {group} {name}"));
    let unreached = tally.unreached();
    unreached.iter().for_each(|name| println!("{:>10}  {name}", 0));
    println!("{} transitions, {failures} failures", tally.transitions);
    ExitCode::from(u8::from(failures > 0 || !unreached.is_empty()))
}
