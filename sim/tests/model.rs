//! Drives the reference model and the real engine with the same script, and compares every reply and
//! state. A failure shrinks to a short script.

use fastrand::Rng;
use midrun_core::decide::{JobEnd, JobId};
use midrun_core::log::fact::{self, Host};
use midrun_core::log::{MessageId, SessionId};
use midrun_core::message::{MessageKind, Outgoing};
use midrun_core::run::Run;
use midrun_runtime::driver::{Activity, Effect, Report, TickMode, Wait};
use midrun_sim::model::{self, Agent, Message, Model, Settings, TurnEnd, TurnKind};
use midrun_sim::plan::{Kind, Node, Plan};
use midrun_sim::request::{Request, Who};
use midrun_sim::rig::{Ask, Owner, Rig};
use midrun_sim::user::User;
use midrun_sim::workflow::{definition, node_name};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

#[derive(Clone, Copy, Debug)]
enum Move {
    Ask(Ask),
    /// The owner does all that it can.
    Drive,
    /// Any job ends, and the owner goes on.
    EndJob {
        succeeded: bool,
    },
    /// Any turn ends, and the owner goes on.
    EndTurn(TurnEnd),
    /// Any owner dies, and another takes over.
    Crash,
}

/// The real engine, with a job and an agent that act at once on what they are told.
struct Engine {
    rig: Rig,
    session: SessionId,
    owner: Option<Owner>,
    job: Option<JobId>,
    turn: Option<MessageId>,
    sent: Vec<Message>,
}

impl Engine {
    fn new(plan: &Plan, agent: Agent) -> Self {
        let host = match agent {
            Agent::Person => Host::Terminal,
            Agent::Command => Host::Command("agent".into()),
        };
        let mut rig = Rig::new(definition(plan, false), host, User { has_key: false });
        let session = rig.run(&rig.newest()).conversation.session.clone();
        Self { rig, session, owner: None, job: None, turn: None, sent: Vec::new() }
    }

    fn request(&mut self, ask: Ask) -> Result<bool, String> {
        match self.rig.request(&self.rig.newest(), ask) {
            Ok(accepted) => Ok(accepted.repeated),
            Err(error) => Err(error.code().to_string()),
        }
    }

    fn drive(&mut self) {
        if self.owner.is_none() {
            self.owner = self.rig.take_over(&self.session, Wait::Always);
        }
        while let Some(owner) = &mut self.owner {
            let result = owner.tick(TickMode::Work, 0).unwrap();
            if result.left {
                self.lose_owner();
            } else if result.effects.is_empty() && !result.again {
                return;
            }
            for effect in result.effects {
                self.carry_out(effect);
            }
        }
    }

    fn crash(&mut self) {
        self.lose_owner();
        self.owner = self.rig.take_over(&self.session, Wait::Always);
    }

    fn end_job(&mut self, succeeded: bool) {
        let end = if succeeded { JobEnd::Returned(1.into()) } else { JobEnd::Failed("no".into()) };
        if let Some(job) = self.job.take() {
            self.report(Report::JobEnded { job, end });
        }
    }

    fn end_turn(&mut self, end: TurnEnd) {
        match end {
            TurnEnd::ValidReply => self.report_turn(fact::TurnEnd::Settled, "1"),
            TurnEnd::InvalidReply => self.report_turn(fact::TurnEnd::Settled, "Not yet."),
            TurnEnd::Failure => self.report_turn(fact::TurnEnd::Error, "exit code 1"),
        }
    }

    fn lose_owner(&mut self) {
        self.job = None;
        self.turn = None;
        if let Some(owner) = self.owner.take() {
            self.rig.retire(owner);
        }
    }

    fn carry_out(&mut self, effect: Effect) {
        match effect {
            Effect::Start(job) => self.job = Some(job.id()),
            Effect::Send(message) => self.receive(message),
            Effect::Stop(Activity::Job(_)) => self.end_job(false),
            Effect::Stop(Activity::Turn(_)) => self.report_turn(fact::TurnEnd::Aborted, ""),
            Effect::Look(_) => panic!("only a connected agent has a transcript to look in"),
        }
    }

