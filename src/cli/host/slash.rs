//! The words after `/workflow`.

use clap::{CommandFactory, Parser};
use midrun::{Code, Error, Result, StatusView};
use midrun_app::tool::Action;
use midrun_core::json;
use midrun_core::log::fact::NodeKind;
use serde_json::json;

use crate::args::{Keeping, Settling};
use crate::input;

/// Any other first word is the name of a workflow to start.
#[derive(Parser)]
#[command(
    name = "/workflow",
    no_binary_name = true,
    disable_help_flag = true,
    disable_help_subcommand = true
)]
pub enum Slash {
    #[command(hide = true)]
    List,
    Status {
        run: Option<String>,
    },
    Pause,
    Resume {
        #[command(flatten)]
        settling: Settling,
        #[arg(long, value_name = "RUN")]
        adopt: Option<String>,
    },
    Cancel {
        run: Option<String>,
    },
    Restart {
        #[command(flatten)]
        keeping: Keeping,
        run: Option<String>,
    },
    Answer {
        /// It may begin with the request's ID.
        answer: String,
    },
    Set {
        #[arg(long)]
        scope: Option<String>,
        #[arg(value_name = "/PATH=VALUE")]
        text: String,
    },
    ChangeSettings {
        #[arg(long)]
        scope: Option<String>,
        patch: String,
    },
    QueueFollowUp {
        prompt: String,
    },
    RemoveFollowUp {
        id: String,
    },
}

/// `current` gives the status of the session's run, for an answer that names no request.
pub fn parse(text: &str, current: impl FnOnce() -> Result<StatusView>) -> Result<Action> {
    let (name, rest) = first_word(text);
    if name.is_empty() {
        return Ok(Action::List {});
    }
    let Some(usage) = usage(name) else {
        let input = if rest.is_empty() { None } else { Some(json!({"task": rest})) };
        return Ok(Action::Start { workflow: name.into(), input });
    };
    let command = Slash::try_parse_from(arguments(name, rest))
        .map_err(|_| Error::new(Code::Usage, format!("usage: /workflow {usage}")))?;
    Ok(match command {
        Slash::List => Action::List {},
        Slash::Status { run } => Action::Status { run_id: run },
        Slash::Pause => Action::Pause {},
        Slash::Resume { settling, adopt } => Action::Resume { settle: settling.settle(), adopt },
        Slash::Cancel { run } => Action::Cancel { run_id: run },
        Slash::Restart { keeping: Keeping { keep_work, requeue }, run } => {
            Action::Restart { keep_work, requeue, run_id: run }
        }
        Slash::Answer { answer } => answer_action(&answer, current)?,
        Slash::Set { scope, text } => Action::Set { assignments: assignments(&text), scope },
        Slash::ChangeSettings { scope, patch } => Action::ChangeSettings {
            patch: json::parse(patch.trim_matches('\''), Code::InvalidPatch)?,
            scope_id: scope,
            expected_change_number: None,
        },
        Slash::QueueFollowUp { prompt } => Action::QueueFollowUp { prompt },
        Slash::RemoveFollowUp { id } => Action::RemoveFollowUp { follow_up_id: id },
    })
}

/// The words with which a person would ask for an action that can be refused to others. There are none
/// for any other action.
pub fn words(action: &Action) -> Vec<String> {
    let in_scope = |name: &str, scope: &Option<String>, rest: &[String]| {
        let scope = scope.iter().flat_map(|scope| ["--scope".into(), scope.clone()]);
        std::iter::once(name.into()).chain(scope).chain(rest.iter().cloned()).collect()
    };
    match action {
        Action::Start { workflow, input } => {
            let task = input.as_ref().and_then(|input| input["task"].as_str());
            std::iter::once(workflow.as_str()).chain(task).map(String::from).collect()
        }
        Action::Resume { .. } => vec!["resume".into()],
        Action::Restart { run_id, keep_work, .. } => {
            let mut words = vec!["restart".into()];
            words.extend(keep_work.then(|| "--continue".into()));
            words.extend(run_id.clone());
            words
        }
        Action::Answer { request_id, input } => {
            vec!["answer".into(), request_id.clone(), json::as_text(input)]
        }
        Action::Set { assignments, scope } => in_scope("set", scope, assignments),
        Action::ChangeSettings { patch, scope_id, .. } => {
            in_scope("change-settings", scope_id, &[patch.to_string()])
        }
        Action::RemoveFollowUp { follow_up_id } => {
            vec!["remove-follow-up".into(), follow_up_id.clone()]
        }
        _ => Vec::new(),
    }
}

/// How a command is written, such as `resume [--retry] [--skip] [--adopt RUN]`.
pub fn usage(name: &str) -> Option<String> {
    let mut grammar = Slash::command();
    grammar.build();
    let mut usage = name.to_owned();
    for argument in grammar.find_subcommand(name)?.get_arguments() {
        let written = argument.to_string().replace(['<', '>', '[', ']'], "");
        usage += &if argument.is_required_set() {
            format!(" {written}")
        } else {
            format!(" [{written}]")
        };
    }
    Some(usage)
}

/// Splits a command into arguments. Those that end in text take it as it was typed, with no quoting.
fn arguments<'a>(name: &'a str, mut rest: &'a str) -> Vec<&'a str> {
    let mut arguments = vec![name];
    if !["answer", "set", "change-settings", "queue-follow-up"].contains(&name) {
        arguments.extend(rest.split_whitespace());
        return arguments;
    }
    if let ("--scope", after) = first_word(rest)
        && ["set", "change-settings"].contains(&name)
    {
        let (scope, text) = first_word(after);
        arguments.extend(["--scope", scope]);
        rest = text;
    }
    if !rest.is_empty() {
        arguments.extend(["--", rest]);
    }
    arguments
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    match text.split_once(char::is_whitespace) {
        Some((word, rest)) => (word, rest.trim_start()),
        None => (text, ""),
    }
}

fn answer_action(text: &str, current: impl FnOnce() -> Result<StatusView>) -> Result<Action> {
    let (first, rest) = first_word(text);
    if first.starts_with("req-") && !rest.is_empty() {
        return Ok(Action::Answer { request_id: first.into(), input: input::lenient(rest)? });
    }
    let Some(request) = current()?.request.filter(|request| request.kind == NodeKind::Checkpoint)
    else {
        return Err(Error::new(Code::NotFound, "no checkpoint is waiting"));
    };
    Ok(Action::Answer { request_id: request.id.to_string(), input: input::lenient(text)? })
}

/// Several assignments are split as a shell would. Anything else is one, so that a sentence or some
/// JSON needs no quoting.
fn assignments(text: &str) -> Vec<String> {
    let is_bare_json = !text.starts_with('\'') && text.contains(":=") && text.contains('"');
    let shell_would_drop_some = text.contains(['#', '\\']);
    if !is_bare_json
        && !shell_would_drop_some
        && let Some(words) = shlex::split(text)
        && words.iter().all(|word| word.starts_with('/') && word.contains('='))
    {
        return words;
    }
    vec![text.into()]
}
