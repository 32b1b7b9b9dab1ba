//! What goes wrong. Each fault returns its name, or nothing if it cannot happen at present.

use midrun_core::decide::JobEnd;
use midrun_core::{Code, Error};
use midrun_runtime::driver::{Effect, Report, TickMode};

use super::refusals::check_refusal;
use super::session::{Turn, turn_ended};
use super::state::World;
use super::witness::OLD_REPORT;
use crate::request::Who;
use crate::rig::Ask;

/// Once armed, this fails a transaction after its events have been appended and folded, as a failed
/// commit does.
const SABOTAGE: &str = "CREATE TABLE fault (armed); INSERT INTO fault VALUES (0);
    CREATE TRIGGER sabotage BEFORE UPDATE ON streams WHEN (SELECT armed FROM fault)
    BEGIN SELECT RAISE(ABORT, 'sabotage'); END";

pub fn prepare(world: &World) {
    world.saboteur.execute_batch(SABOTAGE).unwrap();
}

/// Brings one fault on the session at `index`.
pub fn inject(world: &mut World, index: usize) {
    let fault = match world.rng.u8(..10) {
        0 | 1 => crash(world, index),
        2 => park(world, index),
        3 => wake_stale_owner(world, index),
        4 => fail_a_commit(world, index),
        5 => repeat_agent_report(world, index),
        6 => report_old_job(world, index),
        7 => drop_report(world, index),
        8 => tick_without_secret(world, index),
        _ => switch_branch(world, index),
    };
    if let Some(fault) = fault {
        world.log(format_args!("{}: {fault}", world.sessions[index].id));
        world.tally.count("fault", fault);
    }
}

/// To everyone else the owner has died, but it is kept so that it can wake up later.
fn crash(world: &mut World, index: usize) -> Option<&'static str> {
    let session = &mut world.sessions[index];
    let mut owner = session.lose_owner(&mut world.rng)?;
    owner.lose_lock();
    if let Some(earlier) = session.stale_owner.replace(owner) {
        world.rig.retire(earlier);
    }
    Some("crash")
}

fn park(world: &mut World, index: usize) -> Option<&'static str> {
    let session = &mut world.sessions[index];
    let reports = std::mem::take(&mut session.reports);
    let mut owner = session.lose_owner(&mut world.rng)?;
    // A real owner hears that a message went out before it parks.
    for report in reports {
        if let Report::Sent(_) = report {
            owner.driver.handle_report(report);
        }
    }
    owner.tick(TickMode::Park, 0).unwrap();
    world.rig.retire(owner);
    Some("park")
}

/// Every job requires the secret, so none may start.
fn tick_without_secret(world: &mut World, index: usize) -> Option<&'static str> {
    world.rig.withhold_secret(true);
    let result = world.sessions[index].owner.as_mut().map(|owner| owner.tick(TickMode::Work, 0));
    world.rig.withhold_secret(false);
    let result = result?.unwrap();
    let starts_a_job = result.effects.iter().any(|effect| matches!(effect, Effect::Start(_)));
    assert!(!starts_a_job, "a step ran without its secret");
    world.follow_tick(index, result);
    Some("missing-secret")
}

/// An owner that has been replaced must be refused its next write.
fn wake_stale_owner(world: &mut World, index: usize) -> Option<&'static str> {
    let session = &mut world.sessions[index];
    let has_successor = session.owner.is_some();
    let mut stale = session.stale_owner.take_if(|_| has_successor)?;
    let error = stale.tick(TickMode::Work, 0).expect_err("a stale owner was let in");
    assert_eq!(error.code(), Code::SessionBusy, "{error}");
    world.rig.retire(stale);
    Some("stale-owner")
}

/// The next commit of the owner or of a caller fails, if it has anything to record.
fn fail_a_commit(world: &mut World, index: usize) -> Option<&'static str> {
    world.saboteur.execute("UPDATE fault SET armed = 1", []).unwrap();
    let has_failed = if world.sessions[index].owner.is_some() && world.rng.u8(..4) > 0 {
        sabotage_tick(world, index)
    } else {
        sabotage_request(world)
    };
    world.saboteur.execute("UPDATE fault SET armed = 0", []).unwrap();
    let position = world.rig.reader().position().unwrap();
    assert_eq!(position, world.position, "a failed commit left events");
    has_failed.then_some("failed-commit")
}

fn sabotage_tick(world: &mut World, index: usize) -> bool {
    let owner = world.sessions[index].owner.as_mut().expect("the caller has checked");
    match owner.tick(TickMode::Work, 0) {
        Ok(result) => {
            world.follow_tick(index, result);
            false
        }
        Err(error) => {
            assert!(is_sabotage(&error), "a tick failed with {}: {error}", error.code());
            // An owner that was leaving has let go of its lock already, and so cannot try again.
            if !owner.holds_lock() {
                world.retire_owner(index);
            }
            true
        }
    }
}

fn sabotage_request(world: &mut World) -> bool {
    let id = world.pick_run();
    let ask = Ask::new(Who::Human, world.pick_request());
    match world.rig.request(&id, ask) {
        Ok(_) => false,
        Err(error) if is_sabotage(&error) => true,
        Err(error) => {
            check_refusal(ask, &error);
            false
        }
    }
}

fn is_sabotage(error: &Error) -> bool {
    error.code() == Code::Database && error.message().contains("sabotage")
}

/// An agent that keeps a transcript says again what became of an earlier message.
fn repeat_agent_report(world: &mut World, index: usize) -> Option<&'static str> {
    let session = &mut world.sessions[index];
    if !session.is_connected {
        return None;
    }
    let received = world.rng.choice(&session.transcript)?;
    let report = match received.turn {
        Turn::Ended(end) => turn_ended(received.id.clone(), end, ""),
        Turn::None | Turn::Going => Report::Sent(received.id.clone()),
    };
    session.reports.push_back(report);
    Some("repeated-report")
}

/// A job that has ended reports again, or one that was cut off reports late. The witness checks that
/// nothing of this reaches the log.
fn report_old_job(world: &mut World, index: usize) -> Option<&'static str> {
    let session = &mut world.sessions[index];
    let job = world.rng.choice(&session.past_jobs)?.clone();
    session.reports.push_back(Report::Progress {
        job: job.clone(),
        key: OLD_REPORT.into(),
        data: 1.into(),
    });
    session.reports.push_back(Report::JobEnded { job, end: JobEnd::Failed(OLD_REPORT.into()) });
    if session.job.is_some() { Some("old-job-report-during-a-job") } else { Some("old-job-report") }
}

/// The owner does not hear that a message was sent, and so has only the end of its turn to go by.
fn drop_report(world: &mut World, index: usize) -> Option<&'static str> {
    let session = &mut world.sessions[index];
    let sent = Report::Sent(session.turn()?.clone());
    session.reports.pop_front_if(|report| *report == sent)?;
    Some("dropped-report")
}

/// While there is no owner, the user takes the conversation back to an earlier point.
fn switch_branch(world: &mut World, index: usize) -> Option<&'static str> {
    let session = &mut world.sessions[index];
    if !session.is_connected || session.owner.is_some() || session.turn().is_some() {
        return None;
    }
    let kept = world.rng.usize(..=session.transcript.len());
    for received in session.transcript.drain(kept..) {
        world.ledger.forget_send(&received.id);
    }
    Some("other-branch")
}