    fn receive(&mut self, message: Outgoing) {
        self.report(Report::Sent(message.id.clone()));
        if !message.starts_turn {
            return;
        }
        let kind = match message.kind {
            MessageKind::Step => TurnKind::Step,
            MessageKind::Reminder => TurnKind::Reminder,
            MessageKind::Closing => TurnKind::Closing,
            MessageKind::FollowUp => TurnKind::FollowUp,
            MessageKind::Notice => panic!("a notice started a turn"),
        };
        let run = self.rig.runs.iter().position(|id| *id == message.run).unwrap();
        self.sent.push(Message { run, kind });
        self.turn = Some(message.id);
    }

    fn report_turn(&mut self, end: fact::TurnEnd, text: &str) {
        if let Some(id) = self.turn.take() {
            self.report(Report::TurnEnded { id, end, text: text.into(), stderr: String::new() });
        }
    }

    fn report(&mut self, report: Report) {
        self.owner.as_mut().expect("work has an owner").driver.handle_report(report);
    }
}

/// What is compared of each run.
#[derive(Debug, PartialEq)]
struct RunView {
    status: String,
    node: Option<String>,
    scopes: Vec<Settings>,
    follow_ups: Vec<String>,
}

impl RunView {
    fn actual(run: &Run) -> Self {
        let outbox = &run.outbox;
        let scopes = run.scopes().map(|(_, scope)| Settings {
            locked: scope.value["locked"] == true,
            change: scope.change,
        });
        Self {
            status: run.phase().status(true).to_string(),
            // The model does not tell an include from the checkpoint in it.
            node: run.attempt().map(|attempt| attempt.step.node.as_str().replace("/ask", "")),
            scopes: scopes.collect(),
            follow_ups: outbox
                .follow_ups
                .iter()
                .map(|it| format!("{:?}", outbox.state(it)))
                .collect(),
        }
    }

    fn predicted(run: &model::Run) -> Self {
        Self {
            status: run.status().into(),
            node: run.current_node().map(node_name),
            scopes: run.scopes(),
            follow_ups: run.follow_up_states().iter().map(|state| format!("{state:?}")).collect(),
        }
    }
}

/// Plays a script on both, and returns the model once they have agreed at every move.
fn play(plan: Plan, agent: Agent, moves: &[Move]) -> Result<Model, TestCaseError> {
    let mut engine = Engine::new(&plan, agent);
    let mut model = Model::new(plan, agent);
    for (number, &next) in moves.iter().enumerate() {
        match next {
            Move::Ask(ask) => {
                let predicted = model.request(ask.who, ask.key, ask.request).map_err(String::from);
                prop_assert_eq!(engine.request(ask), predicted, "move {}", number);
            }
            Move::Crash => {
                engine.crash();
                model.crash();
            }
            Move::EndJob { succeeded } => {
                engine.end_job(succeeded);
                model.end_job(succeeded);
            }
            Move::EndTurn(end) => {
                engine.end_turn(end);
                model.end_turn(end);
            }
            Move::Drive => {}
        }
        if matches!(next, Move::Drive | Move::EndJob { .. } | Move::EndTurn(_)) {
            engine.drive();
            model.drive();
        }
        prop_assert_eq!(&engine.sent, &model.sent, "move {}", number);
        prop_assert_eq!(engine.owner.is_some(), model.has_owner(), "move {}", number);
        for (id, predicted) in engine.rig.runs.clone().iter().zip(&model.runs) {
            let actual = RunView::actual(engine.rig.run(id));
            prop_assert_eq!(actual, RunView::predicted(predicted), "move {}", number);
        }
    }
    engine.rig.check_replay();
    Ok(model)
}

fn random_ask(seed: u64) -> Move {
    let mut rng = Rng::with_seed(seed);
    let mut ask = Ask::new(Who::random(&mut rng), Request::random(&mut rng));
    let may_have_key = matches!(ask.request, Request::Change { .. } | Request::Queue { .. });
    if may_have_key && rng.u8(..4) == 0 {
        ask.key = Some(rng.u8(..2));
    }
    Move::Ask(ask)
}

