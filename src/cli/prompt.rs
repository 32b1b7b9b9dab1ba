//! Asks the person at the terminal for an answer or a submission.

use std::io::{self, BufRead};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use midrun::{CancellationToken, Code, Error, RequestId, Result, RunId};
use midrun_core::decide::command::Command;
use midrun_core::workflow::Body;
use midrun_projections::Tone;

use crate::input;
use crate::invocation::{Invocation, typist};
use crate::out::{describe, note};
use crate::terminal::drop_typed_ahead;
use crate::text::bold;

type Question = (RunId, RequestId);

/// Reads stdin on a thread of its own, and only while the run is waiting.
#[derive(Default)]
pub struct Prompter {
    question: Mutex<Option<Question>>,
    asked: Condvar,
}

impl Prompter {
    /// The end of input parks the run, since nobody can answer any more.
    pub fn start(cli: Invocation, park: CancellationToken) -> Arc<Self> {
        let prompter = Arc::new(Self::default());
        let reader = prompter.clone();
        std::thread::spawn(move || {
            reader.read_replies(&cli);
            park.cancel();
        });
        prompter
    }

    /// Says what the run now waits for, if anything.
    pub fn ask(&self, mut question: Option<&Question>) {
        if question.is_some()
            && let Err(error) = drop_typed_ahead(io::stdin())
        {
            note(&describe(&error));
            question = None;
        }
        *self.question() = question.cloned();
        if question.is_some() {
            note(&cue());
        }
        self.asked.notify_one();
    }

    fn read_replies(&self, cli: &Invocation) {
        loop {
            drop(self.asked.wait_while(self.question(), |question| question.is_none()));
            let Some(typed) = read_line() else { return };
            // Someone else may have answered meanwhile.
            let Some((run, request)) = self.question().clone() else { continue };
            match reply(cli, &run, &request, &typed) {
                Ok(()) => {
                    self.question().take_if(|(_, open)| *open == request);
                }
                Err(error) => note(&(describe(&error) + &cue())),
            }
        }
    }

    fn question(&self) -> MutexGuard<'_, Option<Question>> {
        self.question.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub fn cue() -> String {
    bold(Tone::Warning, "          > ")
}

pub fn read_line() -> Option<String> {
    io::stdin().lock().lines().next()?.ok()
}

fn reply(cli: &Invocation, run: &RunId, request: &RequestId, typed: &str) -> Result<()> {
    if typed.trim().is_empty() {
        return Err(Error::new(Code::InvalidOutput, "nothing was typed")
            .with_hint("Ctrl-C leaves the run saved"));
    }
    let mut app = cli.store()?;
    let definition = app.definition(run)?;
    let node =
        app.run(run)?.attempt().map(|attempt| definition.node(&attempt.step.node)).transpose()?;
    let request = request.clone();
    let command = match node.map(|node| node.body()) {
        Some(Body::Agent(agent)) if agent.output.is_none() => {
            Command::Submit { request, output: typed.trim().into() }
        }
        Some(Body::Agent(_)) => Command::Submit { request, output: input::lenient(typed)? },
        _ => Command::Answer { request, answer: input::lenient(typed)?, note: None },
    };
    let caller = typist(&app)?;
    app.command(run, caller.call(), &command)?;
    Ok(())
}
