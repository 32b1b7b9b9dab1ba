//! Which program runs a shell step's `script`.

use crate::decision::ShellWork;

impl ShellWork {
    /// Runs a script with the program that its `#!` line names, or else with `sh`.
    pub(crate) fn of_script(script: &str, name: &str) -> Self {
        let mut argv: Vec<String> = interpreter(script).map(str::to_owned).collect();
        if shell_of(script).is_none() {
            return Self { argv, script_file: Some(script.trim_start().into()), ..Self::default() };
        }
        // Whichever shell it is, a command that fails ends the script.
        argv.extend(["-ec", script, name].map(str::to_owned));
        Self { argv, ..Self::default() }
    }
}

/// The words of a script's `#!` line.
fn interpreter(script: &str) -> impl Iterator<Item = &str> {
    let line = script.trim_start().strip_prefix("#!").and_then(|rest| rest.lines().next());
    // `#!/bin/sh -` only ends the options, and more are added here.
    line.filter(|line| !line.trim().is_empty())
        .unwrap_or("sh")
        .split_whitespace()
        .filter(|word| *word != "-")
}

/// The name of the POSIX-like shell that runs a script, if one does.
pub(crate) fn shell_of(script: &str) -> Option<&str> {
    let mut programs = interpreter(script).filter_map(|word| word.rsplit('/').next());
    let program =
        programs.find(|word| *word != "env" && !word.starts_with('-') && !word.contains('='))?;
    ["sh", "ash", "bash", "dash", "ksh", "zsh"].contains(&program).then_some(program)
}
