//! A message's way from its claim to the end of its turn.

use midrun_core::decide::command::Command;
use midrun_core::decide::message_order::{is_moving, next_message};
use midrun_core::decide::owner::OwnerCommand;
use midrun_core::limits::CLOSING_TURN;
use midrun_core::log::ActorType::{Human, Session};
use midrun_core::log::fact::TurnEnd::{Aborted, Error, Lost, Settled};
use midrun_core::log::fact::{Conversation, Host, Pause, PauseCause};
use midrun_core::time::Millis;
use serde_json::json;

use crate::trial::*;

const AGENT: &str = "a: {agent: {prompt: p, output: {type: integer}}}";
const DONE: &str = "a: {compute: 1}";
const NOTICE: &str =
    "a: {notify: Hello, next: b}, b: {shell: {run: [ls]}, next: c}, c: {compute: 1}";

fn in_turn(host: Host, nodes: &str) -> Trial {
    let mut trial = Trial::new(host, "", nodes);
    trial.send();
    trial
}

#[test]
fn what_follows_a_turn_depends_on_how_it_ended_and_on_what_it_was_for() {
    let submit =
        |by| Some((by, Command::Submit { output: json!(1), request: "req-00000000-1".into() }));
    for (nodes, meanwhile, expected) in [
        (AGENT, None, [" message-queued", " paused", " paused", ""]),
        (AGENT, submit(Session), ["", " paused", "", ""]),
        (AGENT, submit(Human), [""; 4]),
        (AGENT, Some((Session, Command::Cancel)), [""; 4]),
        (DONE, None, ["", " pause-session", " pause-session", " pause-session"]),
    ] {
        let after = |end| {
            let mut trial = in_turn(Host::Connected, nodes);
            if let Some((by, command)) = &meanwhile {
                trial.ask(*by, command).unwrap();
            }
            trial.end_turn(end, "").strip_prefix("turn-ended").unwrap().to_owned()
        };
        assert_eq!([Settled, Aborted, Error, Lost].map(after), expected, "{nodes} {meanwhile:?}");
    }
}

#[test]
fn only_an_agent_commands_reply_is_read_as_its_submission() {
    for (host, reply, expected) in [
        (agent_command(), "7", "has completed"),
        (agent_command(), "{\"oops", "Your reply was not accepted: not valid JSON"),
        (agent_command(), "Done.", "not accepted: it holds no JSON value"),
        (Host::Connected, "7", "not accepted: nothing was submitted with the tool"),
    ] {
        let mut trial = in_turn(host, AGENT);
        trial.end_turn(Settled, reply);
        trial.advance();
        assert_contains(&trial.send(), expected);
    }
}

#[test]
fn a_step_is_restated_once_after_a_turn_that_was_lost() {
    let mut trial = in_turn(agent_command(), AGENT);
    trial.end_turn(Lost, "");
    assert_eq!(trial.advance(), "message-queued");
}

#[test]
fn a_step_is_restated_once_after_a_move() {
    let mut trial = in_turn(Host::Terminal, AGENT);
    assert_eq!(trial.advance(), "");
    let to = Conversation { host: agent_command(), session: "chat".into() };
    trial.ask(Human, &Command::Move(to)).unwrap();
    assert_eq!(trial.advance(), "message-queued");
}

#[test]
fn a_move_loses_the_turn_unless_the_same_owner_can_see_it_out() {
    for (from, session, expected) in [
        (agent_command(), "chat", "run-moved"),
        (agent_command(), "other", "turn-ended run-moved"),
        (Host::Connected, "chat", "turn-ended run-moved"),
    ] {
        let to = Command::Move(Conversation { host: Host::Terminal, session: session.into() });
        let facts = in_turn(from.clone(), AGENT).ask(Human, &to).unwrap();
        assert_eq!(facts, expected, "{from:?} to {session}");
    }
}

#[test]
fn a_cancelled_run_waits_only_for_a_host_with_a_transcript() {
    for (host, waits) in [(agent_command(), false), (Host::Connected, true)] {
        let mut trial = in_turn(host.clone(), AGENT);
        trial.ask(Human, &Command::Cancel).unwrap();
        assert_eq!(trial.run().outbox.in_flight.is_some(), waits, "{host:?}");
        assert!(trial.run().phase().is_terminal(), "{host:?}");
    }
}

