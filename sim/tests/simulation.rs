//! The soak, on fixed seeds.

use midrun_sim::tally::Tally;
use midrun_sim::world::simulate;

#[test]
fn fixed_seeds_keep_every_promise_and_reach_everything() {
    let mut tally = Tally::default();
    for seed in 0..400 {
        tally.merge(
            std::panic::catch_unwind(|| simulate(seed, false))
                .unwrap_or_else(|_| panic!("scripts/soak --seed {seed}")),
        );
    }
    assert_eq!(tally.unreached(), Vec::<String>::new());
}

#[test]
fn a_seed_reproduces_its_history() {
    assert_eq!(simulate(7, false).counts, simulate(7, false).counts);
}
