//! The command reference, generated from the grammar.

use clap::{Arg, Command, CommandFactory};
use clap_markdown::{MarkdownOptions, help_markdown_command_custom};

use crate::args::Cli;

pub fn markdown() -> String {
    let cli = Cli::command();
    let overview = format!("```text\n{}\n```", cli.get_after_help().unwrap_or_default());
    let page = cli.after_help(overview).mut_subcommands(section);
    let options = MarkdownOptions::new()
        .title("Commands".into())
        .show_footer(false)
        .show_table_of_contents(false);
    help_markdown_command_custom(&page, &options)
}

/// A command with its arguments and its own subcommands.
fn section(command: Command) -> Command {
    let mut command = command.disable_help_flag(true).disable_help_subcommand(true);
    // This adds its arguments, which are otherwise left until the command is chosen.
    command.build();
    with_examples_as_code(command).mut_subcommands(subsection)
}

/// Building has put its parent's name before its own, and the page would do so again.
fn subsection(mut command: Command) -> Command {
    let name = command.get_name().to_owned();
    let usage = command.render_usage().to_string();
    let own_usage = usage.split_at(usage.find(&name).unwrap_or_default()).1.to_owned();
    with_examples_as_code(command.display_name(name).override_usage(own_usage))
}

fn with_examples_as_code(command: Command) -> Command {
    let help = command.get_after_help().unwrap_or_default().to_string();
    let examples: Vec<&str> = help.lines().skip(1).map(str::trim).collect();
    command
        .after_help(format!("```bash\n{}\n```", examples.join("\n")))
        .mut_args(without_default_if_flag)
}

/// That a flag is off unless it is given goes without saying.
fn without_default_if_flag(argument: Arg) -> Arg {
    if argument.get_action().takes_values() { argument } else { argument.default_value(None) }
}
