//! The command reference, generated from the grammar.

use clap::{Command, CommandFactory};
use clap_markdown::{MarkdownOptions, help_markdown_command_custom};

use crate::args::Cli;

pub fn markdown() -> String {
    let mut cli = Cli::command();
    // This adds the arguments of the subcommands, which are otherwise left until one is chosen.
    cli.build();
    let overview = format!("```text\n{}\n```", cli.get_after_help().unwrap_or_default());
    let mut page = Command::new("midrun").args(cli.get_arguments().cloned()).after_help(overview);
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
    command.clone().after_help(format!("```bash\n{}\n```", examples.join("\n"))).mut_args(
        |argument| {
            let is_common = argument.is_global_set() || argument.get_id() == "help";
            argument.hide(is_common)
        },
    )
}
