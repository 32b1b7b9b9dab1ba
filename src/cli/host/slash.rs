//! The words after `/workflow`.

use midrun::{Catalog, Code, Error, FollowUpState, Result, Settle, StatusView};
use midrun_core::json;
use midrun_core::workflow::NodeKind;
use serde::Serialize;
use serde_json::json;

use super::action::{Action, Desk};
use crate::input;

const COMMANDS: [(&str, &str); 10] = [
    ("status", "[RUN]"),
    ("pause", ""),
    ("resume", "[--retry | --skip] [--adopt RUN]"),
    ("cancel", "[RUN]"),
    ("restart", "[--continue] [--requeue] [RUN]"),
    ("answer", "[REQUEST] ANSWER"),
    ("set", "[--scope SCOPE] /PATH=VALUE"),
    ("change-settings", "[--scope SCOPE] PATCH"),
    ("queue-follow-up", "PROMPT"),
    ("remove-follow-up", "ID"),
];

/// `current` gives the status of the session's run, for an answer that names no request.
pub fn parse(text: &str, current: &mut dyn FnMut() -> Result<StatusView>) -> Result<Action> {
    let (word, rest) = first_word(text);
    let usage = || {
        let arguments =
            COMMANDS.iter().find(|(name, _)| *name == word).map_or("", |(_, arguments)| arguments);
        Error::new(Code::Usage, format!("usage: /workflow {word} {arguments}"))
    };
    let mut words: Vec<&str> = rest.split_whitespace().collect();
    let mut flag = |name: &str| {
        words.iter().position(|word| *word == name).map(|at| words.remove(at)).is_some()
    };
    let at_most_one = |words: &[&str]| match words {
        [] => Ok(None),
        [only] if !only.starts_with('-') => Ok(Some((*only).to_owned())),
        _ => Err(usage()),
    };
    let (scope, scoped) = match first_word(rest) {
        ("--scope", rest) => (Some(first_word(rest).0.to_owned()), first_word(rest).1),
        _ => (None, rest),
    };
    Ok(match word {
        "" | "list" => Action::List {},
        "status" => Action::Status { run_id: at_most_one(&words)? },
        "cancel" => Action::Cancel { run_id: at_most_one(&words)? },
        "pause" if rest.is_empty() => Action::Pause {},
        "resume" => {
            let settle = flag("--retry")
                .then_some(Settle::Retry)
                .or_else(|| flag("--skip").then_some(Settle::Skip));
            match (flag("--adopt"), at_most_one(&words)?) {
                (adopts, adopt) if adopts == adopt.is_some() => Action::Resume { settle, adopt },
                _ => return Err(usage()),
            }
        }
        "restart" => Action::Restart {
            keep_work: flag("--continue"),
            requeue: flag("--requeue"),
            run_id: at_most_one(&words)?,
        },
        "answer" if !rest.is_empty() => {
            let (request_id, typed) = match first_word(rest) {
                (request, typed) if request.starts_with("req-") && !typed.is_empty() => {
                    (request.into(), typed)
                }
                _ => {
                    let open =
                        current()?.request.filter(|request| request.kind == NodeKind::Checkpoint);
                    (
                        open.ok_or_else(|| Error::new(Code::NotFound, "no checkpoint is waiting"))?
                            .id,
                        rest,
                    )
                }
            };
            Action::Answer { request_id, input: input::lenient(typed)? }
        }
        "set" if !scoped.is_empty() => Action::Set { assignments: assignments(scoped), scope },
        "change-settings" if !scoped.is_empty() => {
            let patch = json::parse(scoped.trim_matches('\''), Code::InvalidPatch)?;
            Action::ChangeSettings { patch, scope_id: scope, expected_change_number: None }
        }
        "queue-follow-up" if !rest.is_empty() => Action::QueueFollowUp { prompt: rest.into() },
        "remove-follow-up" => {
            Action::RemoveFollowUp { follow_up_id: at_most_one(&words)?.ok_or_else(usage)? }
        }
        _ if COMMANDS.iter().any(|(name, _)| *name == word) => return Err(usage()),
        workflow => Action::Start {
            workflow: workflow.into(),
            input: (!rest.is_empty()).then(|| json!({"task": rest})),
        },
    })
}

