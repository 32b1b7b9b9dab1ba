//! With no more faults, each run must end or say what it waits for, and must end once it has that.

use midrun_core::decide::JobEnd;
use midrun_core::log::RunId;
use midrun_core::log::fact::TurnEnd;
use midrun_projections::Detail;
use midrun_runtime::driver::Report;

use super::state::World;
use crate::request::{Request, Who};
use crate::rig::Ask;

const MOST_ROUNDS: u32 = 400;

/// One of these gives a run whatever it waits for.
const HELP: [Request; 3] = [
    Request::Resume { retry: Some(false) },
    Request::Answer { yes: true, stale: false },
    Request::Submit { valid: true, stale: false },
];

pub fn bring_to_rest(world: &mut World) {
    world.log(format_args!("no more faults"));
    for _ in 0..MOST_ROUNDS {
        let mut has_moved = false;
        for index in 0..world.sessions.len() {
            has_moved |= work(world, index);
        }
        if has_moved {
            continue;
        }
        let mut open = world.rig.runs.clone();
        open.retain(|id| world.replica.run(id).is_open());
        if open.is_empty() {
            return;
        }
        let is_explained = open.iter().any(|id| says_what_it_waits_for(world, id));
        assert!(is_explained, "nothing moves, and no run says why");
        for id in &open {
            for request in HELP {
                world.request(id, Ask::new(Who::Human, request));
                world.read_log();
            }
        }
    }
    panic!("the sessions never came to rest");
}

/// Lets everything in a session succeed once, and says whether anything happened.
fn work(world: &mut World, index: usize) -> bool {
    let position = world.position;
    world.sessions[index].end_job(JobEnd::Returned(1.into()));
    world.sessions[index].end_turn(TurnEnd::Settled, &mut world.rng);
    let mut is_busy = world.tick(index);
    while !world.sessions[index].effects.is_empty() {
        world.carry_out_effect(index);
        is_busy = true;
    }
    world.sessions[index].offer_to_listen();
    while let Some(report) = world.sessions[index].reports.front() {
        is_busy |= *report != Report::Idle(true);
        world.deliver_report(index);
    }
    is_busy |= world.tick(index);
    world.read_log();

    let session = &world.sessions[index];
    is_busy || session.job.is_some() || session.turn().is_some() || world.position != position
}

/// Advice to restart does not count, since it would leave this run as it is.
fn says_what_it_waits_for(world: &mut World, id: &RunId) -> bool {
    let status = world.rig.app().status(id, Detail::Private).unwrap();
    status.next.is_some_and(|command| !command.contains("restart"))
}
