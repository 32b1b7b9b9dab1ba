//! `trust`.

use midrun::{Result, UserConfig};
use midrun_app::{Config, person};
use midrun_core::decide::require_person;
use midrun_core::json::to_canonical;
use serde_json::json;

use super::workflows;
use crate::exit::Exit;
use crate::invocation::Invocation;
use crate::terminal::PersonAtTerminal;
use crate::text::one_line;

pub fn trust(cli: &Invocation, reference: &str) -> Result<Exit> {
    let caller = cli.caller()?;
    require_person(&caller.actor, "trust a workflow").map_err(|error| caller.explain(error))?;
    let workflow = workflows::load(reference)?;
    let config = UserConfig::find();

    let description = format!(
        "Trust `{}`, as {reference} and its includes are now.\n\
         A model may then start it, with any input, and its commands run with your rights.",
        workflow.name()
    );
    let statement = json!({"trust": workflow.hash()});
    let keyring = config.keyring()?;
    let keys = keyring.usable_for(&[])?;
    let signature = person::ask(&PersonAtTerminal, &description, &to_canonical(&statement), &keys)?;

    let record = json!({
        "workflow": workflow.name(),
        "definition": workflow.hash(),
        "by": caller.actor.name,
        "signature": signature,
    });
    config.trust(&workflow, &record)?;
    cli.out.show(&record, |_| {
        format!("Trusted {}. After any edit, it needs trusting again.\n", one_line(workflow.name()))
    })
}