#[test]
fn a_report_that_has_been_overtaken_decides_nothing() {
    let mut trial = Trial::new(Host::Connected, "", AGENT);
    assert_eq!(trial.as_owner(OwnerCommand::Claim { message: 2 }), "");
    assert_eq!(trial.as_owner(OwnerCommand::Suspend { attempt: 2, active: Millis(1) }), "");
}

#[test]
fn a_notice_never_holds_up_the_run() {
    let mut trial = Trial::new(Host::Terminal, "", NOTICE);
    let (message, _) = trial.claim();
    trial.exit(0);
    assert!(trial.run().ended.is_some());
    assert_eq!(
        trial.as_owner(OwnerCommand::Unsent { message, problem: Some("no terminal") }),
        "message-doubted message-skipped"
    );
}

#[test]
fn a_session_pauses_only_what_comes_after_a_run() {
    let pause_messages = |mut trial: Trial| {
        trial.as_owner(OwnerCommand::PauseMessages(&Pause {
            cause: PauseCause::Aborted,
            detail: None,
        }))
    };
    let mut unfinished = Trial::new(Host::Terminal, "", AGENT);
    unfinished.queue("Later").unwrap();
    assert_eq!(pause_messages(unfinished), "");
    assert_eq!(pause_messages(Trial::new(Host::Terminal, "", "a: {notify: Hello}")), "");
    assert_eq!(pause_messages(Trial::new(Host::Connected, "", DONE)), "paused");
}

#[test]
fn one_message_is_delivered_at_a_time_but_one_in_doubt_blocks_only_its_own_run() {
    let mut first = Trial::new(agent_command(), "", DONE);
    let second = Trial::new(agent_command(), "", AGENT);
    first.claim();
    assert!(next_message(&[first.run(), second.run()]).is_none() && is_moving(&[first.run()]));
    assert_eq!(first.as_owner(OwnerCommand::Park), "message-doubted");
    assert!(next_message(&[first.run(), second.run()]).is_some() && !is_moving(&[first.run()]));
}

#[test]
fn a_session_is_moving_unless_it_waits_for_someone() {
    let question = "a: {checkpoint: {prompt: p}}";
    let timer = "a: {checkpoint: {prompt: p, deadline: 1h}}";
    assert!(is_moving(&[Trial::new(Host::Terminal, "", question).run()]));
    for (nodes, moving) in [(question, false), (timer, true), (NOTICE, true)] {
        let mut trial = in_turn(Host::Terminal, nodes);
        assert_eq!(is_moving(&[trial.run()]), moving, "{nodes}");
        trial.ask(Human, &Command::Pause).unwrap();
        assert!(!is_moving(&[trial.run()]), "{nodes}");
    }
}

#[test]
fn the_clock_runs_once_a_step_is_sent_and_stops_for_a_pause_between_turns() {
    assert_eq!(Trial::new(Host::Terminal, "", AGENT).run().clock(), None);
    for (host, runs_on) in [(Host::Terminal, false), (Host::Connected, true)] {
        let mut trial = in_turn(host.clone(), AGENT);
        assert_eq!(trial.run().clock().unwrap().attempt, Some(1), "{host:?}");
        trial.ask(Human, &Command::Pause).unwrap();
        assert_eq!(trial.run().clock().is_some(), runs_on, "{host:?}");
    }
}

#[test]
fn a_closing_turn_has_a_clock_of_its_own() {
    assert_eq!(in_turn(Host::Connected, DONE).run().clock().unwrap().left, Some(CLOSING_TURN));
}

#[test]
fn a_follow_ups_turn_runs_out_after_an_hour() {
    let mut trial = in_turn(agent_command(), AGENT);
    trial.queue("Later.").unwrap();
    trial.end_turn(Settled, "7");
    trial.advance();
    trial.send();
    trial.end_turn(Settled, "Done.");
    trial.send();
    assert_eq!(trial.run().clock().and_then(|clock| clock.left), Some(Millis(3_600_000)));
    assert_eq!(trial.as_owner(OwnerCommand::Expire { attempt: None }), "turn-ended pause-session");
}
