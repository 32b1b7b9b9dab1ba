//! One run, moved by hand.

use midrun_core::decide::command::{self, Command, Edit};
use midrun_core::decide::launch::{self, Configured, Neighbours, NewRun, Restart, SessionChoice};
use midrun_core::decide::owner::{self, CompleteEnvironment, OwnerCommand};
use midrun_core::decide::{Consequence, Decision, DecisionContext, Exit, JobEnd, message_order};
use midrun_core::log::chain::Head;
use midrun_core::log::fact::{Fact, Host, TurnEnd};
use midrun_core::log::{Actor, ActorType, Event, NewValues, Record, RequestId, RunId};
use midrun_core::message::compose;
use midrun_core::run::Run;
use midrun_core::secrets::Secrets;
use midrun_core::time::Timestamp;
use midrun_core::workflow::{Definition, File, Finder, load};
use midrun_core::{Error, Result, json};
use serde_json::{Value, json};

/// Settings whose `/k` a person may replace.
pub const SETTINGS: &str = "settings: {initial: {k: x}, rules: [{path: /k, replace: [human]}]}";

/// A workflow that starts at its node `a`. `head` is its other keys, in flow style.
pub fn workflow(head: &str, nodes: &str) -> String {
    format!("{{name: w, start: a, nodes: {{{nodes}}}, {head}}}")
}

/// An `include` whose name is the text of its workflow.
pub fn include(head: &str, nodes: &str) -> String {
    format!("include: {{workflow: {}}}", json!(workflow(head, nodes)))
}

pub fn agent_command() -> Host {
    Host::Command("agent".into())
}

struct Inline;

impl Finder for Inline {
    fn find(&self, text: &str, _: &File) -> Result<File> {
        Ok(file(text))
    }
}

fn file(text: &str) -> File {
    File { identity: text.into(), label: "w".into(), bytes: text.into() }
}

/// Each method that moves the run returns the types of the facts that it recorded.
pub struct Trial {
    state: Option<Run>,
    definition: Definition,
    values: NewValues,
    head: Head,
}

impl Trial {
    /// A run that has gone as far as it can by itself.
    pub fn new(host: Host, head: &str, nodes: &str) -> Self {
        let definition = load(&file(&workflow(head, nodes)), &Inline).unwrap();
        let mut trial =
            Self { state: None, definition, values: NewValues::default(), head: Head::default() };
        let new_run = NewRun {
            definition: &trial.definition,
            input: json!({}),
            overrides: None,
            session: SessionChoice::Default,
            host: Some(host),
            folder: "/".into(),
        };
        let person = Actor::new(ActorType::Human, "chat");
        let opening = launch::start(
            &RunId::new(1),
            new_run,
            "chat".into(),
            &Configured::default(),
            Neighbours::default(),
            &person,
        );
        trial.record(ActorType::Human, opening.unwrap().decision);
        trial.advance();
        trial
    }

    pub fn run(&self) -> &Run {
        self.state.as_ref().unwrap()
    }

    pub fn request(&self) -> RequestId {
        self.run().request(&self.run().attempt().unwrap().step)
    }

    pub fn ask(&mut self, by: ActorType, command: &Command) -> Result<String> {
        let decision = self.decide(by, |context| command::decide(self.run(), command, context))?;
        Ok(self.record(by, decision))
    }

    pub fn set(&mut self, by: ActorType, scope: &str, assignment: &str) -> Result<String> {
        let edit = Edit::Assign(vec![assignment.into()]);
        let scope = Some(scope.into());
        self.ask(by, &Command::ChangeSettings { edit, expect: None, scope })
    }

    pub fn queue(&mut self, prompt: &str) -> Result<String> {
        self.ask(ActorType::Human, &Command::QueueFollowUp { prompt: prompt.into() })
    }

    pub fn submit(&mut self, by: ActorType, output: Value) -> Result<String> {
        self.ask(by, &Command::Submit { output, request: self.request() })
    }

    pub fn as_owner(&mut self, command: OwnerCommand<'_>) -> String {
        let decision =
            self.decide(ActorType::Policy, |context| owner::decide(self.run(), command, context));
        self.record(ActorType::Policy, decision.unwrap())
    }

