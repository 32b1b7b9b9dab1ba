//! Every interface on awkward shapes, each at two sizes to show how its cost grows, and how quickly
//! an owner reacts. It prints a table, since there are too many cases to sample each at length.

mod support;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use support::{Bench, change, pure_steps, settings, waiting};

const COMMANDS: [&str; 16] = [
    "status",
    "set /counter:=1",
    "queue-follow-up more",
    "runs",
    "steps",
    "changes",
    "log",
    "settings",
    "watch --print 120x40",
    "settings --at 0",
    "diff 0 1",
    "blame",
    "verify",
    "audit",
    "export",
    "resume",
];

fn main() {
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    for (name, part) in
        [("shapes", shapes as fn()), ("writers", writers), ("react", react), ("beside", beside)]
    {
        if filter.as_ref().is_none_or(|filter| name.contains(filter)) {
            part();
        }
    }
}

fn shapes() {
    println!(
        "Milliseconds, the median of three.\n{:<26}{:>9}{:>9}{}",
        "",
        "build",
        "tool",
        COMMANDS.map(|it| format!("{:>9.8}", it.replace("ttings --", ""))).concat()
    );
    for tenfold in [1, 10] {
        shape(&format!("value of {} KiB", 25 * tenfold), || {
            seeded(&settings(570 * tenfold), 100, change)
        });
        let wide = |n| {
            (0..26 * tenfold - 4).map(|key| json!({"op": "add", "path": format!("/variables/key{key:02}"), "value": n})).collect()
        };
        shape(&format!("patches of {} operations", 26 * tenfold - 4), || {
            seeded(&settings(47), 100, wide)
        });
        let mut ruled = settings(47);
        let rules = (0..200 * tenfold)
            .map(|key| json!({"path": format!("/variables/key{key:02}"), "write": ["controller"]}));
        ruled["rules"].as_array_mut().unwrap().extend(rules);
        shape(&format!("{} rules", 200 * tenfold), || seeded(&ruled, 100, wide));
        shape(&format!("{} runs", 1000 * tenfold), || many_runs(1000 * tenfold));
        shape(&format!("{} steps", 100_000 * tenfold), || {
            let mut nodes = pure_steps(100_000 * tenfold as u64);
            nodes["end"] = waiting()["a"].take();
            Some(Bench::with_run(&settings(47), &nodes))
                .inspect(|bench| _ = bench.run(&["resume"]))
                .unwrap()
        });
        shape(&format!("{} follow-ups", 99 * tenfold), || {
            let bench = seeded(&settings(47), 1, change);
            (0..99 * tenfold)
                .for_each(|_| _ = bench.run(&["queue-follow-up", "Do one more thing."]));
            bench
        });
    }
}

fn writers() {
    [1, 16, 160].into_iter().for_each(contend);
}

fn median(mut samples: Vec<Duration>) -> f64 {
    samples.sort();
    samples[samples.len() / 2].as_secs_f64() * 1000.0
}

fn seeded(settings: &Value, count: u64, patch: impl Fn(u64) -> Value) -> Bench {
    let bench = Bench::with_run(settings, &waiting());
    bench.pipe(count, patch);
    bench
}

fn many_runs(count: usize) -> Bench {
    let bench = seeded(&settings(47), 1, change);
    let workflow =
        midrun::Workflow::parse(&support::workflow(&settings(47), &waiting()).to_string()).unwrap();
    let midrun = midrun::Midrun::open(bench.path("store.db")).unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    (1..count)
        .for_each(|n| drop(runtime.block_on(midrun.create(&workflow, json!({"n": n}))).unwrap()));
    bench
}

fn shape(name: &str, build: impl FnOnce() -> Bench) {
    let began = Instant::now();
    let bench = build();
    let built = median(vec![began.elapsed()]);
    let time = |line: &str| {
        format!(
            "{:>9.1}",
            median((0..3).map(|_| bench.run(&line.split(' ').collect::<Vec<_>>())).collect())
        )
    };
    let commands = COMMANDS.map(time).concat();
    println!("{name:<26}{built:>9.0}{:>9.1}{commands}", tool(&bench));
}

fn status(bench: &Bench) -> Value {
    serde_json::from_slice(
        &bench
            .command(&["--json", "--full", "status"])
            .stdout(Stdio::piped())
            .output()
            .unwrap()
            .stdout,
    )
    .unwrap()
}

