//! `list`, `check` and `graph`.

use midrun::{Catalog, Code, Error, Listing, Result, Workflow};
use midrun_core::text::count;
use midrun_projections::Tone;
use midrun_runtime::Want;
use serde_json::json;

use crate::app::App;
use crate::args::{Format, Target};
use crate::out::{one_line, table};
use crate::{Exit, diagram};

/// A workflow that cannot be found is as unusable as one with errors.
pub fn invalid(error: Error) -> Error {
    if error.code() == Code::NotFound { error.recoded(Code::InvalidWorkflow) } else { error }
}

pub fn list(app: &App) -> Result<Exit> {
    let row = |Listing { name, source, description, error, .. }: &Listing| match error {
        Some(error) => (
            Tone::Bad,
            [name.clone(), source.clone(), format!("{error}; see `midrun check {name}`")],
        ),
        None => {
            (Tone::Plain, [name.clone(), source.clone(), description.clone().unwrap_or_default()])
        }
    };
    app.out.show(&Catalog::here()?.list(), |all| {
        table(["NAME", "SOURCE", "DESCRIPTION"], all.iter().map(row))
    })
}

pub fn check(app: &App, reference: &str) -> Result<Exit> {
    let workflow = Workflow::load(reference).map_err(invalid)?;
    let nodes = workflow.definition().root().nodes.len() as u64;
    let document =
        json!({"ok": true, "workflow": workflow.name(), "nodes": nodes, "diagnostics": []});
    app.out.show(&document, |_| {
        format!("{} is valid: {}.\n", one_line(workflow.name()), count(nodes, "node"))
    })
}

pub fn graph(app: &App, reference: Option<&str>, format: Format, target: &Target) -> Result<Exit> {
    let draw = match format {
        Format::Text => diagram::text,
        Format::Mermaid => diagram::mermaid,
        Format::Dot => diagram::dot,
    };
    let drawing = match reference {
        Some(reference) => draw(Workflow::load(reference).map_err(invalid)?.definition())?,
        None => {
            let (mut client, run) = app.open(target, Want::Any)?;
            let definition = client.store.load(&run)?.run().definition;
            draw(&client.store.reader().definition(definition)?)?
        }
    };
    app.out.show(&json!({"graph": drawing}), |_| drawing.clone())
}
