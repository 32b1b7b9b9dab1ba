//! Words a run's next step as the command that a person would type.

use midrun_core::log::RunId;
use midrun_projections::{NextAction, NextStep};

pub fn next_command(run: &RunId, step: &NextStep) -> String {
    // Someone whose agent owns the session types its slash commands.
    let is_in_chat = step.is_in_agent_session && step.is_owned;
    let command = |words: &str| {
        if is_in_chat {
            format!("/workflow {words}")
        } else {
            format!("midrun {words} --run {}", run.short())
        }
    };
    let start_owner = if step.is_in_agent_session {
        format!("reopen its agent session, or: {}", command("resume --adopt"))
    } else {
        command("resume")
    };
    let then_start_owner =
        if step.is_owned { String::new() } else { format!(", then: {start_owner}") };
    match &step.action {
        NextAction::Resume => command("resume"),
        NextAction::ResumeOrChangeAgent => {
            command("resume") + " (with --agent to use another command)"
        }
        NextAction::ResumeInNewFolder if is_in_chat => command("resume"),
        NextAction::ResumeInNewFolder => command("resume") + " --folder NEW_PATH",
        NextAction::ResumeWithSecrets if step.is_in_agent_session => {
            "reopen its agent session with that set, then: /workflow resume".into()
        }
        NextAction::ResumeWithSecrets => format!("set it, then: {}", command("resume")),
        NextAction::ResumeWithAction => {
            "resume it from the program that registers that action".into()
        }
        NextAction::RetryOrSkip => command("resume --retry") + " (or --skip)",
        NextAction::StartOwner => start_owner,
        NextAction::Answer => command("answer") + &then_start_owner,
        NextAction::Submit(request) => {
            format!("midrun submit {request} 'OUTPUT'{then_start_owner}")
        }
        NextAction::Continue => command("restart --continue"),
        NextAction::Verify => command("verify"),
    }
}