/// The round trip of the Pi tool's `status` call through `midrun host`.
fn tool(bench: &Bench) -> f64 {
    let hello = json!({"type": "hello", "protocol": 1, "session": status(bench)["session"]});
    let mut host =
        bench.command(&["host"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut frames) =
        (host.stdin.take().unwrap(), BufReader::new(host.stdout.take().unwrap()).lines());
    writeln!(input, "{hello}").unwrap();
    let call = |_| {
        let began = Instant::now();
        input.write_all(b"{\"type\":\"tool\",\"call\":1,\"arguments\":\"{\\\"action\\\":\\\"status\\\"}\"}\n").unwrap();
        frames
            .find(|frame| frame.as_ref().unwrap().starts_with(r#"{"type":"result""#))
            .map(|_| began.elapsed())
            .unwrap()
    };
    let time = median((0..5).map(call).collect());
    drop(input);
    host.wait().map(|_| time).unwrap()
}

/// Writers that each await their receipts, all on one run.
fn contend(writers: u64) {
    let (bench, each) = (Bench::with_run(&settings(47), &waiting()), 3200 / writers);
    let write = || bench.await_each(each).into_iter().max().unwrap();
    let began = Instant::now();
    let slowest = std::thread::scope(|scope| {
        (0..writers)
            .map(|_| scope.spawn(write))
            .collect::<Vec<_>>()
            .into_iter()
            .map(|it| it.join().unwrap())
            .max()
    });
    println!(
        "{writers} writers: {:.0} changes/s, slowest {:.0?}",
        3200.0 / began.elapsed().as_secs_f64(),
        slowest.unwrap()
    );
}

/// From starting the other process until the owner has acted on it and exited.
fn react() {
    let spinning = json!({"a": {"route": "settings.counter", "cases": {"0": "a"}, "default": "end"}, "end": {"compute": 1}});
    let mut gated = spinning.clone();
    (gated["a"]["cases"]["0"], gated["ask"]) = ("ask".into(), waiting()["a"].take());
    let own = |nodes: &Value| -> (Bench, Child) {
        let bench = Bench::with_run(&settings(47), nodes);
        let owner = bench.command(&["resume", "--wait"]).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(200));
        (bench, owner)
    };
    for (state, nodes, commands) in [
        ("spinning", &spinning, &["cancel", "set"][..]),
        ("waiting", &gated, &["cancel", "set", "answer"]),
    ] {
        for &command in commands {
            let once = |round: u64| {
                let (bench, mut owner) = own(nodes);
                std::thread::sleep(Duration::from_millis(3 * round));
                let request =
                    status(&bench)["request"]["id"].as_str().unwrap_or_default().to_owned();
                bench.run(&match command {
                    "set" => vec![command, "/counter:=1"],
                    "answer" => vec![command, &request, "yes"],
                    _ => vec![command],
                });
                let acknowledged = Instant::now();
                // The owner removes its lock file, which lies beside the writers' queue, as the run ends.
                while bench.path("store.db-locks").read_dir().unwrap().count() > 1 {
                    std::thread::sleep(Duration::from_micros(200));
                }
                let reacted = acknowledged.elapsed();
                owner.wait().unwrap();
                (reacted, acknowledged.elapsed())
            };
            let (reactions, exits): (Vec<_>, Vec<_>) = (0..9).map(once).unzip();
            let [reacted, exited] = [reactions, exits].map(|samples| {
                let slowest = samples.iter().max().copied().unwrap();
                format!("{:.1} ms (slowest {slowest:.0?})", median(samples))
            });
            println!("{state} owner, {command}: lets go after {reacted}, exits after {exited}");
        }
    }
    let (bench, mut owner) = own(&gated);
    let read =
        |file: &str| std::fs::read_to_string(format!("/proc/{}/{file}", owner.id())).unwrap();
    let usage = || {
        (
            read("schedstat").split(' ').next().unwrap().parse::<f64>().unwrap(),
            read("io").lines().nth(1).unwrap().to_owned(),
        )
    };
    let (before, (), after) = (usage(), std::thread::sleep(Duration::from_secs(5)), usage());
    assert_eq!(before.1, after.1, "a waiting owner wrote something");
    println!("waiting owner: {:.2}% of a core, and no writes", (after.0 - before.0) / 5e7);
    bench.run(&["cancel"]);
    owner.wait().unwrap();
}

/// How long a `cancel` takes while another run's every step uses up its limit on work.
fn beside() {
    let endless = "{% for a in range(90000) %}{% for b in range(90000) %}{% endfor %}{% endfor %}";
    let bench =
        Bench::with_run(&settings(47), &json!({"a": {"notify": endless, "on_failure": "a"}}));
    let busy = status(&bench)["runId"].as_str().unwrap().to_owned();
    let mut owner = bench.command(&["resume", "--run", &busy]).spawn().unwrap();
    let cancel_another = |_| {
        let created =
            bench.command(&["--json", "create", "w.json"]).stdout(Stdio::piped()).output();
        let created: Value = serde_json::from_slice(&created.unwrap().stdout).unwrap();
        bench.run(&["cancel", "--run", created["runId"].as_str().unwrap()])
    };
    let times: Vec<_> = (0..200).map(cancel_another).collect();
    let slowest = times.iter().max().copied().unwrap();
    println!("cancel beside long evaluations: {:.1} ms (slowest {slowest:.0?})", median(times));
    bench.run(&["cancel", "--run", &busy]);
    owner.wait().unwrap();
}
