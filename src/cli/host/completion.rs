//! Completes what is being typed after `/workflow `.

use clap::CommandFactory;
use midrun::Catalog;
use midrun_app::App;
use midrun_core::log::SessionId;
use midrun_core::run::Run;
use midrun_core::workflow::Definition;
use serde::Serialize;
use serde_json::Value;

use super::slash::{self, Slash};
use crate::text::one_line;

const MOST_COMPLETIONS: usize = 50;

/// What could replace everything that has been typed.
#[derive(Serialize)]
pub struct Completion {
    value: String,
    description: String,
}

pub fn complete(typed: &str, app: &mut App, session: &SessionId) -> Vec<Completion> {
    let mut completions = match typed.split_once(' ') {
        None => first_words(),
        Some((command, _)) => {
            let arguments = arguments(command, app, session).unwrap_or_default();
            let completion = |argument| Completion {
                value: format!("{command} {argument}"),
                description: String::new(),
            };
            arguments.into_iter().map(completion).collect()
        }
    };
    completions.retain(|Completion { value, .. }| value.starts_with(typed) && value != typed);
    completions.truncate(MOST_COMPLETIONS);
    for completion in &mut completions {
        completion.value = one_line(&completion.value);
    }
    completions
}

fn first_words() -> Vec<Completion> {
    let mut completions = Vec::new();
    for command in Slash::command().get_subcommands().filter(|command| !command.is_hide_set()) {
        let name = command.get_name();
        let usage = slash::usage(name).unwrap_or_default();
        completions.push(Completion {
            value: name.into(),
            description: usage[name.len()..].trim().into(),
        });
    }
    for name in Catalog::here().map(|catalog| catalog.names()).unwrap_or_default() {
        completions.push(Completion { value: name, description: "start this workflow".into() });
    }
    completions
}

/// There is nothing to offer unless the session has a run that can be read.
fn arguments(command: &str, app: &mut App, session: &SessionId) -> Option<Vec<String>> {
    let id = app.current_run(session).ok()??;
    let definition = app.definition(&id).ok()?;
    let run = app.run(&id).ok()?;
    match command {
        "answer" => {
            Some(definition.node(&run.attempt()?.step.node).ok()?.cases.keys().cloned().collect())
        }
        "remove-follow-up" => {
            Some(run.outbox.unsent().map(|follow_up| follow_up.order.to_string()).collect())
        }
        "set" => assignments(run, &definition),
        _ => {
            let grammar = Slash::command();
            let flags = grammar
                .find_subcommand(command)?
                .get_arguments()
                .filter_map(|argument| argument.get_long());
            Some(flags.map(|flag| format!("--{flag}")).collect())
        }
    }
}

/// An assignment for each path that has a rule, with each value that the schema lists for it.
fn assignments(run: &Run, definition: &Definition) -> Option<Vec<String>> {
    let settings = definition.root().settings.as_ref()?;
    let current = &run.root().scope.as_ref()?.value;
    let choices = |path: &str| {
        let schema = settings.schema.as_ref()?;
        schema.choices(schema.member(path.split('/').skip(1))?)
    };
    let mut assignments = Vec::new();
    for path in settings.rules.0.iter().map(|rule| &rule.path) {
        if let Some(values) = choices(path) {
            assignments.extend(values.iter().map(|value| match value {
                Value::String(text) => format!("{path}={text}"),
                other => format!("{path}:={other}"),
            }));
        } else if current.pointer(path).is_some_and(Value::is_array) {
            assignments.push(format!("{path}/-="));
        } else {
            assignments.push(format!("{path}="));
        }
    }
    Some(assignments)
}
