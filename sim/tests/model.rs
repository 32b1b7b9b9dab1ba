//! Drives the reference model and the real store with the same script, and compares every reply and
//! state. A failure shrinks to a short script.

use fastrand::Rng;
use midrun_core::duty::JobEnd;
use midrun_core::fact::Host;
use midrun_runtime::driver::{Aim, Effect, Report, Wait};
use midrun_sim::model::Model;
use midrun_sim::plan::{Kind, Plan, Request, Who};
use midrun_sim::rig::{Owner, Rig};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

#[derive(Clone, Copy, Debug)]
enum Move {
    Ask(Who, Option<u8>, Request),
    /// The owner does all that it can.
    Drive,
    /// The job ends, well or badly, and the owner goes on.
    EndJob(bool),
    Crash,
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    let ask = any::<u64>().no_shrink().prop_map(|seed| {
        let mut rng = Rng::with_seed(seed);
        let (who, request) = (Who::random(&mut rng), Request::random(&mut rng));
        let keyed =
            matches!(request, Request::Change { .. } | Request::Queue { .. }) && rng.u8(..4) == 0;
        Move::Ask(who, keyed.then(|| rng.u8(..2)), request)
    });
    let one = prop_oneof![10 => ask, 5 => Just(Move::Drive), 2 => any::<bool>().prop_map(Move::EndJob), 1 => Just(Move::Crash)];
    proptest::collection::vec(one, 0..120)
}

fn plans() -> impl Strategy<Value = Plan> {
    let node =
        any::<u64>().no_shrink().prop_map(|seed| Plan::random(&mut Rng::with_seed(seed)).0[0]);
    proptest::collection::vec(node, 1..7).prop_map(Plan)
}

fn drive(rig: &mut Rig, slot: &mut Option<Owner>) {
    let owner = slot.get_or_insert_with(|| rig.take_over(Wait::Always).unwrap());
    loop {
        let tick = rig.tick(owner, Aim::Work, 0).unwrap();
        if tick.left {
            return *slot = None;
        }
        let reports = tick.effects.into_iter().filter_map(|effect| match effect {
            Effect::Send(message) => Some(Report::Sent(message.id)),
            Effect::StopJob => Some(Report::JobEnded(JobEnd::Failed("stopped".into()))),
            _ => None,
        });
        if reports.map(|report| owner.driver.report(report)).count() == 0 && !tick.again {
            return;
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_store_does_what_the_model_predicts(plan in plans(), moves in moves()) {
        let (mut rig, mut owner) = (Rig::new(plan.definition(false), Host::Terminal), None::<Owner>);
        let mut model = Model::new(plan);
        for step in moves {
            match step {
                Move::Ask(who, key, request) => {
                    let reply = rig.request(rig.runs.len() - 1, who, key, request).map_err(|error| error.code().to_string());
                    prop_assert_eq!(reply, model.request(who, key, request).map_err(String::from), "{:?}", step);
                }
                Move::Crash => {
                    let had_owner = owner.is_some();
                    let successor = owner.insert(rig.take_over(Wait::Always).unwrap());
                    rig.tick(successor, Aim::Recover, 0).unwrap();
                    model.crash(had_owner);
                }
                Move::Drive | Move::EndJob(_) => {
                    if let (Move::EndJob(well), Some((node, Kind::Job { .. }))) = (step, model.busy_with()) {
                        let end = if well { JobEnd::Returned(1.into()) } else { JobEnd::Failed("no".into()) };
                        owner.as_mut().unwrap().driver.report(Report::JobEnded(end));
                        model.finish(node, well);
                    }
                    drive(&mut rig, &mut owner);
                    model.drive();
                }
            }
            let run = rig.latest();
            let busy = run.attempt().map(|attempt| attempt.step.node.as_str().replace("/ask", ""));
            let scopes: Vec<_> = run.scopes().map(|(_, scope)| (scope.value["locked"] == true, scope.change)).collect();
            let queue: Vec<_> = run.outbox.follow_ups.iter().map(|it| run.outbox.state(it).to_string()).collect();
            prop_assert_eq!(run.phase().status(true).to_string(), model.status(), "{:?}", step);
            prop_assert_eq!(busy, model.busy_with().map(|(node, _)| format!("n{node}")), "{:?}", step);
            prop_assert_eq!(scopes, model.scopes(), "{:?}", step);
            prop_assert_eq!(queue, model.follow_ups.iter().map(|it| it.1).collect::<Vec<_>>(), "{:?}", step);
        }
        rig.check_replay();
    }
}
