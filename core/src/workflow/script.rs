//! Which program runs a shell step's `script`.

/// The words of a script's `#!` line.
pub(crate) fn interpreter(script: &str) -> impl Iterator<Item = &str> {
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