    pub fn advance(&mut self) -> String {
        let steps =
            std::iter::repeat_with(|| self.as_owner(OwnerCommand::Advance(&CompleteEnvironment)));
        steps.take_while(|facts| !facts.is_empty()).collect::<Vec<_>>().join(" ")
    }

    /// Ends the command that is running, and goes on.
    pub fn exit(&mut self, code: i32) {
        let attempt = self.run().attempts;
        let end = JobEnd::Exited(Exit { code, ..Exit::default() });
        self.as_owner(OwnerCommand::FinishJob { attempt, end: &end, timed_out: false });
        self.advance();
    }

    /// Claims the next message, and returns its number and text.
    pub fn claim(&mut self) -> (u64, String) {
        let (run, message) = message_order::next_message(&[self.run()]).unwrap();
        let text =
            compose(run, &message, &self.definition, &self.values, Secrets::NONE).unwrap().text;
        self.as_owner(OwnerCommand::Claim { message: message.number });
        (message.number, text)
    }

    /// Sends the next message, and returns its text.
    pub fn send(&mut self) -> String {
        let (message, text) = self.claim();
        self.as_owner(OwnerCommand::Sent { message });
        text
    }

    pub fn end_turn(&mut self, end: TurnEnd, text: &str) -> String {
        let message = self.run().outbox.in_flight.as_ref().unwrap().message.number;
        self.as_owner(OwnerCommand::EndTurn { message, end, output: text.into() })
    }

    /// Why it could not go on if the value store were lost.
    pub fn advance_without_values(&mut self) -> Error {
        self.values = NewValues::default();
        let advance = OwnerCommand::Advance(&CompleteEnvironment);
        self.decide(ActorType::Policy, |context| owner::decide(self.run(), advance, context))
            .unwrap_err()
    }

    /// Becomes the run that `restart --continue` makes.
    pub fn restart_keeping_work(&mut self) {
        let how = Restart { keep_work: true, requeue: false };
        let opening = self.decide(ActorType::Human, |context| {
            launch::restart(&RunId::new(1), self.run(), how, Neighbours::default(), context.actor)
        });
        self.state = None;
        self.head = Head::default();
        self.record(ActorType::Human, opening.unwrap().decision);
    }

    fn decide<T>(&self, by: ActorType, decide: impl FnOnce(DecisionContext<'_>) -> T) -> T {
        let definition = &self.definition;
        let values = &self.values;
        let actor = &Actor::new(by, "chat");
        decide(DecisionContext {
            actor,
            key: None,
            now: Timestamp(0),
            definition,
            values,
            secrets: Secrets::NONE,
        })
    }

    fn record(
        &mut self,
        by: ActorType,
        Decision { facts, new_values, consequence }: Decision,
    ) -> String {
        let mut kinds: Vec<_> = facts.iter().map(Fact::kind).collect();
        if let Some(Consequence::PauseFinishedRuns(_)) = consequence {
            kinds.push("pause-session");
        }
        self.values.0.extend(new_values.0);
        for fact in facts {
            assert_names_its_values(&fact);
            let record = self.seal(by, fact);
            match &mut self.state {
                Some(run) => run.evolve(&record, &self.values).unwrap(),
                None => self.state = Some(Run::begin(&record, &self.values).unwrap()),
            }
        }
        kinds.join(" ")
    }

    fn seal(&mut self, by: ActorType, fact: Fact) -> Record {
        let event = Event {
            signature: None,
            actor: Actor::new(by, "chat"),
            at: Timestamp(0),
            number: self.head.length + 1,
            request: None,
            source: "trial".into(),
            stream: RunId::new(1),
            fact,
        };
        self.head.seal(event).0
    }
}

/// Pruning and exporting keep only the values that a fact names.
fn assert_names_its_values(fact: &Fact) {
    let text = json::to_canonical(fact);
    let named = json::to_canonical(&fact.values());
    for stored in text.split(r#""stored":"#).skip(1) {
        let hash = stored.split('"').nth(5).unwrap();
        assert!(named.contains(hash), "{hash} is not among the values of {text}");
    }
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in: {text}");
}
