//! A scripted model: a chat-completions server on loopback whose replies come from a closure.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::eventually;

pub enum Reply {
    Say(String),
    /// Calls of the `workflow` tool.
    Call(Vec<Value>),
    Bash(String),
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

type Script = dyn Fn(&Asked) -> Reply + Send + Sync;

pub struct Model {
    pub url: String,
    asked: Arc<Mutex<Vec<Asked>>>,
}

impl Model {
    pub fn serve(script: impl Fn(&Asked) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self {
            url: format!("http://{}/v1", listener.local_addr().unwrap()),
            asked: Arc::default(),
        };
        let (script, log): (Arc<Script>, _) = (Arc::new(script), model.asked.clone());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (script, log) = (script.clone(), log.clone());
                std::thread::spawn(move || answer(&stream, &*script, &log));
            }
        });
        model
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

fn answer(mut stream: &TcpStream, script: &Script, log: &Mutex<Vec<Asked>>) -> std::io::Result<()> {
    let mut reader = BufReader::new(stream);
    let headers: Vec<String> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = headers
        .iter()
        .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = String::new();
    reader.by_ref().take(length.unwrap_or(0)).read_to_string(&mut body)?;
    let request: Value = serde_json::from_str(&body)?;
    let text = |message: &Value| match &message["content"] {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        content => content.as_str().unwrap_or_default().to_owned(),
    };
    let messages = request["messages"].as_array().unwrap();
    let last = messages.iter().rposition(|message| message["role"] == "user").unwrap();
    let results =
        messages[last..].iter().filter(|message| message["role"] == "tool").map(text).collect();
    let asked = Asked { prompt: text(&messages[last]), results, body };
    log.lock().unwrap().push(asked.clone());

    let calls = |name: &str, calls: Vec<Value>| {
        let call = |(index, arguments): (usize, Value)| json!({"index": index, "id": format!("call_{index}"), "type": "function", "function": {"name": name, "arguments": arguments.to_string()}});
        (
            json!({"tool_calls": calls.into_iter().enumerate().map(call).collect::<Vec<_>>()}),
            "tool_calls",
        )
    };
    let (delta, finish) = match script(&asked) {
        Reply::Say(text) => (json!({"content": text}), "stop"),
        Reply::Call(arguments) => calls("workflow", arguments),
        Reply::Bash(command) => calls("bash", vec![json!({"command": command})]),
        Reply::Fail(status) => {
            return write!(
                stream,
                "HTTP/1.0 {status} Error\r\n\r\n{}",
                json!({"error": {"message": "provider down"}})
            );
        }
        Reply::Hang => return reader.read(&mut [0]).map(drop),
    };
    let chunk = json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]});
    write!(
        stream,
        "HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: {chunk}\n\ndata: [DONE]\n\n"
    )
}
