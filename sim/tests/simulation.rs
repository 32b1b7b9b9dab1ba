//! The soak, on fixed seeds.

use midrun_sim::tally::Tally;
use midrun_sim::world::simulate;

#[test]
fn fixed_seeds_keep_every_promise_and_reach_everything() {
    let mut tally = Tally::default();
    for seed in 0..300 {
        match std::panic::catch_unwind(|| simulate(seed, false)) {
            Ok(history) => tally.merge(history.tally),
            Err(_) => panic!("to see it again: scripts/soak --seed {seed}"),
        }
    }
    assert_eq!(tally.unreached(), Vec::<String>::new());
}

#[test]
fn a_seed_reproduces_the_head_of_every_stream() {
    for seed in 0..5 {
        assert_eq!(simulate(seed, false).heads, simulate(seed, false).heads, "seed {seed}");
    }
}

#[test]
fn another_seed_gives_other_heads() {
    assert_ne!(simulate(0, false).heads, simulate(1, false).heads);
}
