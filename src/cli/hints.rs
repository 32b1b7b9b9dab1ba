//! Words an error's advice for someone at the command line.

use midrun::Error;
use midrun_core::Advice;
use midrun_core::text::clip;

/// How much of a command a hint repeats.
const COMMAND_BYTES: usize = 2000;

/// The same error, with a hint that names the command to type.
pub fn for_command_line(error: Error) -> Error {
    let hint = wording(error.advice());
    error.with_hint(hint)
}

/// Adds, to the refusal of something that a person may do, the command that they would type.
pub fn with_command_for_person(error: Error) -> Error {
    // The advice to trust a workflow names its own command.
    if !error.is_for_person() || *error.advice() == Advice::TrustWorkflow {
        return error;
    }
    let arguments = std::env::args_os().skip(1).filter(|argument| argument != "--json");
    let words: Vec<String> = arguments.map(|word| word.to_string_lossy().into()).collect();
    at_terminal(error, &words)
}

/// Adds to the hint that a person can run `midrun` with these arguments.
pub fn at_terminal(error: Error, arguments: &[String]) -> Error {
    let quoted: Vec<_> = arguments.iter().map(|word| quote(word)).collect();
    let command = clip(&quoted.join(" "), COMMAND_BYTES).into_owned();
    let hint = format!(
        "{}. A person can type, at their own terminal: midrun {command}",
        wording(error.advice())
    );
    error.with_hint(hint)
}

/// Quotes a word for a shell. An `=` is special only before a command's name.
fn quote(word: &str) -> String {
    let is_plain =
        shlex::try_quote(&word.replace('=', "")).is_ok_and(|quoted| !quoted.contains(['\'', '"']));
    if is_plain { word.into() } else { shlex::try_quote(word).unwrap_or_default().into() }
}

pub fn wording(advice: &Advice) -> String {
    match advice {
        Advice::Text(text) => text.clone(),
        Advice::SeeStatus => "`midrun status` shows where the run stands".into(),
        Advice::SeeUsage => "see --help".into(),
        Advice::SeeRuns => "`midrun runs` lists them".into(),
        Advice::SeeFollowUps => "`midrun status` lists them".into(),
        Advice::SeeSettings => "`midrun settings` shows the current value".into(),
        Advice::SeeChanges => "`midrun changes` lists them".into(),
        Advice::SeeLog => "`midrun log` shows their numbers".into(),
        Advice::SeeSteps => {
            "it may have been answered already, timed out or been withdrawn; see `midrun \
             steps`"
                .into()
        }
        Advice::SeeDamage => "`midrun verify` names the damage".into(),
        Advice::CheckWorkflow => "`midrun check` lists what to fix".into(),
        Advice::NameRun => "name one with --run; `midrun runs` lists them".into(),
        Advice::NameScope { open } => format!("name one with --scope. The open scopes: {open}"),
        Advice::RepeatChange => {
            "read them again with `midrun settings`, then repeat the change".into()
        }
        Advice::Resume => "`midrun resume` moves the run on".into(),
        Advice::ResumeOrCancel => {
            "`midrun resume` goes on with it, and `midrun cancel` ends it".into()
        }
        Advice::CancelTurn => "once its turn has begun, `midrun cancel` stops it".into(),
        Advice::SkipMessage => "`midrun resume --skip` gives it up".into(),
        Advice::RemoveFollowUp => {
            "`midrun remove-follow-up` keeps a follow-up from being sent".into()
        }
        Advice::Restart => "`midrun restart` makes a new run from it".into(),
        Advice::RestartFromStart => "restart it without --continue".into(),
        Advice::UseRestart { run } => {
            format!("go on with that run, or end and restart it: --run {run}")
        }
        Advice::GiveAgentCommand => {
            "give a command, such as 'claude -p --permission-mode acceptEdits \
             --allowedTools Bash'"
                .into()
        }
        Advice::TrustWorkflow => {
            "`midrun run` executes it in your own process, and a person can trust it with \
             `midrun trust FILE`"
                .into()
        }
        Advice::RestoreOrCancel => {
            "nothing was repaired. Put a backup in place with `midrun restore`, or cancel \
             the damaged run"
                .into()
        }
        Advice::RestoreOrChooseStore => {
            "put a backup in its place with `midrun restore`, or choose another with --db".into()
        }
        Advice::Rebuild => {
            "if the log itself verifies, `midrun rebuild` makes the tables again".into()
        }
        Advice::ChooseStore => "it was left untouched. Choose another with --db".into(),
        Advice::CheckStorePath => {
            "check the path and its permissions, or choose another with --db".into()
        }
        Advice::ReopenStore => "start again; `midrun runs` shows what is there now".into(),
        Advice::RetryOrVerify => {
            "nothing was saved. Try again; `midrun verify` shows whether the store is \
             damaged"
                .into()
        }
        Advice::PruneAgain => {
            "once that is mended, this clears it: midrun prune --older-than 1000years".into()
        }
        Advice::NameBackup => "name a file that `midrun backup` wrote".into(),
        Advice::NameAnchor => "`midrun anchor` writes one".into(),
        Advice::NameExport => {
            "`midrun export` writes one. To verify a store, name it with --db".into()
        }
    }
}