fn first_word(text: &str) -> (&str, &str) {
    text.trim()
        .split_once(char::is_whitespace)
        .map_or((text.trim(), ""), |(word, rest)| (word, rest.trim_start()))
}

/// Several assignments are split as a shell would. Anything else is one, so that a sentence or some
/// JSON needs no quoting.
fn assignments(text: &str) -> Vec<String> {
    let bare_json = !text.starts_with('\'') && text.contains(":=") && text.contains('"');
    let all_assign =
        |words: &Vec<String>| words.iter().all(|word| word.starts_with('/') && word.contains('='));
    let words =
        shlex::split(text).filter(all_assign).filter(|_| !bare_json && !text.contains(['#', '\\']));
    words.unwrap_or_else(|| vec![text.into()])
}

/// What could replace everything typed after `/workflow `.
#[derive(Serialize)]
pub struct Completion {
    value: String,
    description: String,
}

pub fn complete(typed: &str, desk: &mut Desk) -> Vec<Completion> {
    let mut options: Vec<(String, String)> = Vec::new();
    match typed.split_once(' ') {
        None => {
            options.extend(COMMANDS.map(|(name, arguments)| (name.into(), arguments.into())));
            let names = Catalog::here().map(|catalog| catalog.names()).unwrap_or_default();
            options.extend(names.into_iter().map(|name| (name, "start this workflow".into())));
        }
        Some((command, _)) => {
            let arguments = arguments(command, desk).unwrap_or_default();
            options.extend(
                arguments
                    .into_iter()
                    .map(|argument| (format!("{command} {argument}"), String::new())),
            );
        }
    }
    let matching =
        options.into_iter().filter(|(value, _)| value.starts_with(typed) && value != typed);
    matching
        .take(50)
        .map(|(value, description)| Completion { value: crate::out::one_line(&value), description })
        .collect()
}

fn arguments(command: &str, desk: &mut Desk) -> Option<Vec<String>> {
    let status = desk.current().ok()?;
    let run = desk.client.store.load(&status.run_id).ok()?.run().clone();
    let definition = desk.client.store.reader().definition(run.definition).ok()?;
    Some(match command {
        "resume" => vec!["--retry".into(), "--skip".into(), "--adopt".into()],
        "restart" => vec!["--continue".into(), "--requeue".into()],
        "answer" => {
            definition.node(&run.attempt()?.step.node).ok()?.cases.keys().cloned().collect()
        }
        "remove-follow-up" => {
            let unsent = |state| {
                !matches!(
                    state,
                    FollowUpState::Sent | FollowUpState::Removed | FollowUpState::Cancelled
                )
            };
            status
                .follow_ups
                .iter()
                .filter(|it| unsent(it.state))
                .map(|it| it.order.to_string())
                .collect()
        }
        "set" => {
            let (settings, current) =
                (definition.root().settings.as_ref()?, &run.root().scope.as_ref()?.value);
            let options = |rule: &midrun_core::settings::Rule| {
                let path = &rule.path;
                let listed = settings
                    .schema
                    .as_ref()
                    .and_then(|it| it.choices(it.member(path.split('/').skip(1))?));
                let assign = |value: &serde_json::Value| {
                    value.as_str().map_or(format!("{path}:={value}"), |it| format!("{path}={it}"))
                };
                match (listed, current.pointer(path).is_some_and(|it| it.is_array())) {
                    (Some(values), _) => values.iter().map(assign).collect(),
                    (None, true) => vec![format!("{path}/-=")],
                    (None, false) => vec![format!("{path}=")],
                }
            };
            settings.rules.0.iter().flat_map(options).collect()
        }
        _ => return None,
    })
}
