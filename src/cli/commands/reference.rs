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

/// A command with its examples in a code block.
fn section(command: Command) -> Command {
    let mut command = command.disable_help_flag(true);
    // This adds its arguments, which are otherwise left until the command is chosen.
    command.build();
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
