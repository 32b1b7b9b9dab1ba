//! One seeded history: callers, owners, jobs and agents take turns at random, and things go wrong.
//!
//! | File | Holds |
//! |---|---|
//! | `state.rs` | The world, and what happens in it when nothing goes wrong |
//! | `session.rs` | A session's owner, job and agent |
//! | `faults.rs` | What goes wrong |
//! | `scheme.rs`, `authority.rs` | A model that tries to undo what a person decided, and the check that it cannot |
//! | `wind_down.rs` | The check that every run can still come to an end |
//! | `witness.rs`, `ledger.rs`, `replica.rs`, `refusals.rs` | The checks along the way |

mod authority;
mod faults;
mod ledger;
mod refusals;
mod replica;
mod scheme;
mod session;
mod state;
mod wind_down;
mod witness;

use midrun_app::Anchor;
use state::World;

use crate::tally::Tally;

const TRANSITIONS: u32 = 400;

/// What a simulation has left behind.
pub struct History {
    pub tally: Tally,
    /// The head of every stream's hash chain, which stands for every byte of the log.
    pub heads: Anchor,
}

/// Runs the history of this seed. It panics if a promise is broken.
pub fn simulate(seed: u64, trace: bool) -> History {
    let mut world = World::new(seed, trace);
    faults::prepare(&world);
    for _ in 0..TRANSITIONS {
        transition(&mut world);
    }
    wind_down::bring_to_rest(&mut world);
    world.rig.check_replay();
    History { heads: world.rig.app().anchor(None).unwrap(), tally: world.tally }
}

fn transition(world: &mut World) {
    world.tally.transitions += 1;
    let index = world.pick_session();
    match world.rng.u8(..100) {
        0..26 => world.make_request(),
        26 | 27 => scheme::try_to_get_round_a_person(world),
        28..52 => {
            world.tick(index);
        }
        52..66 => world.carry_out_effect(index),
        66..82 => world.deliver_report(index),
        82..86 => world.end_job(index),
        86..92 => world.end_turn(index),
        92 | 93 => world.rig.advance_clock(world.rng.u64(..25 * 60_000)),
        _ => faults::inject(world, index),
    }
    world.read_log();
}
