//! Routes, budgets, and where a continued run takes up.

use midrun_core::Code;
use midrun_core::decide::command::Command;
use midrun_core::decide::owner::OwnerCommand;
use midrun_core::decide::{Exit, JobEnd};
use midrun_core::limits::REASON_BYTES;
use midrun_core::log::ActorType::Human;
use midrun_core::log::fact::Host;

use crate::trial::*;

const JOB: &str = "shell: {run: [ls]}";
const BROKEN: &str = "compute: input.missing";

#[test]
fn a_continued_run_goes_back_to_the_failure_that_matters() {
    let job = include("", &format!("a: {{{JOB}}}"));
    let mended = include("", &format!("a: {{{JOB}, on_failure: b}}, b: {{compute: 1}}"));
    let pure = include("", "a: {compute: 1}");
    let failing = include("", "a: {fail: no}");
    let spinning = include("max_steps: 1", "a: {compute: 1, next: a}");
    for (nodes, exits, expected) in [
        (format!("a: {{{JOB}, on_failure: z}}"), &[1][..], "a"),
        (format!("a: {{{JOB}, on_failure: a, next: z}}"), &[1, 0], "z"),
        (format!("a: {{{JOB}, on_failure: b}}, b: {{{JOB}, next: z}}"), &[1, 0], "a"),
        (format!("a: {{{JOB}, on_failure: b}}, b: {{{JOB}, next: z}}"), &[1, 1], "b"),
        (format!("a: {{{BROKEN}, on_failure: z}}"), &[], "z"),
        (format!("a: {{{mended}, next: z}}"), &[1], "z"),
        (format!("a: {{{failing}, next: z}}"), &[], "a/a"),
        (format!("a: {{{BROKEN}, on_failure: b}}, b: {{{spinning}, next: z}}"), &[], "b"),
        (format!("a: {{{job}, on_failure: b}}, b: {{{pure}, next: z}}"), &[1], "a/a"),
    ] {
        let mut trial = Trial::new(Host::Terminal, "", &format!("{nodes}, z: {{fail: no}}"));
        for &code in exits {
            trial.exit(code);
        }
        trial.restart_keeping_work();
        let run = trial.run();
        let node = run.node().unwrap();
        let row = format!("{nodes} with exits {exits:?}");
        assert_eq!(node.as_str(), expected, "{row}");
        assert_eq!(run.frames.len(), node.depth() + 1, "{row}");
        assert_eq!(run.frame().mount(), node.mount(), "{row}");
        assert!(run.frame().visits(node.name()) > 0, "{row}");
    }
}

#[test]
fn a_cancelled_run_goes_on_from_where_it_stood() {
    let nodes = format!("a: {{{JOB}, on_failure: b}}, b: {{compute: 1}}");
    let mut trial = Trial::new(Host::Terminal, "", &nodes);
    trial.ask(Human, &Command::Pause).unwrap();
    trial.exit(1);
    trial.ask(Human, &Command::Cancel).unwrap();
    trial.restart_keeping_work();
    assert_eq!(trial.advance(), "step-finished run-ended");
}

#[test]
fn an_includes_budget_counts_only_its_own_steps() {
    let child = include("max_steps: 3", &format!("a: {{{JOB}, next: a}}"));
    let mut trial =
        Trial::new(Host::Terminal, "", &format!("a: {{compute: 1, next: b}}, b: {{{child}}}"));
    for _ in 0..3 {
        assert!(trial.run().ended.is_none());
        trial.exit(0);
    }
    assert!(trial.run().ended.is_some());
}

#[test]
fn a_route_stands_only_if_a_change_could_overturn_it() {
    for (head, route, standing) in [
        (SETTINGS, "settings.k", 1),
        (SETTINGS, "run.changeNumber", 1),
        (SETTINGS, "1", 0),
        ("", "run.id", 0),
    ] {
        let nodes = format!("a: {{route: {route}, default: b}}, b: {{{JOB}}}");
        assert_eq!(
            Trial::new(Host::Terminal, head, &nodes).run().standing_routes.len(),
            standing,
            "{route}"
        );
    }
}

#[test]
fn overturning_a_route_in_an_include_leaves_the_include_open() {
    let nodes = "a: {route: settings.k, cases: {x: b}, default: c}, b: {checkpoint: {prompt: p}}, c: {agent: {prompt: p}}";
    let mut trial = Trial::new(Host::Terminal, "", &format!("a: {{{}}}", include(SETTINGS, nodes)));
    trial.set(Human, "a", "/k=y").unwrap();
    assert_eq!(trial.advance(), "step-stopped step-finished step-started message-queued");
    assert_eq!(trial.run().node().unwrap().as_str(), "a/c");
}

#[test]
fn a_job_that_is_cut_off_is_in_doubt_and_one_that_fails_is_not() {
    let end = &JobEnd::Failed("no".into());
    for (how, command, in_doubt) in [
        ("parked", OwnerCommand::Park, true),
        ("timed out", OwnerCommand::FinishJob { attempt: 1, end, timed_out: true }, true),
        ("failed", OwnerCommand::FinishJob { attempt: 1, end, timed_out: false }, false),
    ] {
        let mut trial = Trial::new(Host::Terminal, "", &format!("a: {{{JOB}}}"));
        trial.as_owner(command);
        assert_eq!(trial.run().job_in_doubt, in_doubt, "{how}");
    }
}

#[test]
fn a_failure_has_room_for_the_end_of_both_outputs() {
    let noise = "x".repeat(REASON_BYTES);
    let reason =
        Exit { code: 1, stdout: format!("{noise}out"), stderr: format!("{noise}err") }.describe();
    assert!(reason.len() <= REASON_BYTES && reason.contains("out\n") && reason.ends_with("err"));
}

#[test]
fn a_fault_in_the_store_is_not_the_steps_failure() {
    let nodes = "a: {agent: {prompt: p}, next: b}, b: {compute: outputs.a}";
    let mut trial = Trial::new(Host::Terminal, "", nodes);
    trial.submit(Human, "x".repeat(200).into()).unwrap();
    assert_eq!(trial.advance_without_values().code(), Code::Corrupt);
}

#[test]
fn a_step_that_starts_over_is_counted_once() {
    let mut trial = Trial::new(Host::Terminal, "", "a: {shell: {run: [ls], repeatable: true}}");
    trial.as_owner(OwnerCommand::Park);
    assert_eq!(trial.advance(), "step-started");
    assert_eq!((trial.run().attempts, trial.run().steps), (2, 1));
}
