//! The streaming APIs that agents reach their models by, as far as a scripted reply needs them.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

use super::http::Response;
use super::model::{Asked, Reply};

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// Claude Code.
    Messages,
    /// Codex.
    Responses,
    /// Pi and OpenCode.
    Chat,
    Gemini,
}

/// A tool's name and its arguments.
type Call = (&'static str, Value);

impl Dialect {
    pub fn of(target: &str) -> Option<Self> {
        match target.split('?').next()?.rsplit(['/', ':']).next()? {
            "messages" => Some(Self::Messages),
            "responses" => Some(Self::Responses),
            "completions" => Some(Self::Chat),
            "streamGenerateContent" => Some(Self::Gemini),
            _ => None,
        }
    }

    /// What a request asks, and the text of the tools that it offers.
    pub fn read(self, body: String) -> (Asked, String) {
        let request: Value = serde_json::from_str(&body).unwrap();
        let history =
            ["messages", "input", "contents"].iter().find_map(|it| request[it].as_array());
        let mut asked = Asked { prompt: String::new(), results: vec![], body };
        let mut tools: String = items(&request["tools"]).map(Value::to_string).collect();
        for entry in history.unwrap() {
            tools.extend(items(&entry["tools"]).map(Value::to_string));
            let parts = if self == Self::Gemini { &entry["parts"] } else { &entry["content"] };
            let results: Vec<String> = match self {
                Self::Chat if entry["role"] == "tool" => vec![text(parts)],
                Self::Chat => vec![],
                Self::Responses => entry.get("output").map(text).into_iter().collect(),
                Self::Messages => items(parts)
                    .filter(|part| part["type"] == "tool_result")
                    .map(|part| text(&part["content"]))
                    .collect(),
                Self::Gemini => items(parts)
                    .filter_map(|part| Some(part.get("functionResponse")?["response"].to_string()))
                    .collect(),
            };
            if results.is_empty() && entry["role"] == "user" {
                asked.prompt = text(parts);
                asked.results.clear();
            }
            asked.results.extend(results);
        }
        (asked, tools)
    }

    pub fn respond(self, reply: Reply, tools: &str) -> Option<Response> {
        let (text, calls) = match reply {
            Reply::Say(text) => (text, vec![]),
            Reply::Call(calls) => {
                (String::new(), calls.into_iter().map(|it| ("workflow", it)).collect())
            }
            Reply::Bash(command) => (String::new(), vec![self.shell(&command)]),
            Reply::CodexTerminal(command) => (
                String::new(),
                vec![codex_script("exec_command", &json!({"cmd": command, "tty": true}))],
            ),
            Reply::Write(path, line) => (String::new(), vec![self.write(&path, &line, tools)]),
            Reply::Fail(status) => {
                return Some(Response::json(
                    status,
                    &json!({"error": {"message": "provider down"}}),
                ));
            }
            Reply::Hang => return None,
        };
        let events = match self {
            Self::Messages => messages_events(&text, calls.first()),
            Self::Responses => responses_events(&text, calls.first()),
            Self::Chat => chat_events(&text, &calls),
            Self::Gemini => gemini_events(&text, calls.first()),
        };
        let frame = |event: &Value| match event["type"].as_str() {
            Some(name) => format!("event: {name}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        };
        let end = if self == Self::Chat { "data: [DONE]\n\n" } else { "" };
        let body = events.iter().map(frame).collect::<String>() + end;
        Some(Response { status: 200, content_type: "text/event-stream", body })
    }

    fn shell(self, command: &str) -> Call {
        match self {
            Self::Messages => ("Bash", json!({"command": command})),
            Self::Responses => codex_script("exec_command", &json!({"cmd": command})),
            Self::Chat => ("bash", json!({"command": command, "description": "Scripted"})),
            Self::Gemini => ("run_shell_command", json!({"command": command})),
        }
    }

    fn write(self, path: &str, line: &str, tools: &str) -> Call {
        let content = format!("{line}\n");
        match self {
            Self::Messages => ("Write", json!({"file_path": path, "content": content})),
            Self::Responses => {
                let patch =
                    format!("*** Begin Patch\n*** Add File: {path}\n+{content}*** End Patch\n");
                codex_script("apply_patch", &patch.into())
            }
            Self::Chat if tools.contains("filePath") => {
                ("write", json!({"filePath": path, "content": content}))
            }
            Self::Chat => ("write", json!({"path": path, "content": content})),
            Self::Gemini => ("write_file", json!({"file_path": path, "content": content})),
        }
    }
}

/// Codex offers one tool, which takes JavaScript that calls the others.
fn codex_script(tool: &str, argument: &Value) -> Call {
    ("exec", format!("text(await tools.{tool}({argument}))").into())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        parts => items(parts).filter_map(|part| part["text"].as_str()).collect(),
    }
}

fn fresh_id() -> String {
    static ISSUED: AtomicU64 = AtomicU64::new(0);
    format!("scripted_{}", ISSUED.fetch_add(1, Ordering::Relaxed))
}

fn messages_events(text: &str, call: Option<&Call>) -> Vec<Value> {
    let (block, delta, stop) = match call {
        Some((name, arguments)) => (
            json!({"type": "tool_use", "id": fresh_id(), "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": arguments.to_string()}),
            "tool_use",
        ),
        None => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
    };
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let message = json!({"id": fresh_id(), "type": "message", "role": "assistant", "model": "scripted", "content": [], "usage": usage});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

fn responses_events(text: &str, call: Option<&Call>) -> Vec<Value> {
    let item = match call {
        Some((name, input)) => {
            json!({"type": "custom_tool_call", "call_id": fresh_id(), "namespace": "functions", "name": name, "input": input})
        }
        None => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
    };
    vec![
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": fresh_id()}}),
    ]
}

fn chat_events(text: &str, calls: &[Call]) -> Vec<Value> {
    let call = |(index, (name, arguments)): (usize, &Call)| {
        let function = json!({"name": name, "arguments": arguments.to_string()});
        json!({"index": index, "id": fresh_id(), "type": "function", "function": function})
    };
    let (delta, finish) = match calls {
        [] => (json!({"content": text}), "stop"),
        _ => (
            json!({"tool_calls": Vec::from_iter(calls.iter().enumerate().map(call))}),
            "tool_calls",
        ),
    };
    vec![json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})]
}

fn gemini_events(text: &str, call: Option<&Call>) -> Vec<Value> {
    let part = match call {
        Some((name, arguments)) => json!({"functionCall": {"name": name, "args": arguments}}),
        None => json!({"text": text}),
    };
    vec![
        json!({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}),
    ]
}
