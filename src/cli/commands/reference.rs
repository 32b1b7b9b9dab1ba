//! The command reference, generated from the grammar.

use std::fmt::Write;

use clap::{Arg, Command, CommandFactory};

use crate::args::Cli;

pub fn markdown() -> String {
    let mut cli = Cli::command();
    cli.build();
    let mut out = String::from("# Commands\n\n`midrun reference` generates this page.\n\n");
    let _ = writeln!(
        out,
        "```text\n{}\n```\n\nEvery command takes these options.",
        cli.get_after_help().unwrap_or_default()
    );
    out += &arguments(cli.get_arguments().filter(|argument| argument.is_global_set()));
    for command in cli.get_subcommands().filter(|it| !it.is_hide_set() && it.get_name() != "help") {
        out += &section(command);
    }
    out
}

fn section(command: &Command) -> String {
    let usage = command.clone().render_usage().to_string().replace("Usage: ", "");
    let examples = command.get_after_help().unwrap_or_default().to_string();
    let examples: String =
        examples.lines().skip(1).map(|line| format!("{}\n", line.trim())).collect();
    let table = arguments(
        command.get_arguments().filter(|it| !it.is_global_set() && it.get_id() != "help"),
    );
    format!(
        "\n## {}\n\n{}.\n\n`{usage}`\n{table}\n```bash\n{examples}```\n",
        command.get_name(),
        command.get_about().unwrap_or_default()
    )
}

fn arguments<'a>(arguments: impl Iterator<Item = &'a Arg>) -> String {
    let row = |argument: &Arg| {
        let choices: Vec<_> = argument
            .get_possible_values()
            .iter()
            .map(|it| format!("`{}`", it.get_name()))
            .collect();
        let choices = if choices.is_empty() {
            String::new()
        } else {
            format!(". One of {}", choices.join(", "))
        };
        let takes_value = argument.get_action().takes_values();
        let default = argument.get_default_values().first().filter(|_| takes_value);
        let default =
            default.map_or(String::new(), |value| format!(" [default: {}]", value.display()));
        format!(
            "| `{argument}` | {}{choices}{default} |\n",
            argument.get_help().unwrap_or_default()
        )
    };
    match arguments.map(row).collect::<String>() {
        rows if rows.is_empty() => rows,
        rows => format!("\n| Argument | Meaning |\n|---|---|\n{rows}"),
    }
}
