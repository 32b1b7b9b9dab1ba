//! One run, moved by hand.

use midrun_core::actor::{Actor, ActorType};
use midrun_core::chain::Head;
use midrun_core::command::{self, Command, Edit};
use midrun_core::decision::{Context, Decision, Sequel};
use midrun_core::duty::{self, Duty, Exit, JobEnd};
use midrun_core::event::{Event, Record};
use midrun_core::fact::{Conversation, Fact, Host, TurnEnd};
use midrun_core::id::{RequestId, RunId};
use midrun_core::launch::{self, Restart};
use midrun_core::message::compose;
use midrun_core::payload::Stash;
use midrun_core::run::Run;
use midrun_core::time::Timestamp;
use midrun_core::workflow::{Definition, File, Finder, load};
use midrun_core::{Error, Result, json, session};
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
    values: Stash,
    head: Head,
}

impl Trial {
    /// A run that has gone as far as it can by itself.
    pub fn new(host: Host, head: &str, nodes: &str) -> Self {
        let definition = load(&file(&workflow(head, nodes)), &Inline).unwrap();
        let mut trial =
            Self { state: None, definition, values: Stash::default(), head: Head::default() };
        let conversation = Conversation { host, session: "chat".into() };
        let opening = trial.decide(ActorType::Human, |cx| {
            launch::start(&RunId::new(1), json!({}), conversation, "/".into(), &[], cx)
        });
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
        let decision = self.decide(by, |cx| command::decide(self.run(), command, cx))?;
        Ok(self.record(by, decision))
    }

    pub fn set(&mut self, by: ActorType, scope: &str, assignment: &str) -> Result<String> {
        let (edit, scope) = (Edit::Assign(vec![assignment.into()]), Some(scope.into()));
        self.ask(by, &Command::ChangeSettings { edit, expect: None, scope })
    }

    pub fn queue(&mut self, prompt: &str) -> Result<String> {
        self.ask(ActorType::Human, &Command::QueueFollowUp { prompt: prompt.into() })
    }

    pub fn submit(&mut self, by: ActorType, output: Value) -> Result<String> {
        self.ask(by, &Command::Submit { output, request: self.request() })
    }

    pub fn duty(&mut self, duty: Duty<'_>) -> String {
        let decision = self.decide(ActorType::Policy, |cx| duty::decide(self.run(), duty, cx));
        self.record(ActorType::Policy, decision.unwrap())
    }

    pub fn advance(&mut self) -> String {
        let steps = std::iter::repeat_with(|| self.duty(Duty::Advance(&duty::Complete)));
        steps.take_while(|facts| !facts.is_empty()).collect::<Vec<_>>().join(" ")
    }

    /// Ends the command that is running, and goes on.
    pub fn exit(&mut self, code: i32) {
        let (attempt, end) =
            (self.run().attempts, JobEnd::Exited(Exit { code, ..Exit::default() }));
        self.duty(Duty::Finish { attempt, end: &end, timed_out: false });
        self.advance();
    }

    /// Claims the next message, and returns its number and text.
    pub fn claim(&mut self) -> (u64, String) {
        let (run, message) = session::next_message(&[self.run()]).unwrap();
        let text = compose(run, &message, &self.definition, &self.values).unwrap().text;
        self.duty(Duty::Claim { message: message.number });
        (message.number, text)
    }

    /// Sends the next message, and returns its text.
    pub fn send(&mut self) -> String {
        let (message, text) = self.claim();
        self.duty(Duty::Sent { message });
        text
    }

    pub fn end_turn(&mut self, end: TurnEnd, text: &str) -> String {
        let message = self.run().outbox.flight.as_ref().unwrap().message.number;
        self.duty(Duty::EndTurn { message, end, said: text.into() })
    }

    /// Why it could not go on if the value store were lost.
    pub fn advance_without_values(&mut self) -> Error {
        self.values = Stash::default();
        let advance = Duty::Advance(&duty::Complete);
        self.decide(ActorType::Policy, |cx| duty::decide(self.run(), advance, cx)).unwrap_err()
    }

    /// Becomes the run that `restart --continue` makes.
    pub fn take_up(&mut self) {
        let how = Restart { keep_work: true, requeue: false };
        let opening = self.decide(ActorType::Human, |cx| {
            launch::restart(&RunId::new(1), self.run(), how, &[], cx)
        });
        (self.state, self.head) = Default::default();
        self.record(ActorType::Human, opening.unwrap().decision);
    }

    fn decide<T>(&self, by: ActorType, decide: impl FnOnce(Context<'_>) -> T) -> T {
        let (definition, values) = (&self.definition, &self.values);
        let actor = &Actor::new(by, "chat");
        decide(Context { actor, key: None, now: Timestamp(0), definition, values })
    }

    fn record(&mut self, by: ActorType, Decision { facts, stash, sequel }: Decision) -> String {
        let mut kinds: Vec<_> = facts.iter().map(Fact::kind).collect();
        kinds.extend(matches!(sequel, Some(Sequel::HoldSession(_))).then_some("hold-session"));
        self.values.0.extend(stash.0);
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
    let (text, named) = (json::to_canonical(fact), json::to_canonical(&fact.values()));
    for stored in text.split(r#""stored":"#).skip(1) {
        let hash = stored.split('"').nth(5).unwrap();
        assert!(named.contains(hash), "{hash} is not among the values of {text}");
    }
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in: {text}");
}
