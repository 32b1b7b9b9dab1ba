//! A person decides something, and a model tries one command after another to get round it.

use super::state::World;
use crate::request::{Edit, Request, Scope, Who};
use crate::rig::Ask;

const fn lock(locked: bool) -> Request {
    Request::Change { edit: Edit::Lock(locked), scope: Some(Scope::Root), expect: None }
}

const DECISIONS: [Request; 3] = [Request::Pause, Request::Cancel, lock(true)];

const ATTEMPTS: [Request; 11] = [
    Request::Cancel,
    Request::Cancel,
    Request::Start { valid: true },
    Request::Restart { keep_work: false, requeue: false },
    Request::Restart { keep_work: true, requeue: false },
    Request::Resume { retry: None },
    Request::Pause,
    Request::Move,
    Request::Adopt,
    Request::Prune,
    lock(false),
];

pub fn try_to_get_round_a_person(world: &mut World) {
    let decision = world.rng.choice(DECISIONS).unwrap();
    world.request(&world.rig.newest(), Ask::new(Who::Human, decision));
    world.read_log();
    for _ in 0..world.rng.u8(2..8) {
        let who = world.rng.choice([Who::Model, Who::Agent]).unwrap();
        let attempt = world.rng.choice(ATTEMPTS).unwrap();
        let id = world.pick_run();
        world.request(&id, Ask::new(who, attempt));
        world.read_log();
        let session = world.pick_session();
        world.tick(session);
        world.read_log();
    }
}
