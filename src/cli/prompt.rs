//! Asks the person at the terminal for an answer or a submission.

use std::io::{self, BufRead};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use midrun::{CancellationToken, Code, Error, RequestId, Result, RunId};
use midrun_core::command::Command;
use midrun_core::workflow::{Body, NodeKind};
use midrun_projections::Tone;
use midrun_runtime::Client;
use midrun_store::Call;
use rustix::termios::{QueueSelector, tcflush};

use crate::app::{App, caller};
use crate::input;
use crate::out::{bold, describe, note};

type Question = Option<(RunId, RequestId)>;

/// Reads stdin on a thread of its own, and only while the run is waiting.
pub struct Prompter(Arc<(Mutex<Question>, Condvar)>);

impl Prompter {
    /// The end of input parks the run, since nobody can answer any more.
    pub fn start(app: App, park: CancellationToken) -> Self {
        let shared = Arc::new((Mutex::new(None), Condvar::new()));
        let prompter = Self(shared.clone());
        std::thread::spawn(move || {
            let (question, asked) = &*shared;
            let current = || question.lock().unwrap_or_else(PoisonError::into_inner);
            loop {
                drop(asked.wait_while(current(), |question| question.is_none()));
                let Some(typed) = read_line() else { return park.cancel() };
                let Some((run, request)) = current().clone() else { continue };
                match app.store().and_then(|mut client| reply(&mut client, &run, &request, &typed))
                {
                    Ok(()) => drop(current().take_if(|(_, open)| *open == request)),
                    Err(error) => note(&(describe(&error) + &cue())),
                }
            }
        });
        prompter
    }

    pub fn ask(&self, request: Option<&(RunId, RequestId)>) {
        // Whatever was typed before this question appeared was not meant for it.
        let _ = tcflush(io::stdin(), QueueSelector::IFlush);
        *self.0.0.lock().unwrap_or_else(PoisonError::into_inner) = request.cloned();
        request.iter().for_each(|_| note(&cue()));
        self.0.1.notify_one();
    }
}

pub fn cue() -> String {
    bold(Tone::Warning, "          > ")
}

pub fn read_line() -> Option<String> {
    io::stdin().lock().lines().next()?.ok()
}

fn reply(client: &mut Client, run: &RunId, request: &RequestId, typed: &str) -> Result<()> {
    if typed.trim().is_empty() {
        return Err(Error::new(Code::InvalidOutput, "nothing was typed")
            .with_hint("Ctrl-C leaves the run saved"));
    }
    let state = client.store.load(run)?.run();
    let (step, definition) =
        (state.attempt().map(|attempt| attempt.step.clone()), state.definition);
    let (request, definition) = (request.clone(), client.store.reader().definition(definition)?);
    let command = match step.filter(|step| step.kind == NodeKind::Agent) {
        Some(step) => match definition.node(&step.node)?.body() {
            Body::Agent(agent) if agent.output.is_none() => {
                Command::Submit { request, output: typed.trim().into() }
            }
            _ => Command::Submit { request, output: input::lenient(typed)? },
        },
        None => Command::Answer { request, answer: input::lenient(typed)?, note: None },
    };
    let caller = caller(client)?;
    client.command(run, Call { caller: &caller, key: None }, &command).map(drop)
}
