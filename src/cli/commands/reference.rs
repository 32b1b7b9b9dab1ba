//! The command reference, generated from the grammar.

use clap::{Arg, Command, CommandFactory};
use clap_markdown::{MarkdownOptions, help_markdown_command_custom};

use crate::args::Cli;

pub fn markdown() -> String {
    let mut cli = Cli::command();
    // This adds the arguments of the subcommands, which are otherwise left until one is chosen.
    cli.build();
    let overview = format!("```text\n{}\n```", cli.get_after_help().unwrap_or_default());
    let common = cli.get_arguments().filter(|argument| argument.is_global_set());
    let mut page = Command::new("midrun").args(common.cloned().map(without_default_if_flag)).after_help(overview);
    for command in cli.get_subcommands().filter(|command| command.get_name() != "help") {
        page = page.subcommand(section(command));
    }
    let options = MarkdownOptions::new()
        .title("Commands".into())
        .show_footer(false)
        .show_table_of_contents(false);
    help_markdown_command_custom(&page, &options)
}

/// A command without the options that all have, and with its examples in a code block.
fn section(command: &Command) -> Command {
    let help = command.get_after_help().unwrap_or_default().to_string();
    let examples: Vec<&str> = help.lines().skip(1).map(str::trim).collect();
    command
        .clone()
        .bin_name(command.get_name())
        .display_name(command.get_name())
        .after_help(format!("```bash\n{}\n```", examples.join("\n")))
        .mut_args(hidden_if_common)
        .mut_args(without_default_if_flag)
}

fn hidden_if_common(argument: Arg) -> Arg {
    let is_common = argument.is_global_set() || argument.get_id() == "help";
    if is_common { argument.hide(true) } else { argument }
}

/// That a flag is off unless it is given goes without saying.
fn without_default_if_flag(argument: Arg) -> Arg {
    if argument.get_action().takes_values() { argument } else { argument.default_value(None) }
}
