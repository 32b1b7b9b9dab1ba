//! Why a run is not running, and which command moves it on.

use midrun_core::fact::{End, HoldCause, Host, Task};
use midrun_core::run::{Held, Run, Stage};
use midrun_core::text::count;

pub struct Outlook {
    pub reason: Option<String>,
    /// A command line, or in a connected agent a slash command.
    pub next: Option<String>,
}

pub fn outlook(run: &Run, owned: bool) -> Outlook {
    let connected = run.conversation.host == Host::Connected;
    let command = |words: &str| match connected && owned {
        true => format!("/workflow {words}"),
        false => format!("midrun {words} --run {}", run.id.short()),
    };
    let settle = || format!("{} (or --skip)", command("resume --retry"));
    let wake = || match connected {
        true => format!("reopen its agent session, or: {}", command("resume --adopt")),
        false => command("resume"),
    };
    let (reason, next) = match (&run.ended, &run.hold, run.uncertain()) {
        (Some(ended), hold, _) => {
            let unsent = count(run.outbox.unsent().count() as u64, "follow-up");
            let (queue, next) = match hold {
                _ if run.doubted().is_some() => {
                    (Some("a crash left a send in doubt".into()), Some(settle()))
                }
                Some(held) if run.is_open() => (
                    Some(format!("{unsent} held: {}", held_because(held))),
                    Some(command("resume")),
                ),
                _ if !owned
                    && run.outbox.flight.as_ref().is_some_and(|it| it.stage == Stage::InTurn) =>
                {
                    (Some("a turn was cut off, and will not be sent again".into()), Some(wake()))
                }
                _ if run.is_open() && !owned => {
                    (Some("messages wait to be sent".into()), Some(wake()))
                }
                _ if ended.ending.status == End::Completed || run.restarted_as.is_some() => {
                    (None, None)
                }
                _ => (None, Some(command("restart --continue"))),
            };
            let restarted = run.restarted_as.as_ref().map(|child| format!("restarted as {child}"));
            let parts: Vec<String> =
                [ended.ending.reason.clone(), restarted, queue].into_iter().flatten().collect();
            return Outlook { reason: (!parts.is_empty()).then(|| parts.join("; ")), next };
        }
        (_, _, Some(step)) => (
            format!("`{}` was interrupted, and it is uncertain whether it took effect", step.node),
            settle(),
        ),
        (_, Some(held), _) => {
            let finishing = run.attempt().filter(|_| owned && run.clock().is_some());
            let finishing =
                finishing.map_or(String::new(), |it| format!("; `{}` is finishing", it.step.node));
            let otherwise = match held.hold.cause {
                HoldCause::ProviderError if !connected => " (with --agent to use another command)",
                HoldCause::MissingFolder if !(connected && owned) => " --folder NEW_PATH",
                _ => "",
            };
            (format!("{}{finishing}", held_because(held)), command("resume") + otherwise)
        }
        _ => match run.attempt().map(|attempt| (&attempt.step, &attempt.task)) {
            Some((step, Task::Checkpoint { deadline, .. })) => {
                let until = deadline.map_or(String::new(), |deadline| format!(" until {deadline}"));
                let then = if owned { String::new() } else { format!(", then: {}", wake()) };
                (
                    format!("`{}` waits for an answer{until}", step.node),
                    format!("{}{then}", command("answer")),
                )
            }
            Some((step, Task::Agent { .. })) if run.conversation.host == Host::Terminal => {
                let then = if owned { String::new() } else { format!(", then: {}", wake()) };
                let submit = format!("midrun submit {} 'OUTPUT'{then}", run.request(step));
                (
                    format!("`{}` waits for a submission, and the run has no --agent", step.node),
                    submit,
                )
            }
            _ if owned => return Outlook { reason: None, next: None },
            Some((step, Task::Job { .. })) => {
                (format!("its owner died during `{}`", step.node), wake())
            }
            _ => ("no process is running it".into(), wake()),
        },
    };
    Outlook { reason: Some(reason), next: Some(next) }
}

fn held_because(Held { hold, by }: &Held) -> String {
    let cause = match hold.cause {
        HoldCause::Requested => &format!("paused by a {by}"),
        HoldCause::Aborted => "the user stopped the turn",
        HoldCause::ProviderError => "the agent failed",
        HoldCause::TurnLost => "a turn was cut off",
        HoldCause::MissingFolder => "its folder is gone",
        HoldCause::CrashLoop => "paused after repeated crashes",
    };
    hold.detail.as_ref().map_or(cause.into(), |detail| format!("{cause}: {detail}"))
}
