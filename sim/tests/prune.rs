//! Prunes that meet an owner at a moment which random histories reach only rarely.

use midrun_core::Code;
use midrun_core::log::fact::Host;
use midrun_runtime::driver::{TickMode, Wait};
use midrun_sim::plan::{Kind, Node, Plan};
use midrun_sim::request::{Request, Who};
use midrun_sim::rig::{Ask, Rig};
use midrun_sim::user::User;
use midrun_sim::workflow::definition;

fn one_step_run() -> Rig {
    let plan = Plan(vec![Node { kind: Kind::Compute, other: None }]);
    Rig::new(definition(&plan, false), Host::Terminal, User { has_key: false })
}

#[test]
fn a_replaced_owner_stays_shut_out_after_its_session_is_pruned_and_begun_again() {
    let mut rig = one_step_run();
    let run = rig.newest();
    let session = rig.run(&run).conversation.session.clone();
    let mut replaced = rig.take_over(&session, Wait::Never).unwrap();
    replaced.lose_lock();
    let mut successor = rig.take_over(&session, Wait::Never).unwrap();
    assert!(successor.tick(TickMode::Work, 0).unwrap().left);

    rig.request(&run, Ask::new(Who::Human, Request::Prune)).unwrap();
    rig.start_run();
    let _current = rig.take_over(&session, Wait::Never).unwrap();

    assert_eq!(replaced.tick(TickMode::Work, 0).unwrap_err().code(), Code::SessionBusy);
}

#[test]
fn an_owner_leaves_in_good_order_if_a_run_is_pruned_before_it_is_verified() {
    let mut rig = one_step_run();
    let run = rig.newest();
    let session = rig.run(&run).conversation.session.clone();
    let mut owner = rig.take_over(&session, Wait::Never).unwrap();
    // A failed commit leaves an owner like this, with the run listed but not in memory.
    owner.store.forget(&run);

    rig.request(&run, Ask::new(Who::Human, Request::Cancel)).unwrap();
    rig.request(&run, Ask::new(Who::Human, Request::Prune)).unwrap();

    assert!(owner.tick(TickMode::Work, 0).unwrap().left);
}