fn scripts() -> impl Strategy<Value = Vec<Move>> {
    let one = prop_oneof![
        24 => any::<u64>().no_shrink().prop_map(random_ask),
        4 => Just(Move::Drive),
        3 => any::<bool>().prop_map(|succeeded| Move::EndJob { succeeded }),
        1 => Just(Move::EndTurn(TurnEnd::ValidReply)),
        4 => Just(Move::EndTurn(TurnEnd::InvalidReply)),
        1 => Just(Move::EndTurn(TurnEnd::Failure)),
        2 => Just(Move::Crash),
    ];
    proptest::collection::vec(one, 0..120)
}

fn plans() -> impl Strategy<Value = Plan> {
    let node = any::<u64>().no_shrink().prop_map(|seed| Node::random(&mut Rng::with_seed(seed), 4));
    proptest::collection::vec(node, 1..7).prop_map(Plan)
}

proptest! {
    #![proptest_config(Config {
        cases: 400,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_session_with_a_person_does_what_the_model_predicts(plan in plans(), moves in scripts()) {
        play(plan, Agent::Person, &moves)?;
    }

    #[test]
    fn a_session_with_an_agent_command_does_what_the_model_predicts(
        plan in plans(),
        moves in scripts(),
    ) {
        play(plan, Agent::Command, &moves)?;
    }
}

/// These hold the model itself to the manual, on a workflow with one agent step.
#[test]
fn an_agent_command_is_sent_the_turns_that_the_manual_describes() {
    use TurnKind::{Closing, FollowUp, Reminder, Step};
    struct Case<'a> {
        name: &'a str,
        moves: &'a [Move],
        turns: &'a [TurnKind],
        status: &'a str,
    }
    let valid = Move::EndTurn(TurnEnd::ValidReply);
    let invalid = Move::EndTurn(TurnEnd::InvalidReply);
    let failure = Move::EndTurn(TurnEnd::Failure);
    let queue = Move::Ask(Ask::new(Who::Human, Request::Queue { blank: false }));
    let resume = Move::Ask(Ask::new(Who::Human, Request::Resume { retry: None }));
    for case in [
        Case {
            name: "a step fails after two reminders",
            moves: &[Move::Drive, invalid, invalid, invalid],
            turns: &[Step, Reminder, Reminder, Closing],
            status: "failed",
        },
        Case {
            name: "a provider error spends no reminder",
            moves: &[Move::Drive, invalid, failure, resume, Move::Drive, invalid, valid],
            turns: &[Step, Reminder, Step, Reminder, Closing],
            status: "completed",
        },
        Case {
            name: "a follow-up waits for the closing turn",
            moves: &[queue, Move::Drive, valid, Move::Drive],
            turns: &[Step, Closing],
            status: "completed",
        },
        Case {
            name: "a follow-up waits for the turn before it",
            moves: &[queue, queue, Move::Drive, valid, valid, Move::Drive],
            turns: &[Step, Closing, FollowUp],
            status: "completed",
        },
        Case {
            name: "a closing turn that fails holds the follow-ups",
            moves: &[queue, Move::Drive, valid, failure, Move::Drive],
            turns: &[Step, Closing],
            status: "completed",
        },
        Case {
            name: "a closing turn that is cut off is not sent again",
            moves: &[queue, Move::Drive, valid, Move::Crash, resume, Move::Drive],
            turns: &[Step, Closing, FollowUp],
            status: "completed",
        },
    ] {
        let plan = Plan(vec![Node { kind: Kind::Agent, other: None }]);
        let model = play(plan, Agent::Command, case.moves)
            .unwrap_or_else(|error| panic!("{}: {error}", case.name));
        let turns: Vec<_> = model.sent.iter().map(|message| message.kind).collect();
        assert_eq!(turns, case.turns, "{}", case.name);
        assert_eq!(model.runs[0].status(), case.status, "{}", case.name);
    }
}
