//! `list`, `check` and `graph`.

use midrun::{Catalog, Code, Listing, Result, Workflow};
use midrun_app::Want;
use midrun_core::text::count;
use midrun_projections::Tone;
use serde_json::json;

use crate::args::{Format, Target};
use crate::invocation::Invocation;
use crate::table::table;
use crate::text::one_line;
use crate::{Exit, diagram};

/// A workflow that cannot be found is as unusable as one with errors.
pub fn load(reference: &str) -> Result<Workflow> {
    Workflow::load(reference).map_err(|error| match error.code() {
        Code::NotFound => error.recoded(Code::InvalidWorkflow),
        _ => error,
    })
}

pub fn list(cli: &Invocation) -> Result<Exit> {
    let row = |Listing { name, source, description, error, .. }: &Listing| match error {
        Some(error) => (
            Tone::Bad,
            [name.clone(), source.clone(), format!("{error}; see `midrun check {name}`")],
        ),
        None => {
            (Tone::Plain, [name.clone(), source.clone(), description.clone().unwrap_or_default()])
        }
    };
    cli.out.show(&Catalog::here()?.list(), |all| {
        table(["NAME", "SOURCE", "DESCRIPTION"], all.iter().map(row))
    })
}

pub fn check(cli: &Invocation, reference: &str) -> Result<Exit> {
    let workflow = load(reference)?;
    let nodes = workflow.definition().root().nodes.len() as u64;
    let document =
        json!({"ok": true, "workflow": workflow.name(), "nodes": nodes, "diagnostics": []});
    cli.out.show(&document, |_| {
        format!("{} is valid: {}.\n", one_line(workflow.name()), count(nodes, "node"))
    })
}

pub fn graph(
    cli: &Invocation,
    reference: Option<&str>,
    format: Format,
    target: &Target,
) -> Result<Exit> {
    let draw = match format {
        Format::Text => diagram::text,
        Format::Mermaid => diagram::mermaid,
        Format::Dot => diagram::dot,
    };
    let drawing = match reference {
        Some(reference) => draw(load(reference)?.definition())?,
        None => {
            let (mut app, run) = cli.open(target, Want::Any)?;
            draw(&app.definition(&run)?)?
        }
    };
    cli.out.show(&json!({"graph": drawing}), |_| drawing.clone())
}
