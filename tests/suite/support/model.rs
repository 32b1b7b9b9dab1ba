//! A scripted model: a server on loopback whose replies come from a closure.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::dialects::Dialect;
use super::eventually;
use super::http::{self, Response};

pub enum Reply {
    Say(String),
    /// Calls of the `workflow` tool.
    Call(Vec<Value>),
    Bash(String),
    /// A command that Codex is to run in a terminal of its own.
    CodexTerminal(String),
    /// A call of whichever tool writes a file: its absolute path, and one line for it.
    Write(String, String),
    Fail(u16),
    /// Never answers, so the turn lasts until it is aborted.
    Hang,
}

pub fn say(text: &str) -> Reply {
    Reply::Say(text.into())
}

/// What the model is being asked: the last user message, and the tool results since.
#[derive(Clone, Debug)]
pub struct Asked {
    pub prompt: String,
    pub results: Vec<String>,
    /// The whole request.
    pub body: String,
}

impl Asked {
    pub fn is(&self, beginning: &str) -> bool {
        self.results.is_empty() && self.prompt.starts_with(beginning)
    }

    pub fn request_id(&self) -> &str {
        self.prompt.split("Request ID: ").nth(1).unwrap().lines().next().unwrap()
    }

    pub fn submit(&self, output: &Value) -> Value {
        json!({"action": "submit", "requestId": self.request_id(), "output": output})
    }
}

pub struct Model {
    pub url: String,
    asked: Arc<Mutex<Vec<Asked>>>,
}

impl Model {
    pub fn serve(script: impl Fn(&Asked) -> Reply + Send + Sync + 'static) -> Self {
        let asked = Arc::<Mutex<Vec<Asked>>>::default();
        let log = asked.clone();
        let url = http::serve(move |request| {
            let Some(dialect) = Dialect::of(&request.target) else {
                return Some(Response::json(404, &json!({})));
            };
            let (asked, tools) = dialect.read(request.body);
            // Without tools, the agent is asking for something of its own, such as a title.
            if tools.is_empty() && !asked.prompt.contains("<conversation>") {
                return dialect.respond(say("Fine."), &tools);
            }
            log.lock().unwrap().push(asked.clone());
            dialect.respond(script(&asked), &tools)
        });
        Self { url, asked }
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().unwrap().clone()
    }

    /// The message that began each turn.
    pub fn prompts(&self) -> Vec<String> {
        self.asked().into_iter().filter(|it| it.results.is_empty()).map(|it| it.prompt).collect()
    }

    #[track_caller]
    pub fn await_turns(&self, count: usize) -> Vec<String> {
        eventually(&format!("{count} turns"), || self.prompts().len() >= count);
        self.prompts()
    }

    /// Waits for exactly the turns that begin with these words.
    #[track_caller]
    pub fn expect(&self, beginnings: &[&str]) {
        let prompts = self.await_turns(beginnings.len());
        let matches = prompts.len() == beginnings.len()
            && prompts.iter().zip(beginnings).all(|(it, start)| it.starts_with(start));
        assert!(matches, "expected {beginnings:?}, got {prompts:#?}");
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.asked().iter().for_each(|it| {
                eprintln!("asked: {:.80?} {:?}", it.prompt.lines().next(), it.results)
            });
        }
    }
}
